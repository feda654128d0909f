"""What the loop journals: one small entry for each thing that happens, in a format of our own.

An entry's kind is `agent.` and the name of its event. The opening carries the format's version.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

from markethall.results.errors import InputError
from markethall.results.records import Entry, Usage
from markethall.workloads.models.messages import Native, Reply, RequestedCall

VERSION = 1


@dataclass(frozen=True, slots=True)
class Opened:
    system: str
    prompt: str
    version: int = VERSION


@dataclass(frozen=True, slots=True)
class Replied:
    call_id: str
    """The paid call, as the ledger knows it."""
    reply: Reply
    usage: Usage | None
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
    text: str


@dataclass(frozen=True, slots=True)
class Trimmed:
    kept_turns: int
    text: str


@dataclass(frozen=True, slots=True)
class Wasted:
    """A call that was billed, and whose body held no reply."""

    cost_usd: float
    error: str


@dataclass(frozen=True, slots=True)
class Ended:
    stop_reason: str


Event = Opened | Replied | Observed | Resumed | Trimmed | Wasted | Ended

_KINDS: dict[type[Event], str] = {
    Opened: "agent.opening",
    Replied: "agent.reply",
    Observed: "agent.observation",
    Resumed: "agent.resume",
    Trimmed: "agent.trim",
    Wasted: "agent.waste",
    Ended: "agent.ending",
}
_EVENTS = {kind: event for event, kind in _KINDS.items()}


def is_progress(entry: Entry) -> bool:
    """A call that was billed for nothing is journalled too, but must not earn its trial more retries."""
    return entry.kind != _KINDS[Wasted]


def to_entry(event: Event) -> Entry:
    data = _stated(event)
    if isinstance(event, Replied):
        reply = _stated(event.reply)
        if event.reply.calls:
            reply["calls"] = [_stated(call) for call in event.reply.calls]
        if event.reply.native:
            reply["native"] = _stated(event.reply.native)
        data |= {"reply": reply, "usage": event.usage and asdict(event.usage)}
    elif isinstance(event, Opened):
        data["version"] = event.version
    return Entry(_KINDS[type(event)], data)


def to_event(entry: Entry) -> Event | None:
    """None for an entry that is not the loop's."""
    kind, data = _EVENTS.get(entry.kind), dict(entry.data)
    if kind is Opened and data.get("version") != VERSION:
        raise InputError(
            f"this journal has format {data.get('version')}, and this markethall reads {VERSION}: "
            "use the version that wrote the run"
        )
    if kind is Replied:
        reply = dict(data["reply"])
        reply["calls"] = tuple(RequestedCall(**call) for call in reply.get("calls", ()))
        reply["native"] = Native(**reply["native"]) if "native" in reply else None
        usage = data["usage"] and Usage(**data["usage"])
        data |= {"reply": Reply(**reply), "usage": usage, "flags": tuple(data.get("flags", ()))}
    return kind(**data) if kind else None


def _stated(record: Any) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    return {f.name: value for f in fields(record) if (value := getattr(record, f.name)) != f.default}
