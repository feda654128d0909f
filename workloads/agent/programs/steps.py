"""The journal's entries for a program's calls to a toolbox, from which the toolbox is restored."""

import json
from collections.abc import Iterable

from markethall.results.records import Entry
from markethall.workloads.agent.notices import clipped
from markethall.workloads.agent.toolbox import Observation, Step, ToolCall

KIND = "program.step"


def entry_of(step: Step) -> Entry:
    """Encode a tool call, or the end of a turn, with its answer."""
    data: dict[str, object] = {}
    if isinstance(step.given, ToolCall):
        data["call"] = json.dumps([step.given.name, step.given.arguments])  # As text, even NaN survives.
    if seen := step.observation:
        data["observation"] = {"text": clipped(seen.text), "stop_reason": seen.stop_reason, "data": seen.data}
    return Entry(KIND, data)


def steps_of(entries: Iterable[Entry]) -> list[Step]:
    """Return all that a program asked of its toolbox, as `Toolbox.restore` takes it."""
    return [
        Step(
            ToolCall(*json.loads(entry.data["call"])) if "call" in entry.data else None,
            Observation(**entry.data["observation"]) if "observation" in entry.data else None,
        )
        for entry in entries
        if entry.kind == KIND
    ]
