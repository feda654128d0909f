"""What MarketBench puts on the scoreboard: each agent's pass rate and Brier score, and its warnings."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from markethall.results.records import TrialRecord
from markethall.results.summary import Caution, Column, Estimate, Measure, means_by_unit
from markethall.workloads.market.panel.frame import by_arm, fullest_budget
from markethall.workloads.market.panel.from_run import FORECAST
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.records import forecast_details
from markethall.workloads.market.scoring.records import Analysis


def market_measures(analysis: Analysis, rows: Sequence[PanelRow]) -> list[Measure]:
    """Return the pass rate and the Brier score, as the analysis's tables have them."""
    if analysis.shared is None:
        return []
    agents = analysis.shared.agents
    arms = {str(arm): own for arm, own in by_arm(rows).items()}
    shown = fullest_budget(arms.get(analysis.arm or "", []))
    pass_rate = Measure(
        key="pass_rate",
        column=Column("Pass rate", ".0%"),
        values=_in_order({name: row.pass_rate for name, row in agents.items()}, highest_first=True),
        meaning="the share of tasks that it solved",
        unit="task",
        by_unit=means_by_unit((row.agent, row.task, float(row.outcome)) for row in shown),
        trial="attempt",
        cost_usd={
            name: row.mean_cost.value for name, row in agents.items() if row.mean_cost.value is not None
        },
    )
    brier = Measure(
        key="brier",
        column=Column("Brier", ".3f"),
        values=_in_order({name: row.brier for name, row in agents.items()}, highest_first=False),
        meaning="the error of its forecasts of its own success: 0 is perfect, and always saying 50% is 0.25",
        lower_is_better=True,
        unit="task",
        by_unit=means_by_unit(
            (row.agent, row.task, (row.p - row.outcome) ** 2) for row in shown if row.p is not None
        ),
    )
    return [measure for measure in (pass_rate, brier) if measure.values]


def _in_order(figures: dict[str, Estimate], *, highest_first: bool) -> dict[str, Estimate]:
    known = {name: figure.value for name, figure in figures.items() if figure.value is not None}
    return {name: figures[name] for name in sorted(known, key=known.__getitem__, reverse=highest_first)}


def unreadable_forecasts(records: Sequence[TrialRecord]) -> list[Caution]:
    """Return a warning for each agent some of whose forecasts gave no probability, with the causes."""
    answered: Counter[str] = Counter()
    causes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        if record.kind == FORECAST and record.status == "scored":
            answered[record.agent] += 1
            if record.score is None:
                causes[record.agent][_cause(record)] += 1
    return [
        Caution(
            f"{own.total():,} of {answered[agent]:,} forecasts could not be read: "
            + "; ".join(f"{cause} ({count:,})" for cause, count in own.most_common())
            + ".",
            agent,
            label=f"{own.total():,} unreadable",
        )
        for agent, own in sorted(causes.items())
    ]


def _cause(forecast: TrialRecord) -> str:
    if forecast.stop_reason == "context_overflow":
        return "the prompt did not fit its context window"
    return forecast_details(forecast).get("problem", "it gave no text")
