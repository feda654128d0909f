"""One trial: which tabs it has, and its overview."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from markethall.dashboards.drawing.charts import signed
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.viewer import conversation, match, shop, work
from markethall.dashboards.viewer.listing import is_episode, score_text
from markethall.dashboards.viewer.navigation import Pager, Query, View
from markethall.results.errors import InputError
from markethall.results.records import TrialRecord
from markethall.results.store.run import Run
from markethall.results.store.search import running_among
from markethall.workloads.arena.tournament.records import is_seat, place_of

_LONGEST_VALUE = 2000


class Tab(NamedTuple):
    """One page of a trial: its title, its template, and the function that gives the template's values."""

    title: str
    template: str
    values: Callable[[Run, TrialRecord, Query], dict[str, Any]]


def find_trial(run: Run, trial_id: str) -> TrialRecord:
    try:
        return run.trial(trial_id)
    except InputError:
        raise HTTPException(
            404, f"No single trial of this run has an id that starts with {trial_id!r}."
        ) from None


def trial_view(run: Run, query: Query, trial: str, tab: str = "") -> View:
    record = find_trial(run, trial)
    tabs = _tabs_of(run, record)
    if tab not in tabs:
        raise HTTPException(404, f"This trial has no {tab!r} to show.")
    roster = Roster.of(run)
    label = roster.label(record.agent)
    values = {
        "record": record,
        "label": label,
        "scripted": record.agent in roster.scripted,
        "state": "running" if running_among(run, [record.trial_id]) else record.status,
        "score_text": partial(score_text, run),
        "base": f"/trials/{record.trial_id}",
        "tabs": tabs,
        "tab": tab,
        **text_helpers(query),
    }
    title = f"{label} on {record.task}: {tabs[tab].title.lower()}"
    return View(tabs[tab].template, title, values | tabs[tab].values(run, record, query))


def text_helpers(query: Query) -> dict[str, Any]:
    """The functions with which the templates write out a trial's texts and sums."""
    return {
        "clip": conversation.clipper(query),
        "brief": conversation.brief,
        "page_of": conversation.page_of,
        "arguments_text": conversation.arguments_text,
        "signed": signed,
    }


def _tabs_of(run: Run, record: TrialRecord) -> dict[str, Tab]:
    files = run.attachment_names(record.trial_id)
    talked, played = conversation.has_turns(run, record), shop.has_days(run, record)
    every = {
        "": (True, Tab("Overview", "overview.html", overview)),
        "match": (is_seat(record), Tab("Match", "match.html", match.day_by_day)),
        "shop": (played, Tab("Shop", "shop.html", shop.day_by_day)),
        "forecast": (record.kind in work.PAIRED_KINDS, Tab("Forecast", "forecast.html", work.forecasts)),
        "transcript": (talked, Tab("Transcript", "transcript.html", conversation.turns)),
        "tools": (
            talked and record.kind != "forecast",
            Tab("Tool calls", "tools.html", conversation.tool_calls),
        ),
        "calls": (record.calls > 0, Tab("Cost per call", "calls.html", conversation.costs)),
        "patch": (
            work.PATCH in files,
            Tab("Patch", "text.html", partial(work.page_of_file, name=work.PATCH)),
        ),
        "log": (
            work.TEST_LOG in files,
            Tab("Test log", "text.html", partial(work.page_of_file, name=work.TEST_LOG)),
        ),
        "output": (
            work.PROGRAM_OUTPUT in files,
            Tab("Program output", "text.html", partial(work.page_of_file, name=work.PROGRAM_OUTPUT)),
        ),
        "compare": (talked or played, Tab("Compare", "rivals.html", _rivals)),
    }
    return {name: tab for name, (has, tab) in every.items() if has}


def _rivals(run: Run, record: TrialRecord, query: Query) -> dict[str, Any]:
    rivals = sorted(run.rivals_of(record), key=lambda one: (one.score is None, -(one.score or 0)))
    pager = Pager.of(query, len(rivals), conversation.ROWS_PER_PAGE)
    return {"rivals": pager.cut(rivals), "pager": pager, "roster": Roster.of(run), "particulars": particulars}


def particulars(record: TrialRecord) -> str:
    """What tells a trial from its agent's other trials on the same task."""
    spec = record.spec
    words = [
        "card" in spec and f"{spec['card']}/{spec.get('style')}",
        spec.get("token_budget") and f"{spec['token_budget']} tokens",
        is_seat(record) and f"seat {place_of(record)['number']} of match {place_of(record)['match'][:8]}",
        record.repeat and f"repeat {record.repeat}",
    ]
    return ", ".join(str(word) for word in words if word)


def overview(run: Run, record: TrialRecord, query: Query) -> dict[str, Any]:
    drawn, details = shop.episode_blocks(record) if is_episode(run, record) else ([], record.details)
    return {
        "blocks": drawn,
        "facts": {"Result": _flat(details), "Specification": _flat(record.spec)},
        "files": list(run.attachment_sizes(record.trial_id).items()),
    }


def _flat(data: Mapping[str, Any]) -> list[tuple[str, str]]:
    texts = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in data.items()
        if value not in (None, [], {})
    }
    return [(key, conversation.brief(text, _LONGEST_VALUE)) for key, text in texts.items()]
