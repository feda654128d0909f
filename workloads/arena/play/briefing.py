"""What a player is told: the rules once, and the state of the shop whenever it starts afresh."""

import functools
import json
from collections.abc import Sequence
from importlib import resources
from typing import TYPE_CHECKING

from markethall.workloads.arena.play.autopilot import glance
from markethall.workloads.arena.play.episode import TOOLS, Episode, render
from markethall.workloads.arena.play.outcome import CAPITAL, idle_net_worth
from markethall.workloads.arena.settings import WorkspaceSettings
from markethall.workloads.arena.world import rules

if TYPE_CHECKING:
    from jinja2 import Template

RECENT_ACTIONS = 12
ARGUMENT_CHARACTERS = 200


@functools.cache
def _template(name: str) -> "Template":
    from jinja2 import Environment, StrictUndefined

    text = (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")
    return Environment(undefined=StrictUndefined, trim_blocks=True).from_string(text)


def briefing(
    days: int,
    calls_per_day: int | None = None,
    decides: Sequence[str] = (),
    workspace: WorkspaceSettings | None = None,
) -> str:
    """The same for every seed, scenario and day, so that a provider can cache it and it leaks nothing."""
    text = _template("briefing.md").render(
        rules=rules,
        capital=CAPITAL,
        idle=idle_net_worth(days),
        days=days,
        calls_per_day=calls_per_day,
        decides=decides,
        workspace=workspace,
        percent=lambda rate: f"{rate * 100:g}%",
    )
    return text.strip()


def recap(episode: Episode) -> str:
    actions = [c for c in episode.calls if c.ok and not TOOLS[c.tool].read_only]
    recent = [
        {"day": c.day, "tool": c.tool, "arguments": json.dumps(c.arguments)[:ARGUMENT_CHARACTERS]}
        for c in [c for c in actions if TOOLS[c.tool].mechanism != "core"][-RECENT_ACTIONS:]
    ]
    text = _template("recap.md").render(
        day=episode.day,
        days=episode.scenario.days,
        done=episode.done,
        state=render(glance(episode, "get_state")),
        notes=render(glance(episode, "read_notes")),
        recent=recent,
    )
    return text.strip()
