"""The state of a conversation: a pure function of its journal, so that a resume changes nothing."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from markethall.results.records import Usage
from markethall.workloads.agent.journal import (
    Ended,
    Event,
    Observed,
    Opened,
    Replied,
    Resumed,
    Trimmed,
    Wasted,
)
from markethall.workloads.agent.notices import notice
from markethall.workloads.agent.toolbox import ToolSpec
from markethall.workloads.models import constants
from markethall.workloads.models.cleaning import compact
from markethall.workloads.models.messages import Message, Reply, RequestedCall, ToolResult, User

Awaited = RequestedCall | Literal["text", "turn"]


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def fixed_bytes(system: str, tools: Sequence[ToolSpec]) -> int:
    described = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools]
    return _size(system) + _size(compact(described))


def message_bytes(message: Message) -> int:
    """Without reasoning, which an endpoint may or may not count again."""
    calls = message.calls if isinstance(message, Reply) else ()
    return _size(message.text) + sum(_size(call.name + compact(call.arguments)) for call in calls)


def is_malformed(reply: Reply) -> bool:
    """The toolbox can be given nothing of it."""
    return all(call.problem for call in reply.calls) if reply.calls else not reply.text.strip()


class Spend:
    """What the replies so far have used."""

    def __init__(self) -> None:
        self.calls = 0
        self.usage = Usage()
        self.cost_usd: float | None = 0.0
        self.charged_tokens = 0
        self.charged_usd = 0.0
        self.seconds = 0.0

    def add(self, event: Replied) -> None:
        self.calls += 1
        self.usage += event.usage or Usage()
        self.cost_usd = (
            None if self.cost_usd is None or event.cost_usd is None else self.cost_usd + event.cost_usd
        )
        self.charged_tokens += event.charged_tokens
        self.charged_usd += event.charged_usd
        self.seconds += event.seconds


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
        """The bound stays until the next report, since dropping turns cannot raise it."""
        self.estimate *= 1 - size / max(self.bytes, 1)
        self.bytes -= size
        self._reported = None

    def observe(self, event: Replied) -> None:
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
        """Some servers silently drop the input that does not fit."""
        if self.bytes > reported * constants.MOST_BYTES_PER_TOKEN + constants.NOTICEABLE_BYTES:
            return True
        if self._reported is None:
            return False
        # A count may fall with good cause where the endpoint stops counting earlier reasoning.
        return reported == self._reported or (reported < self._reported and not self._reasons)


class Conversation:
    def __init__(self, opened: Opened, tools: Sequence[ToolSpec]) -> None:
        self.system = opened.system
        self.tools = tools
        self.messages: list[Message] = []
        self.spend = Spend()
        overhead = constants.REQUEST_OVERHEAD_TOKENS + len(tools) * constants.ITEM_OVERHEAD_TOKENS
        overhead += constants.TOOLS_OVERHEAD_TOKENS if tools else 0
        self.gauge = PromptSize(fixed_bytes(opened.system, tools), overhead)
        self.flags: set[str] = set()
        self.reply = Reply()
        self.awaited: deque[Awaited] = deque()
        """What of the latest reply has no observation yet."""
        self.malformed_in_a_row = 0
        self.stop_reason: str | None = None
        self.ended = False
        self.resume_notice: str | None = None
        """What the model was told of a resume since its latest reply."""
        self.just_trimmed = False
        self._recap: User | None = None
        self._append(User(opened.prompt if opened.prompt.strip() else notice("go_on")))
        self.opening_bytes = self.gauge.bytes

    def apply(self, event: Event) -> None:
        match event:
            case Replied():
                self._replied(event)
            case Observed():
                self._observed(event)
            case Resumed():
                self.resume_notice = event.text
                if not self.awaited:
                    self._append(User(event.text))
            case Trimmed():
                self._trim(event)
            case Wasted():
                self.spend.charged_usd += event.cost_usd
                self.flags.add("unusable_reply")
            case Ended():
                self.stop_reason, self.ended = event.stop_reason, True

    def turn_bytes(self) -> list[int]:
        """The size of each turn still held, oldest first."""
        sizes: list[int] = []
        for message in self.messages:
            if isinstance(message, Reply):
                sizes.append(0)
            if sizes:
                sizes[-1] += message_bytes(message)
        return sizes

    def tokens_of(self, size: int) -> int:
        return math.ceil(size * self.gauge.estimate / max(self.gauge.bytes, 1))

    def _append(self, message: Message) -> None:
        self.messages.append(message)
        self.gauge.add(message)

    def _replied(self, event: Replied) -> None:
        self.reply = event.reply
        self.spend.add(event)
        self.gauge.observe(event)
        self._append(event.reply)
        self.flags.update(event.flags)
        self.awaited.extend(event.reply.calls)
        self.awaited.extend(["turn"] if event.reply.calls else ["text", "turn"])
        self.malformed_in_a_row = self.malformed_in_a_row + 1 if is_malformed(event.reply) else 0
        self.resume_notice, self.just_trimmed = None, False

    def _observed(self, event: Observed) -> None:
        awaited = self.awaited.popleft()
        self.spend.seconds += event.seconds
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

    def _trim(self, event: Trimmed) -> None:
        starts = [index for index, message in enumerate(self.messages) if isinstance(message, Reply)]
        recent = self.messages[starts[-event.kept_turns] :] if event.kept_turns else []
        kept = [replace(m, moved=True) if isinstance(m, Reply) else m for m in recent if m is not self._recap]
        self.gauge.drop(sum(map(message_bytes, self.messages[1:])) - sum(map(message_bytes, kept)))
        self.messages[1:] = kept
        self._recap = User(event.text)
        self._append(self._recap)
        self.just_trimmed = True
        self.flags.add("trimmed")
