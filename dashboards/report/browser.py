"""Turn a report into files that need a browser to make: a PDF of the page, and each chart for a paper.

The page's own script lays the charts out, so a figure looks exactly as it does in the report.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from markethall.dashboards.drawing.pages import FileNames
from markethall.dashboards.report.document import Source
from markethall.dashboards.report.page import render_figure_page, render_page
from markethall.results.errors import InputError
from markethall.results.files import replacing
from markethall.results.text import printable, strict_json

if TYPE_CHECKING:
    from playwright.sync_api import Page

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
"""With none of these on the path, Playwright uses the Chromium that `playwright install` fetched."""
_OFFLINE = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
_PIXELS_PER_POINT = 3
_PATIENCE_MS = 300_000


@contextmanager
def blank_page() -> Iterator["Page"]:
    """Open a page in a Chromium that has no network. Raises InputError if there is none to start."""
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise InputError(
            "charts and PDFs are drawn by a browser: run `pip install 'markethall[figures]'`, and also "
            "`playwright install chromium` unless Chromium or Chrome is on the path"
        ) from None
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        except Error as error:
            raise InputError(
                f"Chromium could not be started ({error.message.splitlines()[0]}); "
                "`playwright install --with-deps chromium` installs it"
            ) from None
        with browser:
            page = browser.new_page(offline=True, device_scale_factor=_PIXELS_PER_POINT)
            page.set_default_timeout(_PATIENCE_MS)
            yield page


def write_pdf(page: "Page", sources: Sequence[Source], path: Path, title: str | None = None) -> None:
    """Print the report as the browser's own Print would, on A4."""
    page.goto("about:blank")
    page.set_content(render_page(sources, title))
    with replacing(path) as draft:
        draft.write_bytes(page.pdf(format="A4", print_background=True))


def write_charts(page: "Page", sources: Sequence[Source], folder: Path) -> list[Path]:
    """Write every view of every chart as SVG, PDF and PNG, with its caption as text."""
    folder.mkdir(parents=True, exist_ok=True)
    names, written = FileNames(), []
    page.goto("about:blank")
    page.set_content(render_figure_page())
    for chart in (chart for source in sources for chart in source.charts()):
        for view, plot in chart.views.items():
            name = view if len(chart.views) > 1 else ""
            figure = page.evaluate("shown => Page.showAlone(...shown)", [strict_json(asdict(plot)), name])
            width, height = f"{figure['width']}px", f"{figure['height']}px"
            contents = {
                "svg": figure["svg"].encode(),
                "pdf": page.pdf(width=width, height=height, page_ranges="1"),
                "png": page.locator("#figure > svg").screenshot(),
                "caption.txt": printable(f"{chart.title}\n{chart.caption}\n").encode(),
            }
            stem = names.take(chart.title, name)
            for ending, content in contents.items():
                written.append(folder / f"{stem}.{ending}")
                with replacing(written[-1]) as draft:
                    draft.write_bytes(content)
    return written
