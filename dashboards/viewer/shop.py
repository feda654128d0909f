"""An episode day by day: from its recording once it is over, and from its journal until then."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import DOLLARS, Chart, Facet, Mark, Plot
from markethall.dashboards.viewer.conversation import ROWS_PER_PAGE, brief, has_turns, read_transcript
from markethall.dashboards.viewer.listing import is_episode
from markethall.dashboards.viewer.navigation import Pager, Query, number_in
from markethall.results.errors import InputError
from markethall.results.records import TrialRecord
from markethall.results.store.run import Run
from markethall.results.summary import Column, Table
from markethall.workloads.agent.programs import steps
from markethall.workloads.agent.toolbox import Step, ToolCall
from markethall.workloads.arena.analysis.attribution import by_cause
from markethall.workloads.arena.analysis.explain import overview
from markethall.workloads.arena.play.episode import TOOLS, Episode, render
from markethall.workloads.arena.play.outcome import CAPITAL
from markethall.workloads.arena.play.recording import ATTACHMENT, Recording, read_recording
from markethall.workloads.arena.play.records import EpisodeSpec, details_of
from markethall.workloads.arena.tournament.match import Seat
from markethall.workloads.arena.tournament.records import CALLS_ATTACHMENT, is_seat, place_of
from markethall.workloads.arena.tournament.replay import read_calls, replay_seat

_KEPT_CHARACTERS = 3000
"""Of the shop's answer to one call."""
_DRAWN_DETAILS = ("net_worth_by_day", "attribution", "accounts", "skills", "price_by_day", "conduct")


@dataclass(frozen=True, slots=True)
class ShownCall:
    """One call to the shop, as the page of its day shows it."""

    day: int
    tool: str
    arguments: Mapping[str, Any]
    ok: bool
    result: str = ""
    dollars: float | None = None
    """Its share of the final net worth."""

    @property
    def only_reads(self) -> bool:
        return self.ok and self.tool in TOOLS and TOOLS[self.tool].read_only


@dataclass(frozen=True)
class EpisodeDays:
    """An episode's calls and closing balances, with a note on anything that is missing."""

    calls: Sequence[ShownCall]
    closes: Sequence[float]
    """Net worth in dollars at each close, setup first."""
    note: str = ""

    @property
    def last_day(self) -> int:
        return max(0, len(self.closes) - 1, *(call.day for call in self.calls[-1:]))

    def calls_on(self, day: int, *, reads: bool = False) -> list[ShownCall]:
        """A day's calls. Those that only read are left out unless `reads` is set."""
        return [call for call in self.calls if call.day == day and (reads or not call.only_reads)]

    def change(self, day: int) -> float | None:
        """What a day added to the net worth, or None if it has not closed."""
        if day >= len(self.closes):
            return None
        return self.closes[day] - (self.closes[day - 1] if day else CAPITAL)


def has_days(run: Run, record: TrialRecord) -> bool:
    """Whether the trial is an episode that can be shown day by day."""
    recorded = not {ATTACHMENT, CALLS_ATTACHMENT}.isdisjoint(run.attachment_names(record.trial_id))
    return is_episode(run, record) and (recorded or has_turns(run, record) or _by_program(run, record))


def read_days(run: Run, record: TrialRecord) -> EpisodeDays:
    if record.status == "scored" and (is_seat(record) or ATTACHMENT in run.attachment_names(record.trial_id)):
        return _recorded(run.folder, run.facts.run_id, record.trial_id)
    if _by_program(run, record):
        return _from_journal((step, False) for step in steps.steps_of(run.journal(record.trial_id)))
    actions = (action for turn in read_transcript(run, record.trial_id).turns for action in turn.actions)
    return _from_journal((action.step, action.by_loop) for action in actions)


def _by_program(run: Run, record: TrialRecord) -> bool:
    """An agent program's calls to the shop are journalled apart from its conversation."""
    return run.last_step(record.trial_id, steps.KIND) is not None


def day_by_day(run: Run, record: TrialRecord, query: Query) -> dict[str, Any]:
    diary = read_days(run, record)
    day = number_in(query, "day", 0, diary.last_day)
    shown = diary.calls_on(day, reads=bool(query.get("reads")))
    pager = Pager.of(query, len(shown), ROWS_PER_PAGE)
    return {
        "diary": diary,
        "day": day,
        "changes": [diary.change(number) for number in range(diary.last_day + 1)],
        "reads": sum(call.only_reads for call in diary.calls_on(day, reads=True)),
        "calls": pager.cut(shown),
        "pager": pager,
        "chart": _net_worth(diary.closes, day) if diary.closes else None,
    }


@functools.lru_cache(maxsize=4)
def _recorded(folder: Path, run_id: str, trial_id: str) -> EpisodeDays:
    with Run(folder) as run:
        record = run.trial(trial_id)
        recording = read_calls(run, record) if is_seat(record) else read_recording(run, record)
        closes = [cents / 100 for cents in recording.closes]
        try:
            episode, answers = _replayed_seat(run, record) if is_seat(record) else _replayed(recording)
        except InputError as error:
            calls = [ShownCall(call.day, call.tool, call.arguments, call.ok) for call in recording.calls]
            return EpisodeDays(calls, closes, f"The shop's answers cannot be shown: {error}.")
    cents = by_cause(episode)
    calls = [
        ShownCall(call.day, call.tool, call.arguments, call.ok, answer, cents.get(call.index, 0) / 100)
        for call, answer in zip(recording.calls, answers, strict=True)
    ]
    return EpisodeDays(calls, closes)


def _replayed(recording: Recording) -> tuple[Episode, list[str]]:
    """A recording holds no answers, so the world gives them again, once it is known to replay exactly."""
    finished, episode = recording.replay(), Episode(recording.scenario, recording.seed)
    return finished, [_kept(episode.call(call.tool, call.arguments)) for call in recording.calls]


def _replayed_seat(run: Run, record: TrialRecord) -> tuple[Episode, list[str]]:
    number, answers = place_of(record)["number"], []

    def listen(seat: Seat, answer: dict[str, Any]) -> None:
        if seat.number == number:
            answers.append(_kept(answer))

    return replay_seat(run, record, listen), answers


def _kept(answer: dict[str, Any]) -> str:
    return brief(render(answer), _KEPT_CHARACTERS)


def _from_journal(taken: Iterable[tuple[Step, bool]]) -> EpisodeDays:
    """Each step comes with whether it was too malformed to reach the shop."""
    calls: list[ShownCall] = []
    closes: list[float] = []
    day = 0
    for step, malformed in taken:
        if seen := step.observation:
            if isinstance(call := step.given, ToolCall):
                ok = not malformed and not seen.text.startswith("error")
                calls.append(ShownCall(day, call.name, call.arguments, ok, seen.text[:_KEPT_CHARACTERS]))
            if seen.data and seen.data.get("day", day) > day:
                day = seen.data["day"]
                closes += [seen.data["net_worth_cents"] / 100] * (day - len(closes))
    return EpisodeDays(calls, closes, "This episode is not over. These are the model's own calls so far.")


def _net_worth(closes: Sequence[float], day: int | None = None) -> Chart:
    hover = [f"day {number}: {DOLLARS.text(worth)}" for number, worth in enumerate(closes)]
    traces = [charts.line(range(len(closes)), closes, hover, "series0")]
    if day is not None and day < len(closes):
        traces.append(charts.points([day], [closes[day]], [hover[day]], "series1", marker={"size": 11}))
    across = charts.whole_axis("Day", len(closes))
    panel = Facet(traces, across, charts.axis("", "$~s"), marks=[Mark("y", CAPITAL, "capital")])
    return Chart("Net worth by day", "", {"": Plot([panel], height=170)})


def episode_blocks(record: TrialRecord) -> tuple[list[Chart | Table], Mapping[str, Any]]:
    """For a trial's overview: what can be drawn of a scored episode, and the details that are left."""
    if record.status != "scored" or EpisodeSpec.of(record).score_only:
        return [], record.details
    details = details_of(record)
    _, skills = overview(details, "")
    waterfalls = [
        Chart(title, "", {"": charts.waterfall(CAPITAL, amounts, details["net_worth"])}, half=True)
        for title, amounts in (
            ("Attribution", details["attribution"]),
            ("Income statement", details["accounts"]),
        )
    ]
    wide = Table(
        skills.title, [Column(str(name)) for name, _ in skills.rows], [[value for _, value in skills.rows]]
    )
    left = {key: value for key, value in details.items() if key not in _DRAWN_DETAILS}
    return [_net_worth(details["net_worth_by_day"]), *waterfalls, wide], left
