"""What a search found: its summary, and the parameter file that a sweep can name."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from markethall.results.files import replacing
from markethall.results.records import TrialRecord
from markethall.results.statistics import mean_interval, tail_interval
from markethall.results.summary import Cell, Column, Estimate, Summary, Table
from markethall.workloads.arena.analysis.columns import DOLLARS
from markethall.workloads.arena.analysis.figures import ArenaFigures
from markethall.workloads.arena.strategies.protocol import Options, Range
from markethall.workloads.arena.studies.tune.importance import importances
from markethall.workloads.arena.studies.tune.search import Candidate, Search
from markethall.workloads.arena.studies.tune.settings import TuneSettings


class Tried(ArenaFigures):
    """One candidate of a search, with its value on the training seeds and the best value so far."""

    number: int
    state: str
    value: float | None
    best: float | None
    validation: float | None
    params: dict[str, Any]


class HeldOutResult(ArenaFigures):
    """The defaults and the winner, on test seeds that the search never saw."""

    defaults: Estimate
    tuned: Estimate
    gain: Estimate


class SearchFindings(ArenaFigures):
    """The data of a summary of kind "search". The last three fields are None until the search is over."""

    strategy: str
    objective: str
    sampler: str
    seeds: dict[str, list[int]]
    """The first and last seed of training, validation and test."""
    history: list[Tried]
    importances: dict[str, float]
    """Each parameter's share of the gain. It is empty unless the gain's interval is above zero."""
    noise: float | None = None
    """The spread of the difference that luck makes on one seed, where a race has measured it."""
    winner: int | None
    params: dict[str, Any] | None
    test: HeldOutResult | None


def write_params(path: Path, settings: TuneSettings, winner: Candidate) -> None:
    """Write the winner's parameters as TOML, under a comment that says how they were found."""
    searched = tomli_w.dumps(
        settings.model_dump(exclude={"world_key"}, exclude_defaults=True, exclude_none=True)
    )
    params = tomli_w.dumps({name: value for name, value in winner.choice.params.items() if value is not None})
    heading = f"# Candidate {winner.number} of a search with these settings:\n"
    with replacing(path) as draft:
        draft.write_text(heading + textwrap.indent(searched, "#   ") + params, encoding="utf-8")


def findings(search: Search, space: Mapping[str, Range | Options], records: Sequence[TrialRecord]) -> Summary:
    settings, winner = search.settings, search.winner
    history, test = _history(search.candidates), _test(search)
    gained = test is not None and test.gain.low is not None and test.gain.low > 0
    shares = importances(space, search.candidates, winner) if winner and gained else {}
    blocks = {"training": settings.training, "validation": settings.validation, "test": settings.test}
    data = SearchFindings(
        strategy=settings.strategy,
        objective=settings.objective,
        sampler=settings.sampler,
        seeds={name: [seeds[0], seeds[-1]] for name, seeds in blocks.items()},
        history=history,
        importances=shares,
        noise=search.noise.spread if search.noise else None,
        winner=winner.number if winner else None,
        params=dict(winner.choice.params) if winner else None,
        test=test,
    ).to_data()
    states = Counter(candidate.state for candidate in search.candidates)
    notes = [f"Candidates: {', '.join(f'{count} {state}' for state, count in states.items())}."]
    if failed := [record for record in records if record.status == "scored" and record.score is None]:
        notes.append(
            f"The strategy raised in {len(failed)} episodes, first with {failed[0].details['error']}"
        )
    if search.noise:
        notes.append(search.noise.describe(settings))
    if winner is None:
        return Summary([], data, [*notes, "The search is not over; run it again to go on."], kind="search")
    if winner.number == 0:
        notes.append("No candidate beat the defaults on the validation seeds.")
    elif not gained:
        notes.append("The gain on the test seeds cannot be told from zero, so no importances are given.")
    flat = [
        row.model_dump(exclude={"params"}) | {f"param_{name}": value for name, value in row.params.items()}
        for row in history
    ]
    return Summary(_tables(search, winner, shares, test), data, notes, {"candidates": flat}, kind="search")


def _history(candidates: Sequence[Candidate]) -> list[Tried]:
    rows, best = [], None
    for candidate in candidates:
        if candidate.state == "complete" and candidate.value is not None:
            best = candidate.value if best is None else max(best, candidate.value)
        rows.append(
            Tried(
                number=candidate.number,
                state=candidate.state,
                value=candidate.value,
                best=best,
                validation=candidate.validation,
                params=dict(candidate.sample.params),
            )
        )
    return rows


def _test(search: Search) -> HeldOutResult | None:
    before = search.test_scores.get(0)
    after = search.test_scores.get(search.winner.number) if search.winner else None
    if before is None or after is None:
        return None
    settings, defaults, tuned = search.settings, np.array(before), np.array(after)

    def measure(gained: Any, lost: Any = None) -> Estimate:
        if settings.objective == "mean":
            return mean_interval(gained if lost is None else gained - lost)
        return tail_interval(gained, settings.tail, lost)

    return HeldOutResult(defaults=measure(defaults), tuned=measure(tuned), gain=measure(tuned, defaults))


def _tables(
    search: Search, winner: Candidate, importances: Mapping[str, float], test: HeldOutResult | None
) -> list[Table]:
    defaults, settings = search.candidates[0], search.settings
    finalists: list[list[Cell]] = [
        [f"{_label(c)}{' (chosen)' if c is winner else ''}", c.value, c.validation] for c in search.finalists
    ]
    parameters = [
        [
            name,
            _brief(defaults.choice.params[name]),
            _brief(winner.choice.params[name]),
            importances.get(name),
        ]
        for name in dict.fromkeys([*importances, *winner.sample.params])
    ]
    tables = [
        Table(
            "Finalists",
            [Column("Candidate"), Column("Training", DOLLARS), Column("Validation", DOLLARS)],
            finalists,
        ),
        Table(
            "Parameters",
            [*map(Column, ("Name", "Default", "Tuned")), Column("Importance", ".0%")],
            parameters,
        ),
    ]
    if test:
        tables.append(
            Table(
                f"{settings.strategy} on {settings.test_seeds} test seeds that the search never saw",
                [Column(""), Column(f"Net worth ({settings.objective})", DOLLARS)],
                [["defaults", test.defaults], ["tuned", test.tuned], ["gain", test.gain]],
                "95% intervals; the gain is paired by seed.",
            )
        )
    return tables


def _label(candidate: Candidate) -> str:
    return "average of the best" if candidate.state == "average" else str(candidate.number or "defaults")


def _brief(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
