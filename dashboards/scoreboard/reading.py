"""Read a run's scoreboard and warnings from its folder, whether it is live, ended, or made by the release."""

from collections.abc import Mapping
from dataclasses import replace

from markethall.cluster.publish import current_summaries
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.scoreboard.board import Scoreboard, measures_of
from markethall.dashboards.scoreboard.cautions import run_warnings
from markethall.dashboards.scoreboard.variations import variations
from markethall.results.health import Tally
from markethall.results.store.run import Run
from markethall.results.store.status import RunStatus
from markethall.results.summary import Summary
from markethall.results.variants import contrasts
from markethall.workloads.arena.analysis.figures import Leaderboard
from markethall.workloads.arena.analysis.measures import arena_measures
from markethall.workloads.market.panel.from_run import panel_rows
from markethall.workloads.market.scoring.headline import market_measures
from markethall.workloads.market.scoring.records import Analysis


def read_summaries(run: Run) -> dict[str, Summary]:
    """Return each section's summary. Version 0.1.0 stored no measures, so they are worked out here."""
    return {name: _with_measures(run, name, summary) for name, summary in current_summaries(run).items()}


def _with_measures(run: Run, section: str, summary: Summary) -> Summary:
    if summary.measures or summary.kind not in ("arena", "market"):
        return summary
    records = run.trials(section)
    if summary.kind == "arena":
        return replace(summary, measures=arena_measures(Leaderboard.from_data(summary.data), records))
    return replace(summary, measures=market_measures(Analysis.from_data(summary.data), panel_rows(records)))


def read_scoreboard(run: Run, status: RunStatus, summaries: Mapping[str, Summary]) -> Scoreboard:
    """Build the scoreboard from the run's summaries, which the caller may have settled on other terms."""
    roster, measures = Roster.of(run), measures_of(summaries)
    tallies = {name: status.agents[name] for name in roster.names if name in status.agents}
    playing = {name: tally for name, tally in tallies.items() if tally.planned}
    return Scoreboard(
        roster,
        measures,
        spent={name: None if one.unpriced_calls else float(one.cost_usd) for name, one in playing.items()},
        gaps={name: _gaps(tally) for name, tally in playing.items()},
        warnings=run_warnings(run, summaries),
        variations=variations(contrasts(run.agents), measures),
    )


def _gaps(tally: Tally) -> list[str]:
    counts = {"errored": tally.errored, "pending": tally.pending}
    return [f"{count:,} {state}" for state, count in counts.items() if count]
