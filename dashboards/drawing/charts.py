"""Charts as plain data. `static/charts.js` lays them out for the reader's screen and hands them to Plotly.

Every string here is plain text: the script escapes it all in one place. A colour is a name in the
script's palette, such as "ink", "series3" or "shade-0.4",
so that one chart serves both themes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Literal

from markethall.results.summary import Column, Estimate

SERIES_COLOURS = 15
ROW_HEIGHT = 30
"""Pixels for one named row."""

DOLLARS = Column("", "$,.0f")
CENTS = Column("", "$,.2f")
MILLS = Column("", "$,.3f")
PERCENT = Column("", ".0%")

Direction = Literal["x", "y"]
Trace = dict[str, Any]
"""A Plotly trace."""
Axis = Mapping[str, Any]
"""A Plotly axis."""


@dataclass(frozen=True)
class Mark:
    """A labelled line across a panel."""

    axis: Direction
    value: float
    label: str = ""


@dataclass(frozen=True)
class Label:
    """The name of a point. The script sets it nearby, clear of the other names and points."""

    x: float
    y: float
    text: str


@dataclass(frozen=True)
class Facet:
    """One panel of a plot: its traces, axes and marks."""

    traces: Sequence[Trace]
    x: Axis = field(default_factory=dict)
    y: Axis = field(default_factory=dict)
    title: str = ""
    marks: Sequence[Mark] = ()
    labels: Sequence[Label] = ()
    """A panel with labels must give both its axes a `range`."""


@dataclass(frozen=True)
class Plot:
    """Panels that share a y axis, in as many columns as fit. Sizes are in pixels."""

    panels: Sequence[Facet]
    rows: Sequence[str] = ()
    """Names for y = 0, 1, 2..., from the top."""
    height: int = 300
    """Of one panel, or of one row if there are rows."""
    panel_width: int = 230
    """The least, below which panels wrap, or a lone one scrolls."""
    stacked: bool = False
    overhang: int = 22
    """Room on the right, for labels that reach past the last panel."""


@dataclass(frozen=True)
class Chart:
    """A titled figure with a caption, and one or more plots to choose from."""

    title: str
    caption: str
    views: Mapping[str, Plot]
    """The reader chooses among several by name."""
    half: bool = False
    """It may share a line with its neighbour."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """What its words mean."""


def series_colour(index: int) -> str:
    return f"series{index % SERIES_COLOURS}"


def axis(title: str = "", style: str = "", **more: Any) -> Axis:
    """`style` is a d3 number format, such as "$,.0f"."""
    return {"title": {"text": title}, "tickformat": style, **more}


def money_axis(title: str = "", **more: Any) -> Axis:
    """On a linear scale, with as many decimals as the step between ticks needs."""
    steps = (
        ([None, 0.0009], "$~r"),
        ([0.0009, 0.009], "$.3f"),
        ([0.009, 0.9], "$,.2f"),
        ([900, None], "$~s"),
    )
    stops = [{"dtickrange": between, "value": style} for between, style in steps]
    return axis(title, "$,.0f", tickformatstops=stops, **more)


def whole_axis(title: str, span: int) -> Axis:
    """For a count, which has no ticks between whole numbers."""
    return axis(title, ",d", **({"dtick": 1} if span < 9 else {}))


def by_row(rows: Sequence[str], *panels: Facet, height: int = ROW_HEIGHT, **more: Any) -> Plot:
    return Plot(panels, rows, height, **more)


def whiskers(estimates: Sequence[Estimate], colour: str = "muted") -> dict[str, Any]:
    """An estimate with no interval gets none."""
    reach = [
        (None, None) if v is None or lo is None or hi is None else (v - lo, hi - v) for v, lo, hi in estimates
    ]
    below, above = [pair[0] for pair in reach], [pair[1] for pair in reach]
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 1.5, "width": 3}


def dots(
    labels: Sequence[str],
    estimates: Sequence[Estimate],
    style: Column,
    colour: str | Sequence[str] = "series0",
    *,
    name: str = "",
    shift: float = 0.0,
    symbol: str = "circle",
) -> Trace:
    """One estimate on each row, with its interval."""
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": [estimate.value for estimate in estimates],
        "y": [row + shift for row in range(len(estimates))],
        "error_x": whiskers(estimates, colour if isinstance(colour, str) else "muted"),
        "marker": {"color": colour, "size": 10, "symbol": symbol},
        "hovertext": [
            f"{label}\n{name} {style.text(one)}" for label, one in zip(labels, estimates, strict=True)
        ],
    }


def bars(
    labels: Sequence[str], values: Sequence[float | None], style: Column, colour: str, name: str = ""
) -> Trace:
    return {
        "type": "bar",
        "orientation": "h",
        "name": name,
        "x": list(values),
        "y": list(range(len(values))),
        "width": 0.62,
        "marker": {"color": colour, "opacity": 0.85, "line": {"width": 0}},
        "hovertext": [
            f"{label}\n{name} {style.text(one)}" for label, one in zip(labels, values, strict=True)
        ],
    }


def columns(
    x: Sequence[Any], y: Sequence[float | None], hover: Sequence[str], colour: str, name: str
) -> Trace:
    marker = {"color": colour, "line": {"width": 0}}
    return {"type": "bar", "name": name, "x": list(x), "y": list(y), "hovertext": hover, "marker": marker}


def line(
    x: Sequence[Any], y: Sequence[float | None], hover: Sequence[str], colour: str, **more: Any
) -> Trace:
    drawn = {"color": colour, "width": 2, **more.pop("line", {})}
    return {
        "type": "scatter",
        "mode": "lines",
        "x": list(x),
        "y": list(y),
        "hovertext": hover,
        "line": drawn,
        **more,
    }


def daily_line(
    name: str, values: Sequence[float | None], style: Column, colour: str, first_day: int, dash: str = "solid"
) -> Trace:
    """A named line with one value for each day."""
    days = range(first_day, first_day + len(values))
    hover = [f"{name}\nday {day}: {style.text(value)}" for day, value in zip(days, values, strict=True)]
    return line(days, values, hover, colour, name=name, line={"dash": dash})


def points(
    x: Sequence[Any], y: Sequence[float | None], hover: Sequence[str], colour: str, **more: Any
) -> Trace:
    marker = {"color": colour, "size": 8, **more.pop("marker", {})}
    return {
        "type": "scatter",
        "mode": "markers",
        "x": list(x),
        "y": list(y),
        "hovertext": hover,
        "marker": marker,
        **more,
    }


def diagonal(low: float, high: float) -> Trace:
    return line([low, high], [low, high], [], "muted", line={"width": 1, "dash": "dot"}, hoverinfo="skip")


def shaded_cells(
    rows: Sequence[str],
    heads: Sequence[str],
    texts: Sequence[Sequence[str]],
    shades: Sequence[Sequence[float]],
    title: str = "",
) -> Facet:
    """A grid shaded from -1 (bad) to 1 (good). It is made of bars, as a heatmap would export as a bitmap."""
    cells = [(row, column) for row in range(len(rows)) for column in range(len(heads))]
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": [row for row, _ in cells],
        "x": [0.96] * len(cells),
        "base": [column - 0.48 for _, column in cells],
        "width": 0.92,
        "text": [texts[row][column] for row, column in cells],
        "hovertext": [f"{rows[row]}\n{heads[column]}: {texts[row][column]}" for row, column in cells],
        "textposition": "inside",
        "insidetextanchor": "middle",
        "textangle": 0,
        "textfont": {"color": "ink"},
        "marker": {"color": [f"shade{shades[row][column]:.2f}" for row, column in cells]},
    }
    ticks: Axis = {"tickvals": list(range(len(heads))), "ticktext": list(heads), "tickangle": 0}
    bare: Axis = {"showgrid": False, "showline": False, "ticks": ""}
    return Facet([trace], axis(title, range=[-0.5, len(heads) - 0.5], **ticks, **bare), bare)


def waterfall(start: float, parts: Mapping[str, float], end: float) -> Plot:
    """From the starting capital, through the gains and then the losses, each largest first, to net worth."""
    parts = dict(sorted(parts.items(), key=lambda part: (part[1] < 0, -abs(part[1]))))
    names = ["starting capital", *(name.replace("_", " ") for name in parts), "net worth"]
    texts = [DOLLARS.text(start), *map(signed, parts.values()), DOLLARS.text(end)]
    levels = list(accumulate([0.0, start, *parts.values()]))
    trace = {
        "type": "waterfall",
        "orientation": "h",
        "measure": ["absolute", *["relative"] * len(parts), "total"],
        "x": [start, *parts.values(), 0],
        "y": list(range(len(names))),
        "hovertext": [f"{name}\n{text}" for name, text in zip(names, texts, strict=True)],
        "increasing": {"marker": {"color": "good"}},
        "decreasing": {"marker": {"color": "bad"}},
        "totals": {"marker": {"color": "muted"}},
        "connector": {"line": {"color": "axis", "width": 1}},
    }
    ends = [*map(max, levels, levels[1:]), max(levels[-1], 0)]
    figures = {
        "type": "scatter",
        "mode": "text",
        "x": ends,
        "y": trace["y"],
        "hoverinfo": "skip",
        "cliponaxis": False,
    }
    figures |= {"text": [f" {text}" for text in texts], "textposition": "middle right"}
    reach = [min(levels), max(levels)]
    panel = Facet([trace, figures], axis("", "$~s", range=reach), {"showgrid": False})
    return by_row(names, panel, height=24, panel_width=100, overhang=84)


def signed(dollars: float) -> str:
    return ("+" if dollars > 0 else "") + (CENTS if 0 < abs(dollars) < 1 else DOLLARS).text(dollars)
