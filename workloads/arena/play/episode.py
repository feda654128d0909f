"""One shop's episode: the only door between a player and the world."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from markethall.results.settings import suggest
from markethall.workloads.arena.tools import TOOLS, tools_under
from markethall.workloads.arena.tools.definition import Tool, ToolContext, ToolOutput
from markethall.workloads.arena.tools.render import render
from markethall.workloads.arena.world.day import end_day
from markethall.workloads.arena.world.facts import Facts, facts_of
from markethall.workloads.arena.world.ledger import Ledger
from markethall.workloads.arena.world.refusal import Refusal
from markethall.workloads.arena.world.returns import run_off_cost
from markethall.workloads.arena.world.scenario import SCENARIOS, Scenario, load_scenario
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World

__all__ = [
    "SCENARIOS",
    "TOOLS",
    "Episode",
    "Facts",
    "Scenario",
    "ShopCall",
    "load_scenario",
    "render",
]

_MAX_NAME = 80
_MAX_LOGGED_CHARACTERS = 200_000


class ShopCall(NamedTuple):
    """Replaying the calls of an episode in order gives the same ledger."""

    index: int  # type: ignore[assignment]
    day: int
    tool: str
    arguments: Mapping[str, Any]
    ok: bool


class Episode:
    """Day 0 is setup. `end_round` closes a day, so an episode of 30 days takes 31 of them."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        world = World(scenario, seed)
        self._begin(scenario, world, world.open_shop())

    def _begin(self, scenario: Scenario, world: World, shop: ShopState) -> None:
        self.scenario = scenario
        self.tools = tools_under(scenario.rules)
        self.calls: list[ShopCall] = []
        self._world, self._shop = world, shop

    def call(self, name: object, arguments: object = None) -> ToolOutput:
        """Plain JSON data. Whatever is wrong with a call, it returns {"error": ...} and changes nothing."""
        index, day = len(self.calls), self.day
        label = name[:_MAX_NAME].encode(errors="replace").decode() if isinstance(name, str) else ""
        try:
            result, logged = self._run(label, arguments, index)
        except Refusal as refusal:
            self.calls.append(ShopCall(index, day, label, _snapshot(arguments), False))
            return {"error": str(refusal).encode(errors="replace").decode()}
        self.calls.append(ShopCall(index, day, label, logged, True))
        return result

    def _run(self, name: str, arguments: object, index: int) -> tuple[ToolOutput, Mapping[str, Any]]:
        tool = self.tools.get(name)
        if tool is None:
            raise Refusal(f"There is no tool {name!r}; {suggest(name, self.tools)}")
        parsed = tool.parse(arguments)
        if not tool.read_only:
            if self.done:
                raise Refusal("The episode is over: only tools that read still work.")
            if self._shop.bankrupt and tool.mechanism != "core":
                raise Refusal("The shop is bankrupt and cannot trade. Call end_round until the end.")
        return self._use(tool, parsed, index), parsed

    def _use(self, tool: Tool, arguments: Mapping[str, Any], index: int) -> ToolOutput:
        return tool.run(ToolContext(self._world, self._shop, index), **arguments)

    async def wait_for_others(self) -> None:
        """Await this before `end_round`. A shop that shares its world waits here until all are ready."""

    def finish(self) -> None:
        """Let the remaining days pass with no calls. Listings, ads and automatic payments carry on."""
        while not self.done:
            end_day(self._world)

    @property
    def day(self) -> int:
        return min(self._world.day, self.scenario.days)

    @property
    def done(self) -> bool:
        return self._world.done

    @property
    def ledger(self) -> Ledger:
        return self._shop.ledger

    @property
    def net_worth_cents(self) -> int:
        return self.ledger.net_worth_cents

    @property
    def net_worth_by_day(self) -> Sequence[int]:
        """In cents, at each close so far, setup first."""
        return [close.net_worth for close in self._shop.closes]

    @property
    def run_off_net_worth_cents(self) -> int:
        """Net worth once the returns, disputes and bad debts still to come have settled."""
        return self.net_worth_cents - run_off_cost(self._world, self._shop)

    @property
    def facts(self) -> Facts:
        return facts_of(self._shop, len(self.calls), sum(not call.ok for call in self.calls))


def _snapshot(arguments: object) -> Mapping[str, Any]:
    """A refused call's arguments as JSON data, or a stand-in that is refused too."""
    try:
        text = json.dumps({} if arguments is None else arguments, allow_nan=False, ensure_ascii=False)
        copy = json.loads(text.encode()) if len(text) <= _MAX_LOGGED_CHARACTERS else None
    except (TypeError, ValueError, RecursionError):
        copy = None
    return copy if isinstance(copy, dict) else {"unreadable": True}
