"""A trial's transcript, its tool calls, and what each call to the model cost."""

import functools
import json
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import Chart, Facet, Plot
from markethall.dashboards.drawing.pages import usd
from markethall.dashboards.viewer.navigation import Pager, Query, number_in
from markethall.results.records import CallRecord, TrialRecord
from markethall.results.store.run import Run
from markethall.workloads.agent.transcript import Transcript, Turn, transcript
from markethall.workloads.models.messages import RequestedCall

TURNS_PER_PAGE = 25
ROWS_PER_PAGE = 100
SHOWN_CHARACTERS = 4000
"""Of any one text on a page of many turns. A turn's own page shows it whole."""
_BRIEF_CHARACTERS = 160
_MOST_COLUMNS = 200
_TOKEN_KINDS = {
    "cache_read_tokens": ("cache read", "series6"),
    "cache_write_tokens": ("cache write", "series4"),
    "input_tokens": ("input", "series0"),
    "output_tokens": ("output", "series1"),
}


class ToolUse(NamedTuple):
    """A tool call that the model asked for, with its result once it has one."""

    turn: int
    call: RequestedCall
    result: str | None
    seconds: float


def has_turns(run: Run, record: TrialRecord) -> bool:
    """Whether the trial holds a conversation with a model."""
    return run.last_step(record.trial_id, "agent.opening") is not None


def read_transcript(run: Run, trial_id: str) -> Transcript:
    """A journal only grows, so its last step tells whether it must be read again."""
    return _transcript(run.folder, run.facts.run_id, trial_id, run.last_step(trial_id))


@functools.lru_cache(maxsize=4)
def _transcript(folder: Path, run_id: str, trial_id: str, last_step: int | None) -> Transcript:
    with Run(folder) as run:
        return transcript(run.journal(trial_id))


def clipper(query: Query) -> Callable[[str], tuple[str, int]]:
    """Gives what to show of a text, and how many characters that leaves out."""
    most = None if query.get("turn") else SHOWN_CHARACTERS
    return lambda text: (text[:most], len(text) - len(text[:most]))


def arguments_text(arguments: Mapping[str, Any]) -> str:
    """A lone text, such as a command, is shown as it was written."""
    values = list(arguments.values())
    if len(values) == 1 and isinstance(values[0], str) and any(map(str.isspace, values[0])):
        return values[0]
    return json.dumps(arguments, ensure_ascii=False) if arguments else ""


def brief(text: str, most: int = _BRIEF_CHARACTERS) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def _text_of(turn: Turn) -> str:
    said = [
        turn.reply.text,
        turn.reply.reasoning,
        *(f"{c.name} {arguments_text(c.arguments)}" for c in turn.reply.calls),
    ]
    return "\n".join([*said, *(action.observation.text for action in turn.actions if action.observation)])


def turns(run: Run, record: TrialRecord, query: Query) -> dict[str, Any]:
    whole = read_transcript(run, record.trial_id)
    numbered = list(enumerate(whole.turns, 1))
    alone = number_in(query, "turn", 1, len(numbered)) if query.get("turn") else None
    words = query.get("q", "").strip().casefold()
    if alone:
        numbered = [numbered[alone - 1]]
    elif words:
        numbered = [(number, turn) for number, turn in numbered if words in _text_of(turn).casefold()]
    pager = Pager.of(query, len(numbered), TURNS_PER_PAGE)
    return {
        "whole": whole,
        "turns": pager.cut(numbered),
        "pager": pager,
        "alone": alone,
        "filtered": bool(alone or words),
    }


def page_of(turn: int) -> int:
    return math.ceil(turn / TURNS_PER_PAGE)


def tool_uses(whole: Transcript) -> list[ToolUse]:
    """A call that has no answer yet has no result."""
    uses = []
    for number, turn in enumerate(whole.turns, 1):
        answers = [action for action in turn.actions if isinstance(action.given, RequestedCall)]
        for i, call in enumerate(turn.reply.calls):
            answer = answers[i] if i < len(answers) else None
            text = answer.observation.text if answer and answer.observation else None
            uses.append(ToolUse(number, call, text, answer.seconds if answer else 0.0))
    return uses


def tool_calls(run: Run, record: TrialRecord, query: Query) -> dict[str, Any]:
    uses = tool_uses(read_transcript(run, record.trial_id))
    chosen = [use for use in uses if query.get("tool") in (None, "", use.call.name)]
    pager = Pager.of(query, len(chosen), ROWS_PER_PAGE)
    return {
        "counts": Counter(use.call.name for use in uses).most_common(ROWS_PER_PAGE),
        "uses": pager.cut(chosen),
        "pager": pager,
    }


def costs(run: Run, record: TrialRecord, query: Query) -> dict[str, Any]:
    """From the ledger, so calls whose replies were lost are here too."""
    calls = run.calls(record.trial_id)
    pager = Pager.of(query, len(calls), ROWS_PER_PAGE)
    whole = read_transcript(run, record.trial_id)
    totals = accumulate(call.cost_usd or 0.0 for call in calls)
    return {
        "calls": pager.cut(list(zip(range(1, len(calls) + 1), calls, totals, strict=True))),
        "turn_of": {turn.call_id: number for number, turn in enumerate(whole.turns, 1)},
        "pager": pager,
        "charts": _cost_charts(calls) if len(calls) > 1 else [],
    }


def _cost_charts(calls: Sequence[CallRecord]) -> list[Chart]:
    size = math.ceil(len(calls) / _MOST_COLUMNS)
    starts = range(0, len(calls), size)
    places = [start + 1 for start in starts]
    names = [f"call {start + 1}" if size == 1 else f"calls from {start + 1}" for start in starts]

    def columns(key: str, text: Callable[[float], str], colour: str, name: str) -> charts.Trace:
        known = [
            [v for call in calls[start : start + size] if (v := getattr(call, key)) is not None]
            for start in starts
        ]
        means = [sum(values) / len(values) if values else None for values in known]
        hover = [
            f"{at}\n{name}: {'unknown' if mean is None else text(mean)}"
            for at, mean in zip(names, means, strict=True)
        ]
        return charts.columns(places, means, hover, colour, name)

    across = charts.whole_axis("Call", len(calls))
    dollars = Facet([columns("cost_usd", usd, "series0", "cost")], across, charts.money_axis())
    tokens = [columns(key, "{:,.0f}".format, colour, name) for key, (name, colour) in _TOKEN_KINDS.items()]
    counts = Facet([trace for trace in tokens if any(trace["y"])], across, charts.axis("", "~s"))
    caption = f"Each bar is the mean of {size} calls." if size > 1 else ""
    return [
        Chart("Dollars per call", caption, {"": Plot([dollars], height=160)}, half=True),
        Chart("Tokens per call", caption, {"": Plot([counts], height=160, stacked=True)}, half=True),
    ]
