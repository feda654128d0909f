"""Make what a model, a server or a tool wrote safe to store and to send again."""

import functools
import json
import math
import re
from typing import Any
from urllib.parse import quote

from markethall.workloads.models import constants
from markethall.workloads.models.secrets import Secrets

_SURROGATE = re.compile("[\ud800-\udfff]")
_SHORTEST_KEY = 4
"""Anything shorter is a placeholder and no secret."""
_SHORTEST_LONG_KEY = 12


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


def scrubbed(text: str, *keys: str | None, only_long: bool = False) -> str:
    """Return the text with `[key]` in place of each key, also where JSON or a URL has escaped it.

    A short key, such as a local server's `EMPTY`, may be an ordinary word or part of one. It goes only where
    it stands alone, and with `only_long`, which is for a model's own words, it stays. To scrub a text twice
    is the same as to scrub it once.
    """
    for spelling, alone in _spellings(keys):
        if spelling not in text:
            continue
        if alone is None:
            text = text.replace(spelling, "[key]")
        elif not only_long:
            text = alone.sub("[key]", text)
    return text


@functools.lru_cache(maxsize=1024)
def _spellings(keys: tuple[str | None, ...]) -> list[tuple[str, re.Pattern[str] | None]]:
    """Each way to write a key, with the pattern that finds it standing alone if the key is short."""
    found: dict[str, re.Pattern[str] | None] = {}
    for key in (text for packed in keys for text in Secrets.unpack(packed).texts()):
        if len(key) < _SHORTEST_KEY:
            continue
        escaped = json.dumps(key)[1:-1]
        for spelling in (key, escaped, escaped.replace("/", "\\/"), quote(key, safe="")):
            is_long = len(key) >= _SHORTEST_LONG_KEY
            found[spelling] = None if is_long else re.compile(rf"(?<!\w){re.escape(spelling)}(?!\w)")
    # The longest goes first, since one key may be the start of another.
    return sorted(found.items(), key=lambda item: len(item[0]), reverse=True)


def compact(value: Any) -> str:
    """Return strict JSON with no spaces."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
