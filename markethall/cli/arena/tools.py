"""`markethall arena tools`."""

from typing import Annotated

import typer

from markethall.dashboards.terminal.output import JsonFlag, print_json


def tools(
    as_json: JsonFlag = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the reference page.")] = False,
) -> None:
    """List the tools that a shop is run with.

    Example: markethall arena tools --json
    """
    from markethall.workloads.arena.tools.reference import as_data, as_markdown, as_text

    if as_json:
        print_json(as_data())
    else:
        typer.echo(as_markdown() if markdown else as_text(), nl=False)
