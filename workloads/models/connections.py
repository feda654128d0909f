"""One pool of connections for all the conversations on an event loop."""

import asyncio
import functools
import ipaddress
import re
import socket
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

import aiohttp

from markethall.workloads.models import constants


@dataclass
class _Pool:
    """An HTTP session and the number of conversations that use it."""

    session: aiohttp.ClientSession
    users: int = 0


_pools: dict[asyncio.AbstractEventLoop, _Pool] = {}


@asynccontextmanager
async def shared_session() -> AsyncIterator[aiohttp.ClientSession]:
    """Lend this event loop's HTTP session, which closes when its last user leaves.

    It keeps no cookies, and reads no credentials from the machine.
    """
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        connector = aiohttp.TCPConnector(
            limit=constants.CONNECTIONS,
            keepalive_timeout=constants.IDLE_CONNECTION_SECONDS,
            socket_factory=_socket,
        )
        _pools[loop] = _Pool(aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar()))
    pool = _pools[loop]
    pool.users += 1
    try:
        yield pool.session
    finally:
        pool.users -= 1
        if not pool.users:
            del _pools[loop]
            await pool.session.close()


def _socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Probes keep gateways from dropping a connection that is silent while a model reasons."""
    opened = socket.socket(*address[:3])
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if hasattr(socket, "TCP_KEEPIDLE"):
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, constants.KEEPALIVE_PROBE_SECONDS)
    return opened


@dataclass(frozen=True)
class Proxy:
    """A proxy that requests go through."""

    url: str
    """With any password, so it is never shown."""
    name: str
    """Its scheme, host and port."""
    password: str


@functools.lru_cache(maxsize=256)
def proxy_for(url: str) -> Proxy | None:
    """Return the proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY name for a URL. This machine needs none."""
    parts = urlsplit(url)
    if _is_this_machine(parts.hostname or "") or urllib.request.proxy_bypass(parts.netloc):
        return None
    given = urllib.request.getproxies().get(parts.scheme, "").strip()
    return _read_proxy(given) if given else None


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("localhost", socket.gethostname().lower()) or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _read_proxy(given: str) -> Proxy:
    """As with curl, the scheme may be left out. A password may hold characters that a URL must escape."""
    scheme, _, rest = given.partition("://") if re.match(r"\w+://", given) else ("http", "", given)
    sign_in, at, host = rest.rstrip("/").rpartition("@")
    user, colon, password = map(unquote, sign_in.partition(":"))
    url = f"{scheme}://{quote(user, safe='')}{colon}{quote(password, safe='')}{at}{host}"
    return Proxy(url, f"{scheme}://{host}", password)
