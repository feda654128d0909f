"""The `trials` command."""

from enum import StrEnum
from typing import Annotated

import typer

from markethall.cli.status import RunFolder
from markethall.dashboards.terminal.output import JsonFlag, print_json, print_summary
from markethall.results.errors import InputError

Status = StrEnum("Status", ["scored", "errored", "running", "pending"])
_USUAL_LIMIT = 40


def trials(
    folder: RunFolder,
    trial: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Show this trial. The start of its id is enough.")
    ] = None,
    agent: Annotated[str, typer.Option(help="Only this agent's.")] = "",
    kind: Annotated[str, typer.Option(help="Only this kind, such as episode, attempt or forecast.")] = "",
    section: Annotated[str, typer.Option(help="Only those of this section of the sweep.")] = "",
    status: Annotated[Status | None, typer.Option(help="Only those in this state.")] = None,
    stop_reason: Annotated[str, typer.Option(help="Only those that ended for this reason.")] = "",
    text: Annotated[
        str, typer.Option("--search", help="Look for text in the id, agent, task and error.")
    ] = "",
    sort: Annotated[str, typer.Option(help="Such as score, cost or calls. -score puts the best first.")] = "",
    limit: Annotated[
        int | None,
        typer.Option(min=0, help=f"List this many; 0 is all. By default {_USUAL_LIMIT}, or all with --json."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="List proofs and preflights too.")] = False,
    superseded: Annotated[
        bool, typer.Option("--superseded", help="List the trials of earlier versions of the sweep.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="With an id: show every turn, uncut.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List a run's trials, or show one with its conversation. The run may be live.

    \b
    markethall trials runs/a --status errored
    markethall trials runs/a --agent sonnet --kind episode --sort -score
    markethall trials runs/a 3fa9c1
    """
    from markethall.dashboards.terminal.trials import list_trials, show_trial
    from markethall.results.settings import suggest
    from markethall.results.store import search
    from markethall.results.store.run import Run

    with Run(folder) as run:
        if trial is not None:
            shown = show_trial(run, trial, in_full=full)
        else:
            known = search.filter_choices(run, most=10_000) | {"sort": list(search.SORTS)}
            given = {"agent": agent, "kind": kind, "workload": section, "sort": sort.removeprefix("-")}
            for name, value in given.items():
                if value and value not in known[name]:
                    option = "section" if name == "workload" else name
                    raise InputError(f"--{option}: there is no {value!r}; {suggest(value, known[name])}")
            scope = "superseded" if superseded else "all" if everything else ""
            wanted = search.TrialFilter(
                scope=scope,
                status=status or "",
                agent=agent,
                workload=section,
                kind=kind,
                stop_reason=stop_reason,
                text=text,
            )
            if limit is None and not as_json:
                limit = _USUAL_LIMIT
            shown = list_trials(run, wanted, sort, limit or None)
    if as_json:
        print_json(shown.data)
    else:
        print_summary(shown)
