"""The `export` command."""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from markethall.cli.status import RunFolder
from markethall.dashboards.terminal.output import JsonFlag, print_json
from markethall.results.text import printable

Format = StrEnum("Format", ["csv", "parquet", "predictions", "training", "messages", "atif"])


def export(
    folder: RunFolder,
    out: Annotated[Path | None, typer.Option(help="Where to write. By default, DIR/export.")] = None,
    formats: Annotated[
        list[Format] | None, typer.Option("--format", help="Only this; may be repeated.")
    ] = None,
    reprice: Annotated[
        Path | None, typer.Option(metavar="SWEEP.toml", help="Add each call's cost at this sweep's prices.")
    ] = None,
    agents: Annotated[
        list[str] | None, typer.Option("--agent", help="Only this agent's conversations; may be repeated.")
    ] = None,
    kinds: Annotated[
        list[str] | None,
        typer.Option(
            "--kind", help="Only episode, seat, attempt, forecast or review. The last two on request."
        ),
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(help="Only conversations with at least this reward.")
    ] = None,
    max_score: Annotated[
        float | None, typer.Option(help="Only conversations with at most this reward.")
    ] = None,
    split_at_trims: Annotated[
        bool,
        typer.Option("--split-at-trims", help="Start a new line of messages where old turns were dropped."),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a run's tables, patches, forecasts or conversations as files. It may be live.

    \b
    markethall export runs/a
    markethall export runs/a --format csv --reprice new-prices.toml
    markethall export runs/a --format messages --kind attempt --min-score 1
    """
    from markethall.cluster.sweep.file import Sweep
    from markethall.conversations.reading import Choice
    from markethall.exports import export as write_files
    from markethall.results.store.run import Run

    prices = Sweep.load(reprice).agents if reprice else None
    choice = Choice(tuple(agents or ()), tuple(kinds or ()), min_score, max_score, split_at_trims)
    with Run(folder) as run:
        written = write_files(run, out or folder / "export", frozenset(formats or ()), prices, choice)
        files = [str(path) for path in written]
    if as_json:
        print_json({"files": files})
    else:
        typer.echo(printable("\n".join(_shortened(files)) or "The run has nothing of that kind to write."))


def _shortened(files: list[str]) -> list[str]:
    """There is a trajectory for each trial, so those are counted and not listed."""
    trajectories = Counter(Path(file).parent for file in files if Path(file).match("atif/*.json"))
    return [
        *(file for file in files if Path(file).parent not in trajectories),
        *(f"{folder} ({count:,} files)" for folder, count in trajectories.items()),
    ]
