# One image for every node. From the root of the checkout:
#   docker build -f cluster/deploy/Dockerfile -t markethall .
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}

RUN command -v git || (apt-get update && apt-get install --yes --no-install-recommends git && rm -rf /var/lib/apt/lists/*)

COPY . /src
RUN python3 -m venv /opt/markethall \
    && /opt/markethall/bin/pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && rm -rf /src
ENV PATH=/opt/markethall/bin:$PATH

# For a head that KubeRay starts with `ray start`: without this file, Ray probes cloud metadata addresses.
RUN echo '{}' > /root/ray_bootstrap_config.yaml

WORKDIR /work
CMD ["markethall", "--help"]
