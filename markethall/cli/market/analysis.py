"""The `market` commands that read finished results or simulate. None of them calls a model."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from markethall.api import panels
from markethall.dashboards.terminal.output import JsonFlag, print_summary
from markethall.results.errors import InputError
from markethall.results.summary import Summary

SourceArgument = Annotated[
    Path, typer.Argument(metavar="SOURCE", help="A run folder, a panel file, or published results.")
]
Tasks = Annotated[
    str | None,
    typer.Option(help="The benchmark, as a file or a data set, for results that list only what was solved."),
]
Prices = Annotated[
    Path | None,
    typer.Option(help="A table of model, input and output prices, in dollars per million tokens."),
]
Penalty = Annotated[float, typer.Option(help="Dollars that a failed attempt forfeits.")]
MaxReserve = Annotated[float, typer.Option(help="The reserve price is drawn between zero and this.")]
Value = Annotated[float, typer.Option(help="Dollars that a solved task is worth.")]
ArmName = Annotated[str | None, typer.Option(help="CARD or CARD/STYLE. By default, the plainest arm.")]
Errors = Annotated[
    Literal["exclude", "fail", "refuse"],
    typer.Option(help="Attempts with no outcome: leave them out and show bounds, fail them, or stop."),
]
Everything = Annotated[bool, typer.Option("--all", help="Also print what the tables leave out by default.")]


def _show(summary: Summary, as_json: bool) -> None:
    """A summary with no table means that the source cannot answer the question; its notes say why."""
    if not summary.tables:
        raise InputError("\n".join(summary.notes))
    print_summary(summary, as_json=as_json)


def _task_ids(tasks: str | None) -> list[str] | None:
    from markethall.workloads.market.swe.loading import load_tasks

    return None if tasks is None else [task.instance_id for task in load_tasks(tasks, Path(), runnable=False)]


def _pairs(known_as: list[str]) -> dict[str, str]:
    for pair in known_as:
        if "=" not in pair:
            raise InputError(f"--known-as {pair}: write it as AGENT=OTHER_NAME")
    return {name: other for name, _, other in (pair.partition("=") for pair in known_as)}


def analyze(
    source: SourceArgument,
    prices: Prices = None,
    penalty: Penalty = 2.0,
    max_reserve: MaxReserve = 1.0,
    arm: ArmName = None,
    tasks: Tasks = None,
    errors: Errors = "exclude",
    everything: Everything = False,
    as_json: JsonFlag = False,
) -> None:
    """Score forecasts, and settle them in the reserve-price auction.

    Example: markethall market analyze panel.csv --prices prices.csv
    """
    summary = panels.analyze_panel(
        source,
        prices=prices,
        penalty=penalty,
        max_reserve=max_reserve,
        arm=arm,
        tasks=_task_ids(tasks),
        errors=errors,
        everything=everything,
    )
    _show(summary, as_json)


def allocate(
    source: SourceArgument,
    value: Value,
    prices: Prices = None,
    reserve: Annotated[
        float, typer.Option(help="Dollars that first price and second score must leave the principal.")
    ] = 0.0,
    usd_per_hour: Annotated[
        float, typer.Option(help="The cost of waiting, when choosing a token budget.")
    ] = 0.0,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the held-out splits.")] = 0,
    hold_out: Annotated[
        Literal["folds", "repository"],
        typer.Option(help="Let rules learn from other folds of tasks, or only from other repositories."),
    ] = "folds",
    check_cost: Annotated[float, typer.Option(help="Dollars that a cascade pays to check one try.")] = 0.0,
    false_pass: Annotated[
        float, typer.Option(help="The chance that a cascade's check passes bad work.")
    ] = 0.0,
    arm: ArmName = None,
    errors: Errors = "exclude",
    everything: Everything = False,
    as_json: JsonFlag = False,
) -> None:
    """Share out tasks by every rule, against full information.

    Example: markethall market allocate runs/a --value 2
    """
    summary = panels.allocate_panel(
        source,
        value,
        prices=prices,
        reserve=reserve,
        usd_per_hour=usd_per_hour,
        seed=seed,
        hold_out=hold_out,
        check_cost=check_cost,
        false_pass=false_pass,
        arm=arm,
        errors=errors,
        everything=everything,
    )
    _show(summary, as_json)


def compare(
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Run folders or panel files.")],
    prices: Prices = None,
    penalty: Penalty = 2.0,
    max_reserve: MaxReserve = 1.0,
    value: Value = 2.0,
    reference: ArmName = None,
    known_as: Annotated[
        list[str] | None,
        typer.Option(metavar="AGENT=OTHER_NAME", help="Pair an agent with its name in another source."),
    ] = None,
    errors: Errors = "exclude",
    everything: Everything = False,
    as_json: JsonFlag = False,
) -> None:
    """Compare cards and forecast styles, with paired intervals and baselines.

    Example: markethall market compare runs/cards
    """
    summary = panels.compare_panels(
        *sources,
        prices=prices,
        penalty=penalty,
        max_reserve=max_reserve,
        value=value,
        reference=reference,
        known_as=_pairs(known_as or []),
        errors=errors,
        everything=everything,
    )
    _show(summary, as_json)


def replay(
    source: SourceArgument,
    value: Value,
    prices: Prices = None,
    attempts: Annotated[int, typer.Option(help="The most agents that may try one task.")] = 2,
    reputation: Annotated[
        bool, typer.Option("--reputation", help="Discount stated chances by record.")
    ] = False,
    formula: Annotated[
        Literal["payoff", "authors"],
        typer.Option(help="Score bids by the principal's expected payoff, or as the paper's authors do."),
    ] = "payoff",
    escrow: Annotated[
        bool, typer.Option("--escrow", help="Lock the ask and the penalty at the award.")
    ] = False,
    endowment: Annotated[
        float | None, typer.Option(help="Each agent's opening dollars; else ten bounties.")
    ] = None,
    markup: Annotated[float, typer.Option(help="The share that an ask adds to its break-even.")] = 0.0,
    arm: ArmName = None,
    errors: Errors = "exclude",
    as_json: JsonFlag = False,
) -> None:
    """Replay the live market over finished results: award, pay, retry.

    Example: markethall market replay panel.csv --value 2 --escrow
    """
    from markethall.results.settings import parse_settings
    from markethall.workloads.market.live import summary as live_summary
    from markethall.workloads.market.live.rules import MarketRules
    from markethall.workloads.market.panel.gaps import under_policy
    from markethall.workloads.market.panel.source import load_source

    given = {"attempts": attempts, "reputation": reputation, "escrow": escrow, "endowment": endowment}
    rules = parse_settings(MarketRules, {**given, "markup": markup, "formula": formula}, "replay")
    panel = under_policy(load_source(source, prices), errors)
    _show(live_summary.replay(panel, value, rules, arm=arm), as_json)


def simulate(
    value: Value = 2.0,
    cost_high: Annotated[float, typer.Option(help="Dollars per attempt of the strong agent.")] = 0.8,
    cost_low: Annotated[float, typer.Option(help="Dollars per attempt of the weak agent.")] = 0.3,
    ability_high: Annotated[float, typer.Option(help="In deviations of task difficulty.")] = 0.8,
    ability_low: Annotated[float, typer.Option(help="At 0, the agent solves half of the tasks.")] = 0.0,
    tasks: Annotated[int, typer.Option(help="How many tasks to draw.")] = 20_000,
    seed: Annotated[int, typer.Option(help="Seeds the draws.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Simulate Proposition 1, and find where bidding stops paying.

    Example: markethall market simulate --value 2 --cost-high 0.8 --cost-low 0.3
    """
    from markethall.results.settings import parse_settings
    from markethall.workloads.market.auctions import proposition

    given = {"value": value, "cost_high": cost_high, "cost_low": cost_low, "tasks": tasks, "seed": seed}
    given |= {"ability_high": ability_high, "ability_low": ability_low}
    _show(proposition.simulate(parse_settings(proposition.Economy, given, "simulate")), as_json)
