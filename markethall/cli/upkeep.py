"""The `verify` and `copy` commands."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from markethall.cli.status import RunFolder
from markethall.dashboards.terminal.output import JsonFlag, print_json
from markethall.results.text import printable

_MOST_PROBLEMS_SHOWN = 30


def verify(
    folder: RunFolder,
    quick: Annotated[bool, typer.Option("--quick", help="Do not replay the arena's episodes.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Check a run's store, its ledger's sums and each journal's replay. Exits 1 if anything is wrong.

    \b
    markethall verify runs/a
    """
    from markethall.verification import verify as check

    found = check(folder, replay_episodes=not quick)
    if as_json:
        print_json({"sound": not found.problems, **asdict(found)})
    else:
        for problem in found.problems[:_MOST_PROBLEMS_SHOWN]:
            typer.echo(printable(problem))
        if len(found.problems) > _MOST_PROBLEMS_SHOWN:
            typer.echo("There are more, and --json lists them all.")
        verdict = f"Problems found: {len(found.problems):,}." if found.problems else "The run is sound."
        typer.echo(
            f"{verdict} Checked {found.trials:,} trials, auxiliary ones included, "
            f"and {found.calls:,} calls (${found.cost_usd:,.2f}).\n"
            f"Replayed {found.conversations_replayed:,} conversations "
            f"and {found.episodes_replayed:,} episodes."
        )
    raise typer.Exit(1 if found.problems else 0)


def copy(
    folder: RunFolder,
    target: Annotated[Path, typer.Argument(metavar="NEW", help="The folder to make.")],
    without_log: Annotated[
        bool,
        typer.Option(
            "--without-log", help="Accept a store that has lost its -wal file, and its newest calls."
        ),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Copy a run as it stands at one instant. It may be live.

    \b
    markethall copy runs/a backups/a
    """
    from markethall.results.store.copying import copy_run

    copy_run(folder, target, without_log=without_log)
    if as_json:
        print_json({"out": str(target)})
    else:
        typer.echo(printable(f"Copied {folder} to {target}."))
