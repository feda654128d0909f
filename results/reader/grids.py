"""Tables that are laid out in cells under a header: delimited text and Excel workbooks."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from markethall.results.errors import InputError
from markethall.results.reader.fields import Field, header_key
from markethall.results.reader.text import MAX_BYTES

HEADER_SEARCH_ROWS = 100
"""How far down a header may stand, below titles, notes and blank rows."""
MAX_SHEET_CELLS = 20_000_000
_EXCEL_CELL_LIMIT = 32_767
_DELIMITERS = ",;\t|"

Cells = Sequence[Any]


@dataclass(frozen=True)
class Grid:
    """Any table before its cells are typed. Each row has its number and one cell per header."""

    headers: Sequence[str]
    rows: Sequence[tuple[int, Cells]]
    usual_mark: str | None = "."
    """The decimal mark that this form of file has unless its numbers show otherwise."""


@dataclass(frozen=True)
class UnreadableCell:
    """A cell that is an error only if some field wants it."""

    cause: str


def delimited_grid(text: str, fields: Sequence[Field], file: str) -> Grid:
    """The delimiter is the one under which most of the expected headers appear."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    found = {mark: _find_header(_opening(text, mark), fields) for mark in _DELIMITERS}
    delimiter = max(found, key=lambda mark: found[mark][0])
    start = found[delimiter][1]
    lines = io.StringIO(text, newline="")
    above = list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), start + 1))
    header = above[-1] if above else []
    # Spaces after a delimiter are padding only if the header has them too; otherwise they are content.
    padded = f"{delimiter} " in text[: lines.tell()].rstrip().rsplit("\n", 1)[-1]
    rows: list[tuple[int, Cells]] = []
    try:
        body = csv.reader(lines, delimiter=delimiter, strict=not padded, skipinitialspace=padded)
        for number, cells in enumerate(body, start + 2):
            rows.append((number, cells))
    except csv.Error:
        raise InputError(
            f"{file}, row {start + 2 + len(rows)}: a quotation mark is not closed, or has text after it; "
            'inside quotes, write one as ""'
        ) from None
    if (
        rows
        and not text.endswith(("\n", "\r"))
        and _filled(rows[-1][1])
        and len(rows[-1][1]) < _width(header)
    ):
        raise InputError(f"{file}, row {rows[-1][0]}: the file ends in the middle of this row; save it again")
    return _under_header(header, rows, file, "." if delimiter == "," else None)


def _opening(text: str, delimiter: str) -> Iterator[Cells]:
    try:
        yield from csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    except csv.Error:
        return


def _find_header(rows: Iterable[Cells], fields: Sequence[Field]) -> tuple[tuple[int, int], int]:
    """The row that names most fields (with none, the widest): its merit, and its index."""
    wanted = [{header_key(name) for name in (field.name, *field.aliases)} for field in fields]
    best, index = (0, 0), 0
    for i, cells in enumerate(islice(rows, HEADER_SEARCH_ROWS)):
        names = {header_key(cell) for cell in cells if isinstance(cell, str) and len(cell) < 200}
        matches = sum(bool(names & spellings) for spellings in wanted)
        merit = (matches, 0 if matches else _width(cells))
        if merit > best:
            best, index = merit, i
    return best, index


def _filled(cells: Cells) -> bool:
    """A Markdown fence, left by pasting from a chat, counts as nothing."""
    return any(cell is not None and str(cell).strip(" \t\r\n\xa0\x1a") not in ("", "```") for cell in cells)


def _width(cells: Cells) -> int:
    return next((i for i in range(len(cells), 0, -1) if _filled(cells[i - 1 : i])), 0)


def _under_header(header: Cells, rows: Iterable[tuple[int, Cells]], file: str, mark: str | None) -> Grid:
    """Blank rows go, and so does the header where joined files repeat it."""
    width = _width(header)
    headers = ["" if cell is None else str(cell).strip() for cell in header[:width]]
    kept = []
    for number, cells in rows:
        if _filled(cells[width:]):
            raise InputError(
                f"{file}, row {number}: {_width(cells)} cells under {width} headers; "
                "put quotes around a value that holds the delimiter"
            )
        if _filled(cells) and [str(cell or "").strip("\ufeff ") for cell in cells[:width]] != headers:
            kept.append((number, [*cells[:width], *[None] * (width - len(cells))]))
    return Grid(headers, kept, mark)


def workbook_grid(data: bytes, fields: Sequence[Field], file: str) -> Grid:
    """The sheet that has the expected headers. Two such sheets are refused, so that neither is lost."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            sheets = _sheets(data)
    except Exception as error:  # A damaged workbook can fail in any of the zip, XML and openpyxl layers.
        raise InputError(f"{file}: not a readable xlsx workbook ({error}); save it as xlsx or CSV") from None
    found = {name: _find_header(rows, fields) for name, rows in sheets.items() if rows}
    if not found:
        return Grid([], [])
    most = max(merit[0] for merit, _ in found.values())
    names = [name for name, (merit, _) in found.items() if merit[0] == most]
    if most and len(names) > 1:
        raise InputError(f"{file}: the sheets {names[0]!r} and {names[1]!r} both hold such a table; keep one")
    rows, start = sheets[names[0]], found[names[0]][1]
    return _under_header(rows[start], enumerate(rows[start + 1 :], start + 2), file, None)


def _sheets(data: bytes) -> dict[str, list[Cells]]:
    import openpyxl

    if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_BYTES:
        raise ValueError("too large when unpacked")
    shown = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    typed = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
    sheets: dict[str, list[Cells]] = {}
    size = 0
    for sheet, source in zip(shown.worksheets, typed.worksheets, strict=True):
        sheet.reset_dimensions()  # Some programs record a size smaller than the table.
        source.reset_dimensions()
        rows = sheets[sheet.title] = []
        for cells, entries in zip(sheet.iter_rows(), source.iter_rows(), strict=True):
            size += len(cells) + 1
            if size > MAX_SHEET_CELLS:
                raise ValueError("too many cells")
            rows.append([_cell(cell, entry) for cell, entry in zip(cells, entries, strict=True)])
    return sheets


def _cell(cell: Any, entry: Any) -> Any:
    from openpyxl.utils.escape import unescape

    if cell.value is None and entry.data_type == "f" and cell.data_type != "str":
        return UnreadableCell("is a formula with no saved result; open the workbook and save it again")
    if cell.data_type == "e":
        return UnreadableCell(f"is the spreadsheet error {cell.value}")
    if not isinstance(cell.value, str):
        return cell.value
    if len(cell.value) == _EXCEL_CELL_LIMIT:
        return UnreadableCell("was cut at Excel's limit for a cell; use JSON Lines for long text")
    return unescape(cell.value)
