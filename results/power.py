"""How large a study must be to show a given difference, judged from the spread of a pilot's results."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from markethall.results.errors import InputError
from markethall.results.figures import Figures
from markethall.results.statistics import MIN_TASKS, POWER, units_needed
from markethall.results.summary import Cell, Column, Summary, Table

CAUTION = 0.9
"""The cautious plan takes the largest spread that the pilot leaves with this confidence."""
_SMALLEST_SHARE = 1e-4
"""A difference under this share of the spread would need a billion units."""
_FRACTIONS = ("pass_rate", "brier")
"""The measures that lie between 0 and 1."""


@dataclass(frozen=True)
class Pilot:
    """The results so far in one measure. Its rivals are the agents, or the arms, that are to be compared."""

    measure: str
    column: Column
    unit: str
    """What rivals are paired on, such as "seed"."""
    by_unit: Mapping[str, Mapping[str, float]]
    """Each rival's mean on each unit."""
    usd_per_unit: float | None
    """What one more unit costs for all rivals together. None if that is unknown."""


class StudySize(Figures):
    """The units that a study needs in all, and their cost, if differences spread by so much."""

    spread: float
    units: int
    usd: float | None


class PowerPlan(Figures):
    """The result of `markethall power`."""

    measure: str
    unit: str
    difference: float
    power: float
    rivals: list[str]
    comparisons: int
    pilot_units: int
    usd_per_unit: float | None
    likely: StudySize
    cautious: StudySize


def plan_study(pilot: Pilot, difference: float, power: float = POWER) -> Summary:
    """Say how many units would show a true `difference` between two rivals, with the chance `power`."""
    from scipy.special import chdtri

    if not (math.isfinite(difference) and difference > 0):
        raise InputError(f"--difference is {difference:g}; give an amount above zero")
    if pilot.measure in _FRACTIONS and difference >= 1:
        raise InputError(
            f"--difference is {difference:g}, but {pilot.measure} lies between 0 and 1; "
            "give a fraction, such as 0.05 for five points"
        )
    if not 0.5 <= power < 1:
        raise InputError(f"--power is {power:g}; give a chance from 0.5 to below 1, such as 0.8")
    spread, units = _spread(pilot)
    if difference < _SMALLEST_SHARE * spread:
        raise InputError(
            f"--difference {difference:g} is too small to be seen: differences spread by {spread:g}"
        )
    comparisons = max(1, math.comb(len(pilot.by_unit), 2))

    def size(spread: float) -> StudySize:
        needed = units_needed(difference, spread, comparisons, power)
        if pilot.unit == "task":
            needed = max(needed, MIN_TASKS)
        usd = None if pilot.usd_per_unit is None else needed * pilot.usd_per_unit
        return StudySize(spread=spread, units=needed, usd=usd)

    plan = PowerPlan(
        measure=pilot.measure,
        unit=pilot.unit,
        difference=difference,
        power=power,
        rivals=list(pilot.by_unit),
        comparisons=comparisons,
        pilot_units=units,
        usd_per_unit=pilot.usd_per_unit,
        likely=size(spread),
        cautious=size(spread * math.sqrt((units - 1) / float(chdtri(units - 1, CAUTION)))),
    )
    return Summary([_table(plan, pilot.column)], plan.to_data(), _notes(plan))


def _spread(pilot: Pilot) -> tuple[float, int]:
    """Return the deviation of a pair's difference on one unit, pooled over pairs, and the units behind it."""
    units = sorted({unit for own in pilot.by_unit.values() for unit in own})
    scores = np.array([[own.get(unit, np.nan) for unit in units] for own in pilot.by_unit.values()])
    squares, degrees, most = 0.0, 0, 0
    for i in range(max(1, len(scores) - 1)):
        # A lone rival is set against another that is as noisy and independent of it.
        leads = scores[i] - scores[i + 1 :] if len(scores) > 1 else scores * math.sqrt(2)
        counts = np.isfinite(leads).sum(axis=1)
        leads, counts = leads[counts > 1], counts[counts > 1]
        squares += float(np.nansum((leads - np.nanmean(leads, axis=1, keepdims=True)) ** 2))
        degrees, most = degrees + int((counts - 1).sum()), max(most, int(counts.max(initial=0)))
    if not degrees:
        raise InputError(
            f"no two rivals share two scored {pilot.unit}s, so no spread is known; run a larger pilot"
        )
    if squares < 1e-18:
        raise InputError(f"differences in {pilot.measure} never vary in this pilot; run a larger one")
    return math.sqrt(squares / degrees), most


def _table(plan: PowerPlan, column: Column) -> Table:
    rows: list[list[Cell]] = [
        [name, size.spread, size.units, size.usd]
        for name, size in (("likely", plan.likely), ("cautious", plan.cautious))
    ]
    units = Column(f"{plan.unit.capitalize()}s needed", ",")
    note = (
        f"Spread is the deviation of a pair's difference on one {plan.unit}. The likely plan takes it as the "
        f"pilot's {plan.pilot_units:,} {plan.unit}s show it, and the cautious plan allows for their being "
        f"few. The {plan.unit}s and the cost include the pilot's. Both assume that no result goes missing."
    )
    shown = f"${plan.difference:,g}" if column.style.startswith("$") else f"{plan.difference:g}"
    title = f"{column.title}: to show a difference of {shown} with a chance of {plan.power:.0%}"
    columns = [Column("Plan"), Column("Spread", column.style), units, Column("Cost", "$,.2f")]
    return Table(title, columns, rows, note, key="power")


def _notes(plan: PowerPlan) -> list[str]:
    notes = []
    if len(plan.rivals) == 1:
        notes.append(f"{plan.rivals[0]} is alone, so its rival is taken to be as noisy. The cost is its own.")
    if plan.comparisons > 1:
        notes.append(
            f"All {plan.comparisons:,} pairs are tested together, at their average spread. A noisier pair "
            f"needs more {plan.unit}s."
        )
    if plan.usd_per_unit is None:
        notes.append("Some costs are unknown, so no cost is given.")
    return notes
