"""One HTTP exchange with a model's endpoint, streamed or not."""

import codecs
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import aiohttp

from markethall.results.records import Receipt
from markethall.workloads.models import constants
from markethall.workloads.models.cleaning import scrubbed
from markethall.workloads.models.connections import Proxy, proxy_for
from markethall.workloads.models.formats.base import Format
from markethall.workloads.models.streams.base import BrokenStreamError, Stream

_STREAM_OPENINGS = (b"data:", b"event:", b"id:", b"retry:", b"error:", b":")


@dataclass(frozen=True)
class Response:
    """What an endpoint answered."""

    status: int
    headers: Mapping[str, str]
    whole: bytes
    """The body. For a stream, it is the JSON that the call would have brought unstreamed."""
    raw: bytes = b""
    """The body as it arrived, where the caller asked to keep it."""
    proxy: str = ""
    """The proxy that it came through, which may have written an error itself."""


class NoResponseError(Exception):
    """A call brought no whole response. Its receipt says whether it may have been billed."""

    def __init__(self, receipt: Receipt) -> None:
        super().__init__(receipt.error)
        self.receipt = receipt


class Transport:
    """Posts requests to one agent's endpoint. It follows no redirect, since the key would go along."""

    def __init__(self, api_format: Format, key: str | None, session: aiohttp.ClientSession) -> None:
        self._format = api_format
        self._agent = api_format.agent
        self._session = session
        self._headers = {"content-type": "application/json", **api_format.headers(key)}

    async def post(
        self, body: bytes, *, stream: bool, headers: Mapping[str, str] | None = None, keep_raw: bool = False
    ) -> Response:
        """Send a request's body, with any further `headers`, and wait for the whole answer.

        Raises:
            NoResponseError: No whole answer came. The text of its error is not yet scrubbed of keys.
        """
        agent, url = self._agent, self._format.stream_url if stream else self._format.url
        proxy = proxy_for(url)
        if proxy and not proxy.name.startswith(("http://", "https://")):
            problem = (
                f"The proxy {proxy.name} is not an HTTP proxy; name another, or add the host to NO_PROXY"
            )
            raise NoResponseError(Receipt("refused", refusal="bad_request", error=problem))
        timeout = aiohttp.ClientTimeout(
            total=agent.timeout,
            connect=min(constants.CONNECT_SECONDS, agent.timeout / 2),
            sock_read=agent.silence_timeout if stream else None,
        )
        try:
            async with self._session.post(
                url,
                data=aiohttp.BytesPayload(body),
                headers=self._headers | {name.lower(): value for name, value in (headers or {}).items()},
                timeout=timeout,
                proxy=proxy.url if proxy else None,
                allow_redirects=False,
            ) as response:
                received = await self._receive(response, keep_raw)
        except (aiohttp.ClientError, OSError, BrokenStreamError) as error:
            raise NoResponseError(self._receipt(error, proxy)) from None
        return replace(received, proxy=proxy.name) if proxy else received

    async def _receive(self, response: aiohttp.ClientResponse, keep_raw: bool) -> Response:
        """Read the body. Its first bytes say whether it is a stream, since servers mislabel both kinds."""
        content, size = bytearray(), 0
        stream: Stream | None = None
        async for chunk in response.content.iter_any():
            size += len(chunk)
            if keep_raw or stream is None:
                content += chunk
            if stream is not None:
                stream.feed(chunk)
            elif response.status == 200 and _opens_a_stream(content):
                stream = self._format.stream()
                stream.feed(bytes(content))
            limit = constants.REPLY_BYTES if stream is None else constants.STREAM_BYTES
            if size > limit:
                raise aiohttp.ClientPayloadError(f"the reply passed the limit of {limit} bytes")
        whole = bytes(content) if stream is None else json.dumps(stream.body()).encode()
        if len(whole) > constants.REPLY_BYTES:
            raise aiohttp.ClientPayloadError(f"the reply passed the limit of {constants.REPLY_BYTES} bytes")
        return Response(response.status, response.headers, whole, bytes(content) if keep_raw else b"")

    def _receipt(self, error: Exception, proxy: Proxy | None) -> Receipt:
        """A request that was never sent costs nothing. Any other may have been billed."""
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            via = f" through the proxy {proxy.name}" if proxy else ""
            why = scrubbed(str(error), proxy and proxy.password)
            return Receipt("refused", refusal="unavailable", error=f"No connection{via}: {why}")
        if proxy and isinstance(error, aiohttp.ClientHttpProxyError):
            return Receipt(
                "refused", refusal="unavailable", error=f"The proxy {proxy.name} said {error.status}"
            )
        if isinstance(error, aiohttp.InvalidURL):
            whose = f"proxy {proxy.name}" if proxy else "endpoint"
            return Receipt("refused", refusal="bad_request", error=f"The address of the {whose} is not valid")
        if isinstance(error, aiohttp.SocketTimeoutError):
            late = f"The stream was silent for {self._agent.silence_timeout:g} s"
            advice = "raise the agent's silence_timeout if the model thinks for longer"
            return Receipt("cut_off", error=f"{late}; {advice}")
        if isinstance(error, TimeoutError):
            late = f"No reply in {self._agent.timeout:g} s"
            return Receipt("cut_off", error=f"{late}; raise the agent's timeout if the model needs longer")
        return Receipt(
            "cut_off", error=scrubbed(f"{type(error).__name__}: {error}", proxy and proxy.password)
        )


def _opens_a_stream(content: bytearray) -> bool:
    return content[:1024].removeprefix(codecs.BOM_UTF8).lstrip().startswith(_STREAM_OPENINGS)
