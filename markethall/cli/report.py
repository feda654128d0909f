"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from markethall.cli.market.analysis import Prices
from markethall.dashboards.terminal.output import JsonFlag, print_json
from markethall.results.errors import InputError
from markethall.results.text import printable


def report(
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Run folders or panel files.")],
    out: Annotated[
        Path | None, typer.Option(help="The HTML file. By default, in or beside the first source.")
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
    as_json: JsonFlag = False,
) -> None:
    """Write one HTML file of findings, charts and tables, which opens offline.

    \b
    markethall report runs/a
    markethall report runs/a runs/ablations runs/search --out paper.html --tables paper/tables
    markethall report panel.csv --prices prices.csv --tag glm=open-weight --tag opus=proprietary
    """
    from markethall.dashboards.report import FILE_NAME
    from markethall.dashboards.report.page import write_page, write_tables
    from markethall.dashboards.report.sources import ReportOptions, read_sources

    first = sources[0]
    path = out or (first / FILE_NAME if first.is_dir() else first.with_name(f"{first.stem}.{FILE_NAME}"))
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out: {path} is not the name of an HTML file; give one such as report.html")
    given = {"penalty": penalty, "max_reserve": max_reserve, "value": value}
    terms = {name: amount for name, amount in given.items() if amount is not None}
    read = read_sources(sources, ReportOptions(prices, terms, _tags(tag or [])))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_page(read, path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place with --out") from None
    written = write_tables(read, tables) if tables else []
    findings = [f"Partial results. {source.shortfall}" for source in read if source.shortfall]
    for source in read:
        label = f"{source.name}: " if len(read) > 1 else ""
        findings += (label + finding for section in source.sections for finding in section.findings)
    if as_json:
        print_json({"report": str(path), "findings": findings, "tables": list(map(str, written))})
        return
    lines = [*findings, "", f"Report: {path}", *[f"Tables: {tables}"] * bool(tables)]
    typer.echo(printable("\n".join(lines)))


def _tags(pairs: list[str]) -> dict[str, list[str]]:
    tags: dict[str, list[str]] = {}
    for pair in pairs:
        agent, _, tag = pair.rpartition("=")
        if not agent or not tag:
            raise InputError(f"--tag {pair}: write it as AGENT=TAG, such as glm=open-weight")
        tags.setdefault(agent, []).append(tag)
    return tags
