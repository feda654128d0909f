"""A run's health as Prometheus metrics. Labels hold agents, nodes and fixed words, never a task."""

import itertools
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from markethall.cluster.health import Health, Phase
from markethall.cluster.meters import LATENCY_BUCKETS
from markethall.cluster.scheduler import PauseCause
from markethall.results.records import Refusal

PREFIX = "markethall_"
_OUTCOMES = ("answered", "cut_off", *get_args(Refusal))
_TOKEN_KINDS = ("input", "cache_read", "cache_write", "output")
_MOST_WORKLOAD_GAUGES = 50

Sample = tuple[Sequence[str], float | None]


def families(health: Health) -> Iterator[Metric]:
    yield from _run(health)
    yield from _agents(health)
    yield from _calls(health)
    yield from _nodes(health)
    gauges = {re.sub(r"[^a-z0-9_]", "_", name.lower()): value for name, value in health.gauges.items()}
    for name, value in itertools.islice(gauges.items(), _MOST_WORKLOAD_GAUGES):
        yield _single(f"workload_{name}", "A live figure of the workload's own.", value)


def _family(name: str, meaning: str, labels: Sequence[str], samples: Iterable[Sample]) -> Metric:
    """A name that ends in _total is a counter. A value of None has no sample."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(PREFIX + name, meaning, labels=labels)
    for values, value in samples:
        if value is not None:
            family.add_metric(values, value)
    return family


def _single(name: str, meaning: str, value: float | None) -> Metric:
    return _family(name, meaning, (), [((), value)])


def _run(health: Health) -> Iterator[Metric]:
    phases = [([phase], phase == health.phase) for phase in get_args(Phase)]
    yield _family("run_phase", "1 for the phase that the run is in.", ["phase"], phases)
    yield _single(
        "run_active", "1 until the run ends in good order.", health.phase in ("running", "draining")
    )
    yield _single("run_start_timestamp_seconds", "When the run was last started.", health.started_at)
    yield _single("coordinator_age_seconds", "Since the coordinator's last round.", time.time() - health.at)
    yield _single(
        "progress_age_seconds", "Since a trial last took a step.", time.time() - health.progressed_at
    )
    yield _single("queue_depth", "Trials that are ready and wait to start.", health.queued)
    yield _single("checks_pending", "Preflights and task proofs still to end.", health.auxiliary_pending)
    yield _single("trials_per_second", "Trials ended, over the last ten minutes.", health.trials_per_second)
    yield _single("remaining_seconds", "Time left at that rate.", health.seconds_left)
    yield _single("budget_usd", "The run's cap.", health.budget_usd)
    yield _single("run_cost_usd_total", "All that the run's cap has been charged.", health.cost_usd)
    yield _single("reserved_usd", "Held for calls in flight.", health.reserved_usd)
    yield _single("workers_lost_total", "Workers lost since the run was last started.", health.workers_lost)
    yield _single("store_free_bytes", "Free disk under the run folder.", health.store_free_bytes)


def _agents(health: Health) -> Iterator[Metric]:
    agents = health.agents.items()
    trials = [
        ([name, state], count)
        for name, agent in agents
        for state, count in {
            "scored": agent.scored,
            "errored": agent.errored,
            "running": agent.running,
            "waiting": agent.pending - agent.running,
        }.items()
    ]
    yield _family("trials", "Planned trials, by state.", ["agent", "state"], trials)
    pauses = [
        ([name, cause], agent.paused == cause) for name, agent in agents for cause in get_args(PauseCause)
    ]
    yield _family("agent_paused", "1 while the agent is paused for this cause.", ["agent", "cause"], pauses)
    tokens = [
        ([name, kind], getattr(agent, f"{kind}_tokens")) for name, agent in agents for kind in _TOKEN_KINDS
    ]
    yield _family("tokens_total", "Tokens billed, over all resumes.", ["agent", "kind"], tokens)
    for name, meaning, field in (
        ("cost_usd_total", "Dollars charged, over all resumes.", "cost_usd"),
        (
            "cut_off_usd_total",
            "The part charged at its worst case, for calls cut off in flight.",
            "cut_off_usd",
        ),
        ("agent_budget_usd", "The agent's own cap.", "budget_usd"),
        ("agent_scripted", "1 for a scripted agent, whose dollars are pretence.", "scripted"),
        ("agent_throttled", "1 while its endpoint answers only that it must slow down.", "throttled"),
        ("calls_in_flight", "Calls that were reserved and are not settled.", "calls_in_flight"),
        ("calls_allowed", "Calls that the limiter allows its endpoint at once.", "calls_allowed"),
    ):
        yield _family(name, meaning, ["agent"], [([label], getattr(agent, field)) for label, agent in agents])


def _calls(health: Health) -> Iterator[Metric]:
    agents = health.agents.items()
    calls = [([name, way], agent.call_outcomes.get(way, 0)) for name, agent in agents for way in _OUTCOMES]
    yield _family(
        "calls_total", "Model calls by how they ended, over all resumes.", ["agent", "outcome"], calls
    )
    latency = HistogramMetricFamily(PREFIX + "call_duration_seconds", "Of answered calls.", labels=["agent"])
    bounds = [*map(str, LATENCY_BUCKETS), "+Inf"]
    for name, agent in agents:
        buckets = list(zip(bounds, itertools.accumulate(agent.latency_counts), strict=True))
        latency.add_metric([name], buckets, agent.latency_seconds)
    yield latency


def _nodes(health: Health) -> Iterator[Metric]:
    for name, meaning, field in (
        ("workers", "Worker processes on the node.", "workers"),
        ("heartbeat_age_seconds", "Since the node's most silent worker was heard.", "heartbeat_age_seconds"),
        ("sandboxes", "Sandbox slots in use on the node.", "sandboxes"),
        ("docker_free_bytes", "Free disk under the node's Docker engine.", "docker_free_bytes"),
    ):
        yield _family(name, meaning, ["node"], [([node.name], getattr(node, field)) for node in health.nodes])
