"""The `run` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from markethall.cli.output import JsonFlag, print_json, print_summary

if TYPE_CHECKING:
    from markethall.cluster.launch import RunResult
    from markethall.results.summary import Summary


def run(
    sweep_file: Annotated[Path, typer.Argument(metavar="SWEEP.toml", help="The sweep file.")],
    out: Annotated[Path, typer.Option(help="The run folder. Give it again to resume.")],
    address: Annotated[str | None, typer.Option(help="HOST:PORT of an existing Ray cluster.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan and its likely bill.")] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Pilot this many trials, and project the bill.")
    ] = None,
    regrade: Annotated[
        bool, typer.Option("--regrade", help="Grade stored work again; no model is called.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a sweep, or what is left of it.

    \b
    markethall run sweep.toml --out runs/a --dry-run
    markethall run sweep.toml --out runs/a --limit 10
    markethall run sweep.toml --out runs/a
    """
    from markethall.cli.running import run_with_progress
    from markethall.cluster.launch import plan_sweep
    from markethall.cluster.sweep import Sweep

    sweep = Sweep.load(sweep_file)
    if dry_run:
        print_summary(plan_sweep(sweep, out, remote=address is not None, regrade=regrade), as_json=as_json)
        return
    result = run_with_progress(sweep, out, address, limit=limit, regrade=regrade)
    projection = plan_sweep(sweep, out, remote=True) if limit and result.status.pending else None
    print_result(result, as_json=as_json, projection=projection)
    piloted = limit is not None and not result.status.errors and not result.status.health.get("stopped_by")
    raise typer.Exit(0 if result.complete or piloted else 1)


def print_result(result: "RunResult", *, as_json: bool, projection: "Summary | None" = None) -> None:
    from markethall.cli.coverage import describe

    coverage = describe(result.status)
    if as_json:
        summaries = {name: summary.data for name, summary in result.summaries.items()}
        pilot = {"projection": projection.data} if projection else {}
        print_json({**coverage.data, "out": str(result.folder), "summaries": summaries, **pilot})
        return
    for summary in [*result.summaries.values(), *([projection] if projection else []), coverage]:
        print_summary(summary)
        typer.echo()
