"""Score, allocate and compare panels of forecasts. None of these calls a model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from markethall.api import AnyPath

if TYPE_CHECKING:
    import pyarrow as pa

    from markethall.results.summary import Summary
    from markethall.workloads.market.panel.rows import Panel

PanelSource: TypeAlias = "AnyPath | pa.Table | Sequence[Mapping[str, Any]]"
Errors = Literal["exclude", "fail", "refuse"]


def analyze_panel(
    source: PanelSource,
    *,
    prices: AnyPath | None = None,
    penalty: float = 2.0,
    max_reserve: float = 1.0,
    arm: str | None = None,
    tasks: Collection[str] | None = None,
    errors: Errors = "exclude",
    everything: bool = False,
) -> "Summary":
    """Score a panel's forecasts and run its auctions. `.data` is what `market analyze --json` prints.

    A panel has one row for each task and model, with the model's forecast and the outcome of its attempt.

    Args:
        source: A run folder, a panel file, or a panel as an Arrow table, a data frame or a list of dicts.
        prices: A file of the models' prices, for a panel that gives tokens and no dollars.
        penalty: The dollars that a failed attempt forfeits.
        max_reserve: The reserve price is drawn between zero and this many dollars.
        arm: CARD or CARD/STYLE. By default, the plainest arm.
        tasks: The ids of the benchmark, for published results that list only what was solved.
        errors: What to do with attempts that have no outcome: leave them out, fail them, or stop.
        everything: Also give what the tables leave out by default.

    Raises:
        InputError: The panel cannot be read. The message names the row and the column.

    Example:
        >>> rows = [{"task": "a", "model": "m", "p": 0.5, "outcome": 1}]
        >>> markethall.analyze_panel(rows).data["pooled"]["brier"]
        0.25
    """
    from markethall.workloads.market.panel.gaps import under_policy
    from markethall.workloads.market.panel.unscored import pass_rates
    from markethall.workloads.market.scoring.analyze import analyze
    from markethall.workloads.market.scoring.bounds import score_bounds

    panel = _panel(source, prices, tasks)
    figures = analyze(under_policy(panel, errors), penalty, max_reserve, arm=arm, everything=everything)
    rates, bounds = pass_rates(panel.attempts, errors), score_bounds(panel)
    tables = [*rates.tables, *figures.tables, *bounds.tables]
    return replace(figures, tables=tables, data={**figures.data, **rates.data, **bounds.data})


def allocate_panel(
    source: PanelSource,
    value: float,
    *,
    prices: AnyPath | None = None,
    reserve: float = 0.0,
    usd_per_hour: float = 0.0,
    seed: int = 0,
    hold_out: Literal["folds", "repository"] = "folds",
    arm: str | None = None,
    errors: Errors = "exclude",
    everything: bool = False,
    check_cost: float = 0.0,
    false_pass: float = 0.0,
) -> "Summary":
    """Share out a panel's tasks by every rule. `.data` is what `market allocate --json` prints.

    Args:
        source: A panel. This, `prices`, `arm`, `errors` and `everything` are as in `analyze_panel`.
        value: The dollars that a solved task is worth.
        reserve: The dollars that first price and second score must leave the principal.
        usd_per_hour: The cost of waiting, when choosing a token budget.
        seed: Seeds the held-out splits.
        hold_out: Whether rules learn from other folds of tasks, or only from other repositories.
        check_cost: The dollars that a cascade pays to check one try.
        false_pass: The chance that a cascade's check passes bad work.
    """
    from markethall.workloads.market.auctions.allocation import allocate
    from markethall.workloads.market.auctions.checks import Check
    from markethall.workloads.market.auctions.schedules import with_schedules
    from markethall.workloads.market.panel.gaps import under_policy

    check = Check(check_cost, false_pass)
    panel = under_policy(_panel(source, prices), errors)
    summary = allocate(
        panel,
        value,
        reserve=reserve,
        seed=seed,
        arm=arm,
        hold_out=hold_out,
        everything=everything,
        check=check,
    )
    return with_schedules(summary, panel, value, usd_per_hour=usd_per_hour, arm=arm)


def compare_panels(
    source: PanelSource,
    *more: AnyPath,
    prices: AnyPath | None = None,
    penalty: float = 2.0,
    max_reserve: float = 1.0,
    value: float = 2.0,
    reference: str | None = None,
    known_as: Mapping[str, str] | None = None,
    errors: Errors = "exclude",
    everything: bool = False,
) -> "Summary":
    """Compare cards and styles with paired intervals. `.data` is what `market compare --json` prints.

    Args:
        source: A panel. This and the arguments that are not listed here are as in `analyze_panel`.
        more: Further run folders or panel files, if `source` is one too.
        value: The dollars that a solved task is worth.
        reference: The arm that the others are compared with. By default, the plainest.
        known_as: An agent's other name, where the sources differ.
    """
    from markethall.results.errors import InputError
    from markethall.workloads.market.panel.gaps import under_policy
    from markethall.workloads.market.panel.source import load_sources
    from markethall.workloads.market.scoring.comparison import compare

    if isinstance(source, str | PathLike):
        panel = load_sources([source, *more], prices, known_as, errors)
    elif more:
        raise InputError("a table in memory is compared alone; put the other panels' rows into it")
    else:
        panel = under_policy(_panel(source, prices), errors)
    return compare(panel, penalty, max_reserve, value, reference=reference, everything=everything)


def _panel(source: PanelSource, prices: AnyPath | None, tasks: Collection[str] | None = None) -> "Panel":
    from markethall.results.reader.records import Unsaved
    from markethall.workloads.market.panel.rows import load_panel
    from markethall.workloads.market.panel.source import load_source

    if isinstance(source, str | PathLike):
        return load_source(source, prices, tasks)
    return load_panel(Unsaved.of(source), prices, tasks)
