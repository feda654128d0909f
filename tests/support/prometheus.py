"""A real Prometheus on loopback, with the shipped configuration but for its pace and its target."""

import json
import math
import shutil
import socket
import subprocess
from contextlib import contextmanager
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import yaml

from markethall.dashboards.monitoring import FILES
from support.needs import program
from support.runs import until

GROUPS = yaml.safe_load((FILES / "prometheus/alerts.yml").read_text())["groups"]
RULES = {rule["alert"].removeprefix("Markethall"): rule for group in GROUPS for rule in group["rules"]}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def get(url, headers=None):
    with build_opener(ProxyHandler({})).open(Request(url, headers=headers or {}), timeout=30) as answer:
        return answer.read().decode()


def promtool(*arguments, text=None):
    command = [program("promtool"), *map(str, arguments)]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


class Prometheus:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def api(self, path, **parameters):
        try:
            return json.loads(get(f"{self.url}/api/v1/{path}?{urlencode(parameters)}"))["data"]
        except HTTPError as error:
            raise AssertionError(f"{parameters}: {error.read().decode()}") from None

    def query(self, expression, time=""):
        """Pairs of labels and value. NaN draws nothing, so it is left out."""
        found = [
            (one["metric"], float(one["value"][1]))
            for one in self.api("query", query=expression, time=time)["result"]
        ]
        return [(labels, value) for labels, value in found if math.isfinite(value)]

    def value(self, expression, time=""):
        [(_, value)] = self.query(expression, time)
        return value

    def is_ready(self):
        try:
            return bool(get(f"{self.url}/-/ready"))
        except URLError:
            return False


@contextmanager
def prometheus(folder, target):
    shutil.copytree(FILES / "prometheus", folder)
    config = yaml.safe_load((folder / "prometheus.yml").read_text())
    config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "500ms"}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    (folder / "runs.yml").write_text(yaml.safe_dump([{"targets": [target]}]))
    port = free_port()
    options = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen([program("prometheus"), *options], cwd=folder, stdout=log, stderr=log)
    try:
        server = Prometheus(port)
        until(server.is_ready)
        yield server
    finally:
        process.kill()
        process.wait()
