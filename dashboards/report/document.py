"""What a report holds, apart from how it looks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markethall.dashboards.drawing.charts import Chart
from markethall.dashboards.drawing.roster import Roster
from markethall.results.store.status import RunStatus
from markethall.results.summary import Column, Estimate, Table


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


def in_words(estimate: Estimate, style: Column) -> str:
    value, low, high = estimate
    if low is None or high is None:
        return style.text(value)
    return f"{style.text(value)} (95% interval {style.text(low)} to {style.text(high)})"


def clear_of_zero(estimate: Estimate) -> bool:
    return estimate.low is not None and estimate.high is not None and not estimate.low <= 0 <= estimate.high


def listing(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
