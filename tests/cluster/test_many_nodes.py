"""Real Ray nodes in network namespaces of our own, with no route out."""

import os
import re
import subprocess
import tempfile

import pytest

from support.chaos import FAULTS, disturb, failures
from support.command import COMMAND, markethall
from support.counting import TESTS_ON_PATH, section
from support.needs import program
from support.network import hosts_of, network
from support.runs import until, write_sweep

pytestmark = pytest.mark.slow


def test_the_embedded_ray_binds_and_contacts_only_loopback(tmp_path):
    """The host has a second address, as a real one has: on loopback alone, the fault would not show."""
    sweep = write_sweep(tmp_path, '[agents.script]\nstrategy = "any"', section(tasks=2, turns=1))
    trace = [
        program("strace"),
        "-f",
        "-qq",
        "--seccomp-bpf",
        "-e",
        "trace=bind,connect,sendto",
        "-o",
        tmp_path / "trace",
    ]
    with network(0) as name:
        (host,) = hosts_of(name, 0)
        command = host.command(*trace, *COMMAND, "run", sweep, "--out", tmp_path / "out")
        subprocess.run(command, check=True, env=os.environ | TESTS_ON_PATH | {"HOME": str(tmp_path / "home")})
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', (tmp_path / "trace").read_text()))
    assert {"127.0.0.1"} <= addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not (tmp_path / "home" / ".ray").exists()


def test_a_worker_joins_a_head_on_loopback(tmp_path):
    assert (
        "another --port"
        in markethall("node", "--head", "--host", "127.0.0.1", "--port", 16379, expect=2).stderr
    )
    log, env = tmp_path / "printed", os.environ | {"RAY_AUTH_TOKEN": "a" * 64}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, network(0) as name, log.open("wb") as printed:
        (host,) = hosts_of(name, 0)
        nodes = []

        def started():
            assert all(node.poll() is None for node in nodes), log.read_text()
            return log.read_text().count("Ray runtime started") == len(nodes)

        for words in (
            ["--head", "--host", "127.0.0.1", "--temp-dir", folder],
            ["--address", "127.0.0.1:6379"],
        ):
            command = host.command(*COMMAND, "node", "--cpus", 0, *words)
            nodes.append(subprocess.Popen(command, env=env, stdout=printed, stderr=printed))
            until(started)
    for node in nodes:
        node.wait()


@pytest.mark.docker
@pytest.mark.timeout(900)
def test_one_fault_of_each_kind_changes_no_score_and_leaves_nothing_behind(tmp_path):
    found = disturb(tmp_path, len(FAULTS))
    assert failures(found) == [], found
    assert found["solved"] == found["attempts"] > 0
    assert found["nodes_used"] == 3 and found["cut_off_calls"] > 0
