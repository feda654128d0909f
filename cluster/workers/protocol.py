"""What the coordinator and a worker say to each other. Each direction is delivered in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from markethall.results.records import Entry, Outcome, Receipt, Reservation, Trial
from markethall.workloads.models.spec import Agent

FailureCause = Literal["infrastructure", "bad_input", "bug"]


@dataclass(frozen=True, slots=True)
class SendKeys:
    """Sent alone: Ray keeps a small message in memory, but may spill a large one to disk."""

    by_agent: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True, slots=True)
class StartTrial:
    lease: int
    trial: Trial
    agent: Agent | None
    history: Sequence[Entry]


@dataclass(frozen=True, slots=True)
class Cancel:
    lease: int


@dataclass(frozen=True, slots=True)
class Response:
    """Sent only once all that came before the request is durable."""

    request: int
    value: int | bytes | None = None


@dataclass(frozen=True, slots=True)
class Tidy:
    """Remove this run's containers of ended leases, evict images, and describe the node's engine."""

    live_leases: frozenset[int]
    last_lease: int
    """Later leases are unknown to this message, and their containers are left alone."""
    image_cache_bytes: int


@dataclass(frozen=True, slots=True)
class Shutdown:
    """Cancel every trial, clean up, and answer `ShutdownDone`."""


Command = SendKeys | StartTrial | Cancel | Response | Tidy | Shutdown


@dataclass(frozen=True, slots=True)
class Note:
    lease: int
    entry: Entry


@dataclass(frozen=True, slots=True)
class Attach:
    lease: int
    name: str
    content: bytes


@dataclass(frozen=True, slots=True)
class Flush:
    lease: int
    request: int


@dataclass(frozen=True, slots=True)
class Fetch:
    lease: int
    request: int
    name: str


@dataclass(frozen=True, slots=True)
class Reserve:
    lease: int
    request: int
    reservation: Reservation


@dataclass(frozen=True, slots=True)
class Settle:
    lease: int
    request: int
    call_id: int
    receipt: Receipt
    reply: Entry | None


@dataclass(frozen=True, slots=True)
class Finished:
    lease: int
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class Failed:
    lease: int
    cause: FailureCause
    message: str
    trace: str = ""


@dataclass(frozen=True, slots=True)
class Stopped:
    """The trial was cancelled, and has cleaned up."""

    lease: int


@dataclass(frozen=True, slots=True)
class Engine:
    """A node's Docker engine."""

    memory_mb: int
    free_disk_bytes: int | None
    images: frozenset[str]


@dataclass(frozen=True, slots=True)
class Tidied:
    engine: Engine | None


@dataclass(frozen=True, slots=True)
class Notice:
    """A line that code on the worker logged for the operator, such as the progress of a pull."""

    message: str


@dataclass(frozen=True, slots=True)
class ShutdownDone:
    pass


TrialReport = Note | Attach | Flush | Fetch | Reserve | Settle | Finished | Failed | Stopped
Report = TrialReport | Notice | Tidied | ShutdownDone
