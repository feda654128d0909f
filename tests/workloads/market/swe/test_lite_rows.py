"""What the grader assumes, checked on all 300 rows of SWE-bench Lite."""

import asyncio
import re
import subprocess
from pathlib import Path

import pytest

from markethall.workloads.market.swe import evidence, judge
from markethall.workloads.market.swe.loading import load_tasks
from markethall.workloads.market.swe.patches import guarded_paths, hidden_test_paths, touched_paths
from markethall.workloads.market.swe.task import as_bytes
from markethall.workloads.market.swe.workloads import CheckSettings
from support.needs import shared

pytestmark = pytest.mark.slow

LINE = {"parse_log_django": "{} ... ok", "parse_log_sympy": "{} ok"}
SUMMARY = {
    "parse_log_django": "Ran {} tests in 0.100s",
    "parse_log_sympy": "====== tests finished: {} passed, in 0.10 seconds ======",
}


@pytest.fixture(scope="module")
def tasks():
    loaded = load_tasks(str(shared("swebench/SWE-bench_Lite.test.parquet")), Path())
    assert len(loaded) == 300
    return loaded


def paths_by_git(patch, folder):
    listing = subprocess.run(
        ["git", "apply", "--numstat", "-z"],
        input=as_bytes(patch),
        cwd=folder,
        capture_output=True,
        check=True,
    )
    return {entry.split(b"\t")[2] for entry in listing.stdout.split(b"\0")[:-1]}


def test_the_papers_tasks_are_among_them(tasks):
    panel = shared("marketbench/phase1.csv").read_text().splitlines()[1:]
    chosen = CheckSettings(tasks="lite", subset="marketbench-93").select(tasks, "check")
    assert {task.instance_id for task in chosen} == {line.partition(",")[0] for line in panel}


def test_every_hidden_test_file_is_guarded_and_no_file_of_a_gold_patch(tasks, tmp_path):
    for task in tasks:
        hidden, gold = paths_by_git(task.test_patch, tmp_path), paths_by_git(task.patch, tmp_path)
        assert hidden <= hidden_test_paths(task) and gold <= touched_paths(as_bytes(task.patch))
        assert guarded_paths(task, hidden | gold) == (hidden, set()), task.instance_id


def test_every_script_is_guarded_after_its_test_patch_and_otherwise_unchanged(tasks):
    for task in tasks:
        script = asyncio.run(judge.plan(task)).script
        guarded = evidence.guarded_script(script)
        stop = re.search(rf"\n[^\n]*{evidence.NOT_INSTALLED}[^\n]*", guarded)
        assert guarded[: stop.start()] + guarded[stop.end() :] == script
        assert task.test_patch in guarded[: stop.start()]
        # One test command stands between the markers, so the recorded status is the runner's.
        between = rf"\n: '{evidence.START}'\n[^\n|;&]+\n\w+=\$\?\n: '{evidence.END}'"
        assert re.match(between, guarded[stop.end() :]), task.instance_id


def test_a_log_that_passes_the_required_tests_resolves_without_doubts(tasks):
    for task in tasks:
        required = task.fail_to_pass + task.pass_to_pass
        lines = [LINE.get(task.log_parser, "PASSED {}").format(test) for test in required]
        summary = SUMMARY.get(
            task.log_parser, "\x1b[32m==== \x1b[1m{} passed\x1b[0m, 2 warnings in 0.10s ===="
        )
        log = "\n".join([evidence.START, *lines, summary.format(len(required)), evidence.END])
        reading = asyncio.run(judge.read(task, log))
        assert (reading.resolved, evidence.doubts(task, log, reading)) == (True, set()), task.instance_id
