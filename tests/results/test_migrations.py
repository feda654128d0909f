"""A format that does not exist yet is made up here, and applied to the folder that the release wrote."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from markethall.results.store import migrations
from markethall.results.store.run import Run
from markethall.results.store.writer import Store
from support.needs import ROOT

ADD_NOTES = "ALTER TABLE trials ADD COLUMN note TEXT; UPDATE trials SET note = agent"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "run")


def add_step(monkeypatch, script):
    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, script])


def on_disk(folder):
    with closing(sqlite3.connect(folder / "store.sqlite")) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0], list(connection.iterdump())


def test_a_reader_sees_the_new_format_and_leaves_the_file_alone(folder, monkeypatch):
    with Run(folder) as run:
        trials, before = run.trials(), on_disk(folder)
    add_step(monkeypatch, ADD_NOTES)
    with Run(folder) as run:
        assert run.query("SELECT DISTINCT note = agent FROM trials") == [(1,)]
        assert run.trials() == trials
    assert on_disk(folder) == before


def test_a_writer_migrates_once_and_keeps_every_trial(folder, monkeypatch):
    with Run(folder) as run:
        records = list(run.records())
    add_step(monkeypatch, ADD_NOTES)
    for _ in range(2):
        with Store(folder) as store:
            assert list(store.records()) == records
    assert on_disk(folder)[0] == migrations.FORMAT_VERSION + 1


def test_a_step_that_fails_changes_nothing(folder, monkeypatch):
    before = on_disk(folder)
    add_step(monkeypatch, ADD_NOTES)
    add_step(monkeypatch, "DELETE FROM calls; DELETE FROM no_such_table")
    with pytest.raises(sqlite3.OperationalError, match="no_such_table"):
        Store(folder)
    assert on_disk(folder) == before
