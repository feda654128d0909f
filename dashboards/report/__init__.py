"""The report: one HTML file that opens offline, drawn from stored records alone."""

from pathlib import Path

from markethall.dashboards.report.page import write_page
from markethall.dashboards.report.sources import read_sources

__all__ = ["FILE_NAME", "write_report"]

FILE_NAME = "report.html"


def write_report(folder: str | Path) -> Path:
    """Write report.html in a run folder, be the run live, ended or crashed."""
    path = Path(folder) / FILE_NAME
    write_page(read_sources([Path(folder)]), path)
    return path
