"""A panel from wherever the user points: a panel file or a run folder."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from markethall.workloads.market.panel.prices import read_prices
from markethall.workloads.market.panel.rows import Panel, load_panel


def load_source(source: str | PathLike[str], prices: str | PathLike[str] | None = None) -> Panel:
    """For a run, `prices` changes blended prices only: stated and actual dollars stay as recorded."""
    path = Path(source).expanduser()
    if not path.is_dir():
        return load_panel(path, prices)
    from markethall.results.store.run import Run
    from markethall.workloads.market.panel.from_run import panel_of

    with Run(path) as run:
        panel = panel_of(run)
    given = {} if prices is None else read_prices(prices)
    priced = (replace(row, blended_price=given[row.agent]) if row.agent in given else row for row in panel)
    return replace(panel, rows=tuple(priced))


def load_sources(sources: Sequence[str | PathLike[str]], prices: str | PathLike[str] | None = None) -> Panel:
    """Several sources as one panel. Where their rows would collide, each card is led by its source's name."""
    panels = [load_source(source, prices) for source in sources]
    rows = [row for panel in panels for row in panel]
    notes = [note for panel in panels for note in panel.notes]
    if len({(row.arm, row.agent, row.task, row.token_budget, row.repeat) for row in rows}) < len(rows):
        named = enumerate(zip(sources, panels, strict=True), 1)
        rows = [
            replace(row, card=f"{i}:{Path(source).stem}:{row.card}")
            for i, (source, panel) in named
            for row in panel
        ]
        notes.append("The sources have arms of the same name, so each arm is named by source too.")
    return Panel(tuple(rows), tuple(dict.fromkeys(notes)))
