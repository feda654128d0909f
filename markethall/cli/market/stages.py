"""The command that scores forecasts made during and after the work. It calls no model."""

from pathlib import Path
from typing import Annotated

import typer

from markethall.cli.market.analysis import Value
from markethall.dashboards.terminal.output import JsonFlag, print_summary
from markethall.results.errors import InputError


def stages(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder whose market has `stages`.")],
    value: Value,
    as_json: JsonFlag = False,
) -> None:
    """Score forecasts made during and after the work, and replay quitting and retrying on them.

    Example: markethall market stages runs/a --value 5
    """
    from markethall.results.store.run import Run
    from markethall.workloads.market.panel.from_run import SECTION
    from markethall.workloads.market.stages.summary import summarise_stages

    with Run(run) as opened:
        summary = summarise_stages(opened.trials(SECTION), value)
    if not summary.tables:
        raise InputError(
            f'{run} has no reviews. Add stages = ["before", "during", "after"] to its [market] and run it '
            "again, or lower `checkpoints` if every attempt ended before the first"
        )
    print_summary(summary, as_json=as_json)
