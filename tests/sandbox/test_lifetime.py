"""A sandbox never outlives its use."""

import asyncio
import json
import signal
import subprocess
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path

import pytest

from markethall.sandbox import SandboxGone, SandboxSettings, open_sandbox
from markethall.sandbox.engine import connect, container_labels, containers, leftover_containers, remove_all
from support.images import python_image

OWNER = """
import asyncio, json, sys
from markethall.sandbox import SandboxSettings, open_sandbox

async def main():
    settings = SandboxSettings(**json.loads(sys.argv[1]))
    async with open_sandbox(settings, labels={"run": sys.argv[2]}) as sandbox:
        pid = (await sandbox.run("setsid sleep 300 >/dev/null & echo $!")).text.strip()
        print(sandbox.workdir, pid, flush=True)
        await asyncio.sleep(300)

asyncio.run(main())
"""


@pytest.fixture
def run():
    return f"test-{uuid.uuid4().hex}"


def in_docker(**changes):
    return SandboxSettings(image=python_image(), pull=False, **changes)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


@pytest.mark.slow
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
@pytest.mark.parametrize("backend", ["local", pytest.param("docker", marks=pytest.mark.docker)])
def test_a_sandbox_goes_by_itself_when_its_owner_does(backend, fate, run):
    settings = {"backend": backend, "lifetime_seconds": 300 if fate == signal.SIGKILL else 2}
    settings |= {"image": python_image(), "pull": False} if backend == "docker" else {}
    command = [sys.executable, "-c", OWNER, json.dumps(settings), run]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as owner:
        try:
            folder, pid = owner.stdout.readline().split()

            def remains():
                if backend == "docker":
                    return bool(containers(run))
                limits = Path(f"/proc/{pid}/cmdline")
                return Path(folder).exists() or (limits.exists() and bool(limits.read_bytes()))

            assert remains()
            owner.send_signal(fate)
            assert eventually(lambda: not remains())
        finally:
            owner.kill()


@pytest.mark.docker
def test_a_container_outlives_its_lifetime_while_its_owner_only_waits():
    async def idle():
        async with open_sandbox(in_docker(lifetime_seconds=2)) as sandbox:
            await asyncio.sleep(4)
            return await sandbox.run("echo here")

    assert asyncio.run(idle()).output == b"here\n"


@pytest.mark.docker
def test_cancelling_at_any_moment_leaves_no_container(run):
    async def use():
        async with open_sandbox(in_docker(), labels={"run": run}) as sandbox:
            await sandbox.run("sleep 60")

    async def cancel_after(seconds):
        using = asyncio.create_task(use())
        await asyncio.sleep(seconds)
        while not using.done():
            using.cancel()
            await asyncio.sleep(0.01)
        return using.cancelled()

    for seconds in (0, 0.05, 0.15, 0.3, 1):
        assert asyncio.run(cancel_after(seconds))
        assert containers(run) == []


def test_a_local_sandbox_leaves_no_folder():
    async def use():
        async with open_sandbox(SandboxSettings(backend="local")) as sandbox:
            await sandbox.run("mkdir locked; touch locked/file; chmod 0 locked")
            return Path(sandbox.workdir)

    assert not asyncio.run(use()).parent.exists()


@pytest.mark.docker
def test_removal_is_learnt_from_the_engine_and_not_from_output(run):
    async def use():
        async with open_sandbox(in_docker(), labels={"run": run}) as sandbox:
            claim = await sandbox.run("echo 'Error: No such container'; kill -9 -1; kill 1; exit 137")
            assert claim.exit_code == 137
            running = asyncio.create_task(sandbox.run("touch begun; sleep 60"))
            await sandbox.run("until [ -e begun ]; do sleep 0.02; done")
            assert await asyncio.to_thread(remove_all, containers(run)) == 1
            for command in (running, sandbox.run("true")):
                with pytest.raises(SandboxGone):
                    await command

    asyncio.run(use())


@pytest.mark.docker
def test_only_a_runs_own_dead_leases_are_removed(run):
    def create(labels):
        return api.create_container(python_image(), "true", labels=labels)["Id"]

    with closing(connect()) as api:
        live = create(container_labels({"run": run, "trial": "a", "lease": "2"}))
        stale = create(container_labels({"run": run, "trial": "a", "lease": "1"}))
        other_run = create(container_labels({"run": f"{run}-other", "trial": "a", "lease": "1"}))
        not_ours = create({"run": run})
        made = {live, stale, other_run, not_ours}
        try:
            assert {one.id for one in leftover_containers(0)} & made == made - {not_ours}
            assert not {one.id for one in leftover_containers()} & made
            assert remove_all([one for one in containers(run) if (one.trial, one.lease) != ("a", "2")]) == 1
            assert {row["Id"] for row in api.containers(all=True)} & made == made - {stale}
        finally:
            for name in {row["Id"] for row in api.containers(all=True)} & made:
                api.remove_container(name)


@pytest.mark.docker
def test_a_container_is_confined_and_outlasts_its_limits(run):
    async def use():
        async with open_sandbox(in_docker(memory_mb=64, pids=40, cpus=500), labels={"run": run}) as sandbox:
            with closing(connect()) as api:
                assert api.inspect_container(containers(run)[0].id)["Mounts"] == []
            status = (await sandbox.run("ls /sys/class/net; cat /proc/self/status")).text
            assert status.startswith("lo\nName:")
            assert "CapBnd:\t0000000000000000" in status and "NoNewPrivs:\t1" in status
            assert (await sandbox.run("python3 -c \"b'x' * 200_000_000\"")).exit_code == 137
            crowd = await sandbox.run("for i in {1..60}; do sleep 60 & done; echo all started", timeout=2)
            assert "Resource temporarily unavailable" in crowd.text and "all started" not in crowd.text
            assert (await sandbox.run("echo fine")).output == b"fine\n"

    asyncio.run(use())
