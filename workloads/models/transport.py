"""One HTTP exchange with a model's endpoint, streamed or not."""

import asyncio
import codecs
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import aiohttp
from yarl import URL

from markethall.results.records import Receipt
from markethall.workloads.models import constants
from markethall.workloads.models.cleaning import scrubbed
from markethall.workloads.models.connections import Proxy, proxy_for
from markethall.workloads.models.dialects import dialects
from markethall.workloads.models.formats.base import Format
from markethall.workloads.models.secrets import Secrets
from markethall.workloads.models.sign_in import signed_headers
from markethall.workloads.models.streams.base import BrokenStreamError, Stream
from markethall.workloads.models.streams.bedrock import CONTENT_TYPE as AMAZON_STREAM
from markethall.workloads.models.streams.bedrock import AmazonFrames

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
        self._key = key
        secrets = Secrets.unpack(key)
        key_headers = api_format.key_headers(secrets.key) if secrets.key else {}
        self._headers = {**key_headers, **api_format.headers(), **secrets.headers}
        self._may_hang_up = not self._agent.at_its_provider
        """Whether a stream's connection is unfit for another call, which would be cut off and charged."""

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
        headers = {**self._headers, **(headers or {})}
        for name in self._format.headers_in_the_body:
            headers.pop(name, None)
        signature = await self._sign(url, headers, body) if agent.sign_in else {}
        if stream and self._may_hang_up:
            headers["connection"] = "close"
        timeout = aiohttp.ClientTimeout(
            total=agent.timeout,
            connect=min(constants.CONNECT_SECONDS, agent.timeout / 2),
            sock_read=agent.silence_timeout if stream else None,
        )
        try:
            async with self._session.post(
                URL(url, encoded=True) if signature else url,  # A signed URL must be sent to the letter.
                data=aiohttp.BytesPayload(body),
                headers=headers | signature,
                timeout=timeout,
                proxy=proxy.url if proxy else None,
                allow_redirects=False,
            ) as response:
                server = response.headers.get("server", "")
                self._may_hang_up = any(row.says.search(server) for row in dialects().hang_ups)
                received = await self._receive(response, keep_raw)
        except (aiohttp.ClientError, OSError, BrokenStreamError) as error:
            raise NoResponseError(self._receipt(error, proxy)) from None
        if signature and received.status != 200:
            received = _without_tokens(received, signature)
        return replace(received, proxy=proxy.name) if proxy else received

    async def _sign(self, url: str, headers: Mapping[str, str], body: bytes) -> dict[str, str]:
        provider, region = self._agent.provider, self._agent.region or ""
        try:
            return await asyncio.to_thread(signed_headers, provider, region, self._key, url, headers, body)
        except Exception as error:  # Each library has errors of its own, and any of them may pass.
            problem = f"Could not sign in to {provider.name}: {type(error).__name__}: {error}"
            raise NoResponseError(Receipt("refused", refusal="unavailable", error=problem)) from None

    async def _receive(self, response: aiohttp.ClientResponse, keep_raw: bool) -> Response:
        """Read the body. Its first bytes say whether it is a stream, since servers mislabel both kinds."""
        content, size = bytearray(), 0
        stream: Stream | None = None
        headers = response.headers.copy()
        frames = AmazonFrames() if response.content_type == AMAZON_STREAM else None
        if frames:
            headers["content-type"] = "text/event-stream"
        async for received in response.content.iter_any():
            size += len(received)
            chunk = frames.events(received) if frames else received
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
        return Response(response.status, headers, whole, bytes(content) if keep_raw else b"")

    def _receipt(self, error: Exception, proxy: Proxy | None) -> Receipt:
        """A request that was never sent costs nothing. Any other may have been billed."""
        password = proxy.password if proxy else None
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            via = f" through the proxy {proxy.name}" if proxy else ""
            why = scrubbed(str(error), password)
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
        return Receipt("cut_off", error=scrubbed(f"{type(error).__name__}: {error}", password))


def _without_tokens(response: Response, signature: Mapping[str, str]) -> Response:
    """A cloud that refuses a signature may repeat the request's headers. These tokens are known only here."""
    tokens = [
        signature.get(name, "").removeprefix("Bearer ") for name in ("authorization", "x-amz-security-token")
    ]
    whole = scrubbed(response.whole.decode(errors="replace"), *tokens).encode()
    return replace(response, whole=whole, raw=whole if response.raw else b"")


def _opens_a_stream(content: bytearray) -> bool:
    return content[:1024].removeprefix(codecs.BOM_UTF8).lstrip().startswith(_STREAM_OPENINGS)
