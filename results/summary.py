"""What a workload or an analysis has to say, in a form that the terminal and the report both draw."""

import html
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from math import fsum
from typing import TYPE_CHECKING, Any, NamedTuple

from markethall.results.old_summaries import with_kind_and_keys

if TYPE_CHECKING:
    import pandas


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

    def to_pandas(self) -> "pandas.DataFrame":
        """Return the table as a data frame of plain numbers. An interval adds the columns low and high."""
        import pandas

        names: list[str] = []
        values: list[list[Cell]] = []
        for index, column in enumerate(self.columns):
            cells = [row[index] for row in self.rows]
            if any(isinstance(cell, Estimate) for cell in cells):
                parts = [cell if isinstance(cell, Estimate) else (cell, None, None) for cell in cells]
                names += [column.title, f"{column.title} low", f"{column.title} high"]
                values += map(list, zip(*parts, strict=True))
            else:
                names.append(column.title)
                values.append(cells)
        return pandas.DataFrame(list(zip(*values, strict=True)), columns=names)

    def _repr_html_(self) -> str:
        """A notebook calls this to draw the table."""
        head = "".join(_tag("th", column.title) for column in self.columns)
        body = "".join(
            f"<tr>{''.join(_tag('td', c.text(cell)) for c, cell in zip(self.columns, row, strict=True))}</tr>"
            for row in self.rows
        )
        table = (
            f"<table>{_tag('caption', self.title)}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        )
        return table + (_tag("p", self.note) if self.note else "")


def _tag(name: str, text: str) -> str:
    """The classes keep a notebook from reading the text between two dollar signs as a formula."""
    return f'<{name} class="tex2jax_ignore mathjax_ignore">{html.escape(text)}</{name}>'


class Rank(NamedTuple):
    """The best and the worst place that the data allow an agent. They are equal where its place is clear."""

    best: int
    worst: int

    def __str__(self) -> str:
        return str(self.best) if self.best == self.worst else f"{self.best}-{self.worst}"


@dataclass(frozen=True)
class Measure:
    """A headline figure of a workload, for each agent. It becomes one column of the run's scoreboard."""

    key: str
    """A name for programs, such as "net_worth"."""
    column: Column
    values: Mapping[str, Estimate]
    """By agent, best first."""
    meaning: str = ""
    """A phrase for a reader who does not know the benchmark, such as "the share of tasks that it solved"."""
    lower_is_better: bool = False
    ranks: Mapping[str, Rank] = field(default_factory=dict)
    """If it has any, an agent that is left out of them is shown as unranked."""
    unit: str = "task"
    """What agents are paired on, such as "seed"."""
    by_unit: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """Each agent's mean on each unit (see `means_by_unit`), from which paired differences are made."""
    trial: str = "trial"
    """What one of its trials is called, such as "episode"."""
    cost_usd: Mapping[str, float] = field(default_factory=dict)
    """Each agent's mean bill for one trial, where it is known. With it, score is drawn against cost."""


def means_by_unit(scores: Iterable[tuple[str, str, float | None]]) -> dict[str, dict[str, float]]:
    """Average (agent, unit, score) triples over their repeats. A score of None is left out."""
    repeats: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for agent, unit, score in scores:
        if score is not None:
            repeats[agent, unit].append(score)
    means: dict[str, dict[str, float]] = {}
    for (agent, unit), own in sorted(repeats.items()):
        means.setdefault(agent, {})[unit] = fsum(own) / len(own)
    return means


@dataclass(frozen=True)
class Caution:
    """A reason to doubt a result. It is shown as a warning with the scoreboard, and by `status`."""

    text: str
    """One or two sentences. They are shown after the agent's name, and so need not repeat it."""
    agent: str | None = None
    """None when it is about the whole workload."""
    label: str = ""
    """Two or three words to show in the agent's row, such as "input cut"."""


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
    measures: Sequence[Measure] = ()
    """Its columns of the scoreboard, with which a run ends and the report opens."""
    warnings: Sequence[Caution] = ()

    def __repr__(self) -> str:
        """Short enough for a notebook."""
        return f"<Summary of tables {[table.title for table in self.tables]} and data {list(self.data)}>"

    def table(self, name: str) -> Table:
        """Return the table that has this title or key. Raises KeyError, with the titles, if none has."""
        for table in self.tables:
            if name in (table.title, table.key):
                return table
        raise KeyError(f"there is no table {name!r}; the tables are {[one.title for one in self.tables]}")

    def _repr_html_(self) -> str:
        """A notebook calls this to draw the summary."""
        warnings = [f"{one.agent}: {one.text}" if one.agent else one.text for one in self.warnings]
        sentences = [_tag("p", sentence) for sentence in [*warnings, *self.notes]]
        return "".join([*(table._repr_html_() for table in self.tables), *sentences])


def summary_to_json(summary: Summary) -> dict[str, Any]:
    """Datasets are left out: they are kept as Parquet."""
    return {
        "tables": [asdict(table) for table in summary.tables],
        "data": summary.data,
        "notes": summary.notes,
        "kind": summary.kind,
        "measures": [asdict(measure) for measure in summary.measures],
        "warnings": [asdict(warning) for warning in summary.warnings],
    }


def summary_from_json(data: Mapping[str, Any]) -> Summary:
    from pydantic import TypeAdapter

    return TypeAdapter(Summary).validate_python(with_kind_and_keys(data))
