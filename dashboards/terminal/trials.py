"""A run's trials for the terminal: a list of them, and one in full."""

import json
import textwrap
from collections.abc import Iterator
from dataclasses import asdict

from markethall.dashboards.viewer.listing import score_text
from markethall.results.records import TrialRecord
from markethall.results.store import search
from markethall.results.store.run import Run
from markethall.results.summary import Column, Summary, Table
from markethall.results.text import marked_scripted
from markethall.workloads.agent.transcript import Action, Transcript, Turn, transcript
from markethall.workloads.models.messages import RequestedCall

_SHORT_ID = 10
_TURNS_AT_EACH_END = 3
_MOST_CHARACTERS = 400


def list_trials(run: Run, wanted: search.TrialFilter, sort: str, limit: int | None) -> Summary:
    """Return the first `limit` trials that match, or all of them."""
    total = search.count_trials(run, wanted)
    records = search.find_trials(run, wanted, sort, 0, total if limit is None else min(limit, total))
    running = search.running_among(run, [record.trial_id for record in records])
    scripted = _scripted(run)
    titles = ("Trial", "Agent", "Kind", "Task", "Ended as", "Score")
    columns = [*map(Column, titles), Column("Calls", ","), Column("Cost", "$,.4f")]
    rows = [
        (
            record.trial_id[:_SHORT_ID],
            marked_scripted(record.agent) if record.agent in scripted else record.agent,
            record.kind,
            record.task + (f" #{record.repeat + 1}" if record.repeat else ""),
            "running" if record.trial_id in running else _ending(record),
            score_text(run, record),
            record.calls,
            record.cost_usd,
        )
        for record in records
    ]
    listed = [asdict(record) | {"running": record.trial_id in running} for record in records]
    data = {"total": total, "trials": listed}
    if not records:
        return Summary(data=data, notes=["No trial matches."])
    more = (
        f"{len(records):,} of {total:,} trials are listed; --limit 0 lists all. "
        if total > len(records)
        else ""
    )
    return Summary([Table("Trials", columns, rows)], data, [f"{more}Give a trial's id to see it."])


def show_trial(run: Run, trial_id: str, *, in_full: bool) -> Summary:
    """Return one trial's result and conversation. Unless `in_full`, long texts and middle turns are cut."""
    record = run.trial(trial_id)
    talk, files = transcript(run.journal(record.trial_id)), run.attachment_sizes(record.trial_id)
    facts = {
        "Trial": record.trial_id,
        "Agent": marked_scripted(record.agent) if record.agent in _scripted(run) else record.agent,
        "Task": f"{record.kind} on {record.task}, in [{record.workload}]",
        "Ended as": _ending(record),
        "Error": record.error,
        "Score": score_text(run, record),
        "Spent": f"{Column('', '$,.4f').text(record.cost_usd)} on {record.calls:,} calls "
        f"of {record.usage.total:,} tokens in all",
        "Files": ", ".join(files),
        "Details": record.details and _cut(json.dumps(record.details, ensure_ascii=False), in_full),
    }
    lines = [f"{name:<9} {value}" for name, value in facts.items() if value]
    lines += _conversation(talk, in_full)
    calls = [asdict(call) for call in run.calls(record.trial_id)]
    data = {"trial": asdict(record), "files": files, "calls": calls, "conversation": asdict(talk)}
    return Summary(data=data, notes=lines)


def _scripted(run: Run) -> set[str]:
    return {name for name, agent in run.agents.items() if not agent.get("model")}


def _ending(record: TrialRecord) -> str:
    if record.status == "scored":
        return record.stop_reason or "scored"
    return f"{record.status}: {record.stop_reason}" if record.stop_reason else record.status


def _conversation(talk: Transcript, in_full: bool) -> Iterator[str]:
    if not talk.prompt and not talk.turns:
        return
    yield ""
    yield _said("system", talk.system, in_full)
    yield _said("user", talk.prompt, in_full)
    skipped = range(0) if in_full else range(_TURNS_AT_EACH_END, len(talk.turns) - _TURNS_AT_EACH_END)
    for index, turn in enumerate(talk.turns):
        if index not in skipped:
            yield f"\nTurn {index + 1}"
            yield from (_said(who, text, in_full) for who, text in _parts(turn) if text)
        elif index == skipped.start:
            yield f"\n[{len(skipped):,} turns are left out; --full shows them.]"


def _parts(turn: Turn) -> Iterator[tuple[str, str]]:
    yield "thinks", turn.reply.reasoning
    yield "says", turn.reply.text
    for action in turn.actions:
        yield from _action_parts(action)
    yield from (("user", notice) for notice in turn.notices)


def _action_parts(action: Action) -> Iterator[tuple[str, str]]:
    answer = action.observation.text if action.observation else ""
    if isinstance(call := action.given, RequestedCall):
        arguments = call.raw or json.dumps(call.arguments, ensure_ascii=False)
        yield "calls", f"{call.name} {arguments}"
        yield "result", answer
    else:
        yield "user", answer


def _said(who: str, text: str, in_full: bool) -> str:
    """Every line is indented, so that a model's words cannot pass for our own."""
    return f"  {who:<7} " + textwrap.indent(_cut(text, in_full), " " * 10).lstrip()


def _cut(text: str, in_full: bool) -> str:
    if in_full or len(text) <= _MOST_CHARACTERS:
        return text
    return f"{text[:_MOST_CHARACTERS]} [and {len(text) - _MOST_CHARACTERS:,} more characters]"
