"""`markethall arena tools`."""

from typing import Annotated

import typer

from markethall.cli.arena import options
from markethall.dashboards.terminal.output import JsonFlag, print_json
from markethall.workloads.arena.mechanisms import LATEST_RULES


def tools(
    as_json: JsonFlag = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the reference page.")] = False,
    rules: options.RulesOption = None,
) -> None:
    """List the tools that a shop is run with.

    Example: markethall arena tools --json
    """
    from markethall.workloads.arena.tools.reference import as_data, as_markdown, as_text

    rules = rules or LATEST_RULES
    if as_json:
        print_json(as_data(rules))
    else:
        typer.echo(as_markdown(rules) if markdown else as_text(rules), nl=False)
