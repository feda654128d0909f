"""A run folder that is copied, cut, moved or locked by another is never taken for a sound or a new one."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from markethall.results.errors import InputError
from markethall.results.records import Entry, Trial
from markethall.results.store.copying import copy_run
from markethall.results.store.lock import is_locked
from markethall.results.store.run import Run
from markethall.results.store.writer import Store
from markethall.verification import verify
from support.needs import ROOT
from support.simulation import Simulation, model, sweep_data

TRIAL = Trial("attempt", "m", "task", "m:f", {})
RELEASED = ROOT / "tests/fixtures/release-0.1.0"


def pay(store, calls):
    store.plan("w", [TRIAL])
    for _ in range(calls):
        store.open_call(TRIAL, store.lease(TRIAL.id, "here"), 1.0)
    store.commit()


def spent(folder):
    with Run(folder) as run:
        return run.status().cost_usd


def change(folder, sql):
    with closing(sqlite3.connect(folder / "store.sqlite")) as connection, connection:
        assert connection.execute(sql).rowcount


@pytest.fixture
def finished(tmp_path):
    return shutil.copytree(RELEASED / "finished", tmp_path / "finished")


def test_deleting_the_lock_file_admits_no_second_writer(tmp_path):
    with Store(tmp_path):
        (tmp_path / "run.lock").unlink()
        assert is_locked(tmp_path)
        with pytest.raises(InputError, match="another coordinator is running"):
            Store(tmp_path)
    assert not is_locked(tmp_path)


@pytest.mark.parametrize("opener", [Store, Run, Run.exists])
def test_a_store_that_was_copied_without_its_log_is_refused(tmp_path, opener):
    (tmp_path / "bare").mkdir()
    with Store(tmp_path / "live") as store:
        pay(store, 3)
        shutil.copy(tmp_path / "live/store.sqlite", tmp_path / "bare")
        shutil.copytree(tmp_path / "live", tmp_path / "whole")
    with pytest.raises(InputError, match=r"without store\.sqlite-wal"):
        opener(tmp_path / "bare")
    assert spent(tmp_path / "whole") == 3
    copy_run(tmp_path / "bare", tmp_path / "rescued", without_log=True)
    assert spent(tmp_path / "rescued") < 3


def test_the_store_of_a_run_that_has_ended_is_whole_alone(tmp_path):
    (tmp_path / "bare").mkdir()
    with Store(tmp_path / "ended") as store:
        pay(store, 3)
    shutil.copy(tmp_path / "ended/store.sqlite", tmp_path / "bare")
    assert spent(tmp_path / "bare") == 3


@pytest.mark.parametrize("content", [None, b""], ids=["missing", "empty"])
def test_a_lost_store_beside_results_does_not_pass_for_a_new_run(finished, content):
    (finished / "store.sqlite").unlink()
    if content is not None:
        (finished / "store.sqlite").write_bytes(content)
    with pytest.raises(InputError, match="would buy everything again"):
        Store(finished)


def test_a_copy_of_a_live_run_holds_what_was_committed_and_can_be_run(tmp_path):
    with Store(tmp_path / "live") as store:
        pay(store, 3)
        store.open_call(TRIAL, 1, 1.0)
        copy_run(tmp_path / "live", tmp_path / "copy")
        with Store(tmp_path / "copy") as copy:
            pay(copy, 1)
    assert (spent(tmp_path / "live"), spent(tmp_path / "copy")) == (3, 4)
    with pytest.raises(InputError, match="already exists"):
        copy_run(tmp_path / "live", tmp_path / "copy")


def test_one_damaged_journal_errors_its_trial_and_the_rest_go_on(tmp_path):
    with Simulation(tmp_path, sweep_data({"a": model("a")}, tasks=3, turns=20)) as run:
        run.wait(5)
        run.store.query("UPDATE journal SET data = substr(data, 1, 5) WHERE step = 1")
        run.store.commit()
        run.start()
        health = run.finish()
        assert (health.scored, health.errored) == (2, 1)
        assert "is damaged in the store" in run.records("errored")[0].error
        run.check_results()


def test_a_run_whose_folder_is_moved_stops_and_goes_on_from_the_new_place(tmp_path):
    with Simulation(tmp_path, sweep_data({"a": model("a")}, tasks=3, turns=20)) as run:
        run.wait(5)
        (tmp_path / "moved").mkdir()
        (tmp_path / "out").rename(tmp_path / "moved/out")
        assert run.finish().stopped_by == "folder_moved"
        run.folder = tmp_path / "moved"
        run.start()
        assert run.finish().scored == 3
        assert run.endpoints.bought.total() == 60


def test_a_zeroed_page_is_named_as_damage(tmp_path):
    with Store(tmp_path) as store:
        store.plan("w", [TRIAL])
        for _ in range(200):
            store.append(TRIAL.id, Entry("note", {"text": "x" * 1000}))
        store.commit()
    with (tmp_path / "store.sqlite").open("r+b") as file:
        file.seek(4096 * 30)
        file.write(bytes(4096))
    with Run(tmp_path) as run, pytest.raises(InputError, match=r"store\.sqlite is damaged"):
        run.journal(TRIAL.id)
    assert verify(tmp_path).problems


@pytest.mark.parametrize("table", ["trials", "calls", "journal", "leases"])
def test_a_damaged_page_of_any_table_is_listed_and_not_copied(finished, table):
    with closing(sqlite3.connect(finished / "store.sqlite")) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
    with (finished / "store.sqlite").open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(bytes(4096))
    problems = verify(finished, replay_episodes=False).problems
    assert problems
    assert not any("markethall verify" in problem for problem in problems)
    with pytest.raises(InputError, match=r"store\.sqlite is damaged .* earlier copy"):
        copy_run(finished, finished.parent / "backup")
    assert list(finished.parent.iterdir()) == [finished]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["finished", "stopped", "served", "studies"])
def test_the_released_folders_are_sound(tmp_path, name):
    found = verify(shutil.copytree(RELEASED / name, tmp_path / name))
    assert found.problems == []
    assert found.trials and (found.episodes_replayed or name in ("stopped", "studies"))


A_REPLY = "(SELECT min(step) FROM journal WHERE kind = 'agent.reply')"
A_CALL = "(SELECT min(call_id) + 1 FROM calls WHERE accepted)"


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (f"UPDATE journal SET data = substr(data, 1, 20) WHERE step = {A_REPLY}", "is damaged"),
        (f"DELETE FROM journal WHERE step = {A_REPLY}", "does not replay"),
        (f"UPDATE calls SET cost_usd = cost_usd + 0.01 WHERE call_id = {A_CALL}", "in the ledger"),
        (f"UPDATE calls SET output_tokens = output_tokens + 1 WHERE call_id = {A_CALL}", "output_tokens"),
        (f"DELETE FROM calls WHERE call_id = {A_CALL}", "are missing"),
        ("UPDATE trials SET score = score + 1 WHERE kind = 'attempt'", "trials.parquet: it differs"),
        ("UPDATE trials SET details = '{' WHERE rowid = 1", "is damaged"),
    ],
)
def test_verify_names_each_kind_of_damage(finished, damage, named):
    change(finished, damage)
    assert named in "\n".join(verify(finished, replay_episodes=False).problems)


@pytest.mark.slow
def test_verify_finds_a_score_that_its_episode_does_not_give(finished):
    change(finished, "UPDATE trials SET score = score + 0.01 WHERE kind = 'episode'")
    assert "its episode replays to" in verify(finished).problems[0]
