# A head and two workers on one machine. From the folder that holds your sweep file:
#   export RAY_AUTH_TOKEN=$(openssl rand -hex 32) COMPOSE_FILE=path/to/compose.yaml
#   docker compose up --detach
#   docker compose exec -e ANTHROPIC_API_KEY head markethall run sweep.toml --out runs/a --address head:6379
# For Prometheus on this machine, add --metrics-host head --metrics-port 9464 to the last line.
# Only the coordinator is given keys. Sandboxes are started on the host's own engine, through its socket,
# so a worker has root's power over the host; the sandboxes themselves never see the socket.
x-node: &node
  image: markethall
  init: true
  restart: unless-stopped
  shm_size: 1gb
  environment:
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set RAY_AUTH_TOKEN to a long secret}

services:
  head:
    <<: *node
    command: markethall node --head --host head --cpus 0
    volumes:
      - ${PWD}:/work
    ports:
      - 127.0.0.1:${METRICS_PORT:-9464}:9464
    healthcheck:
      test: [CMD, python3, -c, "import socket; socket.create_connection(('head', 6379), 2)"]
      interval: 5s
      start_period: 60s

  worker:
    <<: *node
    command: markethall node --address head:6379 --cpus ${WORKER_CPUS:-2}
    depends_on:
      head:
        condition: service_healthy
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
      - /var/lib/docker  # an empty volume on the engine's disk, by which the worker sees how much is free
    deploy:
      replicas: ${WORKERS:-2}
