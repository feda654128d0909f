"""The typed data of the arena's summary. Money is in dollars."""

from dataclasses import dataclass

from markethall.results.figures import Figures
from markethall.results.summary import Estimate, Rank


class ArenaFigures(Figures):
    """A record of the arena or of one of its studies."""

    no_interval = (None, None)


class Standing(ArenaFigures):
    """One agent's row of the leaderboard. Means are over its scored episodes, and None if it has none."""

    rank: int | None
    """The best place that the data allow it. None if it has too few results to be ranked."""
    tied_with: list[str]
    """The ranked agents that `Leaderboard.differences` compares it with, and cannot separate it from."""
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

    optional_keys = ("needed",)

    first: str
    second: str
    winner: str | None
    p_value: float | None
    difference: Estimate
    needed: int | None = None
    """With no winner: about how many seeds would show a difference of this size, if more would help."""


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

    optional_keys = ("icc_3_1", "icc_3_k")

    agents: list[str]
    k: int
    icc_3_1: Estimate | None = None
    icc_3_k: Estimate | None = None
    """Consistency, which sets aside how easy each world is for everyone. None with one seed."""
    icc_1_1: Estimate
    icc_1_k: Estimate
    """The one-way figures of the Business Arena paper, which count a world's ease as noise."""
    split_half: float | None
    variance: VarianceSplit

    @property
    def leading(self) -> tuple[Estimate, Estimate]:
        """The figures to lead with, for one episode and for the mean of `k`."""
        return self.icc_3_1 or self.icc_1_1, self.icc_3_k or self.icc_1_k

    @property
    def labelled(self) -> dict[str, Estimate]:
        """The figures that are known, by their labels."""
        figures = {
            "One episode, ICC(3,1)": self.icc_3_1,
            f"Mean of {self.k}, ICC(3,{self.k})": self.icc_3_k,
            "One-way, ICC(1,1)": self.icc_1_1,
            f"One-way, ICC(1,{self.k})": self.icc_1_k,
            "Split-half ranks": Estimate(self.split_half, None, None),
        }
        return {label: figure for label, figure in figures.items() if figure and figure.value is not None}


class Leaderboard(ArenaFigures):
    """The data of a summary of kind "arena"."""

    optional_keys = ("ranks", "coverage")

    scenario: str
    days: int
    rules_version: int
    seeds: list[int]
    capital: float
    idle: float
    """The net worth of a shop that does nothing."""
    expert: float | None
    agents: dict[str, Standing]
    """Best first, with missing episodes at their worst. Agents that are not ranked come last."""
    ranks: dict[str, list[int]] | None = None
    """The best and the worst place of each agent that is ranked."""
    coverage: dict[str, float] | None = None
    """Each agent's share of its results."""
    differences: list[PairDifference]
    """Every pair or, with hundreds of agents, each agent and the next."""
    reliability: Reliability

    def rank(self, agent: str) -> Rank | None:
        if self.ranks is not None:
            return Rank(*self.ranks[agent]) if agent in self.ranks else None
        row = self.agents[agent]  # Release 0.1.0 stored only a place and its ties.
        return (
            None if row.rank is None else Rank(row.rank, min(row.rank + len(row.tied_with), len(self.scored)))
        )

    @property
    def scored(self) -> dict[str, Standing]:
        return {name: row for name, row in self.agents.items() if row.scored}
