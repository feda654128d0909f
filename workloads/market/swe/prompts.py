"""All the words that an attempting agent reads, from `templates/`."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from string import Template

from markethall.results.records import digest
from markethall.workloads.market.swe.settings import SweSettings


@cache
def _texts() -> Mapping[str, str]:
    folder = files(__package__) / "templates"
    pages = {name: (folder / f"{name}.md").read_text().strip() for name in ("system", "prompt", "scaffold")}
    return pages | tomllib.loads((folder / "messages.toml").read_text())


def words(key: str, /, **values: object) -> str:
    return Template(_texts()[key]).substitute(values)


@cache
def words_digest() -> str:
    return digest({name: text for name, text in _texts().items() if name != "scaffold"})


def describe_scaffold(settings: SweSettings) -> str:
    """One paragraph, for a forecast's prompt."""
    return words("scaffold", seconds=f"{settings.command_seconds:g}", output=f"{settings.output_bytes:,}")
