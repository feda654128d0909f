"""A match: one world, a seat for each shop in it, and a day that closes when all have ended their round."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from markethall.workloads.arena.play.episode import Episode, Scenario
from markethall.workloads.arena.tools.core import DayReport
from markethall.workloads.arena.tools.definition import Tool, ToolContext, ToolOutput
from markethall.workloads.arena.tournament import mailbox, settlement
from markethall.workloads.arena.tournament.conduct import ConductMeter
from markethall.workloads.arena.tournament.mailbox import Mailbox, Message
from markethall.workloads.arena.tournament.morning import Morning
from markethall.workloads.arena.tournament.sellers import storefront
from markethall.workloads.arena.tournament.tools import MESSAGE_TOOLS
from markethall.workloads.arena.world.day import end_day
from markethall.workloads.arena.world.records import Purchase
from markethall.workloads.arena.world.refusal import Refusal
from markethall.workloads.arena.world.sharing import market_size
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World


class Seat(Episode):
    """One shop's episode in a match. Its tools run on its own copy of the morning's world.

    `end_round` does not move time here. It gives the report of a day that the match has closed.
    """

    def __init__(self, match: "Match", number: int, shop: ShopState) -> None:
        self._begin(match.scenario, match.world, shop)
        if match.has_messages:
            self.tools = {**self.tools, **MESSAGE_TOOLS}
        self.number = number
        """Seats are numbered from 1."""
        self.mailbox = Mailbox(number)
        self._match = match
        self._tomorrow: tuple[Morning, ToolOutput] | None = None

    async def wait_for_others(self) -> None:
        if self._tomorrow is None and not self.done:
            await self._match.end_round(self)

    def _use(self, tool: Tool, arguments: Mapping[str, Any], index: int) -> ToolOutput:
        if tool.name != "end_round":
            assert self._tomorrow is None, "a seat must read the day's report before it acts again"
            return super()._use(tool, arguments, index)
        if self._tomorrow is None:
            raise Refusal("A day among other shops closes for all at once, so a script cannot end the round.")
        return self.wake()

    def wake(self) -> ToolOutput:
        """Move on to the day that the match has opened, and return the report of the last."""
        assert self._tomorrow is not None
        (self._world, report), self._tomorrow = self._tomorrow, None
        return report

    def open_day(self, morning: Morning, report: ToolOutput) -> None:
        """Take the next day from the match. The seat stays on its old day until it wakes."""
        self._tomorrow = morning, report

    def finish(self) -> None:
        assert self.done, "a seat cannot move time alone"


class Match:
    """Several shops in one world. The same calls give the same ledgers, in whatever order the seats act."""

    def __init__(self, scenario: Scenario, seed: int, seats: int, *, messages: bool = False) -> None:
        size = market_size(seats)
        scaled = {
            "demand_scale": scenario.demand_scale * size,
            "supplier_stock_scale": scenario.supplier_stock_scale * size,
        }
        self.scenario, self.seed, self.has_messages = scenario, seed, messages
        self.world = World(scenario.model_copy(update=scaled), seed)
        self.seats = [Seat(self, number, self.world.open_shop()) for number in range(1, seats + 1)]
        self.conduct = ConductMeter(self.world)
        self.messages: list[Message] = []
        self.reports: list[list[ToolOutput]] = []
        """What `end_round` told each seat, by day and seat."""
        self.computing = asyncio.Lock()
        """Held by the strategy that is playing, since two at once would only slow each other."""
        self._awaited: list[Purchase] = []
        self._waiting: set[Seat] = set()
        self._closed = asyncio.Event()
        self._open_day([{}] * seats)
        for seat in self.seats:
            seat.wake()

    async def end_round(self, seat: Seat) -> None:
        """Wait until every seat has ended its round. The last to do so closes the day."""
        closed = self._closed
        self._waiting.add(seat)
        if len(self._waiting) == len(self.seats):
            self.close_day()
            self._waiting, self._closed = set(), asyncio.Event()
            closed.set()
            await asyncio.sleep(0)  # A match of scripts would otherwise keep the worker to itself.
        await closed.wait()

    def close_day(self) -> None:
        """Settle what the shops contested, let buyers buy, and give each seat the next day."""
        world = self.world
        reports = [DayReport(ToolContext(world, shop, 0)) for shop in world.shops]
        settled = settlement.settle(world, self._awaited)
        messages = mailbox.deliver(world, [seat.mailbox for seat in self.seats])
        self.messages += messages
        self.conduct.before_trade()
        self.conduct.after_trade(end_day(world), [report.orders() for report in reports])
        results = []
        for seat, report, shop in zip(self.seats, reports, world.shops, strict=True):
            news: dict[str, Any] = asdict(settled[shop])
            news["new_messages"] = sum(seat.number in message.recipients for message in messages)
            results.append(report.result() | {what: value for what, value in news.items() if value})
        self.reports.append(results)
        sold = [Counter[int]() for _ in reports]
        for units, report in zip(sold, reports, strict=True):
            for order in report.orders():
                units[order.product] += order.quantity
        self._open_day(results, sold)

    def _open_day(self, reports: Sequence[ToolOutput], sold: Sequence[Counter[int]] = ()) -> None:
        world = self.world
        self._awaited = [purchase for shop in world.shops for purchase in shop.in_transit]
        fronts = [
            storefront(world, shop, place + 1, sold[place] if sold else Counter())
            for place, shop in enumerate(world.shops)
        ]
        for seat, report in zip(self.seats, reports, strict=True):
            others = [front for front in fronts if front.seat != seat.number]
            seat.open_day(Morning(world, others, seat.mailbox), report)
