"""What a report holds, apart from how it looks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markethall.dashboards.drawing.charts import Chart
from markethall.dashboards.drawing.words import clear_of_zero, counted, in_words, listing
from markethall.dashboards.scoreboard.board import Scoreboard, warning_sentences
from markethall.dashboards.scoreboard.findings import answer, findings, questions
from markethall.results.store.status import RunStatus
from markethall.results.summary import Table

__all__ = [
    "Block",
    "Folded",
    "Section",
    "Source",
    "Tables",
    "clear_of_zero",
    "counted",
    "in_words",
    "listing",
]


@dataclass(frozen=True)
class Folded:
    """Tables that the reader opens on demand, since a chart beside them tells the same."""

    tables: Sequence[Table]


Block = Chart | Table | Folded


@dataclass(frozen=True)
class Section:
    """One summary in the report: findings in sentences, then charts and tables, then notes."""

    title: str
    findings: Sequence[str]
    blocks: Sequence[Block]
    notes: Sequence[str] = ()
    highlights: Sequence[str] | None = None
    """The findings that go on the report's first page, in words that need no statistics. None is all."""

    @property
    def opening_findings(self) -> Sequence[str]:
        return self.findings if self.highlights is None else self.highlights

    @property
    def later_findings(self) -> list[str]:
        return [finding for finding in self.findings if finding not in self.opening_findings]

    @property
    def has_pages(self) -> bool:
        """Whether it has anything to show beyond the report's first page."""
        return bool(self.later_findings or self.blocks or self.notes)

    def tables(self) -> Iterator[Table]:
        return _tables_in(self.blocks)


def _tables_in(blocks: Sequence[Block]) -> Iterator[Table]:
    for block in blocks:
        if not isinstance(block, Chart):
            yield from block.tables if isinstance(block, Folded) else [block]


@dataclass(frozen=True)
class Source:
    """The part of a report that comes from one run folder or panel file."""

    name: str
    description: str
    sections: Sequence[Section]
    board: Scoreboard
    overview: Sequence[Block]
    """The charts under the scoreboard."""
    shows_scripted: bool
    has_arms: bool
    """Whether it holds forecasts, which are made under a card and a style."""
    status: RunStatus | None = None
    """None for a panel file."""
    caveats: Sequence[str] = ()
    coverage: Sequence[Table] = ()
    provenance: Sequence[Table] = ()

    @property
    def shortfall(self) -> str | None:
        """Why its results are partial, if they are."""
        status = self.status
        if status is None or status.state == "finished":
            return None
        state = {"live": "is still running", "stopped": "stopped with work left", "crashed": "crashed"}
        return (
            f"{self.name} {state[status.state]}: {status.scored:,} of {status.planned:,} trials are scored."
        )

    @property
    def warnings(self) -> list[str]:
        return warning_sentences(self.board.warnings, self.board.roster)

    @property
    def leaders(self) -> list[str]:
        return findings(self.board)

    @property
    def answers(self) -> dict[str, list[str]]:
        """Each question that the varied settings raise, with a sentence for each measure."""
        return {question: list(map(answer, own)) for question, own in questions(self.board).items()}

    def sentences(self) -> list[str]:
        """Every finding and warning."""
        answers = [f"{question} {one}" for question, own in self.answers.items() for one in own]
        others = [finding for section in self.sections for finding in section.findings]
        return [*self.leaders, *answers, *others, *(f"Warning: {text}" for text in self.warnings)]

    def charts(self) -> list[Chart]:
        blocks = [*self.overview, *(block for section in self.sections for block in section.blocks)]
        return [block for block in blocks if isinstance(block, Chart)]

    def tables(self) -> Iterator[Table]:
        if self.board.measures:
            yield self.board.table()
        yield from _tables_in(self.overview)
        for section in self.sections:
            yield from section.tables()
        yield from (*self.coverage, *self.provenance)


class Tables:
    """A summary's tables, which a section takes by key to set beside its charts. None is left out."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._left = list(tables)

    def take(self, *keys: str) -> list[Table]:
        taken = [table for table in self._left if table.key in keys]
        self._left = [table for table in self._left if table.key not in keys]
        return taken

    def rest(self) -> list[Table]:
        return self._left
