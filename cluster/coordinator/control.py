"""Orders for a live run. Each is a small file in the run folder, removed once the coordinator has obeyed."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, ValidationError, model_validator

from markethall.results.errors import InfrastructureError, InputError
from markethall.results.files import replacing
from markethall.results.settings import Settings, suggest
from markethall.results.store.lock import is_locked
from markethall.results.store.run import Run

_PATTERN = "order-*.json"
_REPLY = ".reply"
_OBEY_SECONDS = 60.0


class ControlOrder(Settings):
    """What an operator asks of a live run: new limits, agents to pause or resume, or a stop."""

    usd: PositiveFloat | None = None
    concurrency: PositiveInt | None = None
    requests_per_minute: NonNegativeInt | None = None
    tokens_per_minute: NonNegativeInt | None = None
    """A rate of 0 lifts that limit."""
    agent: str | None = None
    """Whose limits these are. Without one, `usd` is the run's cap, and the others are every agent's."""
    pause: tuple[str, ...] = ()
    resume: tuple[str, ...] = ()
    pause_all: bool = False
    resume_all: bool = False
    stop: bool = False

    @model_validator(mode="after")
    def _asks_for_something(self) -> Self:
        limits = (self.usd, self.concurrency, self.requests_per_minute, self.tokens_per_minute)
        acts = self.pause or self.resume or self.pause_all or self.resume_all or self.stop
        if all(limit is None for limit in limits) and (self.agent or not acts):
            raise ValueError(
                "give --usd, --concurrency or a rate (with --agent for one agent's), "
                "or else --pause, --resume, --pause-all, --resume-all or --stop"
            )
        return self


def give(order: ControlOrder, folder: Path) -> list[str]:
    """Give the order to the live run in `folder`, and return what its coordinator says that it changed."""
    with Run(folder) as run:
        agents = run.agents
    for name in (*order.pause, *order.resume, *filter(None, [order.agent])):
        if name not in agents:
            raise InputError(f"{folder} has no agent {name!r}; {suggest(name, agents)}")
    if not is_locked(folder):
        raise InputError(f"{folder} is not running; change the sweep file and run it again to resume")
    path = folder / _PATTERN.replace("*", str(time.time_ns()))
    with replacing(path) as draft:
        draft.write_text(order.model_dump_json(exclude_defaults=True), encoding="utf-8")
    deadline = time.monotonic() + _OBEY_SECONDS
    while path.exists():
        if time.monotonic() > deadline or not is_locked(folder):
            path.unlink(missing_ok=True)
            raise InfrastructureError(f"the coordinator of {folder} did not take the order; see its status")
        time.sleep(0.1)
    try:
        effects: list[str] = json.loads(path.with_suffix(_REPLY).read_bytes())
    except FileNotFoundError:  # Version 0.1 sends no reply, and nor can a coordinator whose disk is full.
        return ["The coordinator has taken the order."]
    path.with_suffix(_REPLY).unlink()
    return effects


def take_orders(folder: Path, obey: Callable[[ControlOrder], list[str]]) -> None:
    """Obey the waiting orders, oldest first. Each one's file gives way to a reply that lists its effects."""
    for path in sorted(folder.glob(_PATTERN)):
        try:
            order = ControlOrder.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            continue  # left in place, so that its sender hears that it was not taken
        effects = obey(order)
        with suppress(OSError), replacing(path.with_suffix(_REPLY)) as draft:
            draft.write_text(json.dumps(effects), encoding="utf-8")
        path.unlink(missing_ok=True)
