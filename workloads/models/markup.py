"""A chat template's markup that a server has left in a reply's text: reasoning, and tool calls."""

import functools
import re
from collections.abc import Container

from markethall.workloads.models.dialects import dialects


def split_reasoning(text: str) -> tuple[str, str]:
    """Return the reasoning that tags mark in a text, and the words that are left.

    All before a closing tag that was never opened is reasoning, and so is all after an opening tag that
    starts a line and is never closed. A tag that is quoted in backticks is only spoken of.
    """
    thoughts: list[str] = []
    words, position = "", 0
    opened: re.Match[str] | None = None
    for tag in _tags().finditer(text):
        if tag["opening"]:
            opened = opened or tag
            continue
        if opened:
            words += text[position : opened.start()]
            thoughts.append(text[opened.end() : tag.start()])
        else:
            thoughts.append(words + text[position : tag.start()])
            words = ""
        position, opened = tag.end(), None
    end = len(text)
    if opened and not text[position : opened.start()].rpartition("\n")[2].strip():
        thoughts.append(text[opened.end() :])
        end = opened.start()
    if not thoughts:
        return "", text
    return "\n\n".join(filter(None, map(str.strip, thoughts))), (words + text[position:end]).lstrip()


def call_left_in(text: str, tools: Container[str]) -> str | None:
    """Return the name of one of the tools if the text calls it in a chat template's own markup."""
    names = (call["name"] for row in dialects().calls_in_text for call in row.says.finditer(text))
    return next((name for name in names if name in tools), None)


@functools.cache
def _tags() -> re.Pattern[str]:
    pairs = [row.tags for row in dialects().reasoning_tags]
    opening, closing = ("|".join(map(re.escape, side)) for side in zip(*pairs, strict=True))
    quoted = f"(?<=`)(?:{opening}|{closing})`"
    return re.compile(f"(?!{quoted})(?:(?P<opening>{opening})|{closing})", re.IGNORECASE)
