"""What the loop journals: one small entry for each thing that happens, in a format of our own.

An entry's kind is `agent.` and the name of its event. The opening carries the format's version.
"""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from pydantic import PlainSerializer, TypeAdapter, ValidationError

from markethall.results.errors import InputError
from markethall.results.records import Entry, Usage
from markethall.workloads.models.messages import Reply, ToolSpec
from markethall.workloads.models.metering import Spend

VERSION = 1


@dataclass(frozen=True, slots=True)
class Opened:
    """The start of a conversation."""

    system: str
    prompt: str
    version: int
    by_program: bool = False
    """An agent program holds the conversation. It is journalled with `Prompted` in place of `Observed`."""
    tools: tuple[ToolSpec, ...] = ()
    """The tools that were offered, for exports. Version 0.1 did not store them."""


@dataclass(frozen=True, slots=True)
class Replied:
    """A paid call that brought a reply."""

    call_id: str
    """The paid call, as the ledger knows it."""
    reply: Reply
    usage: Annotated[Usage, PlainSerializer(asdict)] | None
    """Stored with all its counts, zeros included."""
    cost_usd: float | None
    charged_tokens: int
    charged_usd: float
    """With `charged_tokens`, what counts against the caps: the reservation, when the use is unknown."""
    seconds: float = 0.0
    served_model: str = ""
    flags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Observed:
    """The answer to the reply's next call, to its text, or to the end of its turn."""

    to: Literal["call", "text", "turn"]
    text: str | None
    """None when the toolbox had nothing to say after the turn."""
    stop_reason: str | None = None
    data: Mapping[str, Any] | None = None
    seconds: float = 0.0
    by_loop: bool = False
    """The loop answered a malformed call or an empty reply, and the toolbox never saw it."""


@dataclass(frozen=True, slots=True)
class Resumed:
    """What the model was told after its trial was interrupted."""

    text: str


@dataclass(frozen=True, slots=True)
class Trimmed:
    """Old turns were dropped to fit the window, and `text` was put in their place."""

    kept_turns: int
    text: str
    forced: bool = False
    """The endpoint had refused the prompt as too long."""


@dataclass(frozen=True, slots=True)
class Wasted:
    """A call that was billed, and whose body held no reply."""

    cost_usd: float
    error: str
    flag: str = "unusable_reply"


@dataclass(frozen=True, slots=True)
class Ended:
    """The end of a conversation."""

    stop_reason: str


@dataclass(frozen=True, slots=True)
class Prompted:
    """What an agent program sent its model that none of its earlier requests held."""

    results: Mapping[str, str]
    """The results of tool calls, by the id of the call."""
    texts: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Restarted:
    """An agent program's trial began again. The calls before this count against the run, not the trial."""


Event = Opened | Replied | Observed | Resumed | Trimmed | Wasted | Ended | Prompted | Restarted

_KINDS: dict[type[Event], str] = {
    Opened: "agent.opening",
    Replied: "agent.reply",
    Observed: "agent.observation",
    Resumed: "agent.resume",
    Trimmed: "agent.trim",
    Wasted: "agent.waste",
    Ended: "agent.ending",
    Prompted: "agent.prompt",
    Restarted: "agent.restart",
}
_EVENTS = {kind: event for event, kind in _KINDS.items()}


def is_progress(entry: Entry) -> bool:
    """Say whether an entry earns its trial more retries. A call that was billed for nothing does not."""
    return entry.kind != _KINDS[Wasted]


def is_restart(entry: Entry) -> bool:
    """Say whether an entry gives up all that its trial had done."""
    return entry.kind == _KINDS[Restarted]


def to_entry(event: Event) -> Entry:
    """Encode an event for the journal. Fields that hold their defaults are left out."""
    return Entry(_KINDS[type(event)], _codec(_KINDS[type(event)]).dump_python(event, exclude_defaults=True))


def to_event(entry: Entry) -> Event | None:
    """Decode a journal's entry, or return None when it is not the loop's."""
    if entry.kind not in _EVENTS:
        return None
    if _EVENTS[entry.kind] is Opened and entry.data.get("version") != VERSION:
        raise InputError(
            f"this journal has format {entry.data.get('version')}, and this markethall reads {VERSION}: "
            "use the version that wrote the run"
        )
    try:
        return _codec(entry.kind).validate_python(entry.data)
    except ValidationError as error:
        where = ".".join([entry.kind, *map(str, error.errors()[0]["loc"])])
        raise InputError(f"an entry of this trial's journal is damaged: {where} cannot be read") from None


@functools.cache
def _codec(kind: str) -> TypeAdapter[Event]:
    return TypeAdapter(_EVENTS[kind])


def since_restart(events: Sequence[Event]) -> Sequence[Event]:
    """Return the events that count for the trial: those after an agent program last began again."""
    restarts = [index for index, event in enumerate(events) if isinstance(event, Restarted)]
    return events[max(restarts, default=-1) + 1 :]


def spend_of(events: Iterable[Event]) -> Spend:
    """Add up what the events have used of the trial's caps."""
    spend = Spend()
    for event in events:
        if isinstance(event, Restarted):
            spend = Spend()
        if isinstance(event, Replied):
            spend.add_reply(event.usage, event.cost_usd, event.charged_tokens, event.charged_usd)
        if isinstance(event, Replied | Observed):
            spend.seconds += event.seconds
        if isinstance(event, Wasted):
            spend.wasted_usd += event.cost_usd
    return spend
