"""What MarketBench puts on the scoreboard: each agent's pass rate and Brier score, and its warnings."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from markethall.results.records import TrialRecord
from markethall.results.statistics import finite
from markethall.results.summary import Caution, Column, Estimate, Measure, Rank, means_by_unit
from markethall.workloads.market.panel.frame import Frame, by_arm, fullest_budget
from markethall.workloads.market.panel.from_run import FORECAST
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.records import forecast_details
from markethall.workloads.market.scoring.calibration import scored_chances
from markethall.workloads.market.scoring.records import LOWER_IS_BETTER, Analysis


def market_measures(analysis: Analysis, rows: Sequence[PanelRow]) -> list[Measure]:
    """Return the pass rate and the Brier score, as the analysis's tables have them."""
    if analysis.shared is None:
        return []
    agents = analysis.agents
    arms = {str(arm): own for arm, own in by_arm(rows).items()}
    shown = fullest_budget(arms.get(analysis.arm or "", []))
    errors = (scored_chances(frame := Frame.of(shown)) - frame.y) ** 2
    pass_rate = Measure(
        key="pass_rate",
        column=Column("Pass rate", ".0%"),
        values=_in_order(analysis, "pass_rate"),
        meaning="the share of tasks that it solved",
        ranks=_ranks(analysis, "pass_rate"),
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
        values=_in_order(analysis, "brier"),
        meaning="the error of its forecasts of its own success: 0 is perfect, and always saying 50% is 0.25",
        lower_is_better=True,
        ranks=_ranks(analysis, "brier"),
        unit="task",
        by_unit=means_by_unit(
            (row.agent, row.task, finite(error)) for row, error in zip(shown, errors, strict=True)
        ),
    )
    return [measure for measure in (pass_rate, brier) if measure.values]


def _in_order(analysis: Analysis, measure: str) -> dict[str, Estimate]:
    figures: dict[str, Estimate] = {name: getattr(row, measure) for name, row in analysis.agents.items()}
    known = {name: figure.value for name, figure in figures.items() if figure.value is not None}
    if measure in analysis.rankings:
        order = [name for name in analysis.rankings[measure].order if name in known]
    else:  # Release 0.1.0 stored no rankings.
        order = sorted(known, key=known.__getitem__, reverse=measure not in LOWER_IS_BETTER)
    return {name: figures[name] for name in order}


def _ranks(analysis: Analysis, measure: str) -> dict[str, Rank]:
    ranking = analysis.rankings.get(measure)
    return {name: Rank(*places) for name, places in ranking.ranks.items()} if ranking else {}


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
