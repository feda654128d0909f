"""What a report holds, apart from how it looks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markethall.dashboards.drawing.charts import Chart
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.drawing.words import clear_of_zero, counted, in_words, listing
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

    def tables(self) -> Iterator[Table]:
        for block in self.blocks:
            if not isinstance(block, Chart):
                yield from block.tables if isinstance(block, Folded) else [block]


@dataclass(frozen=True)
class Source:
    """The part of a report that comes from one run folder or panel file."""

    name: str
    description: str
    sections: Sequence[Section]
    roster: Roster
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

    def tables(self) -> Iterator[Table]:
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
