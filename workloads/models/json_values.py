"""Lenient readers for JSON that may have any shape, and helpers that build it."""

from collections.abc import Mapping
from typing import Any

from markethall.workloads.models import constants

Json = dict[str, Any]


def as_dict(value: Any) -> Json:
    """Return a JSON object as it is, and anything else as an empty one."""
    return value if isinstance(value, dict) else {}


def as_dicts(value: Any) -> list[Json]:
    """Return the objects in a JSON list, and none for anything else."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: Any) -> str:
    """Return a string as it is, and anything else as an empty one."""
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int | None:
    """Return a count of tokens, or None for a value that cannot be one."""
    usable = type(value) in (int, float) and 0 <= value <= constants.LARGEST_COUNT
    return int(value) if usable else None


def without_none(fields: Json) -> Json:
    """Return the fields that have a value."""
    return {name: value for name, value in fields.items() if value is not None}


def merged(ours: Json, theirs: Mapping[str, Any]) -> Json:
    """Merge two objects, and the objects inside them. Any other value of theirs replaces ours."""
    both = dict(ours)
    for key, value in theirs.items():
        both[key] = merged(both[key], value) if isinstance(value, dict) and as_dict(both.get(key)) else value
    return both
