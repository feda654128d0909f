"""Everything that a finished run has to say about its market."""

from collections.abc import Sequence

from markethall.results.summary import Summary
from markethall.workloads.market.auctions.allocation import VALUE, allocate, allocation_rows
from markethall.workloads.market.auctions.reserve_price import MAX_RESERVE, PENALTY, Terms, settled_rows
from markethall.workloads.market.auctions.schedules import schedules
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.scoring.analyze import analyze
from markethall.workloads.market.scoring.bounds import score_bounds
from markethall.workloads.market.scoring.comparison import compare
from markethall.workloads.market.scoring.headline import market_measures
from markethall.workloads.market.scoring.records import Analysis


def settle(
    rows: Sequence[PanelRow],
    penalty: float = PENALTY,
    max_reserve: float = MAX_RESERVE,
    value: float = VALUE,
    *,
    arm: str | None = None,
    reference: str | None = None,
) -> Summary:
    """Analyse, allocate and compare the rows. The summary's data is a `records.Settlement`.

    The figures are those of `arm`, and arms are compared with `reference`. Each is by default the plainest.
    """
    analysis = analyze(rows, penalty, max_reserve, arm=arm)
    parts = {"allocation": allocate(rows, value, arm=arm)}
    if len({row.arm for row in rows if row.p is not None}) > 1:
        parts["comparison"] = compare(rows, penalty, max_reserve, value, reference=reference)
    if (budgets := schedules(rows, value, arm=arm)).data:
        parts["schedules"] = budgets
    bounds = score_bounds(rows)
    every = [analysis, *parts.values(), bounds]
    return Summary(
        tables=[table for part in every for table in part.tables],
        data={**analysis.data, **bounds.data, **{name: part.data for name, part in parts.items()}},
        notes=list(dict.fromkeys(note for part in every for note in part.notes)),
        datasets={
            "auctions": settled_rows(rows, Terms(penalty, max_reserve)),
            "allocations": allocation_rows(rows, value),
        },
        kind="market" if analysis.tables else "",
        measures=market_measures(Analysis.from_data(analysis.data), rows),
        warnings=list(dict.fromkeys(warning for part in every for warning in part.warnings)),
    )
