"""Which parameters a search's gain came from."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from markethall.workloads.arena.strategies.protocol import Options, Range
from markethall.workloads.arena.studies.tune.search import Candidate


def importances(
    space: Mapping[str, Range | Options], candidates: Sequence[Candidate], winner: Candidate
) -> dict[str, float]:
    """Return each parameter's share of the gain, largest first. It is empty if candidates are too few.

    The candidates' values are fitted by a sum of one parabola for each parameter. A share is what the fit
    gains when that parameter alone moves from its default to the winner's value. A parameter that changes
    nothing gets next to none, however far the sampler let it drift.
    """
    valued = [candidate for candidate in candidates if candidate.value is not None]
    columns = [name for name, span in space.items() for _ in _terms(span, winner.choice.params[name])]
    if len(valued) < 1.5 * (len(columns) + 1):
        return {}

    def row(candidate: Candidate) -> list[float]:
        return [term for name, span in space.items() for term in _terms(span, candidate.choice.params[name])]

    design = np.array([[*row(candidate), 1.0] for candidate in valued])
    weights = np.linalg.lstsq(design, np.array([candidate.value for candidate in valued]))[0][:-1]
    moved = weights * (np.array(row(winner)) - row(candidates[0]))
    gains = {name: max(0.0, float(moved[np.array(columns) == name].sum())) for name in space}
    total = sum(gains.values())
    return (
        {name: gains[name] / total for name in sorted(gains, key=lambda name: -gains[name])} if total else {}
    )


def _terms(span: Range | Options, value: Any) -> list[float]:
    if isinstance(span, Options):
        return [float(value == option) for option in span.values[1:]]
    low, high, at = np.log([span.low, span.high, value]) if span.log else (span.low, span.high, value)
    place = (at - low) / (high - low) if high > low else 0.0
    return [place, place**2]
