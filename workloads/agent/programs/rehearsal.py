"""Try an agent's program at no cost: its trial runs for real, up to the first model call."""

import asyncio
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from markethall.results.errors import InputError
from markethall.results.records import Entry, Receipt, Reservation, Trial
from markethall.workloads.models.spec import Agent

IDLE_SECONDS = 120.0
"""How long the program may take to make its first call."""
_MOST_MINUTES = 20
"""For the whole trial, which may first have to fetch the program."""


async def rehearse(trial: Trial, agent: Agent) -> str:
    """Start the program as `trial` would, and say how far it came. No request leaves the machine.

    Raises:
        InputError: The program did not start, found no tools, or sent no request that could be metered.
        InfrastructureError: Its package or its sandbox could not be had.
    """
    host = _RehearsalHost(agent.model_copy(update={"idle_timeout": IDLE_SECONDS}))
    try:
        async with asyncio.timeout(_MOST_MINUTES * 60):
            outcome = await pkgutil.resolve_name(trial.runner)(trial, host)
    except TimeoutError:
        raise InputError(f"it made no model call in {_MOST_MINUTES} minutes") from None
    except _FirstCallError as call:
        bound = call.reservation.usd
        return "it starts, and asks for a first call" + (f" that could cost ${bound:,.4f}" if bound else "")
    if outcome.stop_reason.endswith("_cap"):
        raise InputError(
            f"its first call does not fit the trial's limits ({outcome.stop_reason}); raise them"
        )
    return "it starts, and ends without calling its model"


class _FirstCallError(Exception):
    """Ends the trial at the point where money would be spent."""

    def __init__(self, reservation: Reservation) -> None:
        self.reservation = reservation


@dataclass
class _RehearsalHost:
    """A `Host` that has no key, stores nothing, and pays for no call."""

    agent: Agent
    api_key: None = None
    history: Sequence[Entry] = ()
    labels: Mapping[str, str] = field(default_factory=lambda: {"run": "doctor"})
    shared: dict[str, Any] = field(default_factory=dict)

    def note(self, entry: Entry) -> None:
        pass

    def attach(self, name: str, content: bytes) -> None:
        pass

    async def flush(self) -> None:
        pass

    async def attachment(self, name: str) -> None:
        return None

    async def reserve(self, reservation: Reservation) -> str:
        raise _FirstCallError(reservation)

    async def settle(self, call_id: str, receipt: Receipt, reply: Entry | None = None) -> None:
        raise AssertionError("no call was reserved")
