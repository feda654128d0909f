"""Scripted models that keep a shop, and ways to run them without Ray."""

import functools
import json
from pathlib import Path

from markethall.results.records import TrialRecord
from markethall.workloads.arena.play.autopilot import play
from markethall.workloads.arena.play.episode import TOOLS, load_scenario
from markethall.workloads.arena.strategies.registry import choose
from markethall.workloads.arena.workload import ArenaWorkload
from markethall.workloads.models.spec import Agent
from markethall.workloads.protocol import Setup
from support.endpoint import Says
from support.host import MemoryHost
from support.needs import ROOT

EXAMPLE = ROOT / "examples" / "custom-strategy"
CORNER = "corner_shop:CornerShop"

DAY_SCRIPT = """
import json, pathlib, shop
counter = pathlib.Path("day")
day = int(counter.read_text()) if counter.exists() else 0
assert shop.get_state()["day"] == day, "the workspace is out of step with the shop"
for tool, arguments in json.load(open("plan.json"))[day]:
    shop.call(tool, **arguments)
counter.write_text(str(day + 1))
print("played day", day)
"""


def corner(**params):
    return choose(CORNER, params, EXAMPLE)


@functools.cache
def corner_episode(seed=1, days=30):
    """Shared between tests, which must not change it."""
    return play(corner(products=4), seed, load_scenario(days=days))


def daily_actions(episode):
    days = [[] for _ in range(episode.scenario.days + 1)]
    for call in episode.calls:
        if call.tool != "end_round" and not TOOLS[call.tool].read_only:
            days[call.day].append((call.tool, call.arguments))
    return days


def follower(episode):
    """Makes the episode's calls again, a day in each reply. Its prompts must fit without a trim."""
    days = daily_actions(episode)
    return lambda asked: Says(calls=[*days[asked.turn], ("end_round", {})])


def programmer(episode):
    """Makes the first three days of calls from a script that keeps its place in a file."""
    files = {"plan.json": json.dumps(daily_actions(episode)[:3]), "day.py": DAY_SCRIPT}
    writes = [("write_file", {"path": path, "content": text}) for path, text in files.items()]
    day = [("run_command", {"command": "python3 day.py"}), ("end_round", {})]
    return lambda asked: Says(calls=day if asked.turn else writes + day)


def in_turn(*replies):
    """Each reply is text or a list of calls. After the last, it ends round after round."""

    def script(asked):
        reply = replies[asked.turn] if asked.turn < len(replies) else [("end_round", {})]
        return reply if isinstance(reply, str) else Says(calls=reply)

    return script


def setup_of(section, agents, out=Path("no-such-run")):
    named = {name: Agent(name=name, **table) for name, table in agents.items()}
    return Setup(section, named, EXAMPLE, out)


def one_trial(table, die_at_call=None, **section):
    """The first trial of an agent, and a host for it."""
    setup = setup_of(section, {"a": table})
    trial = next(iter(ArenaWorkload(setup).propose([])))
    return trial, MemoryHost(setup.agents["a"], die_at_call=die_at_call)


def run_here(workload):
    """The records of a workload's first proposals, all played by strategies."""
    records = []
    for t in workload.propose([]):
        outcome = MemoryHost().run(t)
        facts = (t.kind, t.agent, t.task, t.repeat, t.spec, "scored", t.auxiliary)
        records.append(TrialRecord(t.id, "", *facts, outcome.stop_reason, outcome.score, outcome.details))
    return records
