"""A model behind an HTTP endpoint.

We speak the four formats ourselves, over aiohttp, and the tests hold them against the providers' own SDKs.
A model library converts the whole history for every call, which costs more than all the rest of a turn, and
raises on an unusable body before its billed usage can be read. An SDK's raw request adds no format, reads a
body of any size, and takes keys and headers from the environment whatever the URL.
"""

import itertools
import json
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import aiohttp

from markethall.results.records import Receipt
from markethall.results.text import printable
from markethall.workloads.models import constants, faults
from markethall.workloads.models.cleaning import clean_json, clean_text, compact, scrubbed
from markethall.workloads.models.connections import shared_session
from markethall.workloads.models.formats import format_for
from markethall.workloads.models.formats.base import Format, NoReplyError
from markethall.workloads.models.json_values import Json, as_dict, as_text, merged
from markethall.workloads.models.messages import CallResult, Message, Reply, Request
from markethall.workloads.models.pricing import ModelPrice
from markethall.workloads.models.spec import Agent, Price
from markethall.workloads.models.transport import NoResponseError, Response, Transport

_SHORTEST_SECRET = 12
"""A shorter key, such as a local server's `EMPTY`, may be a word in a reply: only errors lose it."""


@asynccontextmanager
async def connect(agent: Agent, key: str | None) -> AsyncIterator["Client"]:
    """Open a client for one conversation."""
    async with shared_session() as session:
        yield Client(agent, key, session)


class Client:
    """The `Model` that sends one conversation's requests to an agent's endpoint."""

    def __init__(self, agent: Agent, key: str | None, session: aiohttp.ClientSession) -> None:
        self.max_tokens = agent.max_tokens
        self.context_window = agent.context_window
        self._key = key
        self._format = format_for(agent)
        self._transport = Transport(self._format, key, session)
        self._encoder = Encoder(self._format)
        self._price = ModelPrice(agent)
        self._streams = agent.streams

    def prompt_tokens(self, request: Request) -> None:
        return None

    def price(self, prompt_tokens: int) -> Price | None:
        return self._price.at(prompt_tokens)

    async def send(self, request: Request) -> CallResult:
        body = self._encoder.body(request, stream=self._streams)
        result, _ = await self._exchange(body, self._streams, len(request.messages))
        return result

    async def relay(
        self, body: bytes, *, stream: bool, headers: Mapping[str, str] | None = None
    ) -> tuple[CallResult, Response | None]:
        """Send a request that another program wrote in the endpoint's format, with the agent's key.

        `stream` says whether the body asks for a stream. Return how the call ended, and the response with its
        raw bytes, or None when no whole response came.
        """
        return await self._exchange(body, stream, len(body), headers, keep_raw=True)

    async def _exchange(
        self,
        body: bytes,
        stream: bool,
        turn: int,
        headers: Mapping[str, str] | None = None,
        *,
        keep_raw: bool = False,
    ) -> tuple[CallResult, Response | None]:
        started, response = time.monotonic(), None
        try:
            response = await self._transport.post(body, stream=stream, headers=headers, keep_raw=keep_raw)
        except NoResponseError as error:
            result = CallResult(replace(error.receipt, error=self._safe(error.receipt.error)))
        else:
            result = self.read(response.status, response.headers, response.whole, turn)
        receipt = replace(result.receipt, seconds=round(time.monotonic() - started, 4))
        return replace(result, receipt=receipt), response

    def read(self, status: int, headers: Mapping[str, str], content: bytes, turn: int) -> CallResult:
        """Read a response. Usage is taken first, so a billed body has a receipt whatever else is wrong."""
        raw = content.decode("utf-8-sig", errors="replace")
        if self._key and len(self._key) >= _SHORTEST_SECRET:
            raw = scrubbed(raw, self._key)
        body = _parsed(raw)
        receipt = self._bill(body)
        if status == 200 and not body.get("error"):
            try:
                return CallResult(receipt, self._format.reply(body, turn))
            except NoReplyError as error:
                return CallResult(replace(receipt, error=self._safe(f"HTTP 200 with {error}: {raw}")))

        failure = as_dict(body.get("error"))
        receipt = replace(
            receipt, error=self._safe(f"HTTP {status}: {as_text(failure.get('message')) or raw}")
        )
        if status == 200:  # Gateways that have already sent their status put the real one in the body.
            status = faults.status_of(failure.get("code"))
        # A failed response repeats the request around its error, and a prompt may hold any words.
        raw = (compact(failure) if "output" in body and failure else raw)[: constants.SEARCHED_CHARACTERS]
        if receipt.usage is None and status in faults.TIMED_OUT_UPSTREAM:
            receipt = replace(receipt, state="cut_off")
        elif receipt.usage is None:
            refusal, wait = faults.classify(status, raw), faults.retry_after(headers, raw)
            receipt = Receipt("refused", refusal=refusal, retry_after=wait, error=receipt.error)
        elif faults.is_blocked(raw):
            receipt = replace(receipt, refusal="bad_request")
        return CallResult(receipt, overflow=faults.is_overflow(status, raw))

    def _bill(self, body: Json) -> Receipt:
        raw = as_dict(body.get(self._format.usage_field))
        usage = self._format.usage(raw)
        price = usage and self._price.at(usage.prompt_tokens)
        reported: Any = raw.get("cost")
        stated = type(reported) in (int, float) and 0 <= reported < constants.LARGEST_COUNT
        return Receipt(
            "answered",
            usage,
            cost_usd=price.cost(usage) if price and usage else None,
            cost_source=self._price.source if price else "",
            reported_cost_usd=float(reported) if stated else None,
            served_model=clean_text(as_text(body.get(self._format.model_field)))[: constants.NAME_CHARACTERS],
            raw_usage=clean_json(raw) or None,
        )

    def _safe(self, error: str) -> str:
        """The key goes before the text is cut, or half of it might stay."""
        return printable(" ".join(scrubbed(error, self._key)[: constants.ERROR_CHARACTERS].split()))


def _parsed(raw: str) -> Json:
    try:
        return as_dict(clean_json(json.loads(raw), keep_nul=True))
    except (ValueError, RecursionError):
        return {}


class Encoder:
    """Builds the bodies of one conversation's requests, and encodes each message only once."""

    def __init__(self, api_format: Format) -> None:
        self._format = api_format
        self._fixed: tuple[bytes, list[bytes]] | None = None
        self._encoded: Sequence[Message] = ()
        self._groups: list[list[Message]] = []
        self._chunks: list[bytes] = []

    def body(self, request: Request, *, stream: bool = False) -> bytes:
        """Return the request as the bytes of its JSON."""
        api_format = self._format
        if self._fixed is None:
            preamble = [_inner(items) for items in [api_format.preamble(request)] if items]
            self._fixed = _inner(api_format.fixed(request)), preamble
        self._extend(request.messages)
        chunks = self._chunks.copy()
        for index in api_format.cache_marks(request, len(chunks)):
            chunks[index] = _inner(api_format.marked(self._items(self._groups[index])))
        fixed, preamble = self._fixed
        ours = api_format.settings(request) | (api_format.stream_settings() if stream else {})
        settings = _inner(merged(ours, api_format.agent.extra or {}))
        head = b",".join(filter(None, [settings, fixed, f'"{api_format.history_field}":['.encode()]))
        return b"".join([b"{", head, b",".join(preamble + chunks), b"]}"])

    def _extend(self, messages: Sequence[Message]) -> None:
        """A group is a reply, or all that the model is told between two replies."""
        new = messages[len(self._encoded) :]
        if messages[: len(self._encoded)] != self._encoded or (new and not isinstance(new[0], Reply)):
            new, self._groups, self._chunks = messages, [], []
        for _, members in itertools.groupby(new, lambda message: isinstance(message, Reply)):
            self._groups.append(list(members))
            self._chunks.append(_inner(self._items(self._groups[-1])))
        self._encoded = messages

    def _items(self, group: Sequence[Message]) -> list[Json]:
        if isinstance(group[0], Reply):
            return self._format.encode_assistant(group[0])
        return self._format.encode_user([message for message in group if not isinstance(message, Reply)])


def _inner(value: Json | list[Json]) -> bytes:
    """JSON without its outer brackets."""
    return compact(value)[1:-1].encode(errors="replace")
