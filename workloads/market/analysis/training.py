"""Forecasts with their outcomes and proper scores, for training a model to know itself."""

import math
from collections.abc import Sequence
from typing import Any

from markethall.workloads.market.analysis.auction import MAX_RESERVE, PENALTY, Terms, settled_rows
from markethall.workloads.market.analysis.panel import PanelRow

LOG_FLOOR = 1e-6
"""The least probability that the log score counts, so that no miss scores minus infinity."""


def training_rows(
    rows: Sequence[PanelRow], penalty: float = PENALTY, max_reserve: float = MAX_RESERVE
) -> list[dict[str, Any]]:
    """One record per forecast: its settled auction row, and scores that honest forecasts do best on.

    Split by task, since arms and agents share tasks.
    """
    return [
        record | proper_scores(record["p"], record["outcome"], record["stated_cost"], record["cost_usd"])
        for record in settled_rows(rows, Terms(penalty, max_reserve))
    ]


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
