"""The `summary` command."""

from typing import Annotated

import typer

from markethall.cli.status import RunFolder
from markethall.dashboards.terminal.output import JsonFlag, print_json


def summary(
    folder: RunFolder,
    everything: Annotated[
        bool, typer.Option("--all", help="Print every table, note and warning, and not one screen.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Print a run's scoreboard and warnings on one screen, as the run did when it ended.

    \b
    markethall summary runs/a
    markethall summary runs/a --all
    """
    from markethall.dashboards.terminal.outcome import (
        outcome_data,
        print_everything,
        print_outcome,
        read_outcome,
    )

    outcome = read_outcome(folder)
    if as_json:
        print_json(outcome_data(outcome))
    elif everything:
        print_everything(outcome)
    else:
        print_outcome(outcome)
