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
    brief: Annotated[bool, typer.Option("--brief", help="Print that page with the names alone.")] = False,
) -> None:
    """List the tools that a shop is run with.

    Example: markethall arena tools --json
    """
    from markethall.workloads.arena.tools.reference import as_data, as_markdown, as_text

    rules = rules or LATEST_RULES
    if as_json:
        print_json(as_data(rules))
    elif markdown or brief:
        typer.echo(as_markdown(rules, brief=brief), nl=False)
    else:
        typer.echo(as_text(rules), nl=False)
