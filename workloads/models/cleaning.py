"""Make what a model, a server or a tool wrote safe to store and to send again."""

import json
import math
import re
from typing import Any
from urllib.parse import quote

from markethall.workloads.agent.notices import notice
from markethall.workloads.models import constants

_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot hold and providers refuse."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def clean_text(text: str) -> str:
    """Also replace NULs, which commands and many databases cannot hold."""
    return encodable(text).replace("\0", "\ufffd")


def clean_json(value: Any, *, keep_nul: bool = False, depth: int = constants.JSON_DEPTH) -> Any:
    """The same data with clean text. NaN, infinity and what is nested too deep become null."""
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


def clipped(text: str) -> str:
    """A tool's output as the model gets it: clean, and only its head and tail when it is too long."""
    excess = len(text) - constants.TOOL_OUTPUT_CHARACTERS
    if excess > 0:
        half = constants.TOOL_OUTPUT_CHARACTERS // 2
        text = text[:half] + notice("clipped", count=excess) + text[-half:]
    return clean_text(text)


def scrubbed(text: str, key: str | None) -> str:
    """Take out the key, also as JSON and URLs spell it."""
    if key:
        escaped = json.dumps(key)[1:-1]
        for spelling in {key, escaped, escaped.replace("/", "\\/"), quote(key, safe="")}:
            text = text.replace(spelling, "[key]")
    return text


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
