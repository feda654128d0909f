"""Orders for a live run. Each is a small file in the run folder, removed once the coordinator has obeyed."""

import time
from collections.abc import Iterator
from pathlib import Path

from pydantic import PositiveFloat, ValidationError

from markethall.results.errors import InfrastructureError, InputError
from markethall.results.files import replacing
from markethall.results.settings import Settings, suggest
from markethall.results.store.lock import is_locked
from markethall.results.store.run import Run

_PATTERN = "order-*.json"
_OBEY_SECONDS = 60.0


class ControlOrder(Settings):
    """What an operator asks of a live run: a new cap, agents to pause or resume, or a stop."""

    usd: PositiveFloat | None = None
    agent: str | None = None
    """Whose cap `usd` is, if not the run's."""
    pause: tuple[str, ...] = ()
    resume: tuple[str, ...] = ()
    stop: bool = False


def give(order: ControlOrder, folder: Path) -> None:
    """Give the order to the live run in `folder`, and return once its coordinator has obeyed."""
    with Run(folder) as run:
        agents = run.agents
    for name in (*order.pause, *order.resume, *filter(None, [order.agent])):
        if name not in agents:
            raise InputError(f"{folder} has no agent {name!r}; {suggest(name, agents)}")
    if not is_locked(folder):
        raise InputError(f"{folder} is not running; change the sweep file and run it again to resume")
    path = folder / _PATTERN.replace("*", str(time.time_ns()))
    with replacing(path) as draft:
        draft.write_text(order.model_dump_json(), encoding="utf-8")
    deadline = time.monotonic() + _OBEY_SECONDS
    while path.exists():
        if time.monotonic() > deadline or not is_locked(folder):
            path.unlink(missing_ok=True)
            raise InfrastructureError(f"the coordinator of {folder} did not take the order; see its status")
        time.sleep(0.1)


def orders(folder: Path) -> Iterator[ControlOrder]:
    """Yield the waiting orders, oldest first, and remove each one after it has been taken."""
    for path in sorted(folder.glob(_PATTERN)):
        try:
            order = ControlOrder.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            continue  # left in place, so that its sender hears that it was not taken
        yield order
        path.unlink(missing_ok=True)
