"""Two trials side by side: two episodes day by day, or two conversations turn by turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from starlette.exceptions import HTTPException

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import DOLLARS, Chart, Facet, Mark, Plot
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.viewer import conversation, shop
from markethall.dashboards.viewer.listing import score_text
from markethall.dashboards.viewer.navigation import Pager, Query, View, choice_in, number_in
from markethall.dashboards.viewer.trial import find_trial, particulars, text_helpers
from markethall.results.records import TrialRecord
from markethall.results.store.run import Run
from markethall.workloads.agent.transcript import Turn
from markethall.workloads.arena.play.outcome import CAPITAL

_COLOURS = {"first": "series0", "second": "series1"}
_MOST_CAUSES = 8


@dataclass(frozen=True)
class Side:
    """One of the two trials."""

    key: str
    """Either "first" or "second". The style sheet and the charts give each its colour."""
    record: TrialRecord
    label: str
    score: str


def compare_view(run: Run, query: Query) -> View:
    """The query's `a` and `b` are the trials' ids, and `by` is `day` or `turn`."""
    if not (query.get("a") and query.get("b")):
        raise HTTPException(400, "Give the ids of two trials, as in /compare?a=ID&b=ID.")
    records = [find_trial(run, query[key].strip()) for key in ("a", "b")]
    sides = [
        Side(key, record, label, score_text(run, record))
        for key, record, label in zip(_COLOURS, records, _labels(records, Roster.of(run)), strict=True)
    ]
    possible = {"day": shop.has_days, "turn": conversation.has_turns}
    ways = [way for way, has in possible.items() if all(has(run, record) for record in records)]
    by = choice_in(query, "by", possible) or next(iter(ways), "")
    values = {"sides": sides, "ways": ways, "by": by if by in ways else "", **text_helpers(query)}
    if by in ways:
        values |= _by_day(run, sides, query) if by == "day" else _by_turn(run, sides, query)
    return View("compare.html", f"{sides[0].label} beside {sides[1].label}", values)


def _labels(records: Sequence[TrialRecord], roster: Roster) -> list[str]:
    """Name each trial by its agent, and by whatever else it takes to tell the two apart."""
    labels = [roster.label(record.agent) for record in records]
    if labels[0] != labels[1]:
        return labels
    first, second = ((one.task, particulars(one) or "repeat 0", one.trial_id[:8]) for one in records)
    marks = next((pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]), ("a", "b"))
    return [f"{mark}: {label}" for mark, label in zip(marks, labels, strict=True)]


def _by_day(run: Run, sides: Sequence[Side], query: Query) -> dict[str, Any]:
    diaries = [shop.read_days(run, side.record) for side in sides]
    last = max(diary.last_day for diary in diaries)
    day = number_in(query, "day", 0, last)
    calls = [diary.calls_on(day, reads=bool(query.get("reads"))) for diary in diaries]
    pager = Pager.of(query, max(map(len, calls)), conversation.ROWS_PER_PAGE)
    return {
        "diaries": diaries,
        "day": day,
        "days": [pager.cut(own) for own in calls],
        "pager": pager,
        "winners": [_winner(*(diary.change(number) for diary in diaries)) for number in range(last + 1)],
        "charts": [*_net_worths(sides, diaries, day), *_causes_of_gap(sides)],
    }


def _winner(first: float | None, second: float | None) -> str:
    if first is None or second is None or round(first - second, 2) == 0:
        return ""
    return "first" if first > second else "second"


def _net_worths(sides: Sequence[Side], diaries: Sequence[shop.EpisodeDays], day: int) -> list[Chart]:
    longest = max(len(diary.closes) for diary in diaries)
    if not longest:
        return []
    traces = []
    for side, diary in zip(sides, diaries, strict=True):
        hover = [f"{side.label}\nday {n}: {DOLLARS.text(worth)}" for n, worth in enumerate(diary.closes)]
        traces.append(
            charts.line(range(len(hover)), diary.closes, hover, _COLOURS[side.key], name=side.label)
        )
    marks = [Mark("y", CAPITAL, "capital"), Mark("x", day)]
    panel = Facet(traces, charts.whole_axis("Day", longest), charts.axis("", "$~s"), marks=marks)
    return [Chart("Net worth by day", "", {"": Plot([panel], height=190, panel_width=180)}, half=True)]


def _causes_of_gap(sides: Sequence[Side]) -> list[Chart]:
    """Each episode's attribution adds up to its gain, so their differences add up to the gap."""
    first, second = (side.record.details.get("attribution") for side in sides)
    if not first or not second:
        return []
    gaps = {cause: first.get(cause, 0) - second.get(cause, 0) for cause in {**first, **second}}
    causes = sorted((cause for cause in gaps if gaps[cause]), key=lambda cause: -abs(gaps[cause]))
    if not causes:
        return []
    shown = {cause.replace("_", " "): gaps[cause] for cause in causes[:_MOST_CAUSES]}
    if rest := causes[_MOST_CAUSES:]:
        shown["all else"] = sum(gaps[cause] for cause in rest)
    traces = [
        charts.bars(
            list(shown),
            [gap if (gap > 0) == (side.key == "first") else None for gap in shown.values()],
            DOLLARS,
            _COLOURS[side.key],
            f"favours {side.label}",
        )
        for side in sides
    ]
    plot = charts.by_row(
        list(shown), Facet(traces, charts.axis("", "$~s"), marks=[Mark("x", 0)]), height=22, panel_width=160
    )
    return [
        Chart(
            f"Where the gap of {DOLLARS.text(abs(sum(gaps.values())))} came from", "", {"": plot}, half=True
        )
    ]


def _by_turn(run: Run, sides: Sequence[Side], query: Query) -> dict[str, Any]:
    first, second = (conversation.read_transcript(run, side.record.trial_id) for side in sides)
    pairs = list(zip_longest(first.turns, second.turns))
    pager = Pager.of(query, len(pairs), conversation.TURNS_PER_PAGE)
    differing = (number for number, (a, b) in enumerate(pairs, 1) if _actions(a) != _actions(b))
    return {
        "transcripts": [first, second],
        "numbers": range(pager.start + 1, pager.stop + 1),
        "pager": pager,
        "parting": next(differing, None),
        "same_prompts": (first.system, first.prompt) == (second.system, second.prompt),
    }


def _actions(turn: Turn | None) -> object:
    """What a turn did: its tool calls or, if it made none, its words."""
    if turn is None:
        return None
    return [(call.name, call.arguments) for call in turn.reply.calls] or turn.reply.text
