"""Put a report into one HTML file, or its tables into a folder."""

from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from markethall.dashboards.drawing.pages import (
    asset,
    content_policy,
    environment,
    plotly_script,
    policy_hash,
    slug,
)
from markethall.dashboards.drawing.table_formats import FORMATS
from markethall.dashboards.report.document import Source
from markethall.results.files import replacing


def _scripts() -> list[str]:
    return [plotly_script(), asset("charts.js"), asset("page.js")]


def page_policy() -> dict[str, str]:
    """Only our own scripts run, and nothing can be fetched."""
    return {"script-src": " ".join(map(policy_hash, _scripts())), "style-src": "'unsafe-inline'"}


def render_page(sources: Sequence[Source]) -> str:
    return (
        environment("markethall.dashboards.report")
        .get_template("report.html")
        .render(
            sources=sources,
            policy=content_policy(page_policy()),
            style=Markup(asset("style.css")),
            scripts=map(Markup, _scripts()),
        )
    )


def write_page(sources: Sequence[Source], path: Path) -> None:
    page = render_page(sources)
    with replacing(path) as draft:
        draft.write_bytes(page.encode())


def write_tables(sources: Sequence[Source], folder: Path) -> list[Path]:
    """Each table in every format. A title that comes again is numbered."""
    folder.mkdir(parents=True, exist_ok=True)
    written: list[Path] = []
    taken: set[str] = set()
    for table in (table for source in sources for table in source.tables()):
        stem, number = slug(table.title), 1
        while stem in taken:
            number += 1
            stem = f"{slug(table.title)}-{number}"
        taken.add(stem)
        for ending, write in FORMATS.items():
            written.append(folder / f"{stem}.{ending}")
            with replacing(written[-1]) as draft:
                draft.write_bytes(write(table).encode())
    return written
