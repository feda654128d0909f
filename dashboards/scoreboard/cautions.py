"""Gather the reasons to doubt a run's results."""

from collections.abc import Mapping

from markethall.results.store.run import Run
from markethall.results.summary import Caution, Summary
from markethall.workloads.agent.findings import endpoint_findings
from markethall.workloads.market.panel.from_run import FORECAST, SECTION
from markethall.workloads.market.scoring.headline import unreadable_forecasts


def run_warnings(run: Run, summaries: Mapping[str, Summary]) -> list[Caution]:
    """Return the summaries' warnings, and those that the stored records show by themselves.

    A live run has no stored summaries, and `status` must be quick, so it gets the second kind alone.
    """
    found = [warning for summary in summaries.values() for warning in summary.warnings]
    found += unreadable_forecasts(run.trials(SECTION, FORECAST))
    found += endpoint_findings(run)
    return list(dict.fromkeys(found))
