"""Does high beat low? Paired comparisons of agents that differ in one varied setting alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.drawing.words import clear_of_zero
from markethall.results.statistics import MIN_TASKS, difference, too_few, units_for_interval
from markethall.results.summary import Column, Estimate, Measure, Table
from markethall.results.variants import Contrast

ALL_PAIRS = "Mean of all pairs"

Verdict = Literal["better", "worse", "unclear"]
Pair = tuple[str, str]
"""The agent with a setting's first value, and the agent with its second."""


@dataclass(frozen=True)
class Effect:
    """The score with a setting's second value minus the score with its first, on the same seeds or tasks."""

    estimate: Estimate
    verdict: Verdict
    units: int
    """The number of seeds or tasks behind it."""
    cost_ratio: float | None
    """What a trial costs with the second value, over what it costs with the first."""
    withheld: str | None = None
    """Why it has no interval, if it has none."""


@dataclass(frozen=True)
class Variation:
    """What the step between two values of a setting did to one measure."""

    contrast: Contrast
    measure: Measure
    overall: Effect
    """The mean over all pairs of agents, on the units that all of them have."""
    by_pair: Mapping[Pair, Effect]

    @property
    def question(self) -> str:
        return f"Does {self.contrast.second} {self.contrast.setting} beat {self.contrast.first}?"

    def to_data(self) -> dict[str, Any]:
        def data(effect: Effect) -> dict[str, Any]:
            return {
                **effect.estimate._asdict(),
                "verdict": effect.verdict,
                "units": effect.units,
                "cost_ratio": effect.cost_ratio,
                "withheld": effect.withheld,
            }

        return {
            "setting": self.contrast.setting,
            "first": self.contrast.first,
            "second": self.contrast.second,
            "measure": self.measure.key,
            **data(self.overall),
            "pairs": [{"agents": list(pair), **data(effect)} for pair, effect in self.by_pair.items()],
        }


def variations(contrasts: Sequence[Contrast], measures: Sequence[Measure]) -> list[Variation]:
    """Answer each contrast by each measure.

    Within a measure, the overall intervals hold together 95% of the time, and so do those of the pairs.
    """
    comparable = {measure.key: [_comparable(one, measure) for one in contrasts] for measure in measures}
    found = []
    for place, contrast in enumerate(contrasts):
        for measure in measures:
            if not (pairs := comparable[measure.key][place]):
                continue
            asked = [len(own) for own in comparable[measure.key] if own]
            by_pair = {pair: _effect([pair], measure, comparisons=sum(asked)) for pair in pairs}
            found.append(Variation(contrast, measure, _effect(pairs, measure, len(asked)), by_pair))
    return found


def _comparable(contrast: Contrast, measure: Measure) -> list[Pair]:
    """An agent that is unranked has too much missing to be compared here either."""
    usable = measure.ranks or measure.values
    return [
        pair
        for pair in contrast.pairs
        if all(name in usable for name in pair) and _shared_units([pair], measure)
    ]


def _shared_units(pairs: Sequence[Pair], measure: Measure) -> list[str]:
    return sorted(set.intersection(*(set(measure.by_unit.get(name, ())) for pair in pairs for name in pair)))


def _effect(pairs: Sequence[Pair], measure: Measure, comparisons: int) -> Effect:
    """The pairs are averaged within each unit first, since agents on one seed or task share its luck."""
    scores, units = measure.by_unit, _shared_units(pairs, measure)
    gaps = [fmean(scores[second][unit] - scores[first][unit] for first, second in pairs) for unit in units]
    fewest = max(units_for_interval(comparisons), MIN_TASKS if measure.unit == "task" else 0)
    estimate = difference(gaps, comparisons=comparisons, min_units=fewest).estimate
    withheld = None
    if len(units) < fewest:
        withheld = too_few(measure.unit, fewest)
    elif estimate.low == estimate.high:  # Gaps that are all alike say nothing of how much they can vary.
        estimate, withheld = Estimate(estimate.value, None, None), f"the same gap on every {measure.unit}"
    verdict: Verdict = "unclear"
    if estimate.value is not None and clear_of_zero(estimate):
        verdict = "better" if (estimate.value < 0) == measure.lower_is_better else "worse"
    return Effect(estimate, verdict, len(units), _cost_ratio(pairs, measure), withheld)


def _cost_ratio(pairs: Sequence[Pair], measure: Measure) -> float | None:
    if not all(measure.cost_usd.get(name) for pair in pairs for name in pair):
        return None
    with_first = sum(measure.cost_usd[first] for first, _ in pairs)
    return sum(measure.cost_usd[second] for _, second in pairs) / with_first


def pair_name(pair: Pair, roster: Roster) -> str:
    first, second = roster.labels(pair)
    return f"{second} over {first}"


def variation_tables(found: Sequence[Variation], roster: Roster) -> list[Table]:
    """Return a table for each variation, with the mean of all pairs first."""
    tables = []
    for variation in found:
        measure = variation.measure
        effects = {pair_name(pair, roster): effect for pair, effect in variation.by_pair.items()}
        if len(effects) > 1:
            effects = {ALL_PAIRS: variation.overall, **effects}
        columns = [
            Column("Agents"),
            Column("Difference", measure.column.style),
            Column("Verdict"),
            Column(f"{measure.unit.capitalize()}s", ","),
            Column("Times the cost", ",.2f"),
        ]
        rows = [
            (name, one.estimate, one.withheld or one.verdict, one.units, one.cost_ratio)
            for name, one in effects.items()
        ]
        if all(one.cost_ratio is None for one in effects.values()):
            columns.pop()
        note = f"Paired by {measure.unit}. Brackets are 95% intervals, which allow for the number of pairs."
        title = f"{variation.question} {measure.column.title}"
        tables.append(Table(title, columns, [row[: len(columns)] for row in rows], note, "variation"))
    return tables
