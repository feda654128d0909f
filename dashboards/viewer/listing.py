"""The list of trials: filtered, sorted and paged by the store."""

from functools import partial

from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.viewer.navigation import Pager, Query, View, choice_in
from markethall.results.records import TrialRecord
from markethall.results.store import search
from markethall.results.store.run import Run
from markethall.results.summary import Column
from markethall.workloads.sections import BUILT_IN

PAGE_SIZE = 50

_FILTERS = {"agent": "agent", "workload": "section", "kind": "kind", "stop_reason": "stop reason"}
_MOST_CHOICES = 200


def listing_view(run: Run, query: Query) -> View:
    wanted = search.TrialFilter(
        scope=choice_in(query, "scope", [scope for scope in search.SCOPES if scope]),
        status=choice_in(query, "status", search.STATES),
        text=query.get("q", "").strip(),
        **{key: query.get(key, "") for key in _FILTERS},
    )
    sort = choice_in(query, "sort", [*search.SORTS, *(f"-{key}" for key in search.SORTS)])
    pager = Pager.of(query, search.count_trials(run, wanted), PAGE_SIZE)
    records = search.find_trials(run, wanted, sort, pager.start, pager.size)
    choices = search.filter_choices(run, _MOST_CHOICES)
    shown = {
        "records": records,
        "running": search.running_among(run, [record.trial_id for record in records]),
        "pager": pager,
        "roster": Roster.of(run),
        "filters": [(key, words, choices[key]) for key, words in _FILTERS.items()],
        "states": search.STATES,
        "score_text": partial(score_text, run),
    }
    return View("trials.html", "Trials", shown)


def is_episode(run: Run, record: TrialRecord) -> bool:
    """Whether one of the arena's workloads planned the trial. A plug-in's `kind` may be any word."""
    path = run.sweep.get(record.workload, {}).get("workload") or BUILT_IN.get(record.workload, "")
    return str(path).startswith("markethall.workloads.arena.")


def score_text(run: Run, record: TrialRecord) -> str:
    """A score in the words of its kind: dollars, a verdict or a probability."""
    if record.score is None:
        return "-"
    if is_episode(run, record):
        return Column("", "$,.0f").text(record.score)
    if record.kind == "attempt" and record.score in (0, 1):
        return "passed" if record.score else "failed"
    return f"p = {record.score:g}" if record.kind == "forecast" else f"{record.score:,.10g}"
