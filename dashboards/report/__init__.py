"""The report: one HTML file that opens offline, drawn from stored records alone."""

from pathlib import Path

from markethall.dashboards.drawing.pages import REPORT_FILE
from markethall.dashboards.report.page import write_page
from markethall.dashboards.report.sources import ReportOptions, read_sources

__all__ = ["write_report"]


def write_report(
    folder: str | Path, *, title: str | None = None, reference: str | None = None, arm: str | None = None
) -> Path:
    """Write report.html in a run folder, be the run live, ended or crashed, and return its path.

    `arm` is the card and style whose forecasts give the market's figures, and `reference` is the one with
    which the others are compared.
    """
    path = Path(folder) / REPORT_FILE
    write_page(read_sources([Path(folder)], ReportOptions(arm=arm, reference=reference)), path, title)
    return path
