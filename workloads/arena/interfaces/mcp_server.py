"""A shop as a Model Context Protocol server."""

import secrets
import socket
from collections.abc import Awaitable, Callable, Iterable
from importlib import metadata
from typing import Any

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from markethall.workloads.arena.play.toolbox import shown
from markethall.workloads.arena.tools import Tool

LOOPBACK = "127.0.0.1"
SHUTDOWN_SECONDS = 3

_BRIEFING_TOOL = types.Tool(
    name="get_briefing",
    description="The rules of the game and how it is scored. Read it first.",
    input_schema={"type": "object", "properties": {}},
    annotations=types.ToolAnnotations(read_only_hint=True),
)
"""Not every client shows its model a server's instructions."""


def shop_server(
    call: Callable[[str, object], Awaitable[dict[str, Any]]], briefing: str, offered: Iterable[Tool]
) -> Server[Any]:
    """`call` runs on the event loop, so calls that arrive together are made one at a time."""
    tools = [_BRIEFING_TOOL] + [
        types.Tool(
            name=tool.name,
            description=tool.description,
            input_schema=tool.parameters,
            annotations=types.ToolAnnotations(read_only_hint=tool.read_only, open_world_hint=False),
        )
        for tool in offered
    ]

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name == _BRIEFING_TOOL.name:
            return types.CallToolResult(content=[types.TextContent(text=briefing)])
        result = await call(params.name, params.arguments)
        return types.CallToolResult(
            content=[types.TextContent(text=shown(result))],
            structured_content=result,
            is_error="error" in result,
        )

    return Server(
        "markethall-arena",
        version=metadata.version("markethall"),
        instructions=briefing,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def over_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


async def over_http(server: Server[Any], listener: socket.socket, token: str) -> None:
    """Until it is interrupted. The SDK refuses a foreign Host or Origin, and bounds a request's size."""
    app = server.streamable_http_app(host=LOOPBACK, json_response=True, stateless_http=True)
    config = uvicorn.Config(
        _requiring(token, app), log_level="warning", ws="none", timeout_graceful_shutdown=SHUTDOWN_SECONDS
    )
    await uvicorn.Server(config).serve([listener])


def _requiring(token: str, app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode(), token.encode()):
                challenge = {"WWW-Authenticate": "Bearer"}
                await PlainTextResponse("Send Authorization: Bearer TOKEN", 401, challenge)(
                    scope, receive, send
                )
                return
        await app(scope, receive, send)

    return guarded
