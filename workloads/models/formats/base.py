"""What every format provides, and what the formats share."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from markethall.results.records import Usage, digest
from markethall.workloads.models.cleaning import clean_json, clean_text, compact
from markethall.workloads.models.dialects import dialects
from markethall.workloads.models.json_values import Json, as_text
from markethall.workloads.models.markup import split_reasoning
from markethall.workloads.models.messages import (
    Finish,
    Native,
    Reply,
    Request,
    RequestedCall,
    ToolResult,
    User,
)
from markethall.workloads.models.providers import AZURE, BEDROCK, VERTEX
from markethall.workloads.models.spec import Agent
from markethall.workloads.models.streams.base import Stream

NO_TEXT = "(no reply)"
"""What stands in the history for an empty reply, since endpoints refuse an empty message."""
_NOT_JSON = "its arguments are not valid JSON"


class NoReplyError(Exception):
    """The body is not a reply, not even an empty one: the provider's fault, not the model's."""

    def __init__(self, what: str, fault: str = "") -> None:
        super().__init__(what)
        self.fault = fault


class Format(ABC):
    """How one agent's requests are written and its replies are read, in the JSON of one API."""

    name: str
    """What the table of dialects calls it."""
    history_field: str
    usage_field = "usage"
    model_field = "model"
    stream: type[Stream]
    """Call it for an assembler of one streamed reply."""
    key_header = "authorization"
    headers_in_the_body: tuple[str, ...] = ()
    """Headers that this endpoint refuses, and whose values `settings` and `relayed` put in the body."""

    def __init__(self, agent: Agent, base_url: str | None = None) -> None:
        """`base_url` is where a cloud serves this format. By default it is the agent's or its provider's."""
        self.agent = agent
        base_url = base_url or agent.address or agent.provider.url
        query = (agent.base_url or "").partition("?")[2]
        self.url = _with_query(self.locate(base_url), query)
        self.stream_url = _with_query(self.locate_stream(base_url), query)

    @abstractmethod
    def locate(self, base_url: str) -> str:
        """Return the URL that requests are posted to."""

    def locate_stream(self, base_url: str) -> str:
        """Return the URL that requests for a stream are posted to."""
        return self.locate(base_url)

    def stream_settings(self) -> Json:
        """Return the fields that ask for a stream, with its usage."""
        return {"stream": True}

    def own_headers(self) -> dict[str, str]:
        """Return the headers that the format needs."""
        return {}

    def headers(self) -> dict[str, str]:
        """Return the format's headers with the agent's own. Betas add up, and any other is replaced."""
        headers = {"content-type": "application/json"} | self.own_headers()
        for name, value in (self.agent.headers or {}).items():
            ours = headers.get(name, "") if name.endswith("-beta") else ""
            headers[name] = value if ours in value else f"{ours},{value}"
        return headers

    def key_headers(self, key: str) -> dict[str, str]:
        """Return the header that carries the key. A cloud has the same one for all its formats."""
        name, provider = self.key_header, self.agent.provider
        if provider is AZURE and name == "authorization":
            name = "api-key"
        elif provider is BEDROCK:
            name = "authorization"
        elif provider is VERTEX:  # Google's access tokens start so, and its API keys do not.
            name = "authorization" if key.startswith("ya29.") else "x-goog-api-key"
        return {name: f"Bearer {key}" if name == "authorization" else key}

    def relayed(self, body: bytes, headers: Mapping[str, str]) -> bytes:
        """Return the body of another program's request, with these headers, as this endpoint takes it."""
        return body

    @property
    def caches_only_when_asked(self) -> bool:
        """Whether nothing is cached unless a request marks it, which costs more than plain input."""
        return False

    @property
    def asks_for_cache(self) -> bool:
        """Whether a conversation with tools asks this endpoint to cache its prompts."""
        return False

    @abstractmethod
    def fixed(self, request: Request) -> Json:
        """Return the bulky fields that stay the same for the whole conversation."""

    def preamble(self, request: Request) -> list[Json]:
        """Return what comes first in the history."""
        return []

    @abstractmethod
    def settings(self, request: Request) -> Json:
        """Return the other fields, apart from the history."""

    @abstractmethod
    def encode_user(self, messages: Sequence[User | ToolResult]) -> list[Json]:
        """Return the history's items for all that comes between two replies."""

    @abstractmethod
    def encode_assistant(self, reply: Reply) -> list[Json]:
        """Return the history's items for a reply."""

    def cache_marks(self, request: Request, groups: int) -> Iterable[int]:
        """Say which groups of the history are sent `marked`, where a cache must be asked for."""
        return ()

    def marked(self, items: list[Json]) -> list[Json]:
        """Return a group's items with the mark that asks for all up to there to be cached."""
        return items

    @abstractmethod
    def usage(self, raw: Json) -> Usage | None:
        """Read a body's usage block, or return None when it holds no usable counts. Never raises."""

    def reasoning_tokens(self, raw: Json) -> int:
        """Return how much of the output a usage block counts as reasoning."""
        return 0

    @abstractmethod
    def reply(self, body: Json, turn: int) -> Reply:
        """Read the reply in a body. Raises only NoReplyError."""

    def native_items(self, reply: Reply) -> list[Json] | None:
        """Return a reply as this model sent it. After a fork, earlier replies may be another model's."""
        native = reply.native
        return [dict(item) for item in native.items] if native and native.model == self.agent.model else None

    def finish(self, reason: str, calls: "ToolCallReader | None" = None) -> Finish:
        """Read a finish reason. Given the reply's `calls`, also hold it to what it says of them.

        Raises:
            NoReplyError: The reason is the provider's fault, or promises calls that the reply does not have.
        """
        meaning = dialects().finish(self.name, reason)
        if meaning == "fault":
            raise NoReplyError(f"the finish reason {reason}")
        if meaning == "calls" and calls is not None and not calls.read:
            raise NoReplyError(
                f"the finish reason {reason} and no call; check its tool parser", "call_in_text"
            )
        if meaning == "length" or meaning == "refusal":
            return meaning
        return "complete"

    def make_reply(
        self,
        content: str,
        calls: "ToolCallReader",
        reasoning: str,
        finish: Finish,
        items: list[Json],
        *,
        signed: bool,
    ) -> Reply:
        """Build a clean reply, with any reasoning that tags mark in its content taken out of its text.

        `items` is its native form. That goes back to the endpoint if it is `signed`, or held such tags.
        """
        tagged, words = split_reasoning(content)
        native = Native(self.agent.model or "", items) if items and (signed or tagged) else None
        return Reply(clean_text(words), tuple(calls.read), clean_text(reasoning or tagged), finish, native)


def _with_query(url: str, query: str) -> str:
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url


class ToolCallReader:
    """Reads a reply's tool calls into a form that every endpoint accepts back."""

    def __init__(self, turn: int) -> None:
        self.read: list[RequestedCall] = []
        self._turn = turn
        self._ids: set[str] = set()

    def add(self, given_id: Any, name: Any, arguments: Any, *, cut_short: bool = False) -> RequestedCall:
        """Read one call, and give it an id if it came with none that can be used."""
        call_id = as_text(given_id)
        if not re.fullmatch(r"[!-~]+", call_id) or call_id in self._ids:
            call_id = digest([self._turn, len(self.read)])[:9]  # The only length that Mistral takes.
        self._ids.add(call_id)
        parsed, problem = _arguments(arguments)
        if cut_short:
            problem = "the reply was cut off before the arguments ended"
        if not as_text(name):
            problem = "it names no tool"
        valid_name = re.sub(r"[^A-Za-z0-9_-]", "_", as_text(name))[:64] or "unnamed"
        raw = clean_text(arguments if isinstance(arguments, str) else compact(arguments)) if problem else ""
        self.read.append(RequestedCall(call_id, valid_name, {} if problem else parsed, problem, raw))
        return self.read[-1]

    def add_unreadable(self, shown: str) -> None:
        """Stand in for a call that the server could not read, of which it shows only this text."""
        call_id = digest([self._turn, len(self.read)])[:9]
        self.read.append(RequestedCall(call_id, "unreadable", {}, _NOT_JSON, clean_text(shown)))


def _arguments(given: Any) -> tuple[Json, str]:
    """Servers send an object, its JSON, that JSON encoded again, or nothing for a tool without parameters."""
    try:
        for _ in range(2):
            if isinstance(given, str):
                given = json.loads(given.strip() or "{}", parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError):
        return {}, _NOT_JSON
    if given is None:
        return {}, ""
    return (clean_json(given), "") if isinstance(given, dict) else ({}, "its arguments are not a JSON object")


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(number)
    return value


def reconcile(
    prompt: int | None, output: int | None, *, read: int, written: int, reasoning: int, total: int | None
) -> Usage | None:
    """Turn a server's token counts, which may overlap, into counts that never do.

    Servers do not say whether cached tokens are inside the prompt or beside it, nor whether reasoning is
    inside the output. The total shows which. The table of dialects has an example of each convention.
    """
    if prompt is None:
        return None
    if read == written and read <= prompt < read + written:
        read = 0  # OpenRouter counts what it has just written to Gemini's cache as read too.
    cached = read + written
    unexplained = total - prompt - (output or 0) if total else 0
    # When the cache and the reasoning could each explain the rest of the total, it is taken as reasoning.
    total_adds_cache = unexplained in (cached, cached + reasoning) and unexplained != reasoning
    if cached > prompt or total_adds_cache:
        prompt += cached
    if total and total >= prompt:
        output = max(output or 0, total - prompt)
    if output is None or not prompt:  # Some servers fill the block with zeros.
        return None
    if reasoning > output:  # With no total, reasoning beside the output shows only as a part above its whole.
        output += reasoning
    return Usage(prompt - cached, read, written, output)
