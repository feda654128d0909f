"""The command line. Commands import what they need when they run, so that `--help` stays quick."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from markethall import __version__
from markethall.cli import (
    arena,
    control,
    export,
    machine,
    market,
    merge,
    power,
    report,
    run,
    setup,
    status,
    summary,
    trials,
    upkeep,
    view,
)
from markethall.dashboards.terminal.output import say
from markethall.results.errors import InfrastructureError, InputError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(setup.demo)
app.command()(setup.init)
app.command()(machine.doctor)
app.command()(run.run)
app.command()(status.status)
app.command()(trials.trials)
app.command()(control.control)
app.command()(summary.summary)
app.command()(report.report)
app.command()(view.view)
app.command()(export.export)
app.command()(power.power)
app.command()(merge.merge)
app.command()(upkeep.verify)
app.command()(upkeep.copy)
app.command()(machine.node)
app.add_typer(market.app, name="market")
app.add_typer(arena.app, name="arena")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"markethall {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Measure how well language-model agents act in markets."""


def main() -> None:
    """Exit 0 on success, 1 when work failed or is incomplete, 2 on bad input."""
    # Python's searches for garbage walk every loaded library, so make them rare, and skip those at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="markethall")
    except InputError as error:
        say(f"error: {error}")
        sys.exit(2)
    except (InfrastructureError, OSError) as error:
        say(f"error: {error}")
        sys.exit(1)
