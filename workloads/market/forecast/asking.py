"""A conversation with no tools: ask, read the reply, and ask again only if it cannot be read."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from markethall.workloads.agent.toolbox import Observation, Step, ToolCall, ToolSpec

ANSWERED = "answered"
T = TypeVar("T")


class Unreadable(Exception):
    """The message tells the model what to mend."""


class Listener(Generic[T]):
    """A toolbox that holds what `read` made of the last reply, or None."""

    tools: Sequence[ToolSpec] = ()

    def __init__(self, read: Callable[[str], T], ask_again: Callable[[str], str] = str) -> None:
        self._read = read
        self._ask_again = ask_again
        self.heard: T | None = None
        self.reply = ""
        self.problem = ""

    async def on_text(self, text: str) -> Observation:
        self.reply = text
        try:
            self.heard = self._read(text)
        except Unreadable as problem:
            self.problem = str(problem)
            return Observation(self._ask_again(self.problem))
        return Observation("", ANSWERED)

    async def execute(self, call: ToolCall) -> Observation:
        self.problem = "there are no tools here, so reply in text"
        return Observation(self._ask_again(self.problem))

    async def after_turn(self) -> None:
        return None

    def recap(self) -> None:
        return None

    async def restore(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if isinstance(step.given, str):
                await self.on_text(step.given)
