"""How every command prints: results on stdout, progress on stderr, outside text always as text."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from markethall.results.summary import Cell, Summary, Table
from markethall.results.text import printable, strict_json

if TYPE_CHECKING:
    from rich.console import Console

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON alone on stdout.")]

_UNBOUNDED_WIDTH = 1000
_MOST_LABELS = 3


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    terminal = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not terminal.is_terminal:
        terminal.width = _UNBOUNDED_WIDTH
    return terminal


def say(message: str) -> None:
    """Tell the user something that is not the result."""
    with outliving_stderr():
        typer.echo(printable(message), err=True)


@contextmanager
def outliving_stderr() -> Iterator[None]:
    """Work goes on, in silence, once the terminal or the pipe that took its messages has closed."""
    try:
        yield
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def print_json(data: Any) -> None:
    typer.echo(json.dumps(strict_json(data), indent=2))


def print_summary(summary: Summary, *, as_json: bool = False) -> None:
    if as_json:
        print_json(summary.data)
    else:
        for table in summary.tables:
            print_table(table)
    for note in summary.notes:
        typer.echo(printable(note), err=as_json)


def print_table(table: Table) -> None:
    """A table too wide for the terminal is printed in parts, each with the labels of its rows."""
    from rich import box
    from rich.cells import cell_len
    from rich.table import Table as Grid

    terminal = console()
    titles = [printable(column.title) for column in table.columns]
    rows = [
        [printable(column.text(cell)) for column, cell in zip(table.columns, row, strict=True)]
        for row in table.rows
    ]
    widths = [max(cell_len(line[i]) for line in [titles, *rows]) + 3 for i in range(len(titles))]
    labels = _label_columns(table)
    parts = [list(labels)]
    for i in range(len(labels), len(titles)):
        if len(parts[-1]) > len(labels) and sum(widths[j] for j in [*parts[-1], i]) > terminal.width:
            parts.append(list(labels))
        parts[-1].append(i)
    terminal.print(printable(table.title), style="bold")
    for part in parts:
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for i in part:
            words = any(isinstance(row[i], str) for row in table.rows)
            grid.add_column(titles[i], justify="left" if words else "right", overflow="fold")
        for row in rows:
            grid.add_row(*(row[i] for i in part))
        terminal.print(grid)
        if part is parts[-1] and table.note:
            terminal.print(printable(table.note), style="dim")
        terminal.print()


def _label_columns(table: Table) -> range:
    """The leading columns that say what a row is about, such as a rank and an agent, or an agent and a kind.

    They reach the first column of names, and take in the next ones until no two rows have the same names.
    """
    leading = range(min(len(table.columns), _MOST_LABELS))
    named = [all(_is_name(row[i]) for row in table.rows) for i in leading]
    first = named.index(True) if any(named) else 0
    end = first + 1
    while end < len(named) and named[end]:
        if len({tuple(row[first:end]) for row in table.rows}) == len(table.rows):
            break
        end += 1
    return leading[:end]


def _is_name(cell: Cell) -> bool:
    return isinstance(cell, str) and any(map(str.isalpha, cell))
