"""The HTTP server that one trial's program talks to. It answers only to that trial's token."""

import asyncio
import hashlib
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from markethall.workloads.agent.programs.dialects.base import Dialect, RejectedError
from markethall.workloads.agent.programs.gateway import TRIAL_IS_OVER, Answer, Gateway
from markethall.workloads.agent.programs.requests import ProgramRequest, read_request
from markethall.workloads.agent.programs.stopping import Stop
from markethall.workloads.models.formats.base import Format

if TYPE_CHECKING:
    from markethall.workloads.agent.programs.tools import ServedTools

REQUEST_BYTES = 32 * 2**20
_HELD_BYTES = 256 * 2**20
"""Of all the requests that one trial has under way."""
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
_KEEP_ALIVE_SECONDS = 24 * 3600


class ProgramServer:
    """Routes a program's requests: model calls to the gateway, and MCP to the tools."""

    def __init__(
        self,
        formats: Mapping[Dialect, Format],
        gateway: Gateway,
        tools: "ServedTools | None",
        stop: Stop,
        before_call: Callable[[ProgramRequest], None],
    ) -> None:
        self.token = f"trial-{secrets.token_hex(24)}"
        self.mcp_path = f"/mcp/{self.token}"
        self.last_rejection = ""
        """Why the latest request that never reached the endpoint was turned away."""
        self._formats, self._gateway, self._tools = formats, gateway, tools
        self._stop, self._before_call = stop, before_call
        self._mcp: ASGIApp | None = None
        self._held_bytes = 0
        self._abandoned: dict[bytes, asyncio.Task[Answer]] = {}

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[int]:
        """Serve on a free port of the worker's loopback, and give its number."""
        async with AsyncExitStack() as stack:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            config = uvicorn.Config(
                self.__call__,
                interface="asgi3",
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=1,
            )
            server, ready = _Server(config), asyncio.Event()
            serving = asyncio.create_task(self._serve(server, listener, ready))
            try:
                await ready.wait()
                yield listener.getsockname()[1]
            finally:
                server.should_exit = True
                await serving

    async def _serve(self, server: uvicorn.Server, listener: socket.socket, ready: asyncio.Event) -> None:
        """It is a task of its own, since the MCP library would wrap the session's errors in a group."""
        async with AsyncExitStack() as stack:
            try:
                if self._tools:
                    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

                    manager = StreamableHTTPSessionManager(self._tools.server(), None, True, stateless=True)
                    await stack.enter_async_context(manager.run())
                    self._mcp = manager.handle_request
            finally:
                ready.set()
            await server.serve([listener])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if self._mcp and request.method == "POST" and _same(scope["path"], self.mcp_path):
            await self._mcp(scope, receive, send)
            return
        try:
            answer = await self._route(request)
        except ClientDisconnect:
            return
        is_json = answer.content.lstrip()[:1] in (b"{", b"[") or answer.status != 200
        kind = "application/json" if is_json else "text/event-stream"
        await Response(answer.content, answer.status, media_type=kind)(scope, receive, send)

    async def _route(self, request: Request) -> Answer:
        path = request.scope["path"]
        if self._mcp and _same(path, self.mcp_path):
            return Answer.error(405, "the tools take only POST")
        dialect = next((one for one in self._formats if one.path.search(path)), None)
        if dialect is None or request.method != "POST":
            served = " and ".join(dialect.name for dialect in self._formats)
            return self._reject(404, f"only {served} requests are served, not {request.method} {path[:200]}")
        keys = [request.headers.get(name, "").removeprefix("Bearer ") for name in _KEY_HEADERS]
        if not any(_same(key, self.token) for key in [*keys, request.query_params.get("key", "")]):
            return self._reject(401, f"the key is not this trial's; send the one in {dialect.key_variable}")
        content = bytearray()
        try:
            async for chunk in request.stream():
                content += chunk
                self._held_bytes += len(chunk)
                if len(content) > REQUEST_BYTES:
                    return self._reject(413, f"a request may have {REQUEST_BYTES >> 20} MB")
                if self._held_bytes > _HELD_BYTES:
                    return self._reject(429, f"the requests under way may have {_HELD_BYTES >> 20} MB in all")
            return await self._call(dialect, request, bytes(content))
        except RejectedError as error:
            self._gateway.refuse(str(error))
            return self._reject(400, str(error))
        finally:
            self._held_bytes -= len(content)

    async def _call(self, dialect: Dialect, request: Request, content: bytes) -> Answer:
        """A program that gives up waiting and asks again gets the first call's reply, and pays once."""
        path = request.scope["path"]
        key = hashlib.sha256(path.encode() + content).digest()
        task = self._abandoned.pop(key, None)
        if task is None:
            asked = read_request(dialect, self._formats[dialect], path, request.headers, content)
            self._before_call(asked)
            if self._stop:
                return TRIAL_IS_OVER
            task = self._stop.start(self._gateway.answer(asked))
        hanging_up = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([task, hanging_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hanging_up.cancel()
        if not task.done():
            self._abandoned[key] = task
            await asyncio.wait([task])  # Its bytes are held until then.
            raise ClientDisconnect
        return TRIAL_IS_OVER if task.cancelled() or task.exception() else task.result()

    def _reject(self, status: int, message: str) -> Answer:
        self.last_rejection = message
        return Answer.error(status, message)


class _Server(uvicorn.Server):
    """A server that leaves the process's signals to the worker."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
