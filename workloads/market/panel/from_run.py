"""Turn a run's records into panel rows. Nothing but the records is needed, so old runs stay readable."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from markethall.results.errors import InputError
from markethall.results.records import TrialRecord
from markethall.results.store.run import Run
from markethall.workloads.market.panel.rows import Arm, Panel, PanelRow
from markethall.workloads.market.panel.unscored import count_attempts
from markethall.workloads.market.records import forecast_details, forecast_spec
from markethall.workloads.market.scoring.training import proper_scores
from markethall.workloads.models.spec import Price

SECTION = "market"
FORECAST = "forecast"
ATTEMPT = "attempt"
IMPORTED = "imported_outcome"
"""An attempt that was made elsewhere. Its spec holds the row of the user's panel."""
GRADE = "grade"
"""The kind of trial that `market grade` makes of each patch."""
CARD_ATTACHMENT = "card.txt"
PROMPT_ATTACHMENT = "prompt.txt"
REPLY_ATTACHMENT = "reply.txt"


class Slot(NamedTuple):
    """What ties forecasts to the attempt that they are about."""

    agent: str
    task: str
    token_budget: int | None
    repeat: int

    @classmethod
    def of(cls, record: TrialRecord) -> "Slot":
        return cls(record.agent, record.task, record.spec.get("token_budget"), record.repeat)


def arm_of(forecast: TrialRecord) -> Arm:
    spec = forecast_spec(forecast)
    return Arm(spec["card"], spec["style"])


def panel_of(run: Run) -> Panel:
    """Raises InputError when the run has no scored attempt."""
    records = run.trials(SECTION)
    if not records and (grades := run.trials(kind=GRADE)):
        return _graded_panel(run, grades)
    rows = panel_with_gaps(records)
    if not rows:
        raise InputError(
            f"{run.folder} has no scored attempt of a [{SECTION}] sweep; see `markethall status {run.folder}`"
            if records
            else f"{run.folder} has no scored attempt of a [{SECTION}] section, and no graded patch. "
            f"`markethall report {run.folder}` shows the results of its other sections"
        )
    measured = [record for record in records if record.kind in (FORECAST, ATTEMPT)]
    notes = [
        f"{count} {kind}s are {status}; run the sweep again to finish them."
        for kind in (ATTEMPT, FORECAST)
        for status in ("errored", "pending")
        if (count := sum(record.kind == kind and record.status == status for record in measured))
    ]
    if waiting := sum(run.facts.upcoming.values()):
        notes.append(f"{waiting} more trials of the sweep wait on others, and are not counted here.")
    attempts = count_attempts(
        (record.agent, record.score == 1 if record.status == "scored" else None)
        for record in records
        if record.kind in (ATTEMPT, IMPORTED)
    )
    return replace(rows, notes=tuple(notes), attempts=attempts)


def _graded_panel(run: Run, grades: Sequence[TrialRecord]) -> Panel:
    """Return the outcomes of patches that were made elsewhere. They have no forecasts and no costs."""

    def rows(status: str) -> tuple[PanelRow, ...]:
        chosen = (grade for grade in grades if grade.status == status)
        return tuple(PanelRow(agent=one.agent, task=one.task, outcome=one.score == 1) for one in chosen)

    scored = rows("scored")
    if not scored:
        raise InputError(f"{run.folder} has no graded patch; see `markethall status {run.folder}`")
    left = len(grades) - len(scored)
    notes = (f"{left} patches of {run.folder} are not graded, and have no outcome.",) if left else ()
    attempts = count_attempts(
        (one.agent, one.score == 1 if one.status == "scored" else None) for one in grades
    )
    return Panel(scored, notes, attempts, errored=rows("errored"), pending=rows("pending"))


def panel_with_gaps(records: Sequence[TrialRecord]) -> Panel:
    """Return the rows of the scored attempts, together with the attempts that have no outcome."""
    errored, pending = (
        _rows(records, {Slot.of(one): one for one in records if one.kind == ATTEMPT and one.status == status})
        for status in ("errored", "pending")
    )
    return Panel(tuple(panel_rows(records)), errored=tuple(errored), pending=tuple(pending))


def panel_rows(records: Sequence[TrialRecord]) -> list[PanelRow]:
    """One row for each forecast whose attempt is scored. A forecast with no result leaves `p` unknown."""
    return _rows(records, scored_attempts(records))


def _rows(records: Sequence[TrialRecord], attempts: Mapping[Slot, TrialRecord]) -> list[PanelRow]:
    rows = [
        panel_row(attempts[slot], record)
        for record in records
        if record.kind == FORECAST and (slot := Slot.of(record)) in attempts
    ]
    return sorted(rows, key=lambda row: (row.agent, row.task, row.arm, row.token_budget or 0, row.repeat))


def panel_row(attempt: TrialRecord, forecast: TrialRecord) -> PanelRow:
    stated, asked = forecast_details(forecast), forecast_spec(forecast)
    return replace(
        _outcome_row(attempt, forecast),
        repo=asked["repo"],
        card=asked["card"],
        style=asked["style"],
        blended_price=asked["blended_price"],
        scripted=asked["scripted"],
        forecast_owed=forecast.status != "scored",
        p=stated.get("p"),
        stated_tokens=stated.get("tokens"),
        stated_usd=stated.get("usd"),
        stated_seconds=stated.get("seconds"),
        stated_usd_bound=stated.get("usd_bound"),
    )


def _outcome_row(attempt: TrialRecord, forecast: TrialRecord) -> PanelRow:
    """A price that is corrected in the sweep buys new forecasts only, so the attempt is costed at it here."""
    row = PanelRow(**Slot.of(attempt)._asdict(), outcome=attempt.score == 1)
    if attempt.kind == IMPORTED:
        return replace(row, **attempt.spec["measured"])
    if attempt.status != "scored":
        return row
    usage, price = attempt.scored_usage, forecast_spec(forecast).get("price")
    return replace(
        row,
        cost_usd=Price(**price).cost(usage) if price and usage else attempt.scored_cost_usd,
        counted_tokens=None if usage is None else usage.total,
        seconds=attempt.details.get("seconds"),
    )


def scored_attempts(records: Iterable[TrialRecord]) -> dict[Slot, TrialRecord]:
    return {
        Slot.of(record): record
        for record in records
        if record.kind in (ATTEMPT, IMPORTED) and record.status == "scored" and record.score is not None
    }


def forecast_rows(records: Sequence[TrialRecord], card_texts: Mapping[str, str]) -> list[dict[str, Any]]:
    """Every forecast that came back, with its outcome and Brier score where the attempt is scored."""
    attempts = scored_attempts(records)
    return [
        _forecast_row(record, attempts.get(Slot.of(record)), card_texts.get(record.trial_id))
        for record in records
        if record.kind == FORECAST and record.status == "scored"
    ]


def _forecast_row(forecast: TrialRecord, attempt: TrialRecord | None, card: str | None) -> dict[str, Any]:
    stated = forecast_details(forecast)
    p = stated.get("p")
    result = None if attempt is None else _outcome_row(attempt, forecast)
    return {
        "trial_id": forecast.trial_id,
        **Slot.of(forecast)._asdict(),
        **{name: forecast.spec[name] for name in ("repo", "card", "style", "scripted", "blended_price")},
        "card_text": card,
        "stop_reason": forecast.stop_reason,
        "p": p,
        **{f"stated_{name}": stated.get(name) for name in ("tokens", "usd", "seconds", "usd_bound")},
        "forecast_cost_usd": forecast.cost_usd,
        "attempt_id": attempt and attempt.trial_id,
        **{
            name: result and getattr(result, name)
            for name in ("outcome", "cost_usd", "counted_tokens", "seconds")
        },
        "brier": None if result is None or p is None else (p - result.outcome) ** 2,
    }


def training_examples(run: Run) -> Iterator[dict[str, Any]]:
    """Readable forecasts whose outcome is known, each with the exact prompt and the reply."""
    for row in forecast_rows(run.trials(SECTION), {}):
        if row["brier"] is not None:
            names = {"card_text": CARD_ATTACHMENT, "prompt": PROMPT_ATTACHMENT, "reply": REPLY_ATTACHMENT}
            stored = {column: run.attachment(row["trial_id"], name) or b"" for column, name in names.items()}
            scores = proper_scores(row["p"], row["outcome"], row["stated_usd"], row["cost_usd"])
            yield (
                row
                | scores
                | {column: content.decode(errors="replace") for column, content in stored.items()}
            )
