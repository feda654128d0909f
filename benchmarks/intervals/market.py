"""Simulated MarketBench panels: three agents that share each task's difficulty and its cost.

Without an effect, the agents are alike and perfectly calibrated. With one, they differ in ability and price,
are overconfident, and understate their costs.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.special import expit, logit

from intervals.claims import Claim, Interval, Means, Study, Verdict, ranks_hold
from markethall.dashboards.scoreboard.variations import variations
from markethall.results.summary import Column, Estimate, Measure
from markethall.results.variants import Contrast
from markethall.workloads.market.auctions.board import Board, RuleResult
from markethall.workloads.market.auctions.figures import rule_figures
from markethall.workloads.market.auctions.reserve_price import Terms
from markethall.workloads.market.auctions.rules import (
    FULL_INFORMATION,
    MARKET,
    SECOND_SCORE,
    every_rule,
    first_price,
    full_information,
    market,
    second_score,
)
from markethall.workloads.market.live.summary import LiveResults, replay
from markethall.workloads.market.panel.frame import Frame
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.scoring import comparison
from markethall.workloads.market.scoring.analyze import arm_scores
from markethall.workloads.market.scoring.bounds import score_bounds
from markethall.workloads.market.scoring.calibration import reliability_bins
from markethall.workloads.market.scoring.measures import Measures
from markethall.workloads.market.scoring.ranks import rankings
from markethall.workloads.market.scoring.records import Comparison
from markethall.workloads.market.scoring.resampling import TaskDraws

AGENTS = ("a", "b", "c")
TERMS, VALUE = Terms(), 2.0
POPULATION = 200_000
"""The true values are those of a panel with this many tasks."""


def panel(luck: np.random.Generator, tasks: int, effect: bool) -> Frame:
    shape, spread = (tasks, len(AGENTS)), np.linspace(-1, 1, len(AGENTS)) if effect else 0
    odds = luck.normal(1.2, 1.2, (tasks, 1)) + luck.normal(0, 0.4, shape) + 0.5 * spread
    passed = luck.random((tasks, 1)) < expit(odds)
    passed = np.where(luck.random(shape) < 0.5, passed, luck.random(shape) < expit(odds))
    cost = np.exp(luck.normal(-2.2, 0.6, (tasks, 1)) + luck.normal(0, 0.4, shape) + 0.8 * spread)
    stated = cost * luck.lognormal(-1 if effect else 0, 0.6, shape)
    p = expit(odds + luck.normal(1, 1, shape)) if effect else expit(odds)
    task, agent = np.indices(shape).reshape(2, -1)
    unknown, zero = np.full(len(task), np.nan), np.zeros(len(task))
    return Frame(
        agents=AGENTS,
        tasks=tuple(f"{i:06}" for i in range(tasks)),
        agent=agent,
        task=task,
        repeat=zero.astype(np.intp),
        p=p.ravel(),
        y=passed.ravel().astype(np.float64),
        stated_cost=stated.ravel(),
        cost=cost.ravel(),
        **dict.fromkeys(
            ("blended_cost", "stated_tokens", "counted_tokens", "stated_seconds", "seconds"), unknown
        ),
        **dict.fromkeys(("scripted", "forecast_owed"), zero),
    )


def rows_of(frame: Frame, card: str = "none") -> list[PanelRow]:
    columns = (frame.agent, frame.task, frame.p, frame.y, frame.stated_cost, frame.cost)
    return [
        PanelRow(
            agent=AGENTS[agent],
            task=frame.tasks[task],
            card=card,
            p=p,
            outcome=bool(y),
            stated_usd=stated,
            cost_usd=cost,
        )
        for agent, task, p, y, stated, cost in zip(*(one.tolist() for one in columns), strict=True)
    ]


@cache
def population(effect: bool) -> Frame:
    return panel(np.random.default_rng(0), POPULATION, effect)


def _scores(frame: Frame) -> dict[str, dict[str, Estimate]]:
    found = arm_scores(frame, TERMS)
    return {
        name: {figure: one for figure, one in own if isinstance(one, Estimate)}
        for name, own in {**found.agents, "pooled": found.pooled}.items()
    }


@cache
def true_scores(effect: bool) -> dict[str, dict[str, float | None]]:
    exact = {} if effect else {"ece": 0.0, "reliability": 0.0, "overconfidence": 0.0}
    return {
        name: {figure: one.value for figure, one in own.items()} | exact
        for name, own in _scores(population(effect)).items()
    }


@cache
def true_bins(effect: bool) -> dict[int, float]:
    return {one.bin: one.pass_rate for one in reliability_bins(population(effect), TaskDraws(POPULATION))}


def calibration(luck: np.random.Generator, tasks: int, effect: bool) -> Iterator[Claim]:
    frame = panel(luck, tasks, effect)
    for name, own in _scores(frame).items():
        p_value = own.pop("ece_p_value").value
        if not effect:
            yield Verdict("ECE's test raises no false alarm", p_value >= 0.05)
        for figure, estimate in own.items():
            if figure != "ece_if_calibrated" and estimate.value is not None:
                yield Interval(figure, name, estimate, true_scores(effect)[name][figure])
    for one in reliability_bins(frame, TaskDraws(tasks)):
        rate = Estimate(one.pass_rate, one.low, one.high)
        yield Interval("reliability diagram", str(one.bin), rate, true_bins(effect)[one.bin])


def ranks(luck: np.random.Generator, tasks: int, effect: bool) -> Iterator[Claim]:
    """Ranks are tried again after one agent has lost its failures on a tenth of the tasks."""
    frame = panel(luck, tasks, effect)
    lost = (frame.agent == 0) & (frame.y == 0) & (frame.task < tasks // 10)
    with_errors = rankings(replace(frame, y=np.where(lost, np.nan, frame.y)), TERMS)
    for measure, ranking in rankings(frame, TERMS).items():
        truth = {name: true_scores(True)[name][measure] if effect else 0.0 for name in AGENTS}
        merit = {name: -value if measure == "brier" else value for name, value in truth.items()}
        for words, one in (("ranks", ranking), ("ranks with errors", with_errors[measure])):
            yield Verdict(f"{words}: {measure}", ranks_hold(one.ranks, merit))
        for pair in ranking.differences:
            true = truth[pair.first] - truth[pair.second]
            yield Interval(f"differences: {measure}", pair.first + pair.second, pair.difference, true, True)
    by_unit = {
        name: dict(zip(frame.tasks, own.y.tolist(), strict=True)) for name, own in frame.by_agent().items()
    }
    measure = Measure("pass_rate", Column(""), dict.fromkeys(AGENTS), unit="task", by_unit=by_unit)
    (varied,) = variations([Contrast("setting", "low", "high", (("a", "c"),))], [measure])
    true = true_scores(True)["c"]["pass_rate"] - true_scores(True)["a"]["pass_rate"] if effect else 0.0
    yield Interval("a varied setting", "", varied.overall.estimate, true)


def _arms(luck: np.random.Generator, tasks: int, effect: bool) -> dict[str, Frame]:
    """Two arms add their own noise to the same forecasts. An effect mends the second arm's bias."""
    frame = panel(luck, tasks, True)
    return {
        card: replace(
            frame,
            p=expit(logit(frame.p) + luck.normal(-mended, 0.5, len(frame.p))),
            stated_cost=frame.stated_cost * luck.lognormal(mended, 0.3, len(frame.p)),
        )
        for card, mended in (("none", 0), ("card", 1 if effect else 0))
    }


@cache
def true_changes() -> dict[tuple[str | None, str], float]:
    frames = _arms(np.random.default_rng(0), POPULATION, True)
    old, new = (Measures.of(frame, TERMS, VALUE) for frame in frames.values())
    gained = float((new.surplus - old.surplus).mean())
    changes = {(None, "surplus"): gained, (None, "gap_closed"): gained / old.market_gap.mean()}
    for metric in old.pooled:
        change = (new.pooled[metric] - old.pooled[metric]).reshape(POPULATION, -1)
        changes |= {(name, metric): change[:, i].mean() for i, name in enumerate(AGENTS)}
        changes[None, metric] = change.mean()
    return changes


def arms(luck: np.random.Generator, tasks: int, effect: bool) -> Iterator[Claim]:
    frames = _arms(luck, tasks, effect)
    measures = {card: Measures.of(frame, TERMS, VALUE) for card, frame in frames.items()}
    for one in comparison.differences(frames, measures):
        true = true_changes()[one.agent, one.metric] if effect else 0.0
        table = "pooled table" if one.agent is None else "table by agent"
        yield Interval(table, f"{one.agent} {one.metric}", one.estimate, true, together=True)


def baselines(luck: np.random.Generator, tasks: int, effect: bool) -> Iterator[Claim]:
    found = Comparison.from_data(comparison.compare(rows_of(panel(luck, tasks, effect))).data)
    for one in found.brier_against_baselines:
        yield Interval("table of baselines", one.baseline, one.estimate, together=True)


def _rule_claims(board: Board, results: Mapping[str, RuleResult], shown: Iterable[str]) -> Iterator[Claim]:
    figures = rule_figures(board, results)
    yield Interval("gap", MARKET, Estimate(figures[MARKET].gap.value, None, None))
    for rule in shown:
        for figure, estimate in figures[rule]:
            # An interval of no width compares a rule with itself.
            if isinstance(estimate, Estimate) and (estimate.low is None or estimate.low < estimate.high):
                truth = partial(_true_share, rule) if figure == "gap_closed" else None
                yield Interval(figure, rule, estimate, truth)


def _true_share(rule: str, means: Means) -> float:
    return means["over_market", rule] / means["gap", MARKET]


def fixed_rules(luck: np.random.Generator, tasks: int, effect: bool) -> Iterator[Claim]:
    board = Board.of(panel(luck, tasks, effect), VALUE)
    results = {
        FULL_INFORMATION: full_information(board),
        MARKET: market(board),
        "first_price": first_price(board, 0),
        SECOND_SCORE: second_score(board, 0),
    }
    return _rule_claims(board, results, results)


def learned_rules(luck: np.random.Generator, tasks: int, effect: bool) -> Iterator[Claim]:
    """The truth for a rule that learns is what it earns on average, when it learns from so many tasks."""
    board = Board.of(panel(luck, tasks, effect), VALUE)
    results = every_rule(board)
    learned = {name: result for name, result in results.items() if result.refits}
    return _rule_claims(
        board, {name: results[name] for name in (FULL_INFORMATION, MARKET, *learned)}, learned
    )


def live_and_bounds(luck: np.random.Generator, tasks: int, effect: bool) -> Iterator[Claim]:
    """Without an effect, a stated bound on cost holds nine times in ten."""
    rows = rows_of(panel(luck, tasks, effect))
    yield Interval("live surplus", "", LiveResults.from_data(replay(rows, VALUE).data).surplus)
    bounded = [replace(row, stated_usd_bound=2.16 * row.stated_usd) for row in rows]
    for line in score_bounds(bounded).tables[0].rows:
        yield Interval("bounds held", line[0], line[-2])
        yield Interval("pinball loss", line[0], line[-1])


STUDIES = {
    "calibration": Study("Calibration and profit", "task", 200, calibration),
    "ranks": Study("Ranks and differences", "task", 400, ranks),
    "arms": Study("Differences between arms", "task", 400, arms),
    "baselines": Study("Arms against baselines", "task", 30, baselines),
    "fixed": Study("Fixed allocation rules", "task", 500, fixed_rules),
    "learned": Study("Learned allocation rules", "task", 210, learned_rules),
    "live": Study("Live market and cost bounds", "task", 300, live_and_bounds),
}
