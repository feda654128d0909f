"""A run's health as Prometheus metrics. Labels hold agents, nodes and fixed words, never a task."""

import itertools
import math
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from markethall.results.health import LATENCY_BUCKETS, Health, PauseCause, Phase
from markethall.results.records import RefusalKind

_PREFIX = "markethall_"
_PHASES = ("starting", *get_args(Phase), "idle")
_END_PHASES = ("finished", "stopped", "idle")
_STOP_CAUSES = (*get_args(PauseCause), "interrupted", "no_node", "disk_full", "folder_moved", "other")
_OUTCOMES = ("answered", "cut_off", *get_args(RefusalKind))
_TOKEN_KINDS = ("input", "cache_read", "cache_write", "output")
_MOST_WORKLOAD_GAUGES = 50

_AGENT_FIGURES = (
    ("cost_usd_total", "Dollars charged, over all resumes.", "cost_usd"),
    ("cut_off_usd_total", "The part charged at its worst case, for calls cut off in flight.", "cut_off_usd"),
    ("scripted_usd_total", "The part that a scripted agent only pretended to spend.", "scripted_usd"),
    ("unpriced_calls_total", "Calls whose cost is unknown, and so is not charged.", "unpriced_calls"),
    ("trial_errors_total", "Trials that have errored. A resume tries them again, from 0.", "errored"),
    ("agent_budget_usd", "The agent's own cap.", "budget_usd"),
    ("agent_throttled", "1 while its endpoint answers only that it must slow down.", "throttled"),
    ("calls_in_flight", "Calls that were reserved and are not settled.", "calls_in_flight"),
    ("calls_allowed", "Calls that the limiter allows its endpoint at once.", "calls_allowed"),
)
_NODE_FIGURES = (
    ("workers", "Worker processes on the node.", "workers"),
    ("heartbeat_age_seconds", "Since the node's most silent worker was heard.", "heartbeat_age_seconds"),
    ("sandboxes", "Sandbox slots in use on the node.", "sandboxes"),
    ("docker_free_bytes", "Free disk under the node's Docker engine.", "docker_free_bytes"),
)

_Sample = tuple[Sequence[str], float | None]


@dataclass(frozen=True)
class Opening:
    """All that is known of a run with no coordinator: it is starting, or it found nothing left to do."""

    phase: Literal["starting", "idle"]
    at: float


@dataclass(eq=False)
class RunMetrics(Collector):
    """The Prometheus collector of one run, which draws every metric from the latest health."""

    health: Health | Opening

    @property
    def has_ended(self) -> bool:
        return self.health.phase in _END_PHASES

    def collect(self) -> Iterator[Metric]:
        """Yield the metrics, for one scrape."""
        yield from _life(self.health)
        if isinstance(self.health, Health):
            for part in (_run, _agents, _calls, _nodes, _workloads):
                yield from part(self.health)


def _family(name: str, meaning: str, labels: Sequence[str], samples: Iterable[_Sample]) -> Metric:
    """A name that ends in _total is a counter. A value of None has no sample."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(_PREFIX + name, meaning, labels=labels)
    for values, value in samples:
        if value is not None:
            family.add_metric(values, _steady(value) if name.endswith("_usd_total") else value)
    return family


def _steady(dollars: float) -> float:
    """Round to a millionth of a dollar, in a way that gives the same figure for sums one bit apart.

    A resume adds the same costs in another order. Were the sum one bit lower, Prometheus would take the
    counter to have been reset, and count all of it as new spending. So the rounding turns at two thirds of
    a millionth, where no sum of decimal prices lands.
    """
    return math.floor(dollars * 1e6 + 1 / 3) / 1e6


def _single(name: str, meaning: str, value: float | None) -> Metric:
    return _family(name, meaning, (), [((), value)])


def _one_of(name: str, meaning: str, label: str, choices: Sequence[str], chosen: str | None) -> Metric:
    return _family(name, meaning, [label], [([choice], choice == chosen) for choice in choices])


def _life(health: Health | Opening) -> Iterator[Metric]:
    """These are served from the first moment, so that a resume replaces what the last start left behind."""
    lost, cause = 0, None
    if isinstance(health, Health):
        lost = health.workers_lost
        if health.phase == "stopped":
            cause = health.stopped_by if health.stopped_by in _STOP_CAUSES else "other"
    yield _one_of("run_phase", "1 for the phase that the run is in.", "phase", _PHASES, health.phase)
    yield _single("run_active", "1 until the run ends in good order.", health.phase not in _END_PHASES)
    yield _one_of("run_stopped", "1 for the cause of a stop with work left.", "cause", _STOP_CAUSES, cause)
    yield _single("coordinator_age_seconds", "Since the coordinator's last round.", time.time() - health.at)
    yield _single("workers_lost_total", "Workers lost since the run was last started.", lost)


def _run(health: Health) -> Iterator[Metric]:
    quiet_seconds = time.time() - health.progressed_at
    yield _single("run_start_timestamp_seconds", "When the run was last started.", health.started_at)
    yield _single("progress_age_seconds", "Since a trial last took a step.", quiet_seconds)
    yield _single("queue_depth", "Trials that are ready and wait to start.", health.queued)
    yield _single("checks_pending", "Preflights, proofs and yardsticks to go.", health.auxiliary_pending)
    yield _single("trials_per_second", "Trials ended, over the last ten minutes.", health.trials_per_second)
    yield _single("remaining_seconds", "Time left at that rate.", health.seconds_left)
    yield _single("run_budget_usd", "The run's cap.", health.budget_usd)
    yield _single("run_cost_usd_total", "All that the run's cap has been charged.", health.cost_usd)
    yield _single("run_reserved_usd", "Held for calls in flight.", health.reserved_usd)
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
    for name, meaning, field in _AGENT_FIGURES:
        yield _family(name, meaning, ["agent"], [([label], getattr(agent, field)) for label, agent in agents])


def _calls(health: Health) -> Iterator[Metric]:
    agents = health.agents.items()
    calls = [([name, way], agent.call_outcomes.get(way, 0)) for name, agent in agents for way in _OUTCOMES]
    yield _family("calls_total", "Model calls by outcome, over all resumes.", ["agent", "outcome"], calls)
    latency = HistogramMetricFamily(_PREFIX + "call_duration_seconds", "Of answered calls.", labels=["agent"])
    bounds = [*map(str, LATENCY_BUCKETS), "+Inf"]
    for name, agent in agents:
        buckets = list(zip(bounds, itertools.accumulate(agent.latency_counts), strict=True))
        latency.add_metric([name], buckets, agent.latency_seconds)
    yield latency


def _nodes(health: Health) -> Iterator[Metric]:
    for name, meaning, field in _NODE_FIGURES:
        yield _family(name, meaning, ["node"], [([node.name], getattr(node, field)) for node in health.nodes])


def _workloads(health: Health) -> Iterator[Metric]:
    gauges = {re.sub(r"[^a-z0-9_]", "_", name.lower()): value for name, value in health.gauges.items()}
    for name, value in itertools.islice(gauges.items(), _MOST_WORKLOAD_GAUGES):
        yield GaugeMetricFamily(f"{_PREFIX}workload_{name}", "A live figure of a workload's own.", value)
