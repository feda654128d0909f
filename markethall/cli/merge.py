"""The `merge` command."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from markethall.dashboards.terminal.output import JsonFlag, print_json, say


def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR DIR...", help="The run folders to join.")],
    out: Annotated[Path, typer.Option(help="The new run folder.")],
    rename: Annotated[
        bool, typer.Option("--rename", help="Keep different agents that share a name, as NAME and NAME@DIR.")
    ] = False,
    sweep: Annotated[
        Path | None,
        typer.Option(metavar="SWEEP.toml", help="The merged run's sweep. By default it is made from theirs."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Join runs into one with one ranking, which can be resumed. No model is called.

    \b
    markethall merge runs/mine runs/theirs --out runs/all
    markethall run runs/all/sweep.toml --out runs/all
    """
    from markethall.dashboards.terminal.outcome import outcome_data, print_outcome, read_outcome
    from markethall.runs import merge_with_report

    merged = merge_with_report(folders, out, rename=rename, sweep_file=sweep)
    for note in merged.notes:
        say(note)
    say("To go on with it: " + shlex.join(["markethall", "run", str(merged.sweep_file), "--out", str(out)]))
    outcome = read_outcome(out)
    if as_json:
        decided = {"renamed": merged.renamed, "duplicates": merged.duplicates, "merge_notes": merged.notes}
        print_json(outcome_data(outcome) | decided | {"sweep": str(merged.sweep_file)})
    else:
        print_outcome(outcome)
