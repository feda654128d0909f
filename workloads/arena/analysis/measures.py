"""What the arena puts on the scoreboard: each agent's net worth."""

from collections.abc import Sequence

from markethall.results.records import TrialRecord
from markethall.results.summary import Column, Measure, means_by_unit
from markethall.workloads.arena.analysis.columns import DOLLARS
from markethall.workloads.arena.analysis.figures import Leaderboard


def arena_measures(board: Leaderboard, records: Sequence[TrialRecord]) -> list[Measure]:
    """Return the net worth of the leaderboard's agents. `records` are the episodes behind it."""
    agents = board.scored
    net_worth = Measure(
        key="net_worth",
        column=Column("Net worth", DOLLARS),
        values={name: row.net_worth for name, row in agents.items()},
        meaning=f"what a shop that began with ${board.capital:,.0f} is worth after {board.days} days",
        ranks={name: rank for name in agents if (rank := board.rank(name))},
        unit="seed",
        by_unit=means_by_unit(
            (record.agent, record.task, record.score)
            for record in records
            if record.agent in agents and not record.auxiliary
        ),
        trial="episode",
        cost_usd={
            name: row.cost_per_episode_usd
            for name, row in agents.items()
            if row.cost_per_episode_usd is not None and not row.scripted
        },
    )
    return [net_worth]
