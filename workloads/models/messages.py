"""A conversation in our own terms, and what the loop asks of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from markethall.results.records import Receipt
from markethall.workloads.models import constants
from markethall.workloads.models.spec import Price


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model is shown it. `parameters` is the JSON schema of its arguments."""

    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class User:
    """A message to the model in the user's role."""

    text: str


@dataclass(frozen=True, slots=True)
class RequestedCall:
    """A tool call as the model sent it, which may be malformed."""

    id: str
    name: str
    arguments: Mapping[str, Any]
    """Empty when they could not be read: that is the valid stand-in which goes back to the endpoint."""
    problem: str = ""
    """Why the call cannot be run."""
    raw: str = ""
    """What the model wrote, when there is a problem."""


@dataclass(frozen=True, slots=True)
class Native:
    """A reply in its endpoint's format. Kept only when it holds signatures or the like."""

    model: str
    """Only this model is sent it again."""
    items: Sequence[Mapping[str, Any]]


Finish = Literal["complete", "length", "refusal"]
_REASONING_ITEMS = ("reasoning", "thinking", "redacted_thinking")


@dataclass(frozen=True, slots=True)
class Reply:
    """One reply of a model, the same in every format."""

    text: str = ""
    calls: tuple[RequestedCall, ...] = ()
    reasoning: str = ""
    """As much of it as the endpoint shows."""
    finish: Finish = "complete"
    native: Native | None = None
    moved: bool = False
    """Turns before it were dropped, so a signature that is bound to them no longer holds."""
    reasoning_tokens: int = 0
    """As the endpoint counted them, where it says."""

    @property
    def shows_reasoning(self) -> bool:
        """Whether the model reasoned. Reasoning that is encrypted may show only in the native form."""
        items = self.native.items if self.native else ()
        hidden = any(item.get("type") in _REASONING_ITEMS or item.get("reasoning_details") for item in items)
        return bool(self.reasoning or self.reasoning_tokens or hidden)


@dataclass(frozen=True, slots=True)
class ToolResult:
    """The answer to a tool call."""

    call: RequestedCall
    text: str


Message = User | Reply | ToolResult


@dataclass(frozen=True, slots=True)
class Request:
    """All that a model is sent in one call. The last message is the newest."""

    system: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]
    max_tokens: int
    response_schema: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Overflow:
    """An endpoint's claim that a request does not fit the model's context window."""

    window: int | None
    """As the endpoint stated it, or else as the agent or the price table gives it."""
    stated: bool = False

    def is_borne_out(self, most_tokens: int, likely_tokens: float) -> bool:
        """Say whether a prompt of this size is near the window, so that the overflow is the model's own."""
        if self.window is None:
            return False
        if self.stated:
            return most_tokens >= self.window * constants.NEAR_STATED_WINDOW
        return likely_tokens >= self.window * constants.NEAR_KNOWN_WINDOW


@dataclass(frozen=True, slots=True)
class CallResult:
    """How one call ended. Without a reply, the receipt says why."""

    receipt: Receipt
    reply: Reply | None = None
    overflow: Overflow | None = None
    fault: str = ""
    """What the table of dialects makes of an error, or `call_in_text` for a call that went unparsed."""


class Model(Protocol):
    """The model of one conversation: a client of an endpoint, or a script."""

    @property
    def max_tokens(self) -> int: ...

    @property
    def context_window(self) -> int | None: ...

    def prompt_tokens(self, request: Request) -> int | None:
        """Return the exact size of the prompt, where it can be known before the call."""

    def price(self, prompt_tokens: int) -> Price | None:
        """Return the rates of a call with a prompt of this size."""

    async def send(self, request: Request) -> CallResult:
        """Make one call, with no retry. A fault of the endpoint or the network is returned, never raised."""
