"""Proper scores of a forecast, for training a model to know itself."""

import math

LOG_FLOOR = 1e-6
"""The least probability that the log score counts, so that no miss scores minus infinity."""


def proper_scores(
    p: float, outcome: bool, stated: float | None, actual: float | None
) -> dict[str, float | None]:
    """`log_score` and `spherical_score` are rewards, the others losses. `stated` and `actual` are dollars."""
    given = p if outcome else 1 - p
    return {
        "brier": (1 - given) ** 2,
        "log_score": math.log(max(given, LOG_FLOOR)),
        "spherical_score": given / math.hypot(p, 1 - p),
        "cost_squared_error": None if stated is None or actual is None else (stated - actual) ** 2,
    }
