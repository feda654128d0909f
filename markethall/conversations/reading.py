"""Choose a run's conversations, and read each from its trial's journal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markethall.conversations.old_tools import tools_of_release
from markethall.results.errors import InputError
from markethall.results.records import CallRecord, TrialRecord
from markethall.results.settings import suggest
from markethall.results.store.run import Run
from markethall.results.variants import agent_columns
from markethall.workloads.agent import journal
from markethall.workloads.agent.conversation import Conversation
from markethall.workloads.market.panel.from_run import FORECAST, SECTION, forecast_rows
from markethall.workloads.market.scoring.training import calibration_reward
from markethall.workloads.market.stages.records import REVIEW
from markethall.workloads.market.stages.rows import reviewed_attempts
from markethall.workloads.models.messages import Message, RequestedCall, ToolResult, ToolSpec, User

_FORECASTS = frozenset({FORECAST, REVIEW})
"""The kinds of trial whose score is a stated probability, which is no reward."""


@dataclass(frozen=True)
class Choice:
    """Which scored trials to read. A field that is empty lets every trial through."""

    agents: Sequence[str] = ()
    kinds: Sequence[str] = ()
    """Forecasts and reviews are left out unless they are named here."""
    min_score: float | None = None
    max_score: float | None = None
    """Both bounds are on the reward, which is the score of every trial but those two."""
    split_at_trims: bool = False
    """For `messages`: a line for each stretch between two trims, in place of one for each trial."""

    def allows(self, record: TrialRecord, reward: float | None) -> bool:
        if self.agents and record.agent not in self.agents:
            return False
        if record.kind not in self.kinds and (self.kinds or record.kind in _FORECASTS):
            return False
        if self.min_score is not None and (reward is None or reward < self.min_score):
            return False
        return self.max_score is None or (reward is not None and reward <= self.max_score)


@dataclass(frozen=True)
class Moment:
    """One event of a conversation, and what it did to the messages."""

    event: journal.Event
    added: Sequence[Message]
    held: Sequence[Message]
    """All that the model would be sent now. The list is reused, so it is valid only until the next moment."""
    call: CallRecord | None
    """The paid call behind a reply. A reply that a fork inherited from another trial has none."""


class _ProgramMessages:
    """An agent program's messages, in the order in which the gateway first saw them."""

    def __init__(self, opened: journal.Opened) -> None:
        self.messages: list[Message] = [User(opened.prompt)]
        self._asked: dict[str, RequestedCall] = {}

    def apply(self, event: journal.Event) -> None:
        if isinstance(event, journal.Replied):
            self.messages.append(event.reply)
            self._asked |= {call.id: call for call in event.reply.calls}
        elif isinstance(event, journal.Prompted):
            self.messages += (ToolResult(self._asked[call], text) for call, text in event.results.items())
            self.messages += map(User, event.texts)


@dataclass(frozen=True)
class StoredConversation:
    """A scored trial's conversation, with what an export says about the trial."""

    record: TrialRecord
    reward: float | None
    about_agent: Mapping[str, Any]
    """The agent's model, program and varied settings, and whether it is a script."""
    opened: journal.Opened
    tools: Sequence[ToolSpec]
    events: Sequence[journal.Event]
    calls: Sequence[CallRecord]
    """The calls whose replies the agent acted on."""

    def labels(self) -> dict[str, Any]:
        """Return the fields that say whose conversation this is, and how it came out."""
        record = self.record
        which = {name: getattr(record, name) for name in ("trial_id", "kind", "agent", "task", "repeat")}
        return {**which, **self.about_agent, "stop_reason": record.stop_reason, "reward": self.reward}

    def tool_definitions(self) -> list[dict[str, Any]]:
        """Return the tools in the layout of OpenAI's Chat Completions, which both formats use."""
        return [{"type": "function", "function": dict(vars(tool))} for tool in self.tools]

    def replay(self) -> Iterator[Moment]:
        """Play the journal through the same state as the agent loop did, so the messages are the same."""
        by_program = self.about_agent["program"] is not None
        state = _ProgramMessages(self.opened) if by_program else Conversation(self.opened, self.tools)
        yield Moment(self.opened, list(state.messages), state.messages, None)
        inherited = sum(isinstance(event, journal.Replied) for event in self.events) - len(self.calls)
        calls = iter([*[None] * inherited, *self.calls])
        for event in self.events:
            before = len(state.messages)
            state.apply(event)
            added = state.messages[-1:] if isinstance(event, journal.Trimmed) else state.messages[before:]
            yield Moment(
                event, added, state.messages, next(calls) if isinstance(event, journal.Replied) else None
            )


def read_conversations(run: Run, choice: Choice) -> Iterator[StoredConversation]:
    """Yield the chosen conversations one at a time. Raises InputError for an unknown agent or kind."""
    records = [record for record in run.trials() if not record.auxiliary]
    _require_known("agent", choice.agents, {record.agent for record in records})
    _require_known("kind", choice.kinds, {record.kind for record in records})
    rewards = _forecast_rewards(records) if _FORECASTS.intersection(choice.kinds) else {}
    agents = run.agents
    models = agent_columns(agents)["model"]
    for record in records:
        reward = rewards.get(record.trial_id) if record.kind in _FORECASTS else record.score
        if record.status != "scored" or not choice.allows(record, reward):
            continue
        events = journal.since_restart([*filter(None, map(journal.to_event, run.journal(record.trial_id)))])
        opened = events[0] if events else None
        if isinstance(opened, journal.Opened) and any(isinstance(one, journal.Replied) for one in events):
            agent = agents.get(record.agent, {})
            model = models.get(record.agent)
            program = _program_of(agent, events)
            about = {
                "model": model,
                "program": program,
                "varied": agent.get("varied") or {},
                "scripted": model is None,
            }
            tools = opened.tools if opened.tools or program else tools_of_release(record, agent)
            calls = [call for call in run.calls(record.trial_id) if call.accepted]
            yield StoredConversation(record, reward, about, opened, tools, events[1:], calls)


def _forecast_rewards(records: Sequence[TrialRecord]) -> dict[str, float]:
    """Return the reward of each readable forecast or review whose outcome is known, by its trial's id."""
    market = [record for record in records if record.workload == SECTION]
    stated = [(row["trial_id"], row["p"], row["outcome"]) for row in forecast_rows(market, {})]
    for attempt in reviewed_attempts(market):
        stated += [(review.trial_id, review.p, attempt.row.outcome) for review in attempt.reviews]
    return {
        trial_id: calibration_reward(p, outcome)
        for trial_id, p, outcome in stated
        if p is not None and outcome is not None
    }


def _program_of(agent: Mapping[str, Any], events: Sequence[journal.Event]) -> str | None:
    """Return the agent program that held this conversation, or None if our own loop did."""
    if any(isinstance(event, journal.Observed) for event in events):
        return None
    return agent.get("program") or ("command" if agent.get("command") else None)


def _require_known(what: str, wanted: Sequence[str], known: set[str]) -> None:
    for name in wanted:
        if name not in known:
            raise InputError(f"the run has no {what} {name!r}; {suggest(name, known)}")
