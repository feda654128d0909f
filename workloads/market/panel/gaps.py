"""The attempts of a panel that have no outcome, and how an analysis takes them in."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from markethall.results.errors import InputError
from markethall.workloads.market.panel.frame import Frame, fullest_budget, in_order
from markethall.workloads.market.panel.rows import Panel, PanelRow, errored_of
from markethall.workloads.market.panel.unscored import ErrorPolicy


def under_policy(panel: Panel, policy: ErrorPolicy) -> Panel:
    """Return the panel that every figure stands on, given the reader's choice of `--errors`."""
    missing = (*panel.errored, *panel.pending)
    if policy == "refuse" and missing:
        short = ", ".join(sorted({row.agent for row in missing}))
        raise InputError(f"some attempts of {short} have no outcome; finish them, or pass --errors exclude")
    if policy != "fail":
        return panel
    rows = (replace(row, forecast_owed=False) if row.forecast_owed else row for row in (*panel, *missing))
    notes = (
        [f"Attempts with no outcome count as failures (--errors fail): {len(missing):,}."] if missing else []
    )
    return replace(panel, rows=tuple(rows), errored=(), pending=(), notes=(*panel.notes, *notes))


def frame_with_gaps(own: Sequence[PanelRow], panel: Sequence[PanelRow]) -> Frame:
    """Return one arm's rows at their fullest budget, with its errored attempts as rows whose y is NaN.

    `own` are the arm's scored rows in order, and `panel` is where they came from.
    """
    errored = {row for row in errored_of(panel) if own and row.arm == own[0].arm}
    if not errored:
        return Frame.of(fullest_budget(own))
    rows = fullest_budget(in_order([*own, *errored]))
    frame = Frame.of(rows)
    return replace(frame, y=np.where([row in errored for row in rows], np.nan, frame.y))
