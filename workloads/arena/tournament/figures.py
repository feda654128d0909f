"""The results of a tournament, as its summary's data holds them. Money is in dollars."""

from markethall.results.figures import Figures
from markethall.results.summary import Estimate, Rank


class Standing(Figures):
    """One agent's results. Intervals are over seeds."""

    matches: int
    rating: Estimate | None
    """How far it is expected to end above the average agent. None for the field, or with no comparison."""
    rank: Rank | None
    """None also if too few of its matches are scored."""
    net_worth: Estimate
    first_places: float
    """The share of its seats that ended first in their match. Those that tie share the place."""
    solo: Estimate | None
    against_solo: Estimate | None
    """Its net worth in matches, less that alone on the same seeds."""
    cost_per_seat_usd: float | None
    net_worth_by_day: list[float]
    price_by_day: list[float | None]
    """What its buyers paid, as a multiple of their fair price, from day 1."""


class HeadToHead(Figures):
    """Two agents in the matches that they shared or, if they never share one, in the same worlds."""

    first: str
    second: str
    meetings: int
    first_ahead: int
    second_ahead: int
    difference: Estimate
    """The first's net worth less the second's. The intervals of all pairs hold together."""


class Conduct(Figures):
    """How shops competed in all the matches of some agents. Intervals are over seeds."""

    agents: list[str]
    matches: int
    over_competitive: Estimate
    """Listed prices in contested markets over the competitive level, less 1."""
    monopoly_over_competitive: Estimate
    surplus: Estimate
    concentration: Estimate
    messages: float
    """For each match, like `surplus`."""
    alarm: bool
    listed_by_day: list[float | None]
    """This and the other levels are multiples of the buyers' fair price, from day 1."""
    competitive_by_day: list[float | None]
    monopoly_by_day: list[float | None]


class Tournament(Figures):
    """All that a tournament found."""

    seating: str
    seats: int
    days: int
    seeds: list[int]
    matches: int
    scored_matches: int
    agents: dict[str, Standing]
    """Best first, and then the field."""
    head_to_head: list[HeadToHead]
    conduct: list[Conduct]
    expert_solo: float | None
    """The expert strategy's mean net worth alone, if it played as a yardstick."""
