"""The state of a conversation: a pure function of its journal, so that a resume changes nothing."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from markethall.workloads.agent import journal
from markethall.workloads.agent.notices import notice
from markethall.workloads.agent.toolbox import ToolSpec
from markethall.workloads.models import constants
from markethall.workloads.models.cleaning import compact
from markethall.workloads.models.messages import Message, Reply, RequestedCall, ToolResult, User

Awaited = RequestedCall | Literal["text", "turn"]
"""What the toolbox has yet to answer: a tool call, a reply's text, or the end of the turn."""


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def fixed_bytes(system: str, tools: Sequence[ToolSpec]) -> int:
    """Return the size of what every request repeats: the system prompt and the tools."""
    described = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools]
    return _size(system) + _size(compact(described))


def message_bytes(message: Message) -> int:
    """Return the size of a message without its reasoning, which an endpoint may or may not count again."""
    calls = message.calls if isinstance(message, Reply) else ()
    return _size(message.text) + sum(_size(call.name + compact(call.arguments)) for call in calls)


def is_malformed(reply: Reply) -> bool:
    """Say whether a reply holds nothing that the toolbox can be given."""
    return all(call.problem for call in reply.calls) if reply.calls else not reply.text.strip()


class PromptSize:
    """The size of the next prompt: what the endpoint last reported, and what has been added since."""

    def __init__(self, size: int, overhead: int) -> None:
        self.bytes = size
        self.bound = size + overhead
        """No fewer tokens than the endpoint will count."""
        self.estimate = size / constants.BYTES_PER_TOKEN
        self._reported: int | None = None
        self._reasons = False

    def add(self, message: Message) -> None:
        size = message_bytes(message)
        items = 1 + (len(message.calls) if isinstance(message, Reply) else 0)
        self.bytes += size
        self.bound += size + items * constants.ITEM_OVERHEAD_TOKENS
        self.estimate += size / constants.BYTES_PER_TOKEN

    def drop(self, size: int) -> None:
        """Take out `size` bytes. The bound stays until the next report of usage."""
        self.estimate *= 1 - size / max(self.bytes, 1)
        self.bytes -= size
        self._reported = None

    def observe(self, event: journal.Replied) -> None:
        """Take in a reply's usage, before the reply is added. Reasoning that is sent back is input again."""
        reply, usage = event.reply, event.usage
        self._reasons |= bool(reply.native or reply.reasoning)
        self._reported = usage.prompt_tokens if usage else None
        if usage is None:
            self.bound += _size(compact(reply.native.items)) if reply.native else 0
            return
        hidden = usage.output_tokens if reply.native else 0
        if "input_truncated" in event.flags:
            self.bound = max(self.bound, usage.prompt_tokens) + hidden
        else:
            self.bound = usage.prompt_tokens + hidden
            self.estimate = usage.prompt_tokens + max(
                0, hidden - message_bytes(reply) / constants.BYTES_PER_TOKEN
            )

    def seems_truncated(self, reported: int) -> bool:
        """Say whether the server dropped input that did not fit, as some do without a word."""
        if self.bytes > reported * constants.MOST_BYTES_PER_TOKEN + constants.NOTICEABLE_BYTES:
            return True
        if self._reported is None:
            return False
        # A count may fall with good cause where the endpoint stops counting earlier reasoning.
        return reported == self._reported or (reported < self._reported and not self._reasons)


class Conversation:
    """The messages that the model is sent next, and what the loop still owes it.

    It changes only through `apply`, so replaying a journal's events gives the same conversation again.
    """

    def __init__(self, opened: journal.Opened, tools: Sequence[ToolSpec]) -> None:
        self.system = opened.system
        self.tools = tools
        self.messages: list[Message] = []
        overhead = constants.REQUEST_OVERHEAD_TOKENS + len(tools) * constants.ITEM_OVERHEAD_TOKENS
        overhead += constants.TOOLS_OVERHEAD_TOKENS if tools else 0
        self.prompt_size = PromptSize(fixed_bytes(opened.system, tools), overhead)
        self.flags: set[str] = set()
        self.reply = Reply()
        self.awaited: deque[Awaited] = deque()
        """What of the latest reply has no observation yet."""
        self.malformed_in_a_row = 0
        self.replies = 0
        self.has_reasoned = False
        self.has_called = False
        self.stop_reason: str | None = None
        self.ended = False
        self.resume_notice: str | None = None
        """What the model was told of a resume since its latest reply."""
        self.just_trimmed = False
        self._recap: User | None = None
        self._append(User(opened.prompt if opened.prompt.strip() else notice("go_on")))
        self.opening_bytes = self.prompt_size.bytes

    def apply(self, event: journal.Event) -> None:
        """Take in the journal's next event."""
        match event:
            case journal.Replied():
                self._replied(event)
            case journal.Observed():
                self._observed(event)
            case journal.Resumed():
                self.resume_notice = event.text
                if not self.awaited:
                    self._append(User(event.text))
            case journal.Trimmed():
                self._trim(event)
            case journal.Wasted():
                self.flags.add(event.flag)
            case journal.Ended():
                self.stop_reason, self.ended = event.stop_reason, True

    def turn_bytes(self) -> list[int]:
        """Return the size of each turn still held, oldest first."""
        sizes: list[int] = []
        for message in self.messages:
            if isinstance(message, Reply):
                sizes.append(0)
            if sizes:
                sizes[-1] += message_bytes(message)
        return sizes

    def tokens_of(self, size: int) -> int:
        """Estimate the tokens in `size` bytes, at the rate seen in this conversation."""
        return math.ceil(size * self.prompt_size.estimate / max(self.prompt_size.bytes, 1))

    def _append(self, message: Message) -> None:
        self.messages.append(message)
        self.prompt_size.add(message)

    def _replied(self, event: journal.Replied) -> None:
        self.reply = event.reply
        self.prompt_size.observe(event)
        self._append(event.reply)
        self.flags.update(event.flags)
        self.replies += 1
        self.has_reasoned |= event.reply.shows_reasoning
        self.has_called |= bool(event.reply.calls)
        self.awaited.extend(event.reply.calls)
        self.awaited.extend(["turn"] if event.reply.calls else ["text", "turn"])
        self.malformed_in_a_row = self.malformed_in_a_row + 1 if is_malformed(event.reply) else 0
        self.resume_notice, self.just_trimmed = None, False

    def _observed(self, event: journal.Observed) -> None:
        awaited = self.awaited.popleft()
        self.stop_reason = event.stop_reason
        text = event.text if event.text and not event.text.isspace() else None
        if isinstance(awaited, RequestedCall):
            self._append(ToolResult(awaited, text or notice("no_output")))
        elif text:
            self._append(User(text))
        if not self.awaited:
            # No provider lets other text come between a call and its result, so a notice waits until here.
            if self.resume_notice:
                self._append(User(self.resume_notice))
            if isinstance(self.messages[-1], Reply):
                self._append(User(notice("go_on")))

    def _trim(self, event: journal.Trimmed) -> None:
        starts = [index for index, message in enumerate(self.messages) if isinstance(message, Reply)]
        recent = self.messages[starts[-event.kept_turns] :] if event.kept_turns else []
        kept = [replace(m, moved=True) if isinstance(m, Reply) else m for m in recent if m is not self._recap]
        self.prompt_size.drop(sum(map(message_bytes, self.messages[1:])) - sum(map(message_bytes, kept)))
        self.messages[1:] = kept
        self._recap = User(event.text)
        self._append(self._recap)
        self.just_trimmed = True
        self.flags.update(["trimmed", "window_reached"] if event.forced else ["trimmed"])
