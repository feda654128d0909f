# One image for every node. From the root of the checkout:
#   docker build -f cluster/deploy/Dockerfile -t markethall .
# Or, in the folder that `markethall init --deploy` wrote, with markethall's wheel copied into it:
#   docker build -t markethall .
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}

RUN command -v git || (apt-get update && apt-get install --yes --no-install-recommends git && rm -rf /var/lib/apt/lists/*)

COPY . /src
RUN python3 -m venv /opt/markethall \
    && if [ -f /src/pyproject.toml ]; then set -- --constraint /src/constraints.txt /src; else set -- /src/markethall-*.whl; fi \
    && /opt/markethall/bin/pip install --no-cache-dir "$@" \
    && rm -rf /src
ENV PATH=/opt/markethall/bin:$PATH

# KubeRay calls `ray` from a login shell, which resets PATH.
# Without ray_bootstrap_config.yaml, a head started by plain `ray start` probes cloud metadata addresses.
RUN ln -s /opt/markethall/bin/ray /opt/markethall/bin/markethall /usr/local/bin/ \
    && echo '{}' > /root/ray_bootstrap_config.yaml

WORKDIR /work
CMD ["markethall", "--help"]
