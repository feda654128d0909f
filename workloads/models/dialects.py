"""The table of servers' dialects, `data/dialects.toml`, as typed rows.

Many servers speak each format, and they differ in how they report errors, usage, endings and reasoning.
All that we know of those differences is in the table, and the code that reads replies knows no server.
"""

import functools
import re
import tomllib
from dataclasses import dataclass
from importlib import resources
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, TypeAdapter

from markethall.results.records import RefusalKind

Pattern = Annotated[
    re.Pattern[str], BeforeValidator(lambda text: re.compile(text.replace("\n", ""), re.IGNORECASE))
]
"""A regular expression that ignores case. In the table it may be spread over several lines."""

ErrorMeaning = RefusalKind | Literal["overflow", "malformed_call", "blocked", "no_stream", "user_after_tool"]
"""Beside the kinds of refusal, an error may mean:

- `overflow`: the server says that the request does not fit its window. The loop checks the claim.
- `malformed_call`: the model wrote a tool call that the server could not read.
- `blocked`: the provider's content policy stopped this one request.
- `no_stream`, `user_after_tool`: the server refuses a form of request that the client can do without.
"""

FinishMeaning = Literal["complete", "length", "refusal", "fault", "calls", "malformed_call"]
"""`fault` is the provider's failure, and `calls` promises that the reply holds tool calls."""


@dataclass(frozen=True, kw_only=True)
class Row:
    """What every row has."""

    servers: tuple[str, ...]
    """Who speaks so: providers, serving programs, or the model families whose templates do."""
    example: Any = None
    """What the tests send to play this row."""


@dataclass(frozen=True, kw_only=True)
class ErrorRow(Row):
    """A wording of an error. Its example is a status, and a message or a whole body."""

    means: ErrorMeaning
    says: Pattern
    """Searched for in the body. A group named `window` captures the window that an overflow states."""
    statuses: tuple[int, ...] = ()
    """The row holds only for these. With none, it holds for any."""


@dataclass(frozen=True, kw_only=True)
class FinishRow(Row):
    """Finish reasons of one format that mean the same."""

    format: str
    means: FinishMeaning
    reasons: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class UsageRow(Row):
    """Where a usage block keeps the counts that are not standard, as dotted paths."""

    read: str = ""
    written: str = ""
    reasoning: str = ""


@dataclass(frozen=True, kw_only=True)
class ReasoningField(Row):
    """A field of a message that holds reasoning, or its signature."""

    field: str
    even_if_empty: bool = False
    """The server refuses a history in which a tool call has lost the field."""


@dataclass(frozen=True, kw_only=True)
class ReasoningTags(Row):
    """The tags that open and close reasoning inside a reply's text."""

    tags: tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class CallInText(Row):
    """A chat template's markup for a tool call. The group `name` captures the tool."""

    says: Pattern


@dataclass(frozen=True, kw_only=True)
class HangUp(Row):
    """A server that drops the connection after a stream, without saying that it will."""

    says: Pattern
    """Searched for in its `Server` header."""


@dataclass(frozen=True)
class Dialects:
    """The whole table."""

    errors: tuple[ErrorRow, ...]
    finishes: tuple[FinishRow, ...]
    usage: tuple[UsageRow, ...]
    reasoning_fields: tuple[ReasoningField, ...]
    reasoning_tags: tuple[ReasoningTags, ...]
    calls_in_text: tuple[CallInText, ...]
    hang_ups: tuple[HangUp, ...]

    def finish(self, api_format: str, reason: str) -> FinishMeaning:
        """Return what a finish reason means in the format of that name."""
        rows = (row for row in self.finishes if row.format == api_format and reason in row.reasons)
        return next((row.means for row in rows), "complete")


@functools.cache
def dialects() -> Dialects:
    """Return the table, which is read once."""
    text = (resources.files(__package__) / "data" / "dialects.toml").read_text("utf-8")
    return TypeAdapter(Dialects).validate_python(tomllib.loads(text))
