import csv
import sqlite3

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from markethall.results.errors import InputError
from markethall.results.files import replacing
from markethall.results.parquet import arrow_tables, write_csv, write_parquet
from markethall.results.records import Entry, Outcome, Receipt, Trial, Usage
from markethall.results.store.run import Run
from markethall.results.store.writer import Store
from markethall.results.summary import Column, Estimate, Summary, Table

TRIALS = [Trial("attempt", "m", f"task-{i}", "m:f", {}) for i in range(4)]


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as opened:
        opened.plan("w", TRIALS)
        yield opened


def call(store, trial, receipt, *, accepted=True, reserved=2.0):
    store.settle_call(store.open_call(trial, 1, reserved), receipt, accepted=accepted)


def read(store):
    store.commit()
    return Run(store.folder)


def test_the_scored_cost_stands_apart_from_all_the_money_spent(store):
    call(store, TRIALS[0], Receipt("answered", Usage(10, 20, 30, 40), 1.0, "sweep"))
    call(store, TRIALS[0], Receipt("answered", Usage(1, 0, 0, 0), 0.5, "sweep"), accepted=False)
    call(store, TRIALS[0], Receipt("cut_off"), accepted=False)
    call(store, TRIALS[0], Receipt("refused", refusal="throttled"), accepted=False)
    record = store.score(TRIALS[0].id, Outcome("done", 1.0))
    assert (record.calls, record.cost_usd, record.usage) == (3, 3.5, Usage(11, 20, 30, 40))
    assert (record.scored_cost_usd, record.scored_usage) == (1.0, Usage(10, 20, 30, 40))
    assert [one.cost_source for one in read(store).calls()] == ["sweep", "sweep", "reservation"]


def test_unknown_is_not_zero(store):
    call(store, TRIALS[0], Receipt("answered"))
    call(store, TRIALS[1], Receipt("answered", Usage(5)), reserved=None)
    no_usage, no_price, untouched, _ = read(store).trials()
    assert (no_usage.cost_usd, no_usage.scored_cost_usd, no_usage.scored_usage) == (2.0, None, None)
    assert (no_price.cost_usd, no_price.scored_cost_usd, no_price.scored_usage) == (None, None, Usage(5))
    assert untouched.cost_usd == untouched.scored_cost_usd == 0
    assert read(store).status().unpriced_calls == 1


def test_a_trial_takes_one_result(store):
    store.score(TRIALS[0].id, Outcome("done", 0.0))
    with pytest.raises(RuntimeError, match="not pending"):
        store.score(TRIALS[0].id, Outcome("done", 1.0))


def test_status_adds_up_and_groups_errors_by_cause(store):
    store.plan("w", [Trial("check", "m", "t", "m:f", {}, auxiliary=True)])
    store.set_fact("upcoming", {"m": 3})
    store.score(TRIALS[0].id, Outcome("done", 1.0))
    for trial in TRIALS[1:3]:
        store.fail(trial.id, "infrastructure", f"no image for {trial.task}")
    status = read(store).status()
    assert (status.state, status.planned, status.scored, status.errored, status.pending) == (
        "live",
        7,
        1,
        2,
        4,
    )
    assert [(group.cause, group.trials) for group in status.errors] == [("infrastructure", 2)]


def test_what_was_not_committed_is_dropped_and_a_journal_keeps_any_text(tmp_path):
    entry = Entry("reply", {"z": "\ud800\x00é", "a": [1.5, None]})
    with Store(tmp_path) as store:
        store.append("t", entry)
        store.commit()
        store.append("t", Entry("lost", {}))
    (kept,) = Run(tmp_path).journal("t")
    assert kept == entry and list(kept.data) == ["z", "a"]


def test_a_newer_format_is_refused_by_name(tmp_path):
    Store(tmp_path).close()
    sqlite3.connect(tmp_path / "store.sqlite").execute("PRAGMA user_version = 99").connection.close()
    for opener in (Run, Store):
        with pytest.raises(InputError, match=r"run format 99.*upgrade"):
            opener(tmp_path)


def test_a_file_that_is_no_store_is_named_and_left_alone(tmp_path):
    (tmp_path / "store.sqlite").write_text("my notes, " * 50)
    for opener in (Run, Store):
        with pytest.raises(InputError, match="cannot be read as a run's store"):
            opener(tmp_path)
    assert (tmp_path / "store.sqlite").read_text() == "my notes, " * 50


def test_parquet_carries_its_format_and_a_workloads_datasets(store):
    store.score(TRIALS[0].id, Outcome("done", 1.0))
    tables = arrow_tables(read(store), [Summary(datasets={"mine": [{"a": 1}, {"b": "x"}]})])
    assert tables["mine"].to_pylist() == [{"a": 1, "b": None}, {"a": None, "b": "x"}]
    write_parquet(tables["trials"], store.folder / "trials.parquet")
    written = pq.read_table(store.folder / "trials.parquet")
    assert written["score"].to_pylist() == [1.0, None, None, None]
    assert written.schema.metadata[b"markethall.format"] == b"1"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "kept").write_text("old")
    with pytest.raises(OSError, match="full"), replacing(tmp_path / "kept") as draft:
        draft.write_text("half")
        raise OSError("full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"kept": "old"}


def test_csv_cells_never_become_formulas(tmp_path):
    write_csv(pa.table({"text": ["=1+1", " @x", "a,\nb"], "number": [-1.5, None, 2]}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.reader(file))[1:] == [["'=1+1", "-1.5"], ["' @x", ""], ["a,\nb", "2.0"]]


def test_the_terminal_shows_hostile_text_as_text(capsys):
    from markethall.dashboards.terminal.output import print_summary

    table = Table(
        "T", [Column("Agent"), Column("Profit", "$,.0f")], [["[red]x\x1b[2J:smile:", Estimate(-5, -9, 1200)]]
    )
    print_summary(Summary([table]))
    assert "[red]x\\x1b[2J:smile:   -$5 [-$9, $1,200]" in capsys.readouterr().out


def test_csv_cells_hold_no_escape_for_a_terminal(tmp_path):
    write_csv(pa.table({"task": ["\x1b]0;title\x07two\r\nlines"]}), tmp_path / "table.csv")
    written = (tmp_path / "table.csv").read_text()
    assert "\x1b" not in written and "\x07" not in written and "two\nlines" in written
