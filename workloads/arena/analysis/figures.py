"""The typed data of the arena's summary. Money is in dollars."""

from dataclasses import dataclass

from markethall.results.figures import Figures
from markethall.results.summary import Estimate


class ArenaFigures(Figures):
    """A record of the arena or of one of its studies."""

    no_interval = (None, None)


class Standing(ArenaFigures):
    """One agent's row of the leaderboard. Means are over its scored episodes, and None if it has none."""

    rank: int | None
    tied_with: list[str]
    net_worth: Estimate
    expert_share: Estimate
    """Its profit over that of the expert strategy on the same seeds."""
    run_off_net_worth: float | None
    worst: float | None
    best: float | None
    kept_capital: float | None
    """The share of episodes that ended with at least the starting capital."""
    planned: int
    scored: int
    errored: int
    pending: int
    stop_reasons: dict[str | None, int]
    scripted: bool
    outside: bool
    """It played through `arena serve`, so its tokens and cost are unknown."""
    tags: list[str]
    tokens: int | None
    cost_usd: float | None
    cost_per_episode_usd: float | None
    tool_calls: float | None
    style: str | None
    styles: dict[str, int]
    skills: dict[str, float | None]
    net_worth_by_day: list[float]
    attribution: dict[str, float]
    accounts: dict[str, float]


class PairDifference(ArenaFigures):
    """The net worth of `first` minus that of `second`, on the seeds that both played."""

    first: str
    second: str
    winner: str | None
    p_value: float | None
    difference: Estimate


@dataclass(frozen=True)
class VarianceSplit:
    """Shares of the variance of one episode's score. None where the design cannot tell."""

    agent: float | None = None
    world: float | None = None
    interaction: float | None = None
    """Some worlds suit some agents. With one repeat, it includes the repeat's share."""
    repeat: float | None = None


class Reliability(ArenaFigures):
    """How far the ranking of `agents` would come out again, from one episode and from the mean of `k`."""

    agents: list[str]
    k: int
    icc_1_1: Estimate
    icc_1_k: Estimate
    split_half: float | None
    variance: VarianceSplit


class Leaderboard(ArenaFigures):
    """The data of a summary of kind "arena"."""

    scenario: str
    days: int
    rules_version: int
    seeds: list[int]
    capital: float
    idle: float
    """The net worth of a shop that does nothing."""
    expert: float | None
    agents: dict[str, Standing]
    """Best first."""
    differences: list[PairDifference]
    reliability: Reliability

    @property
    def scored(self) -> dict[str, Standing]:
        return {name: row for name, row in self.agents.items() if row.scored}
