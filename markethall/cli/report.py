"""The `report` command."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from markethall.cli.market.analysis import Errors, Prices
from markethall.dashboards.terminal.output import JsonFlag, print_json
from markethall.results.errors import InputError
from markethall.results.text import printable


def report(
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Run folders or panel files.")],
    out: Annotated[
        Path | None, typer.Option(help="The .html or .pdf file. By default, in or beside the first source.")
    ] = None,
    title: Annotated[
        str | None, typer.Option(help="The page's title. By default, the sources' names.")
    ] = None,
    arm: Annotated[
        str | None, typer.Option(metavar="CARD[/STYLE]", help="Give the figures of these forecasts.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="CARD[/STYLE]", help="Compare the other cards and styles with this.")
    ] = None,
    figures: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write every chart as PDF, SVG and PNG, and every table."),
    ] = None,
    tables: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write every table as CSV, Markdown and LaTeX.")
    ] = None,
    tag: Annotated[
        list[str] | None, typer.Option(metavar="AGENT=TAG", help="Group an agent under a tag. Repeat it.")
    ] = None,
    prices: Prices = None,
    penalty: Annotated[float | None, typer.Option(help="Settle the auction with this penalty.")] = None,
    max_reserve: Annotated[float | None, typer.Option(help="Settle it with reserves up to this.")] = None,
    value: Annotated[float | None, typer.Option(help="Allocate tasks that are worth this.")] = None,
    errors: Errors = "exclude",
    as_json: JsonFlag = False,
) -> None:
    """Write the scoreboard, findings, charts and tables as one file, which opens offline.

    \b
    markethall report runs/a
    markethall report runs/a --title "Five models, two levels of reasoning" --out week-12.pdf
    markethall report runs/a runs/ablations --arm history --out paper.html --figures paper/figures
    markethall report panel.csv --prices prices.csv --tag glm=open-weight --tag opus=proprietary
    """
    from markethall.dashboards.drawing.pages import REPORT_FILE
    from markethall.dashboards.report import browser
    from markethall.dashboards.report.page import write_page, write_tables
    from markethall.dashboards.report.sources import ReportOptions, read_sources

    first = sources[0]
    path = out or (first / REPORT_FILE if first.is_dir() else first.with_name(f"{first.stem}.{REPORT_FILE}"))
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm", ".pdf"):
        raise InputError(f"--out: {path} is not the name of an HTML file or a PDF, such as report.html")
    for flag, folder in {"--tables": tables, "--figures": figures}.items():
        if folder and folder.exists() and not folder.is_dir():
            raise InputError(f"{flag}: {folder} is a file; give a folder")
    given = {"penalty": penalty, "max_reserve": max_reserve, "value": value}
    terms = {name: amount for name, amount in given.items() if amount is not None}
    read = read_sources(sources, ReportOptions(prices, terms, _tags(tag or []), arm, reference, errors))
    as_pdf = path.suffix.lower() == ".pdf"
    with browser.blank_page() if figures or as_pdf else nullcontext() as page:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if page and as_pdf:
                browser.write_pdf(page, read, path, title)
            else:
                write_page(read, path, title)
        except OSError as error:
            raise InputError(
                f"cannot write {path}: {error.strerror}; choose another place with --out"
            ) from None
        charts = browser.write_charts(page, read, figures) if page and figures else []
    folders = dict.fromkeys(folder for folder in (tables, figures) if folder)
    written = [file for folder in folders for file in write_tables(read, folder)]
    findings = [f"Partial results. {source.shortfall}" for source in read if source.shortfall]
    for source in read:
        label = f"{source.name}: " if len(read) > 1 else ""
        findings += (label + sentence for sentence in source.sentences())
    if as_json:
        files = {"tables": list(map(str, written)), "figures": list(map(str, charts))}
        print_json({"report": str(path), "findings": findings, **files})
        return
    places = {"Tables": tables, "Figures": figures, "Report": path}
    lines = [*findings, "", *(f"{what}: {place}" for what, place in places.items() if place)]
    typer.echo(printable("\n".join(lines)))


def _tags(pairs: list[str]) -> dict[str, list[str]]:
    tags: dict[str, list[str]] = {}
    for pair in pairs:
        agent, _, tag = pair.rpartition("=")
        if not agent or not tag:
            raise InputError(f"--tag {pair}: write it as AGENT=TAG, such as glm=open-weight")
        tags.setdefault(agent, []).append(tag)
    return tags
