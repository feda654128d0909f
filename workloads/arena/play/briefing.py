"""What a player is told: the rules once, and the state of the shop whenever it starts afresh."""

import json
from collections.abc import Sequence

from markethall.workloads.arena.play.autopilot import glance
from markethall.workloads.arena.play.episode import Episode, Scenario, render
from markethall.workloads.arena.play.outcome import CAPITAL, idle_net_worth
from markethall.workloads.arena.settings import WorkspaceSettings
from markethall.workloads.arena.world import rules
from markethall.workloads.templates import Templates

RECENT_ACTIONS = 12
ARGUMENT_CHARACTERS = 200
_TEMPLATES = Templates("markethall.workloads.arena.play")


def briefing(
    scenario: Scenario,
    calls_per_day: int | None = None,
    decides: Sequence[str] = (),
    workspace: WorkspaceSettings | None = None,
    rivals: str = "",
    *,
    in_program: bool = False,
) -> str:
    """Return the rules. They tell nothing of the world but its days, so a provider can cache them.

    `rivals` is a further section, for a shop that shares its world with other agents' shops.
    """
    return _TEMPLATES.render(
        "briefing.md",
        rules=rules,
        capital=CAPITAL,
        idle=idle_net_worth(scenario.days),
        days=scenario.days,
        version=scenario.rules,
        calls_per_day=calls_per_day,
        decides=decides,
        workspace=workspace,
        rivals=rivals,
        in_program=in_program,
        percent=lambda rate: f"{rate * 100:g}%",
    )


def recap(episode: Episode) -> str:
    actions = [c for c in episode.calls if c.ok and not episode.tools[c.tool].read_only]
    recent = [
        {"day": c.day, "tool": c.tool, "arguments": json.dumps(c.arguments)[:ARGUMENT_CHARACTERS]}
        for c in [c for c in actions if episode.tools[c.tool].mechanism != "core"][-RECENT_ACTIONS:]
    ]
    return _TEMPLATES.render(
        "recap.md",
        day=episode.day,
        days=episode.scenario.days,
        done=episode.done,
        state=render(glance(episode, "get_state")),
        notes=render(glance(episode, "read_notes")),
        recent=recent,
    )
