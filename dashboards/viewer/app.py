"""The viewer's routes and guards. It reads the run's store and our own assets: no URL names a file."""

import functools
import hashlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from markethall.dashboards.drawing.pages import (
    asset,
    content_policy,
    environment,
    inline_policy,
    page_scripts,
    plotly_script,
    policy_hash,
    slug,
)
from markethall.dashboards.report.page import render_page
from markethall.dashboards.report.sources import read_sources
from markethall.dashboards.viewer.compare import compare_view
from markethall.dashboards.viewer.health import health_view
from markethall.dashboards.viewer.listing import listing_view
from markethall.dashboards.viewer.navigation import Query, View, link
from markethall.dashboards.viewer.saved import file_name, render_trial
from markethall.dashboards.viewer.trial import find_trial, trial_view
from markethall.results.errors import InputError
from markethall.results.store.database import StoreError
from markethall.results.store.lock import is_locked
from markethall.results.store.run import Run

HOSTS = ("127.0.0.1", "localhost")
"""Any other name may be a stranger's, pointed at this machine to read the run from a web page."""

_HERE = "markethall.dashboards.viewer"
_ASSETS: Mapping[str, Callable[[], str]] = {
    "plotly.js": plotly_script,
    "viewer.js": lambda: "\n".join([asset("charts.js"), asset("page.js"), asset("live.js", _HERE)]),
    "viewer.css": lambda: asset("style.css") + asset("viewer.css", _HERE),
}
_POLICY = {
    "script-src": "'self'",
    # Plotly adds an empty style element, and fills it through the object model.
    "style-src": f"'self' {policy_hash('')}",
    "connect-src": "'self'",
    "form-action": "'self'",
}
_NO_FRAMES = {"frame-ancestors": "'none'"}
_HEADERS = {
    "content-security-policy": content_policy(_POLICY | _NO_FRAMES),
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


def create_app(folder: Path) -> Starlette:
    """Raises InputError unless `folder` holds a run."""
    Run(folder).close()
    pages = _Pages(folder)
    routes = [
        Route("/", pages.of(health_view)),
        Route("/trials", pages.of(listing_view)),
        Route("/trials/{trial}", pages.of(trial_view)),
        Route("/trials/{trial}/page", pages.saved),
        Route("/trials/{trial}/{tab}", pages.of(trial_view)),
        Route("/trials/{trial}/files/{name:path}", pages.attachment),
        Route("/compare", pages.of(compare_view)),
        Route("/report", pages.report),
        Route("/static/{name}", _static),
    ]
    only_our_hosts = Middleware(TrustedHostMiddleware, allowed_hosts=HOSTS)
    return Starlette(
        routes=routes,
        middleware=[Middleware(BaseHTTPMiddleware, _with_headers), only_our_hosts],
        exception_handlers=dict.fromkeys((HTTPException, InputError, StoreError), pages.problem),
    )


class _Pages:
    """The handlers of the routes. Each request opens the store afresh, so it sees the latest commit."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def of(self, view: Callable[..., View]) -> Callable[[Request], Response]:
        def respond(request: Request) -> Response:
            with Run(self._folder) as run:
                return self._render(request, view(run, dict(request.query_params), **request.path_params))

        return respond

    def attachment(self, request: Request) -> Response:
        """Always a download: an agent wrote it, so no browser may interpret it."""
        name = request.path_params["name"]
        with Run(self._folder) as run:
            content = run.attachment(find_trial(run, request.path_params["trial"]).trial_id, name)
        if content is None:
            raise HTTPException(404, f"This trial has no file named {name!r}.")
        saved_as = ".".join(slug(part) for part in name.split("."))
        headers = {"content-disposition": f'attachment; filename="{saved_as}"'}
        return Response(content, headers=headers, media_type="application/octet-stream")

    def saved(self, request: Request) -> Response:
        with Run(self._folder) as run:
            record = find_trial(run, request.path_params["trial"])
            headers = {"content-disposition": f'attachment; filename="{file_name(record)}"'}
            return HTMLResponse(render_trial(run, record), headers=headers)

    def report(self, request: Request) -> Response:
        headers = {"content-security-policy": content_policy(inline_policy(page_scripts()) | _NO_FRAMES)}
        return HTMLResponse(render_page(read_sources([self._folder])), headers=headers)

    def problem(self, request: Request, error: Exception) -> Response:
        title, message, status = "The run cannot be read", str(error), 503
        if isinstance(error, HTTPException):
            title, message, status = "That cannot be shown", error.detail, error.status_code
        return self._render(request, View("problem.html", title, {"message": message}), status)

    def _render(self, request: Request, view: View, status: int = 200) -> Response:
        query: Query = dict(request.query_params)
        shared: dict[str, Any] = {
            "title": view.title,
            "run_name": self._folder.resolve().name,
            "live": is_locked(self._folder),
            "path": request.url.path,
            "query": query,
            "link": link,
            "here": functools.partial(link, request.url.path, query),
            "static": _static_address,
            "unwanted_styles": _map_style_ids(),
        }
        return HTMLResponse(
            environment(_HERE).get_template(view.template).render(shared | view.values), status
        )


@functools.cache
def _static_address(name: str) -> str:
    """It changes with the content, so browsers may keep the content for good."""
    return f"/static/{name}?v={hashlib.sha256(_ASSETS[name]().encode()).hexdigest()[:12]}"


@functools.cache
def _map_style_ids() -> list[str]:
    """Plotly adds inline styles for maps, which the policy would refuse, unless their ids are taken."""
    return re.findall(r'getElementById\("([0-9a-f]{64})"\)', plotly_script())


def _static(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _ASSETS:
        raise HTTPException(404)
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    return Response(
        _ASSETS[name](), headers={"cache-control": "max-age=31536000, immutable"}, media_type=kind
    )


async def _with_headers(request: Request, respond: RequestResponseEndpoint) -> Response:
    """Add the security headers to a response that has not set its own."""
    response = await respond(request)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response
