"""Find a card by name, file, import path or entry point, and write it for a task."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass, replace
from importlib import resources
from pathlib import Path

import jinja2
import jinja2.meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from markethall.results.errors import InputError
from markethall.results.reader import read_text
from markethall.results.settings import suggest
from markethall.workloads import plugins
from markethall.workloads.market.cards.holdout import CardContext
from markethall.workloads.market.cards.record import Past, TrackRecord
from markethall.workloads.market.cards.rivals import Rivals
from markethall.workloads.market.cards.similarity import Similarity
from markethall.workloads.market.panel.rows import NO_CARD, PanelRow
from markethall.workloads.market.tasks.protocol import Task

ENTRY_POINT_GROUP = "markethall.cards"
_RESERVED = (NO_CARD, "history", "pass-rate", "cost", "similar", "placebo")
"""No card of a user's may take these names. One may take the other built-in names, as it always could."""
BUILT_IN = (*_RESERVED, "difficulty", "cost-bound", "contracts")
MAX_CHARACTERS = 20_000
"""The longest card. It is paid for again in every forecast."""

_RIVAL_NAMES = frozenset({"difficulty", "contracts"})
_HISTORY_NAMES = _RIVAL_NAMES | {"history", "repo", "similar"}
_NAMES = _HISTORY_NAMES | {"task"}


@dataclass(frozen=True)
class Card:
    """A named way to write the text that goes before a forecast's question."""

    name: str
    write: Callable[[CardContext], str]
    needs_history: bool
    needs_rivals: bool = False
    """It reads other agents' results, and so waits for their histories too."""

    def text(self, context: CardContext) -> str:
        """Raises InputError for whatever goes wrong: a card is the user's own code."""
        try:
            text = self.write(context)
        except Exception as error:
            raise InputError(
                f"card {self.name!r} cannot be written for {context.task.id}, with {context.history.tasks} "
                f"tasks of history: {type(error).__name__}: {error}"
            ) from None
        if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
            raise InputError(f"card {self.name!r} must be text of at most {MAX_CHARACTERS:,} characters")
        return text.strip()


def find_cards(entries: Sequence[str], folder: Path) -> list[Card]:
    """Each card is tried on made-up histories, so that a mistake in one costs nothing."""
    cards: dict[str, Card] = {}
    for entry in entries:
        card = _find(entry, folder)
        if card.name in cards or (card.name in _RESERVED and entry != card.name):
            raise InputError(f"card {entry!r}: another card is also called {card.name!r}; rename one")
        for context in _rehearsals():
            card.text(context if card.needs_rivals else replace(context, _rivals=None))
        cards[card.name] = card
    return list(cards.values())


def _find(entry: str, folder: Path) -> Card:
    if entry == NO_CARD:
        return Card(NO_CARD, lambda context: "", needs_history=False)
    points = plugins.installed(ENTRY_POINT_GROUP)
    file = folder / Path(entry).expanduser()
    if entry in _RESERVED or (entry in BUILT_IN and entry not in points and not file.is_file()):
        source = resources.files(__package__) / "templates" / f"{entry}.txt"
        return _template_card(entry, source.read_text("utf-8"), entry)
    if entry in points:
        return _function_card(entry, points[entry])
    if ":" in entry and not file.is_file():
        return _function_card(entry.rpartition(":")[2], entry)
    if file.suffix or file.is_file():
        return _template_card(file.name.lstrip(".").partition(".")[0], read_text(file), str(file))
    raise InputError(
        f"there is no card {entry!r}; {suggest(entry, [*BUILT_IN, *points])} (or give a template file's path)"
    )


def _function_card(name: str, path: str) -> Card:
    write = plugins.load(path, "card")
    return Card(name, write, needs_history=True, needs_rivals=getattr(write, "needs_rivals", False))


class _Misspelt(jinja2.StrictUndefined):
    """An undefined name in a template, whose error suggests the nearest known one."""

    @property
    def _undefined_message(self) -> str:
        if not is_dataclass(self._undefined_obj) or not isinstance(self._undefined_name, str):
            return super()._undefined_message
        known = [name for name in dir(self._undefined_obj) if not name.startswith("_")]
        if self._undefined_hint or self._undefined_name in known:
            return super()._undefined_message
        return f"there is no {self._undefined_name!r}; {suggest(self._undefined_name, known)}"


def _template_card(name: str, source: str, where: str) -> Card:
    environment = ImmutableSandboxedEnvironment(undefined=_Misspelt, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {
        "percent": _shown("{:.0%}".format),
        "points": _shown(lambda share: f"{abs(share) * 100:.0f} points"),
        "number": _shown("{:,.0f}".format),
        "times": _shown("{:.2f} times".format),
        "dollars": _shown(lambda usd: f"${usd:,.2f}" if usd >= 1 else f"${usd:.4f}"),
    }
    try:
        used = jinja2.meta.find_undeclared_variables(environment.parse(source))
        template = environment.from_string(source)
    except jinja2.TemplateSyntaxError as error:
        raise InputError(f"{where}, line {error.lineno}: {error.message}") from None
    for unknown in sorted(used - _NAMES):
        raise InputError(f"{where}: a card has no variable {unknown!r}; {suggest(unknown, _NAMES)}")

    def write(context: CardContext) -> str:
        text = ""
        for piece in template.generate({variable: getattr(context, variable) for variable in used}):
            text += piece
            if len(text) > MAX_CHARACTERS:
                break
        return text

    return Card(
        name, write, needs_history=bool(used & _HISTORY_NAMES), needs_rivals=bool(used & _RIVAL_NAMES)
    )


def _shown(show: Callable[[float], str]) -> Callable[[float | None], str]:
    """`float` makes a misspelt name raise an error that names it."""
    return lambda value: "unknown" if value is None else show(float(value))


def _rehearsals() -> list[CardContext]:
    """No history, a history of bare outcomes, and a full one."""
    task = Task("an example task", "An example statement.", "example/repo", datetime.date(2000, 1, 1))
    others = [replace(task, id=f"example-{i}") for i in range(10)]
    bare = [Past(other, solved=i % 2 == 0) for i, other in enumerate(others)]
    full = [Past(past.task, past.solved, 0.8, 1000, 0.01, 2000, 0.02) for past in bare]
    similarity = Similarity([task, *others])
    rows = [
        PanelRow(agent="rival", task=one.id, outcome=True, p=0.5, stated_usd=0.1) for one in (task, *others)
    ]
    cases: list[tuple[list[Past], list[PanelRow]]] = [([], []), (bare, rows), (full, rows)]
    return [
        CardContext(task, TrackRecord(own), similarity, Rivals(theirs, theirs, 2)) for own, theirs in cases
    ]
