"""The `power` command, which sizes a study before it is paid for."""

from pathlib import Path
from typing import Annotated

import typer

from markethall.cli.market.analysis import Prices
from markethall.dashboards.terminal.output import JsonFlag, print_summary


def power(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A pilot's run folder, or a panel file.")],
    difference: Annotated[float, typer.Option(help="The true difference to show, such as 5000 or 0.05.")],
    measure: Annotated[
        str | None,
        typer.Option(help="net_worth, pass_rate, brier or cash_profit. By default, the first there."),
    ] = None,
    agent: Annotated[
        list[str] | None, typer.Option(help="Plan for this agent only; repeat for more.")
    ] = None,
    arms: Annotated[bool, typer.Option("--arms", help="Compare cards and styles, and not agents.")] = False,
    chance: Annotated[float, typer.Option("--power", help="The chance of showing the difference.")] = 0.8,
    prices: Prices = None,
    as_json: JsonFlag = False,
) -> None:
    """Say how many seeds or tasks, and dollars, would show a given difference.

    Example: markethall power runs/pilot --difference 5000
    """
    from markethall.pilots import read_pilot
    from markethall.results.power import plan_study

    pilot = read_pilot(source.expanduser(), prices, measure, agent or [], arms)
    print_summary(plan_study(pilot, difference, chance), as_json=as_json)
