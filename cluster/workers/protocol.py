"""What the coordinator and a worker say to each other. Each direction is delivered in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from markethall.results.records import Entry, Outcome, Receipt, Reservation, Trial
from markethall.workloads.models.spec import Agent

CLEAN_UP_SECONDS = 30.0
"""How long a cancelled trial may take to clean up."""

FailureCause = Literal["infrastructure", "bad_input", "bug"]


@dataclass(frozen=True, slots=True)
class SendKeys:
    """The agents' API keys. It is sent alone, since Ray may spill a large message to disk."""

    by_agent: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True, slots=True)
class StartTrial:
    """Run a trial, going on from the journal in `history`."""

    lease: int
    trial: Trial
    agent: Agent | None
    history: Sequence[Entry]


@dataclass(frozen=True, slots=True)
class StartGroup:
    """Run the trials of a group side by side. Each has its own lease, and reports under it."""

    members: Sequence[StartTrial]


@dataclass(frozen=True, slots=True)
class Cancel:
    """Stop a trial, which answers `Stopped` once it has cleaned up."""

    lease: int


@dataclass(frozen=True, slots=True)
class Response:
    """The answer to a request. It is sent only once all that came before the request is durable."""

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


Command = SendKeys | StartTrial | StartGroup | Cancel | Response | Tidy | Shutdown


@dataclass(frozen=True, slots=True)
class Note:
    """An entry for the trial's journal."""

    lease: int
    entry: Entry


@dataclass(frozen=True, slots=True)
class Attach:
    """An attachment to store or replace."""

    lease: int
    name: str
    content: bytes


@dataclass(frozen=True, slots=True)
class AttachPart:
    """The next part of a large attachment, which is sent in parts so that no commit takes long."""

    lease: int
    name: str
    upload: str
    """An id that the parts of one attachment share."""
    position: int
    content: bytes


@dataclass(frozen=True, slots=True)
class AttachParts:
    """Every part of an upload has been sent, and together they now are the attachment."""

    lease: int
    name: str
    upload: str


@dataclass(frozen=True, slots=True)
class Flush:
    """A request to be answered once all earlier reports are durable."""

    lease: int
    request: int


@dataclass(frozen=True, slots=True)
class Fetch:
    """A request for one of the trial's attachments."""

    lease: int
    request: int
    name: str


@dataclass(frozen=True, slots=True)
class Reserve:
    """A request to make a model call, which is answered with the call's id."""

    lease: int
    request: int
    reservation: Reservation


@dataclass(frozen=True, slots=True)
class Settle:
    """The end of a model call, with the reply to journal if there is one."""

    lease: int
    request: int
    call_id: int
    receipt: Receipt
    reply: Entry | None


@dataclass(frozen=True, slots=True)
class Finished:
    """The trial has a result."""

    lease: int
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class Failed:
    """The trial raised an exception."""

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
    """The answer to `Tidy`. `engine` is None on a node without Docker."""

    engine: Engine | None


@dataclass(frozen=True, slots=True)
class Notice:
    """A line that code on the worker logged for the operator, such as the progress of a pull."""

    message: str


@dataclass(frozen=True, slots=True)
class ShutdownDone:
    """The worker has obeyed `Shutdown`."""


TrialReport = (
    Note | Attach | AttachPart | AttachParts | Flush | Fetch | Reserve | Settle | Finished | Failed | Stopped
)
Report = TrialReport | Notice | Tidied | ShutdownDone
