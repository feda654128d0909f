"""`markethall arena explain`."""

from pathlib import Path
from typing import Annotated

import typer

from markethall.cli.arena import options
from markethall.dashboards.terminal.output import JsonFlag, print_json, print_summary


def explain(
    source: Annotated[Path, typer.Argument(help="A run folder, or a game that `arena play` saved.")],
    trial: options.TrialArgument = None,
    agent: options.OfAgent = None,
    seed: options.OfSeed = None,
    top: Annotated[int, typer.Option(min=1, help="How many of the best, and of the worst.")] = 5,
    as_json: JsonFlag = False,
) -> None:
    """Say where an episode's money came from, and list its best and worst decisions.

    \b
    markethall arena explain runs/first --agent sonnet --seed 1
    """
    from markethall.workloads.arena.analysis.explain import explain as explained

    episode, title = options.replayed(source, trial, agent, seed)
    if not episode.done:
        title += f", unfinished on day {episode.day}"
    summary = explained(episode, title, top)
    if as_json:
        print_json(summary.data)
    else:
        print_summary(summary)
