"""All the words that an attempting agent reads, from `templates/`."""

import re
from functools import cache

from markethall.results.records import digest
from markethall.workloads.market.swe.settings import SweSettings
from markethall.workloads.templates import Templates

_TEMPLATES = Templates("markethall.workloads.market.swe")
words = _TEMPLATES.render


@cache
def words_digest() -> str:
    """Return a digest of all that an attempting agent reads. It is part of an attempt's id.

    The texts are hashed with `$name` for each variable and no suffix on a file's name, which is the form
    that the ids of stored attempts were made from.
    """
    texts = {
        name.removesuffix(".md"): text.strip() if name.endswith(".md") else text
        for name, text in _TEMPLATES.sources.items()
        if name != "scaffold.md" and not name.startswith("program-")
    }
    return digest({name: re.sub(r"\{\{ (\w+) \}\}", r"$\1", text) for name, text in texts.items()})


@cache
def program_words_digest() -> str:
    """Return a digest of all that an agent program is told."""
    return digest([_TEMPLATES.sources[name] for name in ("program-system.md", "prompt.md")])


def describe_scaffold(settings: SweSettings) -> str:
    """Describe the scaffold in one paragraph, for a forecast's prompt."""
    return words("scaffold.md", seconds=f"{settings.command_seconds:g}", output=f"{settings.output_bytes:,}")
