"""Tables for the closing screen: plain lines with no rules, and a scoreboard that shrinks to fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len
from rich.text import Text

from markethall.dashboards.drawing.words import counted, in_brief
from markethall.dashboards.scoreboard.board import SPENT, Scoreboard, rank_text
from markethall.results.summary import Measure, Table
from markethall.results.text import SCRIPTED, printable

_GAP = "  "
_LONGEST_CELL = 100
_SHORTEST_NAME = 28


@dataclass(frozen=True)
class _Column:
    """One column of a table on the screen, as text."""

    title: str
    cells: Sequence[str]
    left: bool = False
    style: str = ""

    @property
    def width(self) -> int:
        return max(map(cell_len, [self.title, *self.cells]))


@dataclass(frozen=True)
class _Detail:
    """How much of the scoreboard is shown."""

    measures: int
    intervals: int
    """The number of measures, from the left, that keep their intervals."""
    flags_in_words: bool = True
    longest_name: int = _LONGEST_CELL


def scoreboard_lines(board: Scoreboard, width: int, room: int) -> list[Text]:
    """Return a blank line and the scoreboard, in as much detail as fits. A last line says what is cut."""
    agents = board.agents
    if not agents:
        return []
    most = max(1, room - 3)  # A blank line, the titles, and a line that says what is left out.
    shown = agents if len(agents) <= most else agents[:most]
    for detail in _less_and_less(len(board.measures)):
        lines = _aligned(_columns(board, shown, detail))
        if all(line.cell_len <= width for line in lines):
            break
    counts = {"agent": len(agents) - len(shown), "measure": len(board.measures) - detail.measures}
    if cut := [counted(count, f"more {noun}") for noun, count in counts.items() if count]:
        lines.append(Text(f"… and {' and '.join(cut)}: see --all.", style="dim"))
    return [Text(), *lines]


def _less_and_less(measures: int) -> list[_Detail]:
    """Intervals give way first, then the words of warnings, then long names, and at last whole measures."""
    steps = [_Detail(measures, intervals) for intervals in range(measures, -1, -1)]
    steps += [replace(step, flags_in_words=False) for step in steps]
    steps += [replace(steps[-1], longest_name=length) for length in (48, 38, _SHORTEST_NAME)]
    return steps + [replace(steps[-1], measures=fewer) for fewer in range(measures - 1, -1, -1)]


def _columns(board: Scoreboard, agents: Sequence[str], detail: _Detail) -> list[_Column]:
    names = [_name(board.roster.label(agent), detail.longest_name) for agent in agents]
    columns = [_Column("Agent", names, left=True)]
    for place, measure in enumerate(board.measures[: detail.measures]):
        columns += _measure_columns(measure, agents, with_interval=place < detail.intervals)
    columns.append(_Column(SPENT.title, [board.spent_text(agent) for agent in agents]))
    flags = [printable(", ".join(board.flags(agent))) for agent in agents]
    if not detail.flags_in_words:
        flags = ["!" if words else "" for words in flags]
    return [*columns, _Column("", flags, left=True, style="yellow")] if any(flags) else columns


def _name(label: str, longest: int) -> str:
    """However little room there is, a scripted agent keeps its mark."""
    mark = SCRIPTED if label.endswith(SCRIPTED) else ""
    name, length = printable(label.removesuffix(mark)), longest - len(mark)
    while cell_len(shown := in_brief(name, length) + mark) > longest:
        length -= 1
    return shown


def _measure_columns(measure: Measure, agents: Sequence[str], *, with_interval: bool) -> list[_Column]:
    text, figures = measure.column.text, [measure.values.get(agent) for agent in agents]
    columns = [_Column(printable(measure.column.title), [text(one and one.value) for one in figures])]
    intervals = [f"[{text(one.low)}, {text(one.high)}]" if one and None not in one else "" for one in figures]
    if with_interval and any(intervals):
        columns.append(_Column("", intervals, left=True, style="dim"))
    if measure.ranks:
        columns.append(_Column("Rank", [rank_text(measure, agent) for agent in agents], True, "cyan"))
    return columns


def table_lines(table: Table) -> list[Text]:
    """Return a table's title and rows, at whatever width they need."""
    columns = [
        _Column(
            in_brief(printable(column.title), _LONGEST_CELL),
            [in_brief(printable(column.text(row[i])), _LONGEST_CELL) for row in table.rows],
            left=any(isinstance(row[i], str) for row in table.rows),
        )
        for i, column in enumerate(table.columns)
    ]
    return [Text(in_brief(printable(table.title), _LONGEST_CELL), style="bold"), *_aligned(columns)]


def _aligned(columns: Sequence[_Column]) -> list[Text]:
    """Return the line of titles, and then a line for each row."""
    padded = []
    for column in columns:
        cells = [Text(column.title, style="bold"), *(Text(cell, column.style) for cell in column.cells)]
        width = column.width
        for cell in cells:
            cell.align("left" if column.left else "right", width)
        padded.append(cells)
    lines = [Text(_GAP).join(row) for row in zip(*padded, strict=True)]
    for line in lines:
        line.rstrip()
    return lines
