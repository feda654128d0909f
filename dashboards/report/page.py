"""Put a report into one HTML file, or its tables into a folder."""

from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from markethall.dashboards.drawing.pages import (
    FileNames,
    asset,
    content_policy,
    environment,
    inline_policy,
    page_scripts,
)
from markethall.dashboards.drawing.table_formats import FORMATS
from markethall.dashboards.report.document import Source
from markethall.dashboards.scoreboard.board import rank_text
from markethall.results.files import replacing

_HERE = "markethall.dashboards.report"


def render_page(sources: Sequence[Source], title: str | None = None) -> str:
    """Return the report as HTML. Its title is by default the sources' names."""
    return _render(
        "report.html",
        sources=sources,
        title=title or ", ".join(source.name for source in sources),
        style=Markup(asset("style.css") + asset("report.css", _HERE)),
        rank_text=rank_text,
    )


def render_figure_page() -> str:
    """Return an empty page with the report's scripts, on which one chart at a time is drawn."""
    return _render("figure.html")


def _render(template: str, **values: object) -> str:
    shared = {"policy": content_policy(inline_policy(page_scripts())), "scripts": map(Markup, page_scripts())}
    return environment(_HERE).get_template(template).render(shared | values)


def write_page(sources: Sequence[Source], path: Path, title: str | None = None) -> None:
    page = render_page(sources, title)
    with replacing(path) as draft:
        draft.write_bytes(page.encode())


def write_tables(sources: Sequence[Source], folder: Path) -> list[Path]:
    """Write each table in every format."""
    folder.mkdir(parents=True, exist_ok=True)
    names, written = FileNames(), []
    for table in (table for source in sources for table in source.tables()):
        stem = names.take(table.title)
        for ending, write in FORMATS.items():
            written.append(folder / f"{stem}.{ending}")
            with replacing(written[-1]) as draft:
                draft.write_bytes(write(table).encode())
    return written
