"""Run folders that releases made. Never make one again: a new format gets a new folder and a migration.

In each `format-N`, a scripted endpoint kept a shop for three days, and solved one of two tasks at a stated
80%. The folders in `release-0.1.0` can also be run again, and its README says what they hold.
"""

import fcntl
import json
import runpy
import shutil
import sqlite3
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import markethall
from markethall.results.store.migrations import FORMAT_VERSION
from markethall.results.store.run import Run
from markethall.workloads.arena.analysis.figures import Leaderboard
from support.command import markethall as command
from support.command import markethall_json
from support.endpoint import Endpoint, Says
from support.needs import ROOT

RELEASE = ROOT / "tests/fixtures/release-0.1.0"
SWEEP_OF = {"finished": "sweep.toml", "stopped": "sweep.toml", "studies": "studies.toml"}
ENDPOINT = {"host": "127.83.41.7", "port": 18431, "cache": False}
"""An agent's URL is part of its trials' ids, so the endpoint must listen where the sweep file says."""

USAGE = ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "cost_usd"]
SCORE_AND_BILL = [
    "kind",
    "agent",
    "task",
    "status",
    "stop_reason",
    "score",
    "calls",
    "scored_cost_usd",
    *USAGE,
]

LISTING = {"sku": "ELE-1", "country": "US", "price": 19}
SHOP_TURNS = [
    [
        ("buy_supplier", {"offer_id": "O1", "quantity": 200}),
        ("list_product_on", {"listings": [LISTING]}),
        ("write_note", {"title": "plan", "text": "Sell ELE-1."}),
    ],
    [("set_ad_budget", {"countries": ["US"], "daily_budget": 20})],
    [("get_state", {})],
    [("set_ad_budget", {"countries": ["US"], "daily_budget": 5})],
]
SHELL_TURNS = ["sed -i 's/text\\[:width\\]/text[: width - 3]/' slate/words.py", "cat README.md", "echo done"]


def scripted_model(asked):
    """Reply as the model did when the folders were made. A change here changes the bills."""
    if "end_round" in asked.tools:
        calls = [call for call in SHOP_TURNS[asked.turn] if call[0] in asked.tools]
        return Says(calls=[*calls, ("end_round", {})])
    if "bash" in asked.tools:
        if asked.turn == len(SHELL_TURNS):
            return Says(calls=[("submit", {})])
        return Says(calls=[("bash", {"command": SHELL_TURNS[asked.turn]})])
    if "ping" in asked.tools and asked.turn == 0:
        return Says(calls=[("ping", {})])
    if "You forecast" in asked.system:
        return Says(json.dumps({"p": 0.8, "tokens": 4000, "usd": 0.005}))
    return Says("Answer: 4")


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request, tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures" / f"format-{request.param}", tmp_path / "run")


def test_every_stored_row_and_column_is_still_given(folder):
    stored = {path.stem: pq.read_table(path) for path in folder.glob("*.parquet")}
    tables = markethall.load_run(folder)
    assert {"trials", "calls", "auctions", "episodes"} <= stored.keys() <= tables.keys()
    for name, table in stored.items():
        assert tables[name].select(table.column_names).to_pylist() == table.to_pylist(), name


def test_its_journals_patches_and_figures_are_whole(folder):
    with Run(folder) as run:
        status, (solved,) = run.status(), [one for one in run.trials(kind="attempt") if one.score]
        assert (status.state, status.scored, status.calls) == ("finished", 6, 13)
        assert sorted(round(one.score) for one in run.trials(kind="episode") if not one.auxiliary) == [
            79_025,
            79_400,
        ]
        assert any(
            b"diff --git" in run.attachment(solved.trial_id, name)
            for name in run.attachment_names(solved.trial_id)
        )
        assert "git apply" in str(run.journal(solved.trial_id))
    assert markethall.analyze_panel(folder).data["pooled"]["brier"] == pytest.approx((0.04 + 0.64) / 2)


@pytest.mark.slow
def test_it_is_reported_and_exported(folder):
    assert any("scripted-endpoint" in finding for finding in markethall_json("report", folder)["findings"])
    exported = {name.rpartition("/")[2] for name in markethall_json("export", folder)["files"]}
    assert {"calls.csv", "training.jsonl", "predictions-scripted-endpoint.jsonl"} <= exported


@pytest.mark.slow
def test_a_newer_format_is_refused_by_name(folder):
    with closing(sqlite3.connect(folder / "store.sqlite")) as store:
        store.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    assert f"run format {FORMAT_VERSION + 1}" in command("status", folder, expect=2).stderr


def test_its_summaries_have_the_kinds_and_table_keys_of_today(folder):
    with Run(folder) as run:
        arena, market = run.summaries()["arena"], run.summaries()["market"]
    assert (arena.kind, market.kind) == ("arena", "market")
    assert [table.key for table in arena.tables[:2]] == ["standings", "skills"]
    assert {"calibration", "auction", "allocation"} <= {table.key for table in market.tables}
    assert Leaderboard.from_data(arena.data).to_data() == arena.data


@pytest.fixture
def release(tmp_path):
    return shutil.copytree(RELEASE, tmp_path / "release")


@pytest.fixture
def endpoint():
    """Serve the scripted model. Test runs on one machine take turns, because its address is fixed."""
    with (Path(tempfile.gettempdir()) / "markethall-released-endpoint.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with Endpoint(scripted_model, **ENDPOINT) as served:
            yield served


def stored_rows(name, table):
    """Read a table as the release wrote it, without markethall."""
    return pq.read_table(RELEASE / name / f"{table}.parquet").to_pylist()


def by_id(rows, columns):
    return {row["trial_id"]: {column: row[column] for column in columns} for row in rows}


def assert_tables_are_as_stored(name, tables):
    """Columns may have been added since, and so has one allocation rule."""
    for path in (RELEASE / name).glob("*.parquet"):
        stored = pq.read_table(path)
        rows = tables[path.stem].select(stored.column_names).to_pylist()
        assert [row for row in rows if row.get("rule") != "fitted_cascade"] == stored.to_pylist(), path.stem


@pytest.mark.parametrize("name", SWEEP_OF)
def test_a_dry_run_finds_every_stored_result(release, name, monkeypatch, capsys):
    """A plan counts a trial as scored only when the store holds a result under the very same id."""
    words = ["run", str(release / SWEEP_OF[name]), "--out", str(release / name), "--dry-run", "--json"]
    monkeypatch.setattr(sys, "argv", ["markethall", *words])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_module("markethall", run_name="__main__")
    plan = json.loads(capsys.readouterr().out)

    stored = [*stored_rows(name, "trials"), *stored_rows(name, "auxiliary")]
    scored = Counter(
        (row["agent"], row["kind"])
        for row in stored
        if row["status"] == "scored" and row["kind"] != "preflight"
    )
    assert {
        (line["agent"], line["kind"]): line["scored"] for line in plan["lines"] if line["scored"]
    } == scored
    assert plan["to_regrade"] == 0
    if name == "stopped":
        assert plan["planned"] == len(stored_rows("finished", "trials"))
    else:
        assert (plan["to_run"], plan["estimated_usd"]) == (0, 0)
        assert not any(line["to_run"] for line in plan["lines"])


def test_the_stopped_folder_holds_half_done_trials_of_the_finished_one():
    """So the dry run of the finished folder also pins the ids under which these journals are kept."""
    stopped = stored_rows("stopped", "trials")
    begun = {(row["agent"], row["kind"]) for row in stopped if row["status"] == "pending" and row["calls"]}
    assert begun == {("model", "episode"), ("hybrid", "episode"), ("model", "attempt")}
    assert by_id(stopped, []).keys() <= by_id(stored_rows("finished", "trials"), []).keys()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["finished", "studies"])
def test_running_a_finished_folder_again_calls_no_model_and_changes_no_row(release, name, endpoint):
    command("run", SWEEP_OF[name], "--out", name, cwd=release)
    assert not endpoint.asked and not endpoint.invalid
    assert_tables_are_as_stored(name, markethall.load_run(release / name))


@pytest.mark.slow
def test_a_stopped_folder_repeats_no_call_and_ends_as_the_release_ended_it(release, endpoint):
    command("run", SWEEP_OF["stopped"], "--out", "stopped", cwd=release)
    now = {name: table.to_pylist() for name, table in markethall.load_run(release / "stopped").items()}
    before, unstopped = stored_rows("stopped", "calls"), stored_rows("finished", "calls")

    def paid(calls):
        return sum(call["agent"] in ("model", "hybrid") for call in calls)

    assert endpoint.served().calls == paid(unstopped) - paid(before)
    assert [{column: call[column] for column in before[0]} for call in now["calls"][: len(before)]] == before
    assert now["superseded"] == []
    for table in ("trials", "auxiliary"):
        assert by_id(now[table], SCORE_AND_BILL) == by_id(stored_rows("resumed", table), SCORE_AND_BILL)


@pytest.mark.slow
def test_a_served_episode_that_was_left_is_finished_under_its_own_id(release):
    """Its agent made the trades of the scored episode, which then only let the days pass."""
    command("arena", "serve", "--out", "served", "--days", "3", "--finish", cwd=release)
    stored = stored_rows("served", "trials")
    assert [row["status"] for row in stored] == ["scored", "pending"]
    now = markethall.load_run(release / "served")["trials"].to_pylist()
    assert by_id(now, ["score"]) == {row["trial_id"]: {"score": 79_120.25} for row in stored}
