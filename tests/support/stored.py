"""Write trials straight into a store, for pages that need more of them than a test could run."""

from dataclasses import replace

from markethall.cluster.sweep.plan import Plan
from markethall.results.health import LATENCY_BUCKETS, AgentHealth, Health
from markethall.results.records import Outcome, Receipt, Trial, Usage
from markethall.results.store.writer import Store
from markethall.workloads.agent.journal import Observed, Opened, Replied, to_entry
from markethall.workloads.arena.play.autopilot import play
from markethall.workloads.arena.play.outcome import COMPLETED, describe
from markethall.workloads.arena.strategies import registry
from markethall.workloads.models.messages import Reply, RequestedCall

USAGE = Usage(input_tokens=700, cache_read_tokens=20_000, output_tokens=250)


def planned(store, agent, task, kind="attempt", **more):
    trial = Trial(kind=kind, agent=agent, task=task, runner="", spec={}, **more)
    store.plan("made-up", [trial])
    return trial


def converse(store, trial, turns, cost=0.01, output="ok"):
    """Turn N says "step N", and runs one command."""
    lease = store.lease(trial.id, "here")
    store.append(trial.id, to_entry(Opened("You are a test.", "Begin.", version=1)))
    for turn in range(1, turns + 1):
        call_id = store.open_call(trial, lease, None if cost is None else 1.0)
        store.settle_call(call_id, Receipt("answered", USAGE, cost, "sweep", seconds=1.5), accepted=True)
        reply = Reply(
            f"step {turn}", (RequestedCall(f"call-{turn}", "bash", {"command": f"cat file-{turn}"}),)
        )
        for event in (
            Replied(str(call_id), reply, USAGE, cost, USAGE.total, cost or 0.0),
            Observed("call", output),
            Observed("turn", None),
        ):
            store.append(trial.id, to_entry(event))


def health(**changes):
    """A healthy run with nothing to do."""
    counts = dict.fromkeys(("at", "started_at", "progressed_at", "running", "queued", "auxiliary_pending"), 0)
    well = Health(
        **counts,
        phase="running",
        stopped_by=None,
        pid=1,
        trials_per_second=0,
        seconds_left=None,
        budget_usd=None,
        reserved_usd=0,
        agents={},
        nodes=[],
        workers_lost=0,
        store_free_bytes=10**11,
        gauges={},
        warnings=[],
    )
    return replace(well, **changes)


def agent_health(**changes):
    well = AgentHealth(
        scripted=False,
        running=0,
        budget_usd=None,
        paused=None,
        pause_message=None,
        throttled=False,
        calls_in_flight=0,
        calls_allowed=1,
        call_outcomes={},
        latency_counts=[0] * (len(LATENCY_BUCKETS) + 1),
        latency_seconds=0,
    )
    return replace(well, **changes)


def score_episodes(sweep, folder, scale_of):
    """Store every episode as scored. Its details are those of one real episode, times `scale_of(trial)`."""
    details = describe(play(registry.choose("baseline"), seed=1))
    with Store(folder) as store:
        proposals = Plan(sweep.workloads(folder), []).begin()
        proposals.record(store)
        store.facts.sweep = sweep.to_data()
        for trial in proposals.to_run:
            scale = scale_of(trial)
            days = [round(worth * scale, 2) for worth in details["net_worth_by_day"]]
            scaled = details | {"net_worth": days[-1], "net_worth_by_day": days}
            store.score(trial.id, Outcome(COMPLETED, days[-1], scaled))
        store.commit()
