"""The panel: one row per forecast and the attempt that it was about."""

import difflib
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NamedTuple, overload

from markethall.results.errors import InputError
from markethall.results.reader import Field, Row, read_table
from markethall.results.reader.records import Unsaved
from markethall.workloads.market.panel.files import read_results
from markethall.workloads.market.panel.prices import listed_price, prices_for
from markethall.workloads.market.panel.unscored import Attempts, count_attempts

NO_CARD = "none"
DEFAULT_STYLE = "direct"
BOUND_LEVEL = 0.9
"""The chance with which a stated bound on cost, or a card's, is meant to hold."""
_NEAR_MISS = 0.85
_UNREAD_SHOWN = 12
_KNOWN_AND_UNUSED = ("api_calls", "release_date")
"""Columns of published results that no figure needs."""


class Arm(NamedTuple):
    """One way of asking for forecasts. Arms share attempts, so their rows are never pooled."""

    card: str
    style: str

    def __str__(self) -> str:
        return f"{self.card}/{self.style}"


@dataclass(frozen=True, slots=True, kw_only=True)
class PanelRow:
    """A scored attempt, with the forecast made for it if there is one. None means unknown, never zero.

    An attempt that errored has no row. A forecast that failed leaves `p` as None.
    """

    agent: str
    task: str
    outcome: bool
    repo: str = ""
    card: str = NO_CARD
    style: str = DEFAULT_STYLE
    token_budget: int | None = None
    repeat: int = 0
    p: float | None = None
    stated_tokens: float | None = None
    stated_usd: float | None = None
    stated_seconds: float | None = None
    stated_usd_bound: float | None = None
    """Dollars that the agent was 90% sure not to pass."""
    blended_price: float | None = None
    """Dollars per token: the mean of the input and output prices."""
    cost_usd: float | None = None
    counted_tokens: int | None = None
    seconds: float | None = None
    scripted: bool = False
    forecast_owed: bool = False
    """The forecast errored or is pending, which is not the agent's own silence."""

    @property
    def arm(self) -> Arm:
        return Arm(self.card, self.style)

    @property
    def blended_cost(self) -> float | None:
        """The paper's stated cost: stated tokens at the blended price."""
        if self.stated_tokens is None or self.blended_price is None:
            return None
        return self.stated_tokens * self.blended_price

    @property
    def stated_cost(self) -> float | None:
        """The dollars that the agent stated or, failing that, its tokens at the blended price."""
        return self.blended_cost if self.stated_usd is None else self.stated_usd


@dataclass(frozen=True)
class Panel(Sequence[PanelRow]):
    """Rows, with what a reader must know about how they were loaded."""

    rows: tuple[PanelRow, ...]
    notes: tuple[str, ...] = ()
    attempts: Mapping[str, Attempts] = field(default_factory=dict)
    """By agent, with those that have no outcome and so no row."""
    errored: tuple[PanelRow, ...] = ()
    pending: tuple[PanelRow, ...] = ()
    """The attempts that have no outcome, each as the row that it would be if it counted as a failure."""

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[PanelRow]:
        return iter(self.rows)

    @overload
    def __getitem__(self, index: int) -> PanelRow: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[PanelRow]: ...
    def __getitem__(self, index: int | slice) -> PanelRow | Sequence[PanelRow]:
        return self.rows[index]


def notes_of(rows: Sequence[PanelRow]) -> tuple[str, ...]:
    return rows.notes if isinstance(rows, Panel) else ()


def errored_of(rows: Sequence[PanelRow]) -> tuple[PanelRow, ...]:
    return rows.errored if isinstance(rows, Panel) else ()


def _amount(name: str, *aliases: str, money: bool = False) -> Field:
    return Field(name, "money" if money else "number", aliases=aliases, required=False, minimum=0)


# `input_tokens` and `output_tokens` are not read: in the authors' file they count the forecast call.
PANEL_FIELDS = (
    Field("task", aliases=("task_id", "instance_id"), key=True),
    Field("agent", aliases=("model", "model_ref", "model_name", "model_name_or_path"), key=True),
    Field("outcome", "boolean", aliases=("resolved", "solved", "passed", "success", "y"), blank_ok=True),
    Field("repo", aliases=("repository",), required=False),
    Field("card", required=False, default=NO_CARD, key=True),
    Field("style", aliases=("strategy", "forecast_style"), required=False, default=DEFAULT_STYLE, key=True),
    Field("token_budget", "integer", required=False, minimum=1, key=True),
    Field("repeat", "integer", required=False, default=0, minimum=0, key=True),
    Field("p", "probability", aliases=("p_success", "probability", "success_probability"), required=False),
    _amount("stated_tokens", "estimated_tokens", "estimated_tokens_total"),
    _amount("stated_usd", "estimated_usd", "estimated_cost", "estimated_cost_usd", "stated_cost", money=True),
    _amount("stated_usd_bound", "usd_bound", "cost_bound", money=True),
    _amount("stated_seconds", "estimated_seconds"),
    _amount("blended_price", "blended_price_usd", "price_per_token", money=True),
    _amount("cost_usd", "actual_cost_usd", "actual_cost", "external_cost", "cost", money=True),
    Field("counted_tokens", "integer", aliases=("actual_tokens",), required=False, minimum=0),
    _amount("seconds", "actual_seconds"),
    Field("scripted", "boolean", required=False, default=False),
)


def load_panel(
    path: str | PathLike[str] | Unsaved,
    prices: str | PathLike[str] | None = None,
    tasks: Collection[str] | None = None,
) -> Panel:
    """Read a panel file, or published results: a file, a folder or a pattern.

    Prices come from `prices`, else the panel's own price column, else the public list. `tasks` are the ids
    of the benchmark, for files that list only what was solved.
    """
    read_notes: list[str] = []
    if isinstance(path, Unsaved):
        table = read_table(path, PANEL_FIELDS)
    else:
        table, read_notes = read_results(Path(path), PANEL_FIELDS, tasks)
    _check_spellings(table)
    scored = [row for row in table if row["outcome"] is not None]
    if not scored:
        raise InputError(f"{path}: no row has an outcome; fill in the outcome column")
    price_of, notes = _prices(scored, prices)
    rows = tuple(_panel_row(row, price_of.get(row["agent"], row["blended_price"])) for row in scored)
    blank = (row for row in table if row["outcome"] is None)
    errored = tuple(_panel_row(row, price_of.get(row["agent"], row["blended_price"])) for row in blank)
    attempts = count_attempts((row["agent"], row["outcome"]) for row in table)
    return Panel(
        rows,
        (
            *read_notes,
            *(_unread_notes(table[0]) or _lacking_notes(table)),
            *_unscored_notes(table, attempts),
            *notes,
        ),
        attempts,
        errored,
    )


def _check_spellings(table: Sequence[Row]) -> None:
    """`Direct` beside `direct` would split one arm, or one agent, in two."""
    for name in ("agent", "card", "style"):
        first: dict[str, Row] = {}
        for row in table:
            other = first.setdefault(unicodedata.normalize("NFKC", row[name]).casefold().rstrip("."), row)
            if other[name] != row[name]:
                raise row.error(
                    f"{name} {row[name]!r} is {other[name]!r} in row {other.number}; spell it one way"
                )


def _unread_notes(row: Row) -> list[str]:
    """Other columns are welcome, but one that looks like a slip of the pen is pointed out."""
    wanting = [field for field in PANEL_FIELDS if row[field.name] == field.default]
    known = [name for field in wanting for name in (field.name, *field.aliases)]
    return [
        f"{row.file}: the column {header!r} is not read; did you mean {near[0]!r}?"
        for header in row.extra
        if header not in known
        and (near := difflib.get_close_matches(header.casefold(), known, 1, _NEAR_MISS))
    ]


def _lacking_notes(table: Sequence[Row]) -> list[str]:
    """Where a figure has no column, one of those that were not read may well be it."""
    needed = (("p",), ("stated_usd", "stated_tokens"), ("cost_usd",))
    lacking = [names for names in needed if all(row[name] is None for row in table for name in names)]
    spare = [header for header in table[0].extra if header not in _KNOWN_AND_UNUSED]
    if not lacking or not spare:
        return []
    wanted = ", and no ".join(" or ".join(names) for names in lacking)
    unread = ", ".join(repr(header[:40]) for header in spare[:_UNREAD_SHOWN])
    return [f"{table[0].file} gives no {wanted}. Rename a column if it is one of those not read: {unread}."]


def _panel_row(row: Row, price: float | None) -> PanelRow:
    derived = {"outcome": bool(row["outcome"]), "repo": row["repo"] or repo_of(row["task"])}
    return PanelRow(**{**row.values, **derived, "blended_price": price})


def repo_of(task: str) -> str:
    """The repository in a SWE-bench id, such as psf/requests in psf__requests-2317; else empty."""
    owner, _, rest = task.partition("__")
    name, _, number = rest.rpartition("-")
    return f"{owner}/{name}" if owner and name and number.isdigit() else ""


def _prices(rows: Sequence[Row], path: str | PathLike[str] | None) -> tuple[dict[str, float], list[str]]:
    given = {} if path is None else prices_for({row["agent"] for row in rows}, path)
    unpriced = (row for row in rows if row["blended_price"] is None and row["stated_usd"] is None)
    wanted = sorted({row["agent"] for row in unpriced if row["stated_tokens"] is not None} - set(given))
    if path is not None and wanted:
        raise InputError(
            f"{path}: no price for {', '.join(wanted)}; add a row for each, named as in the panel"
        )
    listed = {agent: price for agent in wanted if (price := listed_price(agent)) is not None}
    notes = []
    if listed:
        each = ", ".join(f"{agent} ${price * 1e6:g}" for agent, price in listed.items())
        notes.append(f"Blended prices per million tokens, from genai-prices (--prices overrides): {each}.")
    if unknown := [agent for agent in wanted if agent not in listed]:
        notes.append(
            f"No price is known for {', '.join(unknown)}, so stated tokens cannot become bids. "
            "Pass --prices with the columns model, input, output (dollars per million tokens)."
        )
    return given | listed, notes


def _unscored_notes(table: Sequence[Row], attempts: Mapping[str, Attempts]) -> list[str]:
    """Rows with no outcome are not failures. Say how far they could move each pass rate."""
    first = {row["agent"]: row.where for row in reversed(table) if row["outcome"] is None}
    return [
        f"{agent}: {own.planned - own.scored} of {own.planned} rows have no outcome "
        f"(first: {first[agent]}). It passed {own.passed} of {own.scored}; over all {own.planned} its pass "
        f"rate lies between {own.bounds[0]:.1%} and {own.bounds[1]:.1%}."
        for agent, own in attempts.items()
        if agent in first
    ]
