"""The one way to pay for a model call: reserve its worst case, send it, settle it, and only then act.

    async with meter.reserve(prompt_tokens, max_tokens) as call:
        receipt, reply = await send(request, call.max_tokens)
        await call.settle(receipt, reply)

The meter holds one trial to its own caps. The host holds the whole run to its budget and its rate limits.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from markethall.results.errors import InfrastructureError
from markethall.results.records import Entry, Receipt, Reservation, Usage
from markethall.workloads.host import Host
from markethall.workloads.models import constants
from markethall.workloads.models.pricing import worst_cost
from markethall.workloads.models.spec import Caps, Price

_ALL_WASTED = "the endpoint billed the trial's whole dollar cap for unusable replies"


class CapReachedError(Exception):
    """One of the trial's caps leaves no room for another call."""

    def __init__(self, stop_reason: str) -> None:
        super().__init__(stop_reason)
        self.stop_reason = stop_reason


@dataclass
class Spend:
    """What one trial has used of its caps."""

    calls: int = 0
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = 0.0
    """None when the cost of a reply is unknown."""
    charged_tokens: int = 0
    charged_usd: float = 0.0
    """With `charged_tokens`, what counts against the caps: the reservation, where the use is unknown."""
    wasted_usd: float = 0.0
    """What was billed for bodies with no reply. A fault must not end a trial sooner, so it is kept apart."""
    seconds: float = 0.0

    def add_reply(self, usage: Usage | None, cost_usd: float | None, tokens: int, usd: float) -> None:
        """Count a call that brought a reply, and that is charged `tokens` and `usd`."""
        self.calls += 1
        self.usage += usage or Usage()
        self.cost_usd = None if self.cost_usd is None or cost_usd is None else self.cost_usd + cost_usd
        self.charged_tokens += tokens
        self.charged_usd += usd


@dataclass(eq=False)
class MeteredCall:
    """A call that is reserved and may be sent."""

    host: Host
    spend: Spend
    reservation: Reservation
    max_tokens: int
    """The output limit to send. The trial's token cap may have made it lower than was asked for."""
    id: str = ""
    settled: bool = False

    def charge(self, receipt: Receipt) -> tuple[int, float]:
        """Return the tokens and dollars that a reply with this receipt counts against the trial's caps."""
        tokens = receipt.usage.total if receipt.usage else self.reservation.tokens
        usd = self.reservation.usd if receipt.cost_usd is None else receipt.cost_usd
        return tokens, usd or 0.0

    async def settle(self, receipt: Receipt, reply: Entry | None = None) -> None:
        """Store what the call cost, with the journal's entry for its reply if it brought one."""
        await self.host.settle(self.id, receipt, reply)
        self.settled = True
        if reply is None:
            self.spend.wasted_usd += receipt.cost_usd or 0.0
        else:
            self.spend.add_reply(receipt.usage, receipt.cost_usd, *self.charge(receipt))
            self.spend.seconds += receipt.seconds


class Meter:
    """Pays for the calls of one trial, one at a time or many at once, within the trial's caps.

    `price_at` gives the model's rates for a prompt of a given size. `spend` is what earlier leases used.
    """

    def __init__(self, host: Host, caps: Caps, price_at: Callable[[int], Price | None], spend: Spend) -> None:
        self.spend = spend
        self._host = host
        self._caps = caps
        self._price_at = price_at
        self._open: set[MeteredCall] = set()
        self._one_closed = asyncio.Event()

    def cap_reached(self) -> str | None:
        """Return `call_cap` or `time_cap` when no further call may be made, however small."""
        if self._caps.calls is not None and self.spend.calls + len(self._open) >= self._caps.calls:
            return "call_cap"
        if self._caps.seconds is not None and self.spend.seconds >= self._caps.seconds:
            return "time_cap"
        return None

    @asynccontextmanager
    async def reserve(self, prompt_tokens: int, max_tokens: int) -> AsyncIterator[MeteredCall]:
        """Reserve the worst case of a call whose prompt has at most `prompt_tokens`.

        A call that does not fit beside the open ones waits for them, since they seldom use all they reserved.
        Raises CapReachedError when it does not fit alone.
        """
        while isinstance(call := self._fit(prompt_tokens, max_tokens), str):
            if not self._open:
                if call == "cost_cap" and self.spend.charged_usd and not self.spend.calls:
                    raise InfrastructureError(_ALL_WASTED)
                raise CapReachedError(call)
            self._one_closed.clear()
            await self._one_closed.wait()
        self._open.add(call)
        try:
            call.id = await self._host.reserve(call.reservation)
            yield call
        finally:
            if call.id and not call.settled:  # It may have been sent and billed.
                self.spend.charged_usd += call.reservation.usd or 0.0
            self._open.remove(call)
            self._one_closed.set()

    def _fit(self, prompt_tokens: int, max_tokens: int) -> MeteredCall | str:
        """Return the call as the caps allow it, or the stop reason of the cap that does not."""
        if stop_reason := self.cap_reached():
            return stop_reason
        if self._caps.tokens is not None:
            held = self.spend.charged_tokens + sum(call.reservation.tokens for call in self._open)
            room = self._caps.tokens - held - prompt_tokens
            needed = max_tokens if self._open else min(max_tokens, constants.LEAST_REPLY_TOKENS)
            if room < needed:
                return "token_cap"
            max_tokens = min(max_tokens, room)
        price = self._price_at(prompt_tokens)
        usd = worst_cost(price, prompt_tokens, max_tokens) if price else None
        held_usd = self.spend.charged_usd + sum(call.reservation.usd or 0.0 for call in self._open)
        if self._caps.usd is not None and held_usd + (usd or 0.0) > self._caps.usd:
            return "cost_cap"
        if self._caps.usd is not None and self.spend.wasted_usd + (usd or 0.0) > self._caps.usd:
            raise InfrastructureError(_ALL_WASTED)
        return MeteredCall(self._host, self.spend, Reservation(prompt_tokens + max_tokens, usd), max_tokens)
