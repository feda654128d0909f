"""Rows and images that the sandbox cannot run as they are."""

import asyncio
import hashlib
import io
import json
import os
import subprocess
import tarfile

import pytest

from markethall.results.errors import InputError
from markethall.sandbox import SandboxSettings, open_sandbox
from markethall.sandbox.require import require_engine
from markethall.workloads.market.swe.loading import load_tasks, subset_ids, tasks_from_rows
from markethall.workloads.market.swe.needs import ANOTHER_USER, ASSETS, NETWORK, need_notes, needs_of
from markethall.workloads.market.swe.settings import SweSettings
from support import swe
from support.images import python_image, write_rows
from support.needs import program, shared
from support.sweeps import play


@pytest.mark.slow
def test_the_six_lite_rows_that_call_out_are_named_and_no_other():
    path = shared("swebench/SWE-bench_Lite.test.parquet")
    tasks = load_tasks(str(path), path.parent)
    needing = {task.instance_id: needs for task in tasks if (needs := needs_of(task, SweSettings()))}
    assert list(needing.values()) == [[NETWORK]] * 6
    assert needing.keys() & set(subset_ids("marketbench-93")) == {"psf__requests-2317"}
    assert "psf__requests-2317" in need_notes(tasks, SweSettings())[0]
    assert not need_notes(tasks, SweSettings(network=True))


@pytest.mark.parametrize(
    ("more", "needs"),
    [
        ({"reset": 'xvfb-run -a su tester -c "npm test"'}, [ANOTHER_USER]),
        ({"test_patch": "+ su me -c x\n"}, []),
        ({"image_assets": '{"test_patch": [{"path": "a.png", "url": "u"}]}'}, [ASSETS]),
        ({"image_assets": {"problem_statement": ["u"], "patch": [], "test_patch": []}}, []),
    ],
)
def test_a_need_is_read_from_the_rows_commands_and_assets(more, needs):
    assert needs_of(*tasks_from_rows([swe.row(**more)]), SweSettings()) == needs


@pytest.mark.slow
@pytest.mark.docker
def test_a_row_that_changes_user_gets_no_score_and_the_reason(tmp_path):
    line = "su -s /bin/sh nobody -c true || exit 1"
    rows = [swe.row(instance_id="plain"), swe.row(instance_id="other-user", reset=line)]
    write_rows(tmp_path / "rows.jsonl", rows)
    section = {
        "tasks": "rows.jsonl",
        "predictions": "gold",
        "sandbox": {"image": python_image(), "pull": False},
    }
    played = play({"grade": section}, tmp_path)
    other, plain = played.summary.data["results"]
    assert (plain["resolved"], other["resolved"], other["status"]) == (True, None, "set_aside")
    assert "another user" in other["error"] and "other-user" in played.workloads["grade"].plan_notes()[0]


@pytest.mark.slow
@pytest.mark.docker
def test_thread_pools_are_told_the_sandboxs_cpus():
    async def pools():
        async with open_sandbox(SandboxSettings(image=python_image(), pull=False, cpus=0.5)) as sandbox:
            return await sandbox.capture("echo $OMP_NUM_THREADS $OPENBLAS_NUM_THREADS $DJANGO_TEST_PROCESSES")

    assert asyncio.run(pools()).split() == [b"1"] * 3


def archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


@pytest.mark.slow
@pytest.mark.docker
def test_an_image_that_this_processor_cannot_run_is_refused_by_name():
    tag = f"markethall-test/foreign:{os.getpid()}"
    layer = archive({"bin/bash": b"\x7fELF"})
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    config = {"architecture": "s390x", "os": "linux", "config": {}, "rootfs": rootfs}
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]
    described = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    image = archive({"layer.tar": layer, **described})
    subprocess.run([program("docker"), "load"], input=image, check=True, capture_output=True)
    try:
        with pytest.raises(InputError, match="is built for s390x"):
            require_engine(SandboxSettings(pull=False), [tag])
    finally:
        subprocess.run(["docker", "rmi", tag], check=True, capture_output=True)
