import os
import subprocess

import pytest

from support.command import markethall
from support.counting import TESTS_ON_PATH, adder, right_score, section
from support.endpoint import Endpoint, Says
from support.needs import missing
from support.runs import NO_PREFLIGHT, rows, run, status, write_sweep

pytestmark = pytest.mark.slow


@pytest.fixture
def small_disk(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    if os.geteuid() != 0 or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3m", "none", out]).returncode:
        missing("mounting a small disk needs root")
    yield out
    subprocess.run(["umount", "--lazy", out], check=True)


def test_a_full_disk_stops_the_run_cleanly_and_it_resumes(tmp_path, small_disk):
    tasks, turns = 4, 60
    with Endpoint(lambda asked: Says("words " * 2000, adder(asked).calls), keep=0) as endpoint:
        work = endpoint.toml("m") + section(tasks=tasks, turns=turns)
        write_sweep(tmp_path, NO_PREFLIGHT + "min_free_store_mb = 0", work)
        full = markethall("run", tmp_path / "sweep.toml", "--out", small_disk, env=TESTS_ON_PATH, expect=1)
        assert "disk is full" in full.stderr and "run the same command to resume" in full.stderr
        assert 0 < endpoint.served().calls < tasks * turns

        subprocess.run(["mount", "-o", "remount,size=30m", small_disk], check=True)
        write_sweep(tmp_path, NO_PREFLIGHT, work)
        assert "of disk left" in run(tmp_path, expect=1)["stderr"]
        assert status(tmp_path).state == "stopped"

        subprocess.run(["mount", "-o", "remount,size=500m", small_disk], check=True)
        result = run(tmp_path)

    assert [row["score"] for row in rows(tmp_path, "trials")] == [
        right_score(f"task-{i}", turns) for i in range(tasks)
    ]
    assert result["calls"] == endpoint.served().calls <= tasks * turns + tasks
