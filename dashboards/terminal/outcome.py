"""Read what a run came to, and print it: on one screen, in full, or as JSON."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from markethall.dashboards.drawing.pages import REPORT_FILE
from markethall.dashboards.scoreboard.reading import read_scoreboard, read_summaries
from markethall.dashboards.scoreboard.variations import variation_tables
from markethall.dashboards.terminal.closing import COLUMNS, RunOutcome, closing_screen
from markethall.dashboards.terminal.output import console, print_summary, print_table
from markethall.dashboards.terminal.status import describe
from markethall.results.store.run import Run
from markethall.results.text import printable

_NARROWEST = 60


def read_outcome(folder: Path, remarks: Sequence[str] = ()) -> RunOutcome:
    """Read a run as its records stand now, whether it is live, ended or crashed."""
    with Run(folder) as run:
        status, summaries = run.status(), read_summaries(run)
        board = read_scoreboard(run, status, summaries)
        coverage = describe(run, status, board.warnings)
    report = folder / REPORT_FILE
    return RunOutcome(
        folder, status, board, summaries, coverage, report if report.is_file() else None, remarks
    )


def print_outcome(outcome: RunOutcome) -> None:
    terminal = console()
    for line in closing_screen(outcome, max(_NARROWEST, min(COLUMNS, terminal.width))):
        terminal.print(line, soft_wrap=True)


def print_everything(outcome: RunOutcome) -> None:
    """Print every table, note and warning. The scoreboard comes last, where it stays in sight."""
    terminal, board = console(), outcome.board
    for summary in [*outcome.summaries.values(), outcome.coverage]:
        print_summary(summary)
        terminal.print()
    for table in variation_tables(board.variations, board.roster):
        print_table(table)
    if board.agents:
        print_table(board.table())
    if outcome.report:
        terminal.print(printable(f"Report: {outcome.report}"), soft_wrap=True)


def outcome_data(outcome: RunOutcome) -> dict[str, Any]:
    """Return what `run --json` and `summary --json` print."""
    return {
        **outcome.coverage.data,
        "out": str(outcome.folder),
        "report": outcome.report and str(outcome.report),
        "scoreboard": outcome.board.to_data(),
        "summaries": {name: summary.data for name, summary in outcome.summaries.items()},
    }
