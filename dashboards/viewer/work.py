"""A market trial's own pages: the card and the forecast, the patch, and the test log."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from markethall.dashboards.viewer.conversation import brief
from markethall.dashboards.viewer.navigation import Pager, Query
from markethall.results.records import TrialRecord
from markethall.results.store.run import Run
from markethall.workloads.market.panel.from_run import (
    ATTEMPT,
    CARD_ATTACHMENT,
    FORECAST,
    IMPORTED,
    PROMPT_ATTACHMENT,
    REPLY_ATTACHMENT,
    Slot,
)

PAIRED_KINDS = (FORECAST, ATTEMPT, IMPORTED)
PATCH = "patch"
TEST_LOG = "test_log"
PROGRAM_OUTPUT = "program_output"
LINES_PER_PAGE = 2000
_LONGEST_LINE = 2000
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_DIFF_TONES = (
    ("diff ", "file"),
    ("+++ ", "file"),
    ("--- ", "file"),
    ("@@", "hunk"),
    ("+", "added"),
    ("-", "removed"),
)
_LOG_TONES = (
    (re.compile(r"^>>>>> |^\+ : '>>>>> "), "hunk"),
    (re.compile(r"^(FAILED|FAIL:|ERROR|E  )|\.\.\. (FAIL|ERROR)$"), "removed"),
    (re.compile(r"^PASSED|\.\.\. ok$"), "added"),
)


def forecasts(run: Run, record: TrialRecord, query: Query) -> dict[str, Any]:
    """Every forecast about the same attempt, beside that attempt."""
    paired = [one for one in run.on_same_task(record) if Slot.of(one) == Slot.of(record)]
    return {
        "forecasts": [one for one in paired if one.kind == FORECAST],
        "attempts": [(one, _measured(one)) for one in paired if one.kind in (ATTEMPT, IMPORTED)],
        "texts": forecast_texts(run, record),
    }


def forecast_texts(run: Run, record: TrialRecord) -> dict[str, str]:
    """A forecast's card, reply and prompt, by their titles. Any other trial has none."""
    names = {"Card": CARD_ATTACHMENT, "Reply": REPLY_ATTACHMENT, "Prompt": PROMPT_ATTACHMENT}
    stored = {title: run.attachment(record.trial_id, name) for title, name in names.items()}
    return {title: text.decode(errors="replace") for title, text in stored.items() if text is not None}


def _measured(attempt: TrialRecord) -> Mapping[str, Any]:
    if attempt.kind == IMPORTED or attempt.status != "scored":
        return dict(attempt.spec.get("measured", {}))
    tokens = attempt.scored_usage and attempt.scored_usage.total
    return {
        "counted_tokens": tokens,
        "cost_usd": attempt.scored_cost_usd,
        "seconds": attempt.details.get("seconds"),
    }


def page_of_file(run: Run, record: TrialRecord, query: Query, *, name: str) -> dict[str, Any]:
    every = _lines(run, record, name)
    pager = Pager.of(query, len(every), LINES_PER_PAGE)
    return {"pager": pager, "file": name, "lines": _toned(pager.cut(every), name)}


def toned_file(run: Run, record: TrialRecord, name: str) -> list[tuple[str, str]]:
    """Every line of the patch or the test log, after the name of the style that it is shown in."""
    return _toned(_lines(run, record, name), name)


def _lines(run: Run, record: TrialRecord, name: str) -> list[bytes]:
    content = run.attachment(record.trial_id, name)
    return content.removesuffix(b"\n").split(b"\n") if content else []


def _toned(stored: Sequence[bytes], name: str) -> list[tuple[str, str]]:
    lines = [brief(line.decode(errors="replace"), _LONGEST_LINE) for line in stored]
    if name == PATCH:
        tones = [next((tone for start, tone in _DIFF_TONES if line.startswith(start)), "") for line in lines]
    else:
        lines = [_COLOUR.sub("", line).removesuffix("\r") for line in lines]
        tones = [next((tone for pattern, tone in _LOG_TONES if pattern.search(line)), "") for line in lines]
    return list(zip(tones, lines, strict=True))
