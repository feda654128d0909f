"""Make outside text and numbers safe for where they are going."""

import math
import re
from collections.abc import Mapping
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
SCRIPTED = " (scripted)"
_SAYS_SCRIPTED = re.compile(r"scripted(?![a-z])", re.IGNORECASE)


def marked_scripted(name: str) -> str:
    """A script must never pass for a model. A name that begins by saying so needs no mark."""
    return name if _SAYS_SCRIPTED.match(name) else name + SCRIPTED


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey. Tabs and newlines stay."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from reading a CSV cell as a formula, and a terminal from obeying it."""
    text = printable(text.replace("\r\n", "\n"))
    return "'" + text if text.startswith("\t") or text.lstrip().startswith(("=", "+", "-", "@")) else text


def strict_json(value: Any) -> Any:
    """The same data in the types that every JSON reader accepts. NaN and infinity become null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    if hasattr(value, "tolist"):
        return strict_json(value.tolist())
    return value
