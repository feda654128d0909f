"""Make what a model, a server or a tool wrote safe to store and to send again."""

import json
import math
import re
from typing import Any
from urllib.parse import quote

from markethall.workloads.models import constants

_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot hold and providers refuse."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def clean_text(text: str) -> str:
    """Replace lone surrogates, and also NULs, which commands and many databases cannot hold."""
    return encodable(text).replace("\0", "\ufffd")


def clean_json(value: Any, *, keep_nul: bool = False, depth: int = constants.JSON_DEPTH) -> Any:
    """Return the same data with clean text. NaN, infinity and what is nested too deep become null."""
    if isinstance(value, str):
        return encodable(value) if keep_nul else clean_text(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if not isinstance(value, dict | list):
        return value
    if not depth:
        return None
    if isinstance(value, list):
        return [clean_json(item, keep_nul=keep_nul, depth=depth - 1) for item in value]
    return {
        clean_text(key): clean_json(item, keep_nul=keep_nul, depth=depth - 1) for key, item in value.items()
    }


def scrubbed(text: str, *keys: str | None) -> str:
    """Return the text with `[key]` in place of each key, also where JSON or a URL has escaped it."""
    spellings: set[str] = set()
    for key in filter(None, keys):
        escaped = json.dumps(key)[1:-1]
        spellings |= {key, escaped, escaped.replace("/", "\\/"), quote(key, safe="")}
    # The longest goes first, since one key may be the start of another.
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, "[key]")
    return text


def compact(value: Any) -> str:
    """Return strict JSON with no spaces."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
