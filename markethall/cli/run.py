"""The `run` command."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from markethall.dashboards.terminal.output import JsonFlag, print_json, print_summary, say

if TYPE_CHECKING:
    from markethall.cluster.launch import RunResult
    from markethall.results.summary import Summary


def run(
    sweep_file: Annotated[Path, typer.Argument(metavar="SWEEP.toml", help="The sweep file.")],
    out: Annotated[Path, typer.Option(help="The run folder. Give it again to resume.")],
    address: Annotated[str | None, typer.Option(help="HOST:PORT of an existing Ray cluster.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan and its likely bill.")] = False,
    online: Annotated[
        bool, typer.Option("--online", help="Let a dry run fetch tasks and look up missing images.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Pilot this many trials, and project the bill.")
    ] = None,
    regrade: Annotated[
        bool, typer.Option("--regrade", help="Grade stored work again; no model is called.")
    ] = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Go on in the background, logging to run.log.")
    ] = False,
    metrics_port: Annotated[
        int, typer.Option(min=0, max=65535, help="For Prometheus; 0 is any free port.")
    ] = 0,
    metrics_host: Annotated[str, typer.Option(help="The address that serves the metrics.")] = "127.0.0.1",
    as_json: JsonFlag = False,
) -> None:
    """Run a sweep, or what is left of it.

    \b
    markethall run sweep.toml --out runs/a --dry-run
    markethall run sweep.toml --out runs/a --limit 10
    markethall run sweep.toml --out runs/a
    """
    from markethall.cluster.launch import plan_sweep
    from markethall.cluster.sweep.file import Sweep
    from markethall.runs import run_with_progress

    sweep = Sweep.load(sweep_file)
    if dry_run:
        plan = plan_sweep(sweep, out, remote=address is not None, regrade=regrade, online=online)
        print_summary(plan, as_json=as_json)
        return
    if detach:
        _detach(out, as_json=as_json)
    result = run_with_progress(
        sweep,
        out,
        address,
        name_report=False,
        limit=limit,
        regrade=regrade,
        metrics_port=metrics_port,
        metrics_host=metrics_host,
    )
    projection = plan_sweep(sweep, out, remote=True) if limit and result.status.pending else None
    print_result(result, as_json=as_json, projection=projection)
    health = result.status.last_health
    piloted = limit is not None and not result.status.errors and not (health and health.stopped_by)
    raise typer.Exit(0 if result.complete or piloted else 1)


def _detach(out: Path, *, as_json: bool) -> NoReturn:
    from markethall.cli.detach import LOG_NAME, detach

    pid, code, printed = detach([word for word in sys.argv[1:] if word not in ("--detach", "--json")], out)
    if code is None:
        for warning in re.findall(r"(?m)^warning: .*(?:\n  .*)*", printed):
            say(warning)
        say(f"Running as process {pid}. Watch it with `markethall status {out} --watch`.")
    else:
        say(printed.rstrip())
    if as_json:
        print_json({"pid": pid, "running": code is None, "log": str(out / LOG_NAME)})
    raise typer.Exit(code or 0)


def print_result(result: "RunResult", *, as_json: bool, projection: "Summary | None" = None) -> None:
    """End a run with its one screen. A pilot adds what the rest of the sweep would cost."""
    from markethall.dashboards.terminal.outcome import outcome_data, print_outcome, read_outcome

    outcome = read_outcome(result.folder, projection.notes if projection else ())
    if as_json:
        print_json(outcome_data(outcome) | ({"projection": projection.data} if projection else {}))
        if outcome.report:
            say(f"Report: {outcome.report}")
    else:
        print_outcome(outcome)
