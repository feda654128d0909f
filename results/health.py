"""A run's counts, and the coordinator's report on itself, from which progress and metrics are drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Phase = Literal["running", "draining", "finished", "stopped"]
PauseCause = Literal[
    "operator", "budget", "unauthorized", "no_quota", "throttled", "preflight_failed", "too_many_errors"
]

LATENCY_BUCKETS = (0.1, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0)
"""Upper bounds in seconds. One more bucket holds the rest."""


@dataclass(frozen=True)
class Tally:
    """The trials, calls and spend of one agent or of a whole run.

    `scored`, `errored` and `pending` add up to `planned`. Money and tokens cover every call ever made.
    """

    planned: int = 0
    scored: int = 0
    errored: int = 0
    pending: int = 0
    cost_usd: float = 0.0
    calls: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    unpriced_calls: int = 0
    """Their cost is unknown, and is not in `cost_usd`."""
    cut_off_calls: int = 0
    """They may have been billed, so `cost_usd` holds their reservations, `cut_off_usd`."""
    cut_off_usd: float = 0.0
    scripted_usd: float = 0.0
    """The part of `cost_usd` that scripted agents only pretended to spend."""


@dataclass(frozen=True, kw_only=True)
class AgentHealth(Tally):
    """One agent's tally, and the state of its endpoint."""

    scripted: bool
    running: int
    budget_usd: float | None
    paused: PauseCause | None
    pause_message: str | None
    throttled: bool
    calls_in_flight: int
    calls_allowed: int
    """The endpoint's concurrency, as its limiter now has it."""
    call_outcomes: Mapping[str, int]
    latency_counts: Sequence[int]
    """For each of `LATENCY_BUCKETS` and the rest, not cumulative, since the run was last resumed."""
    latency_seconds: float


@dataclass(frozen=True)
class NodeHealth:
    """The state of one machine of the cluster."""

    name: str
    """Its address, and part of its id where several nodes share one."""
    cpus: int
    workers: int
    heartbeat_age_seconds: float
    """How long its most silent worker has been silent."""
    sandboxes: int
    docker_free_bytes: int | None


@dataclass(frozen=True, kw_only=True)
class Health(Tally):
    """The state of a run, as its coordinator reports it twice a second. Times are seconds since the epoch."""

    phase: Phase
    stopped_by: str | None
    """Why work is being left undone, if not for a pilot's limit."""
    pid: int
    at: float
    started_at: float
    progressed_at: float
    """When a trial last journalled a step or ended."""
    running: int
    queued: int
    auxiliary_pending: int
    """Preflights, task proofs and yardsticks, which are not among the planned trials."""
    trials_per_second: float
    seconds_left: float | None
    budget_usd: float | None
    reserved_usd: float
    agents: Mapping[str, AgentHealth]
    nodes: Sequence[NodeHealth]
    workers_lost: int
    store_free_bytes: int
    gauges: Mapping[str, float]
    warnings: Sequence[str]
    """The latest warnings. Pauses are not among them: each agent's record has its own."""

    @property
    def paused(self) -> dict[str, str]:
        """The message of each paused agent, by name."""
        return {name: agent.pause_message or "" for name, agent in self.agents.items() if agent.paused}


def read_health(stored: Mapping[str, Any]) -> Health | None:
    """Build the record from its stored JSON, which is empty until a coordinator has reported."""
    if not stored:
        return None
    # Version 0.1.0 also stored each pause as a warning.
    pauses = tuple(f"{name} is paused: " for name in stored["agents"])
    parts: dict[str, Any] = {
        "agents": {name: AgentHealth(**agent) for name, agent in stored["agents"].items()},
        "nodes": [NodeHealth(**node) for node in stored["nodes"]],
        "warnings": [text for text in stored["warnings"] if not text.startswith(pauses)],
    }
    return Health(**{**stored, **parts})
