"""A run's result as a notebook shows it: by its scoreboard."""

from pathlib import Path

from markethall.cluster.launch import RunResult
from markethall.cluster.merge.folders import MergeResult
from markethall.dashboards.scoreboard.board import warning_sentences
from markethall.dashboards.scoreboard.variations import variation_tables
from markethall.dashboards.terminal.outcome import outcome_data, read_outcome
from markethall.results.summary import Summary


def run_summary(folder: Path) -> Summary:
    """Return a run's scoreboard and warnings, with the data of `markethall summary --json`."""
    outcome = read_outcome(folder)
    board, status = outcome.board, outcome.status
    progress = f"{status.state.capitalize()}: {status.scored:,} of {status.planned:,} trials are scored."
    notes = [progress, *warning_sentences(board.warnings, board.roster)]
    return Summary(
        [board.table(), *variation_tables(board.variations, board.roster)], outcome_data(outcome), notes
    )


class ShownRun(RunResult):
    """A `RunResult` that a notebook can draw."""

    def _repr_html_(self) -> str:
        return run_summary(self.folder)._repr_html_()


class ShownMerge(MergeResult):
    """A `MergeResult` that a notebook can draw."""

    def _repr_html_(self) -> str:
        summary = run_summary(self.folder)
        return Summary(summary.tables, notes=[*summary.notes, *self.notes])._repr_html_()
