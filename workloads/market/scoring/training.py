"""Proper scores of a forecast, for training a model to know itself."""

import math

LOG_FLOOR = 1e-6
"""The least probability that the log score counts, so that no miss scores minus infinity."""


def calibration_reward(p: float, outcome: bool) -> float:
    """Return the outcome less the Brier score, from -1 to 1 (Damani et al., arXiv 2507.16806).

    The honest probability earns the most, and at any probability a success earns no less than a failure.
    """
    return float(outcome) - (p - float(outcome)) ** 2


def proper_scores(
    p: float, outcome: bool, stated: float | None, actual: float | None
) -> dict[str, float | None]:
    """Return a forecast's scores. `stated` and `actual` are dollars.

    `brier` and `cost_squared_error` are losses, and the others rewards.
    """
    given = p if outcome else 1 - p
    return {
        "brier": (1 - given) ** 2,
        "calibration_reward": calibration_reward(p, outcome),
        "log_score": math.log(max(given, LOG_FLOOR)),
        "spherical_score": given / math.hypot(p, 1 - p),
        "cost_squared_error": None if stated is None or actual is None else (stated - actual) ** 2,
    }
