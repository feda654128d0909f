"""The `status` command."""

import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from markethall.dashboards.terminal.output import JsonFlag, console, print_summary
from markethall.results.text import strict_json

RunFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The run folder.")]

_WATCH_SECONDS = 2.0


def status(
    folder: RunFolder,
    watch: Annotated[bool, typer.Option("--watch", help="Show it again until the run ends.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Say whether a run is live, finished, stopped or crashed, how far it is, and what went wrong.

    \b
    markethall status runs/a --watch
    """
    from markethall.dashboards.concerns import live_concerns
    from markethall.dashboards.scoreboard.cautions import run_warnings
    from markethall.dashboards.terminal.status import describe
    from markethall.results.store.run import Run

    with Run(folder) as run:
        while True:
            began = time.monotonic()
            now = run.status()
            told = describe(run, now, run_warnings(run, run.summaries()))
            troubles = [f"{one.what} {one.remedy}" for one in live_concerns(run, now, time.time())]
            told = replace(told, data={**told.data, "concerns": troubles}, notes=[*told.notes, *troubles])
            if watch and as_json:
                typer.echo(json.dumps(strict_json(told.data)))
            else:
                if watch:
                    console().clear()
                print_summary(told, as_json=as_json)
            if not watch or now.state != "live":
                return
            time.sleep(max(_WATCH_SECONDS, 10 * (time.monotonic() - began)))
