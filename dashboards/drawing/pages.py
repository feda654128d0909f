"""Fill in page templates. Whatever goes into one is escaped, and its control characters are spelled out."""

import base64
import functools
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import resources
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from markethall.dashboards.drawing import table_formats
from markethall.dashboards.drawing.charts import Chart
from markethall.results.summary import Column, Estimate, Measure, Table
from markethall.results.text import SCRIPTED, printable, strict_json

REPORT_FILE = "report.html"
SHOWN_ROWS = 300
"""Of one table. Its exports hold them all."""

_HERE = "markethall.dashboards.drawing"
_FILE_NAME_LENGTH = 60


@functools.cache
def environment(package: str) -> jinja2.Environment:
    """For the templates of `package`, which may use the shared ones."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(_HERE)])
    pages = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        chart_json=lambda chart: _script_json(asdict(chart)["views"].items()),
        exports_json=lambda table: _script_json(
            (end, write(table)) for end, write in table_formats.FORMATS.items()
        ),
        worded_columns=table_formats.worded_columns,
        slug=slug,
        scale=Scale.of,
        widest_interval=_widest_interval,
        usd=usd,
        count="{:,}".format,
        moment=moment,
        duration=duration,
    )
    pages.tests.update(
        chart=lambda block: isinstance(block, Chart),
        table=lambda block: isinstance(block, Table),
        interval=lambda cell: isinstance(cell, Estimate) and None not in cell,
    )
    pages.globals.update(SCRIPTED=SCRIPTED, SHOWN_ROWS=SHOWN_ROWS, zip=zip)
    return pages


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _script_json(pairs: Any) -> Markup:
    """Pairs, since an object in JavaScript would put numeric names first."""
    text = json.dumps(strict_json(list(pairs)), separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))


@functools.cache
def asset(name: str, package: str = _HERE) -> str:
    return (resources.files(package) / "static" / name).read_text(encoding="utf-8")


@functools.cache
def plotly_script() -> str:
    return (resources.files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


def page_scripts(*, with_charts: bool = True) -> list[str]:
    """The scripts of a page that is one file. Plotly is most of their size, so it can be left out."""
    ours = [asset("charts.js"), asset("page.js")]
    return [plotly_script(), *ours] if with_charts else ours


def inline_policy(scripts: Sequence[str]) -> dict[str, str]:
    """For a page that is one file: only these scripts run, and nothing can be fetched."""
    return {"script-src": " ".join(map(policy_hash, scripts)), "style-src": "'unsafe-inline'"}


def content_policy(sources: Mapping[str, str]) -> str:
    """All that `sources` does not allow is refused. Plotly exports through blob: and data: images."""
    closed = {
        "default-src": "'none'",
        "base-uri": "'none'",
        "form-action": "'none'",
        "img-src": "data: blob:",
    }
    return "; ".join(f"{kind} {allowed}" for kind, allowed in {**closed, **sources}.items())


def policy_hash(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"


def slug(title: str) -> str:
    """For a file's name or an anchor."""
    return "-".join(re.findall("[a-z0-9]+", title.lower()))[:_FILE_NAME_LENGTH].strip("-") or "untitled"


class FileNames:
    """Makes the names of files from titles, and numbers a name that comes again."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, *titles: str) -> str:
        wanted = "-".join(slug(title) for title in titles if title) or slug("")
        name, number = wanted, 1
        while name in self._taken:
            number += 1
            name = f"{wanted}-{number}"
        self._taken.add(name)
        return name


class Scale(NamedTuple):
    """The span of a column's figures and intervals, for the small drawings in its cells."""

    low: float
    high: float

    @classmethod
    def of(cls, figures: Mapping[str, Estimate]) -> "Scale":
        ends = [end for figure in figures.values() for end in figure if end is not None]
        return cls(min(ends, default=0), max(ends, default=0))

    def at(self, value: float) -> str:
        """Where a value lies, as a percentage of the drawing's width."""
        return f"{(value - self.low) / (self.high - self.low):.1%}" if self.high > self.low else "50%"


def _widest_interval(measure: Measure) -> int:
    """The number of characters in the longest of a measure's intervals."""
    text = measure.column.text
    return max(len(f"[{text(one.low)}, {text(one.high)}]") for one in measure.values.values())


def usd(dollars: float | None) -> str:
    """Small sums keep their fractions of a cent."""
    if dollars is None:
        return "unknown"
    return Column("", "$,.4f" if 0 < abs(dollars) < 1 else "$,.2f").text(dollars)


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")


def duration(seconds: float) -> str:
    minutes, hours = seconds / 60, seconds / 3600
    if minutes < 2:
        return f"{max(seconds, 0):.0f} s"
    return f"{minutes:.0f} min" if hours < 2 else f"{hours:,.1f} h"
