"""Task lists and predictions, as users hand them in."""

import json
from pathlib import Path
from types import SimpleNamespace

import pyarrow
import pyarrow.parquet
import pytest

from markethall.results.errors import InputError
from markethall.results.records import TrialRecord
from markethall.workloads.market.swe.loading import load_tasks, tasks_from_rows
from markethall.workloads.market.swe.patches import touched_paths
from markethall.workloads.market.swe.predictions import Prediction, read_predictions, write_predictions
from markethall.workloads.market.swe.require import require_sandbox
from markethall.workloads.market.swe.workloads import CheckSettings
from markethall.workloads.models.spec import Agent
from markethall.workloads.protocol import Setup
from support import swe
from support.command import markethall
from support.images import write_rows

ROWS = [
    swe.row(instance_id=f"t-{n}", repo=f"owner/{'ab'[n % 2]}", files=swe.FILES | {f"only-{n}": "a\r\n"})
    for n in range(8)
]
TASKS = tasks_from_rows(ROWS)


def ids(tasks):
    return [task.instance_id for task in tasks]


def test_every_form_of_a_task_list_gives_the_same_tasks(tmp_path):
    write_rows(
        tmp_path / "lines.jsonl", [row | {"FAIL_TO_PASS": json.dumps(row["FAIL_TO_PASS"])} for row in ROWS]
    )
    (tmp_path / "list.json").write_text(json.dumps(ROWS), "utf-16")
    pyarrow.parquet.write_table(
        pyarrow.Table.from_struct_array(pyarrow.array(ROWS)), tmp_path / "rows.parquet"
    )
    for name in ("lines.jsonl", "list.json", "rows.parquet"):
        assert load_tasks(name, tmp_path) == TASKS


def test_a_classic_row_gets_one_message_with_the_fix_yet_serves_a_forecast(tmp_path):
    modern = ("files", "eval_script", "log_parser", "eval_type")
    write_rows(tmp_path / "old.jsonl", [{k: v for k, v in row.items() if k not in modern} for row in ROWS])
    with pytest.raises(
        InputError, match=r'old\.jsonl, row 1: t-0 has no image.*"SWE-bench/SWE-bench_Lite"\.$'
    ):
        load_tasks("old.jsonl", tmp_path)
    assert ids(load_tasks("old.jsonl", tmp_path, runnable=False)) == ids(TASKS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"files": {"../outside": ""}}, "plain path inside the repository"),
        ({"files": {".git/config": ""}}, "plain path inside the repository"),
        ({"FAIL_TO_PASS": {"a": 1}}, "list of test names"),
        ({"PASS_TO_PASS": None}, "has no PASS_TO_PASS"),
        ({"eval_type": "pass_or_fail"}, "did you mean 'pass_and_fail'"),
        ({"instance_id": "t-0"}, "a duplicate of row 1"),
    ],
)
def test_a_bad_row_is_named(tmp_path, change, message):
    write_rows(tmp_path / "tasks.jsonl", [ROWS[0], ROWS[1] | change])
    with pytest.raises(InputError, match=f"row 2: .*{message}"):
        load_tasks("tasks.jsonl", tmp_path)


def test_a_mistyped_path_is_not_taken_for_a_data_set(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load_tasks("data/tasks.jsonl", tmp_path)


@pytest.mark.slow
def test_a_data_set_is_loaded_by_name(tmp_path, monkeypatch):
    import datasets

    rows = [swe.row(files=None, image="some/image")]
    hub = {("lab/tasks", "dev"): datasets.Dataset.from_list(rows)}
    monkeypatch.setattr(datasets, "load_dataset", lambda name, split: hub[name, split])
    assert load_tasks("lab/tasks", tmp_path, split="dev") == tasks_from_rows(rows)


@pytest.mark.slow
def test_a_data_set_out_of_reach_is_bad_input(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_ENDPOINT": "http://127.0.0.1:1", "HF_HOME": str(tmp_path)}
    done = markethall("market", "check", "--tasks", "lab/tasks", env=offline, cwd=tmp_path, expect=2)
    assert "could not be fetched from Hugging Face" in done.stderr


def select_tasks(tasks, **filters):
    return CheckSettings(tasks="rows.jsonl", **filters).select(tasks, "check")


def test_filters_narrow_together_and_name_what_is_unknown():
    assert ids(select_tasks(TASKS, ids=["t-3", "t-0", "t-1"], repos=["owner/b"])) == ["t-1", "t-3"]
    for filters, message in [
        ({"ids": ["t-33"]}, "has no 't-33'; did you mean 't-3'"),
        ({"repos": ["owner/a"], "ids": ["t-1"]}, "no task of rows.jsonl is selected"),
        ({"subset": "marketbench93"}, "did you mean 'marketbench-93'"),
        ({"subset": "marketbench-93"}, r"nor 92 more"),
    ]:
        with pytest.raises(InputError, match=message):
            select_tasks(TASKS, **filters)


def test_a_sample_depends_on_its_seed_alone_and_grows_without_losing_tasks():
    def sample(size, seed=0, tasks=TASKS):
        return set(ids(select_tasks(tasks, sample=size, seed=seed)))

    assert len(sample(3)) == 3 and sample(3) == sample(3, tasks=TASKS[::-1]) != sample(3, seed=1)
    assert sample(3) < sample(5) < sample(50)


def test_predictions_are_read_as_lines_a_list_or_an_object(tmp_path):
    patch = " \r\n+caf\udce9\n\n\n"
    rows = [
        {"instance_id": "t-0", "model_name_or_path": "lab/m", "model_patch": patch},
        {"instance_id": "t-1", "model_name_or_path": "lab/m", "model_patch": None},
    ]
    forms = [
        "\n".join(map(json.dumps, rows)),
        json.dumps(rows),
        json.dumps({r["instance_id"]: r for r in rows}),
    ]
    for form in forms:
        (tmp_path / "p").write_text(form)
        assert read_predictions(tmp_path / "p") == [
            Prediction("t-0", "lab/m", b" \r\n+caf\xe9\n\n\n"),
            Prediction("t-1", "lab/m", b""),
        ]
    with pytest.raises(InputError, match="duplicate"):
        read_predictions(write_rows(tmp_path / "p", rows + rows))


def test_exported_patches_read_back_the_same_with_one_patch_a_task_in_each_file(tmp_path):
    attempts = [("../M", 0, b"+caf\xe9\r\n"), ("../M", 1, b""), ("../m", 0, b"+b\n"), ("pending", 0, None)]
    records = [
        TrialRecord(str(i), "market", "attempt", agent, "t-0", repeat, {"caps": {}}, "scored")
        for i, (agent, repeat, _) in enumerate(attempts)
    ]
    run = SimpleNamespace(trials=lambda kind: records, attachment=lambda trial, name: attempts[int(trial)][2])
    written = write_predictions(run, tmp_path)
    assert {path.parent for path in written} == {tmp_path}
    assert [read_predictions(path) for path in written] == [
        [Prediction("t-0", "../M", b"+caf\xe9\r\n")],
        [Prediction("t-0", "../M.repeat-1", b"")],
        [Prediction("t-0", "../m", b"+b\n")],
    ]


@pytest.mark.parametrize(
    ("patch", "paths"),
    [
        (b"diff --git a/my dir/x b/my dir/x\nnew file mode 100644\n", {b"my dir/x"}),
        (b'diff --git "a/caf\\351\\n" "b/caf\\351\\n"\n', {b"caf\xe9\n"}),
        (b"diff --git a/old b/new\nrename from old\nrename to new\n", {b"old", b"new"}),
        (b"--- /dev/null\r\n+++ x//./conftest.py\t2024\r\n", {b"conftest.py"}),
        (b"--- a/../outside\n+++ b/.git/config\n", set()),
    ],
)
def test_touched_paths_are_found_however_they_are_spelled(patch, paths):
    assert touched_paths(patch) == paths


def test_a_real_model_runs_on_the_host_only_by_name():
    agents = [Agent(name="script", strategy="any"), Agent(name="real", model="openai:gpt-5")]
    setup = Setup({}, {}, Path(), Path())
    with pytest.raises(InputError, match=r'written by real on this machine.*allow_on_host = \["real"\]'):
        require_sandbox(swe.LOCAL, TASKS, agents, setup)
    allowed = swe.LOCAL.model_copy(update={"allow_on_host": ("real",)})
    assert require_sandbox(allowed, TASKS, agents, setup) == []
    with pytest.raises(InputError, match="inside the image some/image"):
        require_sandbox(allowed, [swe.task(files=None, image="some/image")], agents, setup)


def test_only_a_run_on_this_machine_needs_an_engine_here(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")

    def notes(**how):
        return require_sandbox(swe.DOCKER, TASKS, (), Setup({}, {}, Path(), Path(), **how))

    with pytest.raises(InputError, match="no Docker engine answers"):
        notes()
    assert notes(remote=True) == [] and "no Docker engine answers" in notes(dry_run=True)[0]
