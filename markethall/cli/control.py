"""The `control` command."""

from typing import Annotated

import typer

from markethall.cli.status import RunFolder
from markethall.dashboards.terminal.output import JsonFlag, print_json
from markethall.results.text import printable


def control(
    folder: RunFolder,
    usd: Annotated[
        float | None, typer.Option(help="Set the run's cap, or with --agent that agent's.")
    ] = None,
    concurrency: Annotated[
        int | None, typer.Option(help="Set how many trials an agent runs at once.")
    ] = None,
    requests_per_minute: Annotated[int | None, typer.Option(help="Set this rate limit; 0 lifts it.")] = None,
    tokens_per_minute: Annotated[int | None, typer.Option(help="Set this rate limit; 0 lifts it.")] = None,
    agent: Annotated[str | None, typer.Option(help="Apply the options above to this agent alone.")] = None,
    pause: Annotated[list[str] | None, typer.Option(metavar="AGENT", help="Pause an agent.")] = None,
    resume: Annotated[
        list[str] | None, typer.Option(metavar="AGENT", help="Let a paused agent go on.")
    ] = None,
    pause_all: Annotated[bool, typer.Option("--pause-all", help="Pause every agent. The run waits.")] = False,
    resume_all: Annotated[
        bool, typer.Option("--resume-all", help="Let every agent go on that was paused by order.")
    ] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Stop once the calls in flight are in.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Change a live run, until it ends, and say what changed.

    \b
    markethall control runs/a --usd 3000
    markethall control runs/a --agent sonnet --concurrency 8 --requests-per-minute 50
    markethall control runs/a --pause-all
    """
    from markethall.cluster.coordinator.control import ControlOrder, give
    from markethall.results.settings import parse_settings

    asked = {
        "usd": usd,
        "concurrency": concurrency,
        "requests_per_minute": requests_per_minute,
        "tokens_per_minute": tokens_per_minute,
        "agent": agent,
        "pause": pause or (),
        "resume": resume or (),
        "pause_all": pause_all,
        "resume_all": resume_all,
        "stop": stop,
    }
    effects = give(parse_settings(ControlOrder, asked, "control"), folder)
    if as_json:
        print_json({"effects": effects})
    else:
        typer.echo(printable("\n".join(effects)))
