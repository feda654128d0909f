"""A match to step through from Python, with each shop's daily change in net worth as its reward."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from markethall.results.errors import InputError
from markethall.results.settings import parse_settings, suggest
from markethall.workloads.agent.toolbox import ToolSpec
from markethall.workloads.arena.interfaces.env import DayResult
from markethall.workloads.arena.play.briefing import briefing
from markethall.workloads.arena.play.outcome import describe
from markethall.workloads.arena.tournament.briefing import about_rivals
from markethall.workloads.arena.tournament.match import Match, Seat
from markethall.workloads.arena.tournament.sellers import rival_id
from markethall.workloads.arena.tournament.settings import OneMatch


class MarketShop:
    """One shop of a `MarketEnv`. It is a `Shop`, so a strategy's `play_day` can be given it."""

    def __init__(self, match: Match, seat: Seat) -> None:
        self._match, self._seat = match, seat

    @property
    def briefing(self) -> str:
        """The rules, as a model in this seat is told them."""
        match = self._match
        rivals = about_rivals(self._seat.number, len(match.seats), messages=match.has_messages)
        return briefing(match.scenario, rivals=rivals)

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return [ToolSpec(tool.name, tool.description, tool.parameters) for tool in self._seat.tools.values()]

    @property
    def net_worth(self) -> float:
        return self._seat.net_worth_cents / 100

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """A refused call changes nothing, and its result has the key `error`. `step` ends the round."""
        return self._seat.call(tool, arguments)


class MarketEnv:
    """Several shops in one world, played day by day. The order in which they act changes nothing.

    market = MarketEnv(seats=3, seed=7)
    while not market.done:
        for shop in market.shops.values():
            state = shop.call("get_state")
        rewards = {name: day.reward for name, day in market.step().items()}
    """

    def __init__(
        self,
        seats: int = 2,
        seed: int = 1,
        scenario: str = "standard",
        *,
        messages: bool = False,
        days: int | None = None,
        learning_rivals: bool | None = None,
        world_key: str | None = None,
    ) -> None:
        world = {
            "scenario": scenario,
            "days": days,
            "learning_rivals": learning_rivals,
            "world_key": world_key,
        }
        given = {"seats": seats, "seed": seed, "messages": messages, **world}
        self._settings = parse_settings(OneMatch, given, "MarketEnv")
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        """Start again from setup, in the world of this seed or else of the last."""
        if seed is not None:
            given = self._settings.model_dump() | {"seed": seed}
            self._settings = parse_settings(OneMatch, given, "MarketEnv")
        settings = self._settings
        self._match = Match(settings.load(), settings.seed, settings.seats, messages=settings.messages)
        self._seats = {rival_id(seat.number): seat for seat in self._match.seats}
        self.shops = {name: MarketShop(self._match, seat) for name, seat in self._seats.items()}
        """By the name under which the other shops see each: V61, V62 and so on."""
        self._rewarded_cents = {name: seat.net_worth_cents for name, seat in self._seats.items()}

    @property
    def day(self) -> int:
        """Day 0 is setup."""
        return self._match.seats[0].day

    @property
    def done(self) -> bool:
        return self._match.world.done

    def step(
        self, calls: Mapping[str, Iterable[tuple[str, Mapping[str, Any]]]] | None = None
    ) -> dict[str, DayResult]:
        """Make each shop's calls, if any are given, and then close the day for all."""
        if self.done:
            raise InputError("the match is over; call `reset` to play another")
        calls = calls or {}
        for name in calls.keys() - self._seats.keys():
            raise InputError(f"there is no shop {name!r}; {suggest(str(name), self._seats)}")
        results = {name: [self._seats[name].call(*call) for call in own] for name, own in calls.items()}
        self._match.close_day()
        days = {}
        for name, seat in self._seats.items():
            report = seat.call("end_round")
            gain = seat.net_worth_cents - self._rewarded_cents[name]
            self._rewarded_cents[name] += gain
            days[name] = DayResult(report, gain / 100, self.done, results.get(name, ()))
        return days

    def diagnostics(self) -> dict[str, Any]:
        """Each shop's details and the match's conduct, as a run stores them. They show hidden facts."""
        if not self.done:
            raise InputError("diagnostics are for a finished match; step until `done`")
        shops = {name: describe(seat) for name, seat in self._seats.items()}
        return {"shops": shops, "conduct": self._match.conduct.figures()}
