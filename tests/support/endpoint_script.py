"""What the endpoint's scripts are given and what they return, the same in every format."""

import json
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from markethall.results.records import Usage


class Invalid(Exception):
    """A real server would answer 400."""


def require(condition, why):
    if not condition:
        raise Invalid(why)


def tokens(size):
    return size // 4 + 1


@dataclass
class Message:
    role: str
    """`user`, `assistant` or `tool`."""
    text: str = ""
    calls: list = field(default_factory=list)
    """(name, arguments) pairs."""
    ids: list = field(default_factory=list)
    """Of its calls, or of the call that it answers."""
    signature: str | None = None
    marked: bool = False


@dataclass
class Asked:
    """A request, the same in every format."""

    format: str
    model: str
    system: str
    tools: dict
    """Each tool's name, with the schema of its parameters."""
    messages: list
    max_tokens: int
    body: dict = field(repr=False)
    headers: dict = field(repr=False)
    cache_marks: list | None = None
    stream: bool = False
    url: str = ""
    """Its path and query."""

    @property
    def turn(self):
        """The replies in the history: 0 at first, and fewer again after a trim."""
        return sum(message.role == "assistant" for message in self.messages)

    @property
    def prompt(self):
        return self.messages[0].text

    @property
    def last(self):
        return self.messages[-1].text

    @cached_property
    def prefixes(self):
        """A checksum and a count of tokens for the system prompt with the tools, then after each message."""
        parts = [self.model + self.system + json.dumps(self.body.get("tools", ""))]
        parts += [m.role + m.text + (json.dumps(m.calls) if m.calls else "") for m in self.messages]
        crc, size, prefixes = 0, 0, []
        for part in map(str.encode, parts):
            crc, size = zlib.crc32(part, crc), size + tokens(len(part))
            prefixes.append((f"{crc:08x}{size:08x}", size))
        return prefixes

    @property
    def prompt_tokens(self):
        return self.prefixes[-1][1]

    def call_id(self, says, index):
        """Ids say whether reasoning came with the call, so that its loss shows without any state."""
        return f"{'signed' if says.reasoning else 'call'}_{self.prefixes[-1][0]}_{index}"

    @property
    def signature(self):
        return f"sig_{self.prefixes[-1][0]}"

    def check(self):
        require(self.messages and self.messages[-1].role != "assistant", "the history must end with the user")
        require(self.max_tokens > 0, "max_tokens must be positive")
        waiting = []
        for message in self.messages:
            if message.role == "tool":
                require(message.ids[0] in waiting, "a tool result answers no call")
                waiting.remove(message.ids[0])
                continue
            require(not waiting, "a tool call has no result")
            require(message.text.strip() or message.calls, "a message is empty")
            require(len(set(message.ids)) == len(message.ids), "tool call ids must be unique")
            waiting = list(message.ids)
            for name, arguments in message.calls:
                require(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII), "a tool call's name is not valid")
                require(isinstance(arguments, dict), "a tool call's arguments are not an object")
        require(not waiting, "a tool call has no result")
        return self

    def check_signatures(self, since=0):
        for message in self.messages[since:]:
            if message.calls and message.ids[0].startswith("signed"):
                require(message.signature == f"sig_{message.ids[0].split('_')[1]}", "a signature was lost")
        return self


@dataclass(frozen=True)
class Says:
    text: str = ""
    calls: Sequence = ()
    """(name, arguments) pairs. Arguments given as text are sent as they are, valid or not."""
    reasoning: str = ""
    """It comes with a signature, which the client must send back."""
    cut_short: bool = False
    usage: Usage | None = None
    """In place of the count by size."""
    latency: float | None = None
    version: str = "001"
    edit: Callable | None = None
    """Changes the finished body, or returns another. The call is billed all the same."""
    edit_stream: Callable | None = None
    """Takes a stream's events and returns those to send, among which may be raw bytes, seconds of silence,
    and None to hang up."""

    @property
    def size(self):
        return len(self.text) + len(self.reasoning) + (len(json.dumps(self.calls)) if self.calls else 0)

    def within(self, max_tokens):
        if tokens(self.size) <= max_tokens:
            return self
        return replace(self, text=self.text[: 4 * max_tokens], calls=(), cut_short=True)

    def thought_tokens(self, usage):
        return min(tokens(len(self.reasoning)), usage.output_tokens) if self.reasoning else 0
