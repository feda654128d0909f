"""A model behind an HTTP endpoint.

We speak the four formats ourselves, over aiohttp, and the tests hold them against the providers' own SDKs.
A model library converts the whole history for every call, which costs more than all the rest of a turn, and
raises on an unusable body before its billed usage can be read. An SDK's raw request adds no format, reads a
body of any size, and takes keys and headers from the environment whatever the URL.
"""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace

import aiohttp

from markethall.workloads.models.connections import shared_session
from markethall.workloads.models.encoder import Encoder
from markethall.workloads.models.formats import format_for
from markethall.workloads.models.formats.base import Format
from markethall.workloads.models.formats.chat import Chat
from markethall.workloads.models.markup import call_left_in
from markethall.workloads.models.messages import CallResult, Request
from markethall.workloads.models.pricing import ModelPrice
from markethall.workloads.models.reading import ResponseReader
from markethall.workloads.models.spec import Agent, Price
from markethall.workloads.models.transport import NoResponseError, Response, Transport


@asynccontextmanager
async def connect(
    agent: Agent, key: str | None, *, api_format: Format | None = None
) -> AsyncIterator["Client"]:
    """Open a client for one conversation. It speaks `api_format`, or else the endpoint's usual format."""
    async with shared_session() as session:
        yield Client(agent, key, session, api_format)


class Client:
    """The `Model` that sends one conversation's requests to an agent's endpoint."""

    def __init__(
        self, agent: Agent, key: str | None, session: aiohttp.ClientSession, api_format: Format | None = None
    ) -> None:
        self.max_tokens = agent.max_tokens
        self.context_window = agent.context_window
        self.streams = agent.streams
        """Whether it asks for streams. It stops once the endpoint says that it cannot stream."""
        self._format = api_format or format_for(agent)
        self._transport = Transport(self._format, key, session)
        self._encoder = Encoder(self._format)
        self._price = ModelPrice(agent)
        self._reader = ResponseReader(self._format, self._price, key)

    def prompt_tokens(self, request: Request) -> None:
        return None

    def price(self, prompt_tokens: int) -> Price | None:
        return self._price.at(prompt_tokens)

    async def send(self, request: Request) -> CallResult:
        body = self._encoder.body(request, stream=self.streams)
        result, _ = await self._exchange(body, self.streams, len(request.messages))
        if result.fault == "no_stream":
            self.streams = False
        elif result.fault == "user_after_tool" and isinstance(self._format, Chat):
            self._format.user_may_follow_tool = False
            self._encoder = Encoder(self._format)
        return _unless_call_left_in_text(result, request)

    async def relay(
        self, body: bytes, *, stream: bool, headers: Mapping[str, str] | None = None
    ) -> tuple[CallResult, Response | None]:
        """Send a request that another program wrote in the endpoint's format, with the agent's key.

        `stream` says whether the body asks for a stream. Return how the call ended, and the response with its
        raw bytes, or None when no whole response came.
        """
        headers = {name.lower(): value for name, value in (headers or {}).items()}
        body = self._format.relayed(body, headers)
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
            result = CallResult(replace(error.receipt, error=self._reader.safe(error.receipt.error)))
        else:
            result = self._reader.read(response, turn)
        receipt = replace(result.receipt, seconds=round(time.monotonic() - started, 4))
        return replace(result, receipt=receipt), response


def _unless_call_left_in_text(result: CallResult, request: Request) -> CallResult:
    """A model that called a tool in its template's markup did its part, and the server failed to read it."""
    reply = result.reply
    if reply is None or reply.calls or reply.finish != "complete" or not request.tools:
        return result
    tool = call_left_in(reply.text, {tool.name for tool in request.tools})
    if tool is None:
        return result
    error = f"The server left a call of {tool} in the reply's text; give it the tool parser for this model."
    return CallResult(replace(result.receipt, error=error), fault="call_in_text")
