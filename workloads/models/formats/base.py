"""What every format provides, and lenient readers for JSON that may have any shape."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from markethall.results.records import Usage, digest
from markethall.workloads.models import constants
from markethall.workloads.models.cleaning import clean_json, clean_text, compact
from markethall.workloads.models.messages import (
    Finish,
    Native,
    Reply,
    Request,
    RequestedCall,
    ToolResult,
    User,
)
from markethall.workloads.models.spec import Agent

Json = dict[str, Any]

NO_TEXT = "(no reply)"
"""What stands in the history for an empty reply, since endpoints refuse an empty message."""


class NoReplyError(Exception):
    """The body is not a reply, not even an empty one: the provider's fault, not the model's."""


class Format(ABC):
    history_field: str
    usage_field = "usage"
    model_field = "model"

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.url = self.locate(agent.base_url or agent.provider.url)

    @abstractmethod
    def locate(self, base_url: str) -> str: ...

    def headers(self, key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def fixed(self, request: Request) -> Json:
        """The bulky fields that stay the same for the whole conversation."""

    def preamble(self, request: Request) -> list[Json]:
        """What comes first in the history."""
        return []

    @abstractmethod
    def settings(self, request: Request) -> Json:
        """The other fields, apart from the history."""

    @abstractmethod
    def told(self, messages: Sequence[User | ToolResult]) -> list[Json]:
        """The history's items for all that comes between two replies."""

    @abstractmethod
    def said(self, reply: Reply) -> list[Json]:
        """The history's items for a reply."""

    def cache_marks(self, request: Request, groups: int) -> Iterable[int]:
        """Which groups of the history are sent `marked`, where a cache must be asked for."""
        return ()

    def marked(self, items: list[Json]) -> list[Json]:
        return items

    @abstractmethod
    def usage(self, raw: Json) -> Usage | None:
        """Never raises."""

    @abstractmethod
    def reply(self, body: Json, turn: int) -> Reply:
        """Raises only NoReplyError."""

    def own_items(self, reply: Reply) -> list[Json] | None:
        """A reply as this model sent it. After a fork, earlier replies may be another model's."""
        native = reply.native
        return [dict(item) for item in native.items] if native and native.model == self.agent.model else None

    def assemble(
        self, said: str, calls: "ToolCallReader", reasoning: str, finish: Finish, items: list[Json] | None
    ) -> Reply:
        native = Native(self.agent.model or "", items) if items else None
        return Reply(clean_text(said), tuple(calls.read), clean_text(reasoning), finish, native)


class ToolCallReader:
    """Reads a reply's tool calls into a form that every endpoint accepts back."""

    def __init__(self, turn: int) -> None:
        self.read: list[RequestedCall] = []
        self._turn = turn
        self._ids: set[str] = set()

    def add(self, given_id: Any, name: Any, arguments: Any, *, cut_short: bool = False) -> RequestedCall:
        call_id = text(given_id)
        if not re.fullmatch(r"[!-~]+", call_id) or call_id in self._ids:
            call_id = digest([self._turn, len(self.read)])[:9]  # The only length that Mistral takes.
        self._ids.add(call_id)
        parsed, problem = _arguments(arguments)
        if cut_short:
            problem = "the reply was cut off before the arguments ended"
        if not text(name):
            problem = "it names no tool"
        valid_name = re.sub(r"[^A-Za-z0-9_-]", "_", text(name))[:64] or "unnamed"
        raw = clean_text(arguments if isinstance(arguments, str) else compact(arguments)) if problem else ""
        self.read.append(RequestedCall(call_id, valid_name, {} if problem else parsed, problem, raw))
        return self.read[-1]


def _arguments(given: Any) -> tuple[Json, str]:
    """Servers send an object, its JSON, that JSON encoded again, or nothing for a tool without parameters."""
    try:
        for _ in range(2):
            if isinstance(given, str):
                given = json.loads(given.strip() or "{}", parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError):
        return {}, "its arguments are not valid JSON"
    if given is None:
        return {}, ""
    return (clean_json(given), "") if isinstance(given, dict) else ({}, "its arguments are not a JSON object")


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(number)
    return value


def table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def tables(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def count(value: Any) -> int | None:
    usable = type(value) in (int, float) and 0 <= value <= constants.LARGEST_COUNT
    return int(value) if usable else None


def stated(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def merged(ours: Json, theirs: Mapping[str, Any]) -> Json:
    """Tables are merged; any other value of theirs replaces ours."""
    both = dict(ours)
    for key, value in theirs.items():
        both[key] = merged(both[key], value) if isinstance(value, dict) and table(both.get(key)) else value
    return both


def reconcile(
    prompt: int | None, output: int | None, *, read: int, written: int, reasoning: int, total: int | None
) -> Usage | None:
    """Counts that never overlap, from counts that may.

    Most servers count cached tokens inside the prompt and reasoning inside the output. Some count either
    beside it, which shows in a part larger than its whole, or in the total.
    """
    if prompt is None:
        return None
    cached = read + written
    beyond = total - prompt - (output or 0) if total else 0
    if cached > prompt or (beyond == cached + reasoning) or (beyond == cached != reasoning):
        prompt += cached
    if total and total >= prompt:
        output = max(output or 0, total - prompt)
    if output is None or not prompt:  # Some servers fill the block with zeros.
        return None
    if reasoning > output:
        output += reasoning
    return Usage(prompt - cached, read, written, output)
