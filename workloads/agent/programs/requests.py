"""Turn the bytes that a program posted into a request that may be sent and can be metered."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from markethall.workloads.agent.programs.dialects.base import Dialect, RejectedError, Said
from markethall.workloads.agent.programs.sizes import Shape
from markethall.workloads.models import constants
from markethall.workloads.models.cleaning import compact
from markethall.workloads.models.formats.base import Format
from markethall.workloads.models.json_values import Json, as_count, merged
from markethall.workloads.models.messages import Request, User

_PASSED_HEADERS = ("anthropic-beta", "anthropic-version", "openai-beta")
_LEFT_TO_THE_PROGRAM = ("store", "include", "prompt_cache_key")
"""Our own loop sets these to suit itself. They are no settings of the agent's."""


@dataclass(frozen=True)
class ProgramRequest:
    """A program's request, without what the gateway takes out."""

    dialect: Dialect
    format: Format
    body: Json
    headers: Mapping[str, str]
    stream: bool
    max_tokens: int
    """The program's own limit on output, or the agent's if that is lower or the program gave none."""
    removed: frozenset[str]
    shape: Shape
    said: Said

    def encoded(self, max_tokens: int) -> bytes:
        """Return the body to send, with the agent's model and settings and this limit on output."""
        agent, body = self.format.agent, dict(self.body)
        self.dialect.give_way(body, agent, max_tokens)
        settings = self.format.settings(Request("", (), (User(""),), max_tokens))
        ours = {name: value for name, value in settings.items() if name not in _LEFT_TO_THE_PROGRAM}
        if self.stream:
            ours |= self.format.stream_settings()
        return compact(merged(merged(body, ours), agent.extra or {})).encode(errors="replace")


def read_request(
    dialect: Dialect, api_format: Format, path: str, headers: Mapping[str, str], content: bytes
) -> ProgramRequest:
    """Raises RejectedError for a request that is not JSON, or that could not be held to a reservation."""
    agent = api_format.agent
    try:
        body = json.loads(content)
        if not isinstance(body, dict):
            raise ValueError("it is not an object")
        named = body.get("model", agent.model_name)
        removed = dialect.confine(body)
        if named != agent.model_name:
            removed.add("model")
        limit = max(as_count(dialect.take_limit(body)) or agent.max_tokens, dialect.least_limit)
        shape, said = Shape.of(body, dialect.count_media(body)), dialect.read(body)
    except (ValueError, RecursionError) as error:
        raise RejectedError(f"the body must be a JSON object: {error}") from None
    return ProgramRequest(
        dialect,
        api_format,
        body,
        _passed_on(headers, api_format),
        dialect.wants_stream(body, path),
        min(limit, agent.max_tokens),
        frozenset(name[: constants.NAME_CHARACTERS] for name in removed),
        shape,
        said,
    )


def _passed_on(headers: Mapping[str, str], api_format: Format) -> dict[str, str]:
    """Return the program's headers that the endpoint needs. Its betas are added to the agent's."""
    passed = {name: headers[name] for name in _PASSED_HEADERS if name in headers and headers[name].isascii()}
    for name, ours in api_format.headers().items():
        if name in passed and name.endswith("-beta"):
            passed[name] = ",".join(dict.fromkeys(re.split(r"\s*,\s*", f"{passed[name]},{ours}")))
    return passed
