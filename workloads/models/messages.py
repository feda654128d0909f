"""A conversation in our own terms, and what the loop asks of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from markethall.results.records import Receipt
from markethall.workloads.agent.toolbox import ToolSpec
from markethall.workloads.models.spec import Price


@dataclass(frozen=True, slots=True)
class User:
    text: str


@dataclass(frozen=True, slots=True)
class RequestedCall:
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


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    calls: tuple[RequestedCall, ...] = ()
    reasoning: str = ""
    """As much of it as the endpoint shows."""
    finish: Finish = "complete"
    native: Native | None = None
    moved: bool = False
    """Turns before it were dropped, so a signature that is bound to them no longer holds."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    """The answer to a call."""

    call: RequestedCall
    text: str


Message = User | Reply | ToolResult


@dataclass(frozen=True, slots=True)
class Request:
    system: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]
    max_tokens: int
    response_schema: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class CallResult:
    """How one call ended. Without a reply, the receipt says why."""

    receipt: Receipt
    reply: Reply | None = None
    overflow: bool = False
    """The endpoint said that the request does not fit its window."""


class Model(Protocol):
    """One conversation's model."""

    @property
    def max_tokens(self) -> int: ...

    @property
    def context_window(self) -> int | None: ...

    def prompt_tokens(self, request: Request) -> int | None:
        """The exact size of the prompt, where it can be known before the call."""

    def price(self, prompt_tokens: int) -> Price | None:
        """The rates of a call with a prompt of this size."""

    async def send(self, request: Request) -> CallResult:
        """Make one call, with no retry. A fault of the endpoint or the network is an answer, never raised."""
