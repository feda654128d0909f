"""A model endpoint on loopback that follows scripts, in all four wire formats.

    def script(asked):                       # a function of the request alone, so resumes are repeatable
        return Says(calls=[("bash", {"command": "ls"})]) if asked.turn == 0 else "done"

    with Endpoint({"careful": script}) as endpoint:
        table = endpoint.agent("careful", "anthropic")     # for a sweep; endpoint.toml(...) gives it as text
        ...
        assert endpoint.served().total == ...

A request for a stream gets one, which `Says.edit_stream` can break or stall.
It refuses what real servers refuse, and keeps its own count of what it billed. As a process of its own, run
`python -m support.endpoint MODULE:SCRIPTS` in `tests/`: it prints its URL, and GET /served gives the counts.
"""

import argparse
import asyncio
import json
import pkgutil
import resource
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from aiohttp import web

from markethall.results.records import Usage
from support.endpoint_formats import FORMATS
from support.endpoint_script import Asked, Invalid, Message, Says, tokens
from support.endpoint_streams import EVENTS, framed

__all__ = ["FORMATS", "PRICE", "Asked", "Endpoint", "Fault", "Message", "Says", "Served"]

PRICE = {"input": 1.0, "output": 4.0, "cache_read": 0.1, "cache_write": 1.25}
CACHED_PREFIXES = 500_000


@dataclass(frozen=True)
class Fault:
    """An answer that is not a reply, and is not counted as served."""

    status: int = 500
    body: object = None
    """Bytes go as they are, text as the message of an error, anything else as JSON."""
    retry_after: float | None = None
    headers: Mapping = field(default_factory=dict)
    hang_up: bool = False
    latency: float = 0.0


@dataclass(frozen=True)
class Served:
    calls: int = 0
    usage: Usage = field(default_factory=Usage)

    @property
    def total(self):
        return self.usage.total

    def __add__(self, other):
        return Served(self.calls + other.calls, self.usage + other.usage)


class Endpoint:
    """`scripts` maps model names to functions of an Asked, or is one function for every model.

    A script returns Says, plain text or a Fault. With `key`, any other key gets a 401 that echoes it. With
    `window`, a longer prompt gets the format's own overflow error. `keep` is how many requests `asked` holds.
    """

    def __init__(
        self, scripts, *, latency=0.0, key=None, window=None, cache=True, keep=200, host="127.0.0.1", port=0
    ):
        self.scripts, self.latency, self.key, self.window, self.cache = scripts, latency, key, window, cache
        self.host, self.port = host, port
        self.streams = True
        """Set it to False to answer a request for a stream with plain JSON."""
        self.stream_headers = {}
        self.asked = deque(maxlen=keep)
        self.statuses = Counter()
        self.invalid = []
        """Why each request that broke a rule of its format was refused."""
        self.in_flight = self.most_in_flight = 0
        self._served = defaultdict(Served)
        self._faults = defaultdict(deque)
        self._prefixes = set()
        self._thread = None

    @property
    def url(self):
        return f"http://{self.host}:{self.port}/v1"

    def agent(self, model, format="chat", **settings):
        """An agent's table for a sweep, without its name."""
        return {"model": FORMATS[format].prefix + model, "base_url": self.url, "price": PRICE} | settings

    def toml(self, model, format="chat", name=None, **settings):
        table = self.agent(model, format, **settings)
        lines = [f"{key} = {_toml(value)}" for key, value in table.items() if value is not None]
        return "\n".join([f"[agents.{json.dumps(name or model)}]", *lines, ""])

    def served(self, model=None):
        """Calls count from when they arrive, as a provider bills them, whether or not the caller waits."""
        return self._served[model] if model else sum(list(self._served.values()), Served())

    def fail(self, fault, times=1, model=None):
        """Answer the next requests, for one model or for any, with a fault."""
        self._faults[model].extend([fault] * times)

    def start(self):
        """After a stop, it comes back on the same port with its counts."""
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65536) if hard > 0 else 10240, hard))
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result(20)
        return self

    def stop(self):
        """Calls in flight are cut off."""
        if self._thread:
            asyncio.run_coroutine_threadsafe(self._close(), self._loop).result(20)
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join(20)
            self._loop.close()
            self._thread = None

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    async def _listen(self):
        app = web.Application(client_max_size=2**26)
        app.add_routes([web.post("/{path:.*}", self._handle), web.get("/served", self._report)])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, self.host, self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]

    async def _close(self):
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        await self._runner.cleanup()

    async def _report(self, _):
        served = self.served()
        return web.json_response(
            {"calls": served.calls, "most_in_flight": self.most_in_flight} | asdict(served.usage)
        )

    async def _handle(self, request):
        format = next((f for f in FORMATS.values() if _unstreamed(request.path).endswith(f.path)), None)
        if format is None:
            return web.Response(status=404, text="no such route")
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            answer, latency = self._answer(format, request, await request.content.read())
            if latency:
                await asyncio.sleep(latency)
        finally:
            self.in_flight -= 1
        if isinstance(answer, list):
            self.statuses[200] += 1
            return await _play(request, answer, self.stream_headers)
        if not isinstance(answer, Fault):
            self.statuses[200] += 1
            return web.Response(body=answer, content_type="application/json")
        self.statuses[answer.status] += 1
        if answer.hang_up:
            request.transport.abort()
        return _fault_response(format, answer)

    def _answer(self, format, request, content):
        key = request.headers.get(format.key_header, "").removeprefix("Bearer ")
        if self.key is not None and key != self.key:
            return Fault(401, f"Incorrect API key provided: {key}"), 0
        try:
            asked = format.read(json.loads(content.decode()), _unstreamed(request.path), request.headers)
        except (Invalid, ValueError, LookupError, TypeError) as error:
            self.invalid.append(repr(error))
            return Fault(400, f"invalid request: {error!r}"), 0
        asked.url = str(request.rel_url)
        asked.stream = bool(asked.body.get("stream")) or request.query.get("alt") == "sse"
        self.asked.append(asked)
        script = self.scripts if callable(self.scripts) else self.scripts.get(asked.model)
        if script is None:
            return Fault(404, f"The model {asked.model} does not exist"), 0
        if self.window and asked.prompt_tokens > self.window:
            return Fault(400, format.overflow.format(sent=asked.prompt_tokens, window=self.window)), 0
        faults = self._faults[asked.model] or self._faults[None]
        says = faults.popleft() if faults else script(asked)
        if isinstance(says, Fault):
            return says, says.latency
        says = (Says(says) if isinstance(says, str) else says).within(asked.max_tokens)
        usage = says.usage or self._meter(asked, says)
        self._served[asked.model] += Served(1, usage)
        body = format.write(asked, says, usage)
        body = says.edit(body) or body if says.edit else body
        latency = self.latency if says.latency is None else says.latency
        if not asked.stream or not self.streams:
            return json.dumps(body).encode(), latency
        events = EVENTS[asked.format](body, asked.body)
        events = says.edit_stream(events) if says.edit_stream else events
        return [framed(asked.format, event) for event in events], latency

    def _meter(self, asked, says):
        """A prefix cache: automatic, or for Anthropic only up to the marks that a request sets."""
        prefixes, output = asked.prefixes, min(tokens(says.size), asked.max_tokens)
        marks = range(len(prefixes)) if asked.cache_marks is None else asked.cache_marks
        if not self.cache or not marks:
            return Usage(asked.prompt_tokens, 0, 0, output)
        read = next((prefixes[i][1] for i in reversed(marks) if prefixes[i][0] in self._prefixes), 0)
        written = 0 if asked.cache_marks is None else prefixes[marks[-1]][1] - read
        if len(self._prefixes) > CACHED_PREFIXES:
            self._prefixes.clear()
        self._prefixes.update(prefixes[i][0] for i in marks)
        return Usage(asked.prompt_tokens - read - written, read, written, output)


def _unstreamed(path):
    return path.replace(":streamGenerateContent", ":generateContent")


async def _play(request, pieces, headers):
    """Bytes are sent, a number is a silence of that many seconds, and None hangs up."""
    response = web.StreamResponse(headers={"content-type": "text/event-stream", **headers})
    await response.prepare(request)
    for piece in pieces:
        if piece is None:
            request.transport.abort()
            break
        await (response.write(piece) if isinstance(piece, bytes) else asyncio.sleep(piece))
    return response


def _fault_response(format, fault):
    body = fault.body
    if body is None or isinstance(body, str):
        body = format.error(fault.status, body or f"scripted fault {fault.status}")
    wait = {} if fault.retry_after is None else {"Retry-After": f"{fault.retry_after:g}"}
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return web.Response(
        status=fault.status, body=content, headers={**fault.headers, **wait}, content_type="application/json"
    )


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value)


def main():
    parser = argparse.ArgumentParser(description="Serve scripts until interrupted.")
    parser.add_argument("scripts", help="MODULE:NAME of a script, or of a table of them")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0.0)
    parser.add_argument("--seconds", type=float, default=3600.0, help="stop after this long")
    given = parser.parse_args()
    scripts = pkgutil.resolve_name(given.scripts)
    with Endpoint(scripts, latency=given.latency, host=given.host, port=given.port, keep=0) as endpoint:
        print(endpoint.url, flush=True)
        threading.Event().wait(given.seconds)


if __name__ == "__main__":
    main()
