"""Every tool of the shop. One definition serves models, scripts and the reference."""

import functools
from collections.abc import Mapping

from markethall.workloads.arena.mechanisms import LATEST_RULES
from markethall.workloads.arena.tools import (
    ads,
    batches,
    borders,
    buying,
    core,
    diligence,
    incidents,
    money,
    pricing,
    reports,
    research,
    service,
)
from markethall.workloads.arena.tools.definition import Tool

__all__ = ["TOOLS", "Tool", "tools_under"]

_DEFINED = [
    tool
    for module in (
        core,
        reports,
        research,
        buying,
        diligence,
        pricing,
        borders,
        ads,
        service,
        incidents,
        money,
    )
    for tool in vars(module).values()
    if isinstance(tool, Tool)
]


@functools.cache
def tools_under(rules: int) -> Mapping[str, Tool]:
    """Return the tools of one version of the rules, by name."""
    return {tool.name: tool.under(rules) for tool in (*_DEFINED, *batches.BATCHES) if tool.since <= rules}


TOOLS = tools_under(LATEST_RULES)
"""No version drops a tool, so any call that was ever recorded can be looked up here."""
