import os
import signal
import subprocess
import time
import tomllib

import pytest

from markethall.results.records import TrialRecord
from markethall.results.store.run import Run
from markethall.workloads.arena.studies.tune.workload import TuneWorkload
from support.command import COMMAND, markethall_json
from support.shops import CORNER, EXAMPLE, setup_of

pytestmark = pytest.mark.slow

SETTINGS = {
    "strategy": CORNER,
    "candidates": 14,
    "seeds": 3,
    "validation_seeds": 1,
    "test_seeds": 2,
    "days": 4,
}


def scored(folder):
    if not Run.exists(folder):
        return []
    with Run(folder) as run:
        return [record for record in run.trials() if record.status == "scored"]


def test_a_killed_search_resumes_with_no_sample_repeated_or_lost(tmp_path):
    options = [f"--{key.replace('_', '-')}={value}" for key, value in SETTINGS.items()]
    command = ["arena", "tune", *options, "--workers=1", "--out", str(tmp_path)]
    first = subprocess.Popen(
        [*COMMAND, *command], cwd=EXAMPLE, stderr=subprocess.DEVNULL, start_new_session=True
    )
    try:
        deadline = time.monotonic() + 200
        while len(scored(tmp_path)) < 15:
            assert first.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
    finally:
        os.killpg(first.pid, signal.SIGKILL)
        first.wait()
    before = {record.trial_id: record.leases for record in scored(tmp_path)}
    assert not (tmp_path / "params.toml").exists()

    found = markethall_json(*command, cwd=EXAMPLE)
    after = {record.trial_id: record for record in scored(tmp_path)}
    assert {trial_id: after[trial_id].leases for trial_id in before} == before
    assert tomllib.loads((tmp_path / "params.toml").read_text()) == found["params"]

    unbroken, batch, asked = TuneWorkload(setup_of(SETTINGS, {})), list[TrialRecord](), set()
    while batch := [after[trial.id] for trial in unbroken.propose(batch) if trial.id not in asked]:
        asked |= {record.trial_id for record in batch}
    assert asked == after.keys()
    assert unbroken.summarise(list(after.values())).data["history"] == found["history"]
