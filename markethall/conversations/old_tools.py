"""The tools of a conversation that version 0.1 stored, whose journal does not list them."""

from collections.abc import Mapping, Sequence
from typing import Any

from markethall.results.records import TrialRecord
from markethall.workloads.models.messages import ToolSpec


def tools_of_release(record: TrialRecord, agent: Mapping[str, Any]) -> Sequence[ToolSpec]:
    """Return the tools of a built-in episode or attempt. Those of a plug-in's trial cannot be known."""
    if record.kind == "episode" and record.spec.get("rules") == 1 and "prompt" in record.spec:
        from markethall.workloads.arena.play.toolbox import tool_specs
        from markethall.workloads.arena.strategies.protocol import EVERYTHING, Role

        role = Role(only=frozenset(agent["decides"])) if agent.get("decides") else EVERYTHING
        return tool_specs(role, rules=1, workspace="workspace" in record.spec)
    if record.kind == "attempt" and "patch_bytes" in record.details:
        from markethall.workloads.market.swe.toolbox import shell_tools

        return shell_tools()
    return ()
