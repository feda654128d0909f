"""`market check` and `market grade`, through Ray."""

import json

import pytest

from markethall.results.errors import InputError
from markethall.results.store.run import Run
from markethall.workloads.market.panel.from_run import panel_of
from markethall.workloads.market.swe.workloads import GradeWorkload
from markethall.workloads.protocol import Setup
from support import swe
from support.command import markethall, markethall_json
from support.endpoint import Endpoint
from support.images import real_rows, write_rows
from support.needs import shared
from support.sweeps import play

WRONG = swe.diff("calc.py", swe.BUGGY, swe.BUGGY.replace("a - b", "a"))


@pytest.fixture
def tasks(tmp_path):
    rows = [swe.row(instance_id="sound"), swe.row(instance_id="broken", patch=WRONG)]
    return write_rows(tmp_path / "tasks.jsonl", rows)


def predictions(folder, *rows):
    keys = ("instance_id", "model_name_or_path", "model_patch")
    return write_rows(folder / "predictions.jsonl", [dict(zip(keys, row, strict=True)) for row in rows])


def planned(tasks, source, **settings):
    sandbox = {"backend": "local", "allow_on_host": ["m"]}
    section = {"tasks": str(tasks), "predictions": str(source), "sandbox": sandbox, **settings}
    return list(GradeWorkload(Setup(section, {}, tasks.parent, tasks.parent / "out")).propose([]))


def test_another_patch_under_the_same_name_is_another_trial(tasks, tmp_path):
    def trial_id(patch):
        return planned(tasks, predictions(tmp_path, ("sound", "m", patch)))[0].id

    assert trial_id(WRONG) == trial_id(WRONG) != trial_id(swe.GOLD)


def test_gold_is_planned_for_the_chosen_tasks(tasks):
    [trial] = planned(tasks, "gold", ids=["sound"])
    assert (trial.agent, trial.task, trial.inputs["patch"]) == ("gold", "sound", swe.GOLD.encode())


def test_predictions_for_unknown_tasks_are_refused_unless_tasks_were_chosen(tasks, tmp_path):
    source = predictions(tmp_path, ("sound", "m", WRONG), ("sounds", "m", WRONG))
    with pytest.raises(InputError, match="has no 'sounds'; did you mean 'sound'"):
        planned(tasks, source)
    assert [trial.task for trial in planned(tasks, source, repos=["tiny/calc"])] == ["sound"]


def test_patches_from_elsewhere_stay_off_the_host_by_default(tasks, tmp_path):
    with pytest.raises(InputError, match="written by other"):
        planned(tasks, predictions(tmp_path, ("sound", "other", WRONG)))


@pytest.mark.slow
def test_check_says_which_task_is_broken_and_why(tasks):
    results = markethall_json("market", "check", "--tasks", tasks, "--sandbox", "local", expect=1)["results"]
    assert [(row["instance_id"], row["proven"]) for row in results] == [("broken", False), ("sound", True)]
    assert "its gold patch fails required tests (test_two" in results[0]["why"]


@pytest.mark.slow
def test_several_models_are_graded_on_one_task_and_none_on_a_broken_one(tasks, tmp_path):
    rows = [
        ("sound", "lab/a", swe.GOLD),
        ("sound", "b", WRONG),
        ("sound", "c", None),
        ("broken", "b", swe.GOLD),
    ]
    command = [
        "market",
        "grade",
        predictions(tmp_path, *rows),
        "--tasks",
        tasks,
        "--check",
        "--sandbox",
        "local",
    ]
    command += [f"--allow-on-host={name}" for name in ("lab/a", "b", "c")] + ["--out", tmp_path / "run"]
    results = markethall_json(*command, expect=1)["results"]
    assert [(row["instance_id"], row["agent"], row["status"], row["resolved"]) for row in results] == [
        ("broken", "b", "set_aside", None),
        ("sound", "b", "scored", False),
        ("sound", "c", "scored", False),
        ("sound", "lab/a", "scored", True),
    ]
    again = markethall(*command, expect=1).stdout
    assert ["sound", "lab/a", "resolved"] in [line.split() for line in again.splitlines()]
    with Run(tmp_path / "run") as run:
        assert {trial.leases for trial in run.trials()} == {1}

    section = {"tasks": str(tasks), "outcomes": "run", "known_as": {"good": "lab/a"}}
    with Endpoint(lambda asked: '{"p": 0.9, "tokens": 9000, "usd": 0.1}') as endpoint:
        agents = {"good": endpoint.agent("m"), "b": endpoint.agent("m")}
        play({"agents": agents, "market": section}, tmp_path, out="forecasts")
    with Run(tmp_path / "forecasts") as run:
        forecasts = {(row.agent, row.task, row.outcome, row.p) for row in panel_of(run)}
    assert forecasts == {("good", "sound", True, 0.9), ("b", "sound", False, 0.9)}


@pytest.mark.docker
@pytest.mark.timeout(3600)
def test_real_rows_resolve_with_gold_fail_without_and_match_the_published_verdicts(tmp_path):
    rows = real_rows()
    names = {row["instance_id"] for row in rows}
    published = map(json.loads, shared("swebench/predictions.jsonl").read_bytes().splitlines())
    published = [patch for patch in published if patch["instance_id"] in names]
    gold = [
        {"instance_id": row["instance_id"], "model_name_or_path": "gold", "model_patch": row["patch"]}
        for row in rows
    ]
    unproven = [
        patch for patch in gold if patch["instance_id"] not in {one["instance_id"] for one in published}
    ]
    source = write_rows(tmp_path / "predictions.jsonl", published + unproven)
    command = ["market", "grade", source, "--tasks", write_rows(tmp_path / "tasks.jsonl", rows), "--check"]
    results = markethall_json(*command, "--no-pull", "--out", tmp_path / "run", timeout=3500)["results"]
    assert published and {(row["instance_id"], row["agent"]): row["resolved"] for row in results} == {
        (patch["instance_id"], patch["model_name_or_path"]): patch.get("published_resolved", True)
        for patch in published + unproven
    }
    with Run(tmp_path / "run") as run:
        assert {check.task: check.stop_reason for check in run.trials(kind="check")} == dict.fromkeys(
            names, "proven"
        )
