"""A view's state is all in its URL. These read it from there, and write it back."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar
from urllib.parse import urlencode

from starlette.exceptions import HTTPException

T = TypeVar("T")
Query = Mapping[str, str]

LAST = "last"
"""As a page or a day, it follows a live run."""
_MOST_DIGITS = 12


@dataclass(frozen=True)
class View:
    """A page to draw: its template, its title and the template's values."""

    template: str
    title: str
    values: dict[str, Any]


def link(path: str, query: Query | None = None, **changes: object) -> str:
    """The address of a page with changes to its query. A change to None drops the key."""
    kept = {key: value for key, value in {**(query or {}), **changes}.items() if value not in (None, "")}
    return f"{path}?{urlencode(kept, errors='replace')}" if kept else path


def number_in(query: Query, key: str, first: int, last: int) -> int:
    """The query's number for a key, or `first`. It is clamped, since a live run's ranges move."""
    text = query.get(key) or str(first)
    if text == LAST:
        return last
    if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
        raise HTTPException(400, f"{key} must be a whole number or {LAST!r}, not {text!r}.")
    return min(max(int(text), first), last)


def choice_in(query: Query, key: str, choices: Collection[str]) -> str:
    """The query's value for a key, which must be one of the choices. It is empty if the key is absent."""
    text = query.get(key, "")
    if text and text not in choices:
        raise HTTPException(400, f"{key} must be one of {', '.join(choices)}; not {text!r}.")
    return text


@dataclass(frozen=True)
class Pager:
    """One page of a long list."""

    number: int
    pages: int
    size: int
    total: int

    @classmethod
    def of(cls, query: Query, total: int, size: int) -> Self:
        pages = max(1, math.ceil(total / size))
        return cls(number_in(query, "page", 1, pages), pages, size, total)

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def stop(self) -> int:
        return min(self.start + self.size, self.total)

    def cut(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.start : self.stop]
