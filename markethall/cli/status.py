"""The `status` and `control` commands."""

import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from markethall.dashboards.terminal.output import JsonFlag, console, print_summary, say
from markethall.results.errors import InputError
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


def control(
    folder: RunFolder,
    usd: Annotated[float | None, typer.Option(help="Set the run's cap, until the run ends.")] = None,
    agent: Annotated[str | None, typer.Option(help="With --usd: set this agent's cap instead.")] = None,
    pause: Annotated[list[str] | None, typer.Option(metavar="AGENT", help="Pause an agent.")] = None,
    resume: Annotated[
        list[str] | None, typer.Option(metavar="AGENT", help="Let a paused agent go on.")
    ] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Stop once the calls in flight are in.")] = False,
) -> None:
    """Change a live run.

    \b
    markethall control runs/a --usd 3000
    markethall control runs/a --pause sonnet
    """
    from markethall.cluster.coordinator.control import ControlOrder, give
    from markethall.results.settings import parse_settings

    if usd is None and (agent or not (pause or resume or stop)):
        raise InputError("give --usd (with --agent for one agent's cap), --pause, --resume or --stop")
    asked = {"usd": usd, "agent": agent, "pause": pause or (), "resume": resume or (), "stop": stop}
    give(parse_settings(ControlOrder, asked, "control"), folder)
    say("The coordinator has taken the order.")
