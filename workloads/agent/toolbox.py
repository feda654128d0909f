"""The tools that a workload gives to the agent loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from markethall.workloads.models.messages import ToolSpec as ToolSpec


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run one tool. The toolbox must check both the name and the arguments."""

    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Observation:
    """A toolbox's answer, which the model reads next."""

    text: str
    stop_reason: str | None = None
    """Set to end the conversation."""
    data: Mapping[str, Any] | None = None
    """JSON that is journalled with the text and not shown to the model: what `restore` will need."""
    waited_seconds: float = 0.0
    """The time spent waiting for other agents, which does not count against this one's time cap."""


@dataclass(frozen=True)
class Opening:
    """What a trial's conversation starts with, so that a preflight can send the same."""

    system: str
    tools: Sequence[ToolSpec] = ()
    most_tokens: int | None = None
    """The size of prompt at which old turns are dropped, if they are."""


class Toolbox(Protocol):
    """The tools of one conversation, and the state that they act on.

    A model's mistake comes back as an observation. Only a fault of the harness is raised.
    """

    @property
    def tools(self) -> Sequence[ToolSpec]:
        """The tools that the model is offered. They stay the same for the whole conversation."""

    async def execute(self, call: ToolCall) -> Observation:
        """Run one tool call. The calls of a reply are run in order."""

    async def on_text(self, text: str) -> Observation:
        """Answer a reply that called no tool."""

    async def after_turn(self) -> Observation | None:
        """Called once per reply, after its calls. The observation, if any, reaches the model as the user."""

    def recap(self) -> str | None:
        """Return what the model must know when older turns are dropped to fit its window.

        None means that turns may not be dropped: the conversation then ends as `context_overflow`.
        """

    async def restore(self, steps: Sequence["Step"]) -> str | None:
        """On resuming, before any other call: get back to the state after these journalled steps.

        Return what the model should be told about the interruption, if anything.
        """


@dataclass(frozen=True)
class Step:
    """A journalled `execute`, `on_text` or `after_turn` (given as ToolCall, text or None), and its answer."""

    given: ToolCall | str | None
    observation: Observation | None
