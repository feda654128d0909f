"""Ways to play matches without Ray."""

import asyncio
import pkgutil
from collections import defaultdict

from markethall.results.records import TrialRecord
from markethall.workloads.arena.play.autopilot import Autopilot
from markethall.workloads.arena.strategies.registry import choose
from markethall.workloads.arena.tournament.match import Match
from markethall.workloads.arena.tournament.workload import TournamentWorkload
from support.arena import scenario
from support.host import MemoryHost
from support.shops import setup_of


def new_match(seats=2, seed=1, *, messages=False, name="standard", **world):
    return Match(scenario(name, **world), seed, seats, messages=messages)


def close(match):
    """Close the day, and return what each seat is told."""
    match.close_day()
    return [seat.call("end_round") for seat in match.seats]


def play_match(strategies, seed=1, **world):
    match = new_match(len(strategies), seed, **world)
    pilots = [Autopilot(seat, choose(name)) for seat, name in zip(match.seats, strategies, strict=True)]
    while not match.world.done:
        for pilot in pilots:
            pilot.play_day()
        close(match)
    return match


def tournament(agents, **section):
    """`agents` maps names to tables, or lists strategies."""
    tables = agents if isinstance(agents, dict) else {name: {"strategy": name} for name in agents}
    return TournamentWorkload(setup_of({"solo": False} | section, tables))


def hosts_for(workload, trials):
    return [MemoryHost(workload.setup.agents.get(trial.agent)) for trial in trials]


def run_group(trials, hosts):
    """Run trials side by side, as a worker runs a group."""

    async def together():
        shared = {}
        for host in hosts:
            host.shared = shared
        runs = [pkgutil.resolve_name(t.runner)(t, host) for t, host in zip(trials, hosts, strict=True)]
        return await asyncio.gather(*runs)

    return asyncio.run(together())


def records_of(workload):
    """Play all of a workload's trials in this process."""
    groups, records = defaultdict(list), []
    for trial in workload.propose([]):
        groups[trial.group or trial.id].append(trial)
    for trials in groups.values():
        for t, outcome in zip(trials, run_group(trials, hosts_for(workload, trials)), strict=True):
            facts = (t.kind, t.agent, t.task, t.repeat, t.spec, "scored", t.auxiliary)
            records.append(TrialRecord(t.id, "", *facts, outcome.stop_reason, outcome.score, outcome.details))
    workload.propose(records)
    return records


def summary_of(workload):
    return workload.summarise(records_of(workload))
