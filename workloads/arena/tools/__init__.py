"""Every tool of the shop. One definition serves models, scripts and the reference."""

from collections.abc import Mapping

from markethall.workloads.arena.tools import (
    ads,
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

__all__ = ["TOOLS", "Tool"]

TOOLS: Mapping[str, Tool] = {
    tool.name: tool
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
}
