"""Each page's shell blocks run as they are written, in order, on a host of our own with no route out."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.command import markethall
from support.needs import ROOT
from support.network import hosts_of, ip, network
from support.runs import until

pytestmark = pytest.mark.slow

PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```sh" in page.read_text()
]
HEAD_ADDRESS = "10.0.0.1"

SERVERS = {"markethall node": "Ray runtime started", "markethall view": "http://"}
"""Commands that run until they are stopped, with what each prints once it serves."""

STAND_INS = {
    "make demo": "markethall demo",
    ". .venv/bin/activate": "true",
    "make test": f"make --dry-run -C {ROOT} test",
    "docker compose -f monitoring/compose.yaml up --detach": "test -s monitoring/compose.yaml",
}
"""Commands that would install packages, pull images or run these tests again."""


def commands(page):
    """A command is a line, with the lines that continue it or the document that it reads."""
    text = "".join(re.findall(r"(?s)```sh\n(.*?)```", page.read_text())).replace("\\\n", " ")
    found = re.findall(r"(?m)^.*<<'END'\n(?s:.*?)\nEND$|^[^#\n].*", text)
    return [command if "\n" in command else re.sub(r"\s+# .*", "", command) for command in found]


@pytest.fixture(scope="module")
def after_the_readme(tmp_path_factory):
    """What a reader has who has followed the README: a sweep, and its finished run."""
    folder = tmp_path_factory.mktemp("readme")
    markethall("init", cwd=folder)
    markethall("run", "sweep.toml", "--out", "runs/a", cwd=folder)
    return folder


@pytest.mark.timeout(600)
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_of_a_page_run(page, tmp_path, request):
    folder = tmp_path / "reader"
    if page.name != "README.md" and not page.name.startswith("tutorial"):
        shutil.copytree(request.getfixturevalue("after_the_readme"), folder)
    shutil.copytree(ROOT / "examples", folder / "examples")
    with network(0) as name, tempfile.TemporaryDirectory(dir="/tmp") as for_ray:
        (host,) = hosts_of(name, 0)
        ip("-n", host.namespace, "address", "add", HEAD_ADDRESS, "dev", "net")
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = {"PATH": path, "HOME": str(tmp_path), "RAY_TMPDIR": for_ray, "RAY_AUTH_TOKEN": "a" * 64}
        started = []
        for number, command in enumerate(commands(page)):
            words = host.command("bash", "-o", "pipefail", "-ec", STAND_INS.get(command, command))
            started.append(run_or_serve(command, words, folder, environment, tmp_path / f"{number}.log"))
    for process in started:
        process.wait()


def run_or_serve(command, words, folder, environment, log):
    with log.open("wb") as printed:
        process = subprocess.Popen(words, cwd=folder, env=environment, stdout=printed, stderr=printed)
    ready = SERVERS.get(" ".join(command.split()[:2]))
    until(lambda: process.poll() is not None or (ready and ready in log.read_text()), seconds=300)
    assert process.poll() == (None if ready else 0), f"{command}\n{log.read_text()}"
    assert "Traceback" not in log.read_text(), f"{command}\n{log.read_text()}"
    return process
