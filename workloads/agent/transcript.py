"""A journal read as turns, for people to view and for episodes to fork from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from markethall.results.records import Entry, Usage
from markethall.workloads.agent.journal import (
    Ended,
    Observed,
    Opened,
    Prompted,
    Replied,
    Restarted,
    Resumed,
    Trimmed,
    to_event,
)
from markethall.workloads.agent.toolbox import Observation, Step, ToolCall
from markethall.workloads.models.messages import Reply, RequestedCall


@dataclass(frozen=True)
class Action:
    """One call of a reply, its text, or the end of its turn (given as None), with the answer."""

    given: RequestedCall | str | None
    observation: Observation | None
    seconds: float
    by_loop: bool
    """The loop answered a malformed call or an empty reply, and the toolbox never saw it."""
    position: int
    """The position of its entry in the journal."""

    @property
    def step(self) -> Step:
        """The action as a toolbox takes it."""
        given = self.given
        return Step(
            ToolCall(given.name, given.arguments) if isinstance(given, RequestedCall) else given,
            self.observation,
        )


@dataclass(frozen=True)
class Turn:
    """One reply, what it cost, and what the model was told in answer."""

    position: int
    """The position of the reply's entry: the entries before it are a history to fork from."""
    call_id: str
    reply: Reply
    usage: Usage | None
    cost_usd: float | None
    seconds: float
    served_model: str
    actions: tuple[Action, ...] = ()
    notices: tuple[str, ...] = ()
    """What the model was told next about a resume or a trim, or by its agent program."""


@dataclass(frozen=True)
class Transcript:
    """A whole conversation, with the turns that were later dropped from the model's window."""

    system: str = ""
    prompt: str = ""
    turns: tuple[Turn, ...] = ()
    stop_reason: str | None = None
    """None while the conversation goes on."""

    @property
    def steps(self) -> list[Step]:
        """All that the toolbox was asked, as its `restore` takes it."""
        return [action.step for turn in self.turns for action in turn.actions if not action.by_loop]


def transcript(entries: Iterable[Entry]) -> Transcript:
    """Read a journal as turns. Entries that are not the loop's are passed over."""
    whole = Transcript()
    turns: list[Turn] = []
    for position, entry in enumerate(entries):
        match event := to_event(entry):
            case Opened():
                whole = Transcript(event.system, event.prompt)
            case Replied():
                paid = event.usage, event.cost_usd, event.seconds, event.served_model
                turns.append(Turn(position, event.call_id, event.reply, *paid))
            case Observed():
                last = turns[-1]
                turns[-1] = replace(last, actions=(*last.actions, _action(last, event, position)))
            case Resumed() | Trimmed() if turns:
                turns[-1] = replace(turns[-1], notices=(*turns[-1].notices, event.text))
            case Ended():
                whole = replace(whole, stop_reason=event.stop_reason)
            case Prompted() if turns:
                _add_results(turns, event, position)
                turns[-1] = replace(turns[-1], notices=(*turns[-1].notices, *event.texts))
            case Restarted():
                whole, turns = Transcript(), []
    return replace(whole, turns=tuple(turns))


def _add_results(turns: list[Turn], event: Prompted, position: int) -> None:
    """Give each result to the turn that asked for it. A program may hold several conversations at once."""
    unplaced = dict(event.results)
    for index in reversed(range(len(turns))):
        if not unplaced:
            return
        turn, actions = turns[index], list(turns[index].actions)
        for call in turn.reply.calls[len(actions) :]:
            if call.id not in unplaced:
                break
            actions.append(Action(call, Observation(unplaced.pop(call.id)), 0.0, False, position))
        turns[index] = replace(turn, actions=tuple(actions))


def _action(turn: Turn, event: Observed, position: int) -> Action:
    given: RequestedCall | str | None = None
    if event.to == "call":
        given = turn.reply.calls[len(turn.actions)]
    elif event.to == "text":
        given = turn.reply.text
    observation = None if event.text is None else Observation(event.text, event.stop_reason, event.data)
    return Action(given, observation, event.seconds, event.by_loop, position)
