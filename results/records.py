"""The records that pass between workloads, the cluster and the store."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

IDENTITY_VERSION = 1

TrialStatus = Literal["scored", "errored", "pending"]


def digest(value: Any) -> str:
    """A stable hash of JSON data."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts that never overlap. Reasoning is inside `output_tokens`."""

    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    @property
    def total(self) -> int:
        return self.prompt_tokens + self.output_tokens

    def counts(self) -> dict[str, int]:
        """Return the four counts by name, in the order of the fields."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.output_tokens + other.output_tokens,
        )


@dataclass(frozen=True, slots=True)
class Needs:
    """Where a trial can run."""

    sandbox: bool = False
    """It takes one of a node's sandbox slots."""
    image: str | None = None
    """Its sandbox is a container of this image, so the node needs Docker."""
    memory_mb: int = 0
    tools: bool = True
    """Its agent is offered tools, so the endpoint must accept them."""
    cpu_bound: bool = False
    """It computes without waiting, so it runs in batches on an actor that hosts no model calls."""


@dataclass(frozen=True)
class Trial:
    """One measurement, as a workload proposes it."""

    kind: str
    agent: str
    """The agent's name in the sweep, or a label of the workload's own when no model is called."""
    task: str
    runner: str
    """`module:function` of the `async def (trial, host) -> Outcome` that runs it on a worker."""
    spec: Mapping[str, Any]
    """Small JSON: all that can change the result, apart from the agent's settings. Hashed and stored."""
    agent_identity: str = ""
    """`Agent.identity()`, for a trial that an agent of the sweep plays."""
    repeat: int = 0
    inputs: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """Bulky data for the runner, neither hashed nor stored: put its `digest` in `spec`."""
    needs: Needs = Needs()
    scoring: str = ""
    """A digest of how the work is graded. When it changes, the trial runs again on its stored journal."""
    auxiliary: bool = False
    """It serves the measurements, as the proof of a task does, and is not counted among them."""
    expected_calls: int = 0
    """With `expected_usage`, the workload's guess for the whole trial, from which bills are estimated."""
    expected_usage: Usage = Usage()
    group: str = ""
    """Trials that name the same group, and are proposed together, may wait for each other as they run.

    They start on one worker and meet in `Host.shared`. They are funded, stopped and resumed as one, and
    none is scored until all have a result. The name is not hashed: `spec` must say who the others are.
    """
    renamed_from: str | None = None
    """`Agent.renamed_from`. It stands for `agent` in the id, so that a renamed agent keeps its results."""
    opening: str = ""
    """`module:function` that returns this trial's `Opening`, so that a preflight sends its real tools."""
    most_usd: float | None = None
    """The trial's own dollar cap, which no estimate of its bill passes."""

    @cached_property
    def id(self) -> str:
        agent = self.renamed_from or self.agent
        parts = [self.kind, agent, self.agent_identity, self.task, self.repeat, dict(self.spec)]
        return digest([IDENTITY_VERSION, *parts])


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a trial that worked comes to. A failure of the harness is an exception instead."""

    stop_reason: str
    score: float | None
    """None where the agent gave nothing to score, such as a forecast that could not be read."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Small JSON, held in memory for every trial. Bulky results are attachments."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One step of a trial's journal."""

    kind: str
    data: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Reservation:
    """The most that a call can use."""

    tokens: int
    usd: float | None
    """None when the model has no price."""


CallState = Literal["answered", "refused", "cut_off"]
RefusalKind = Literal["throttled", "unauthorized", "no_quota", "unavailable", "bad_request"]


@dataclass(frozen=True, slots=True)
class Receipt:
    """How a reserved call ended.

    A `refused` call cost nothing. A `cut_off` call may have been billed, and is charged its reservation.
    """

    state: CallState
    usage: Usage | None = None
    """None when the endpoint reported none: unknown is not zero."""
    cost_usd: float | None = None
    """None when unknown. An answered call of unknown cost is charged its reservation."""
    cost_source: str = ""
    """Where the price came from: `sweep`, `genai-prices` or `scripted`."""
    reported_cost_usd: float | None = None
    """What the endpoint itself said the call cost."""
    served_model: str = ""
    raw_usage: Mapping[str, Any] | None = None
    seconds: float = 0.0
    refusal: RefusalKind | None = None
    retry_after: float | None = None
    error: str = ""
    """Already scrubbed of keys."""


@dataclass(frozen=True, slots=True)
class TrialRecord:
    """A trial as the store knows it. Only a scored trial has a score."""

    trial_id: str
    workload: str
    kind: str
    agent: str
    task: str
    repeat: int
    spec: Mapping[str, Any]
    status: TrialStatus
    auxiliary: bool = False
    stop_reason: str | None = None
    score: float | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None
    calls: int = 0
    usage: Usage = Usage()
    cost_usd: float | None = 0.0
    """All the money charged to it, calls lost to faults included. None when its model has no price."""
    scored_usage: Usage | None = Usage()
    """With `scored_cost_usd`: only the calls whose replies the agent acted on, or None if one is unknown."""
    scored_cost_usd: float | None = 0.0
    leases: int = 0
    scoring: str = ""


@dataclass(frozen=True, slots=True)
class CallRecord:
    """A call as the ledger knows it. Token counts are None where the endpoint reported none."""

    call_id: int
    trial_id: str
    agent: str
    lease: int
    state: CallState | Literal["in_flight"]
    input_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    cost_source: str
    """As in the receipt, or `reservation` when the true cost is unknown and the worst case is charged."""
    reported_cost_usd: float | None
    reserved_usd: float | None
    accepted: bool
    """Its reply is in the trial's journal, and the trial has not started afresh since."""
    served_model: str | None
    raw_usage: str | None
    """JSON, as the endpoint sent it."""
    started_at: float
    seconds: float | None
    error: str | None
