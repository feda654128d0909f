"""The `export` command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from markethall.cli.status import RunFolder
from markethall.dashboards.terminal.output import JsonFlag, print_json
from markethall.results.text import printable

Format = StrEnum("Format", ["csv", "parquet", "predictions", "training"])


def export(
    folder: RunFolder,
    out: Annotated[Path | None, typer.Option(help="Where to write. By default, DIR/export.")] = None,
    formats: Annotated[
        list[Format] | None, typer.Option("--format", help="Only this; may be repeated.")
    ] = None,
    reprice: Annotated[
        Path | None, typer.Option(metavar="SWEEP.toml", help="Add each call's cost at this sweep's prices.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a run as CSV, Parquet, SWE-bench predictions and training data. It may be live.

    \b
    markethall export runs/a
    markethall export runs/a --format csv --reprice new-prices.toml
    """
    from markethall.cluster.sweep.file import Sweep
    from markethall.exports import export as write_files
    from markethall.results.store.run import Run

    prices = Sweep.load(reprice).agents if reprice else None
    with Run(folder) as run:
        written = write_files(run, out or folder / "export", frozenset(formats or Format), prices)
        files = [str(path) for path in written]
    if as_json:
        print_json({"files": files})
    else:
        typer.echo(printable("\n".join(files) or "The run has nothing to write in that format."))
