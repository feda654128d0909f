# For KubeRay 1.1 or later. Push the image of the Dockerfile beside this file, put its name below, and then:
#   kubectl create secret generic markethall --from-literal=token=$(openssl rand -hex 32)
#   kubectl apply -f raycluster.yaml
#   kubectl exec -it HEAD_POD -- bash
#   markethall run sweep.toml --out /work/runs/a --address $POD_IP:6379 --detach
# The engine reports its machine's memory, not its own limit: set cluster.sandboxes_per_node to what fits.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: markethall-runs
spec:
  accessModes: [ReadWriteOnce]  # the store is SQLite: use a block volume, not a network file system
  resources:
    requests:
      storage: 100Gi
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: markethall
  annotations:
    ray.io/overwrite-container-cmd: "true"  # `markethall node` is `ray start` without its outside contacts
spec:
  rayVersion: "2.61.0"
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: ray-head
            image: markethall
            command: [/bin/bash, -c]
            args: ['ulimit -n 65536; exec markethall node --head --host "$POD_IP" --cpus 0']
            ports:
              - {name: gcs-server, containerPort: 6379}
            env:
              - &auth-mode {name: RAY_AUTH_MODE, value: token}
              - &auth-token
                name: RAY_AUTH_TOKEN
                valueFrom:
                  secretKeyRef: {name: markethall, key: token}
              - name: POD_IP
                valueFrom:
                  fieldRef: {fieldPath: status.podIP}
            # KubeRay's own probes ask Ray's dashboard agent, which plain `ray` does not install.
            readinessProbe: &head-probe
              tcpSocket: {port: 6379}
              initialDelaySeconds: 15
              failureThreshold: 30
            livenessProbe: *head-probe
            resources:
              limits: {cpu: "2", memory: 8Gi}
            volumeMounts:
              - {name: runs, mountPath: /work}
        volumes:
          - name: runs
            persistentVolumeClaim: {claimName: markethall-runs}
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 0
      maxReplicas: 32
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray-worker
              image: markethall
              command: [/bin/bash, -c]
              # KubeRay sets FQ_RAY_IP to the name of the head's service.
              args: ['ulimit -n 65536; exec markethall node --address "$FQ_RAY_IP:6379" --cpus 2']
              env:
                - *auth-mode
                - *auth-token
                - {name: DOCKER_HOST, value: "unix:///run/engine/docker.sock"}
              # The command ends when the node does, so these only keep KubeRay from adding its own.
              readinessProbe: &worker-probe
                exec: {command: ["true"]}
                timeoutSeconds: 30
              livenessProbe: *worker-probe
              resources:
                limits: {cpu: "2", memory: 4Gi}
              volumeMounts:
                - {name: engine-socket, mountPath: /run/engine}
                - {name: engine-data, mountPath: /var/lib/docker, readOnly: true}  # to see its free disk
            # The engine for sandboxes. A sweep of arena episodes without workspaces needs none.
            - name: engine
              image: docker:28-dind
              args: [dockerd, --host=unix:///run/engine/docker.sock]
              securityContext: {privileged: true}
              resources:
                limits: {cpu: "8", memory: 20Gi}
              volumeMounts:
                - {name: engine-socket, mountPath: /run/engine}
                - {name: engine-data, mountPath: /var/lib/docker}
          volumes:
            - {name: engine-socket, emptyDir: {}}
            - {name: engine-data, emptyDir: {sizeLimit: 200Gi}}
