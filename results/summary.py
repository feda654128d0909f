"""What a workload or an analysis has to say, in a form that the terminal and the report both draw."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from markethall.results.old_summaries import with_kind_and_keys


class Estimate(NamedTuple):
    """A figure with its 95% interval. A bound is None where the data cannot give one."""

    value: float | None
    low: float | None
    high: float | None


Cell = str | int | float | Estimate | None


@dataclass(frozen=True)
class Column:
    """A table's column: its title, and how its numbers are written."""

    title: str
    style: str = ""
    """A format spec for numbers, such as ".3f" or ".0%". A leading "$" marks dollars: "$,.0f"."""

    def text(self, cell: Cell) -> str:
        if isinstance(cell, Estimate):
            if cell.low is None or cell.high is None:
                return self.text(cell.value)
            return f"{self.text(cell.value)} [{self.text(cell.low)}, {self.text(cell.high)}]"
        if cell is None or cell != cell:  # Only NaN differs from itself.
            return "-"
        if isinstance(cell, str):
            return cell
        style = self.style.removeprefix("$")
        if format(abs(cell), style) == format(type(cell)(0), style):  # What rounds to zero has no minus.
            cell = abs(cell)
        if self.style.startswith("$"):
            return f"{'-' if cell < 0 else ''}${abs(cell):{style}}"
        return format(cell, style)


@dataclass(frozen=True)
class Table:
    """Rows of cells under a title, for the terminal, the report and a paper."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    key: str = ""
    """A name for programs, which stays when the title is reworded. The report places tables by it."""

    def __post_init__(self) -> None:
        """A plug-in may give a plain title for a column."""
        columns = [column if isinstance(column, Column) else Column(column) for column in self.columns]
        object.__setattr__(self, "columns", columns)


@dataclass(frozen=True, repr=False)
class Summary:
    """The results of one workload or analysis."""

    tables: Sequence[Table] = ()
    """For people."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """For programs: what `--json` prints, and what the report draws its charts from."""
    notes: Sequence[str] = ()
    """Sentences that a reader must not miss, such as tasks that were set aside."""
    datasets: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    """Rows that the run folder keeps as NAME.parquet."""
    kind: str = ""
    """Which built-in report section draws `data`, such as "arena". With none, the report shows the tables."""

    def __repr__(self) -> str:
        """Short enough for a notebook."""
        return f"<Summary of tables {[table.title for table in self.tables]} and data {list(self.data)}>"


def summary_to_json(summary: Summary) -> dict[str, Any]:
    """Datasets are left out: they are kept as Parquet."""
    return {
        "tables": [asdict(table) for table in summary.tables],
        "data": summary.data,
        "notes": summary.notes,
        "kind": summary.kind,
    }


def summary_from_json(data: Mapping[str, Any]) -> Summary:
    from pydantic import TypeAdapter

    return TypeAdapter(Summary).validate_python(with_kind_and_keys(data))
