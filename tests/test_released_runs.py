"""Run folders that releases made. Never make one again: a new format gets a new folder and a migration.

In each, a scripted endpoint kept a shop for three days, and solved one of two tasks at a stated 80%.
"""

import shutil
import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
import pytest

import markethall
from markethall.results.store.database import FORMAT_VERSION
from markethall.results.store.run import Run
from markethall.workloads.arena.analysis.figures import Leaderboard
from support.command import markethall as command
from support.command import markethall_json
from support.needs import ROOT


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
