"""A table as CSV, Markdown or LaTeX. In each of them, its text stays text."""

import csv
import io
import math
import re
from collections.abc import Callable, Mapping

from markethall.results.summary import Cell, Estimate, Table
from markethall.results.text import printable, spreadsheet_text

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # Bare, a bracket or a star would be read as an argument of the line break before it.
    | {character: f"{{{character}}}" for character in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_LINE_CHARACTERS = 70
"""About what fits across a page."""
_SHRINK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#!@]|:(?=//)|(?<=www)\.")


def worded_columns(table: Table) -> list[bool]:
    """Words are set to the left, figures to the right."""
    return [any(isinstance(row[i], str) for row in table.rows) for i in range(len(table.columns))]


def to_csv(table: Table) -> str:
    """Numbers are not rounded, and an interval takes two columns of its own."""
    ranged = [any(isinstance(row[i], Estimate) for row in table.rows) for i in range(len(table.columns))]
    heads: list[Cell] = [
        column.title + end
        for column, wide in zip(table.columns, ranged, strict=True)
        for end in (("", " low", " high") if wide else ("",))
    ]
    lines = [
        [part for pair in zip(row, ranged, strict=True) for part in _spread(*pair)] for row in table.rows
    ]
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([map(_csv_value, line) for line in [heads, *lines]])
    return text.getvalue()


def _spread(cell: Cell, wide: bool) -> list[Cell]:
    return list(cell) if isinstance(cell, Estimate) else [cell, None, None] if wide else [cell]


def _csv_value(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return spreadsheet_text(cell)
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda match: f"\\{match.group()}", _one_line(text))


def to_markdown(table: Table) -> str:
    heads = [_markdown(column.title) for column in table.columns]
    rule = [":--" if words else "--:" for words in worded_columns(table)]
    rows = [
        [_markdown(c.text(cell)) for c, cell in zip(table.columns, row, strict=True)] for row in table.rows
    ]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in [heads, rule, *rows])
    note = f"\n*{_markdown(table.note)}*\n" if table.note else ""
    return f"**{_markdown(table.title)}**\n\n{grid}\n{note}"


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(_LATEX))


def _latex_cell(text: str, cell: Cell) -> str:
    is_figure = not isinstance(cell, str) and text != "-"
    return _latex(text).replace("-", "$-$") if is_figure else _latex(text)


def to_latex(table: Table) -> str:
    """It needs the booktabs package. A wide one shrinks to fit the line, with graphicx."""
    widths = [
        max([len(column.title), *(len(column.text(row[i])) for row in table.rows)]) + 2
        for i, column in enumerate(table.columns)
    ]
    wide = sum(widths) > _LINE_CHARACTERS
    rows = [
        " & ".join(_latex_cell(c.text(cell), cell) for c, cell in zip(table.columns, row, strict=True))
        + r" \\"
        for row in table.rows
    ]
    caption = f"{table.title}. {table.note}" if table.note else table.title
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}" if wide else r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(caption)}}}",
        *([_SHRINK] if wide else []),
        rf"\begin{{tabular}}{{{''.join('l' if words else 'r' for words in worded_columns(table))}}}",
        r"\toprule",
        " & ".join(_latex(column.title) for column in table.columns) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}" if wide else r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


FORMATS: Mapping[str, Callable[[Table], str]] = {"csv": to_csv, "md": to_markdown, "tex": to_latex}
"""By the ending of the file's name."""
