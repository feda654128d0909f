"""From a file of any supported form to typed rows."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from markethall.results.errors import InputError
from markethall.results.reader import values
from markethall.results.reader.fields import Field, Row, header_key
from markethall.results.reader.grids import Cells, Grid, UnreadableCell, delimited_grid, workbook_grid
from markethall.results.reader.records import Layout, Unsaved, json_grid, looks_like_json, parquet_grid
from markethall.results.reader.text import AnyPath, decode, read_bytes

MAX_PROBLEMS_SHOWN = 5
_LONGEST_QUOTE = 60


def read_table(
    path: AnyPath | Unsaved, fields: Sequence[Field], *, empty_ok: bool = False, layout: Layout | None = None
) -> list[Row]:
    """Read CSV, TSV, xlsx, JSON, JSON Lines or Parquet, told apart by content and not by name.

    Every row is returned or the file is refused: only blank rows and repeated headers are passed over.
    `layout` is offered each JSON value first, and may flatten it into rows.
    """
    file = str(path)
    grid = _grid(path.data if isinstance(path, Unsaved) else read_bytes(path), fields, file, layout)
    columns = {field.name: _columns_of(field, grid.headers) for field in fields}
    if grid.rows or grid.headers:
        _check_headers(grid.headers, fields, columns, file)
    if not grid.rows and not empty_ok:
        raise InputError(f"{file}: there are no rows in it")
    _check_currencies(grid.headers, fields, columns, file)
    rows = _typed_rows(grid, fields, columns, file)
    _check_keys(rows, [field.name for field in fields if field.key])
    return rows


def _grid(data: bytes, fields: Sequence[Field], file: str, layout: Layout | None) -> Grid:
    if data.startswith(b"PAR1"):
        return parquet_grid(data, file)
    if data.startswith(b"PK\x03\x04"):
        return workbook_grid(data, fields, file)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{file}: an old or password-protected Excel file; save it as plain xlsx or CSV")
    text = decode(data, file)
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{file}: only a Git LFS pointer; fetch the file with `git lfs pull`")
    if looks_like_json(text):
        return json_grid(text, fields, file, layout)
    return delimited_grid(text, fields, file)


def _columns_of(field: Field, headers: Sequence[str]) -> list[int]:
    keys = [header_key(header) for header in headers]
    aliases = {header_key(alias) for alias in field.aliases}
    own = [i for i, key in enumerate(keys) if key == header_key(field.name)]
    return own or [i for i, key in enumerate(keys) if key in aliases]


def _check_headers(
    headers: Sequence[str], fields: Sequence[Field], columns: Mapping[str, list[int]], file: str
) -> None:
    absent = [field for field in fields if field.required and not columns[field.name]]
    if not absent:
        return
    claimed = {i for indices in columns.values() for i in indices}
    spare = [header[:_LONGEST_QUOTE] for i, header in enumerate(headers) if i not in claimed]
    near = difflib.get_close_matches(absent[0].name, spare, n=1)
    fix = f"rename {near[0]!r} if that is it" if near else "add it, under a header row"
    seen = ", ".join(_quote(header) for header in headers[:12]) or "none"
    raise InputError(
        f"{file}: no column named {' or '.join(repr(field.name) for field in absent)}; {fix}. "
        f"The headers found are: {seen}"
    )


def _check_currencies(
    headers: Sequence[str], fields: Sequence[Field], columns: Mapping[str, list[int]], file: str
) -> None:
    """Headers are compared without their signs, so a cost in euros would be read as dollars."""
    for header in (headers[i] for field in fields if field.kind == "money" for i in columns[field.name]):
        if values.names_other_currency(header):
            raise InputError(f"{file}: the column {_quote(header)} is not in dollars; convert it")


def _typed_rows(
    grid: Grid, fields: Sequence[Field], columns: Mapping[str, list[int]], file: str
) -> list[Row]:
    proved = {
        field.name: values.decimal_marks(cells[i] for _, cells in grid.rows for i in columns[field.name])
        for field in fields
        if field.kind in values.NUMERIC
    }
    in_file: set[str] = set().union(*proved.values())
    claimed = {i for indices in columns.values() for i in indices}
    others = [(i, header) for i, header in enumerate(grid.headers) if header and i not in claimed]
    defaults = {field.name: field.default for field in fields}
    readers = {
        field.name: _reader(grid, field, columns[field.name], proved.get(field.name) or in_file)
        for field in fields
        if columns[field.name]
    }
    rows, problems = [], []
    for number, cells in grid.rows:
        typed = defaults.copy()
        for name, read in readers.items():
            try:
                typed[name] = read(cells)
            except ValueError as error:
                problems.append(f"{file}, row {number}: {error}")
        extra = {header: cells[i] for i, header in others if not isinstance(cells[i], UnreadableCell)}
        rows.append(Row(file, number, typed, extra))
    if problems:
        if len(problems) > MAX_PROBLEMS_SHOWN:
            problems[MAX_PROBLEMS_SHOWN:] = [f"and {len(problems) - MAX_PROBLEMS_SHOWN:,} more"]
        raise InputError("\n".join(problems))
    return rows


def _reader(grid: Grid, field: Field, indices: Sequence[int], marks: set[str]) -> Callable[[Cells], Any]:
    """Return a function from a row's cells to one field's value. It converts a text that recurs only once."""
    converted: dict[str, Any] = {}

    def read(cells: Cells) -> Any:
        cell = cells[indices[0]]
        if len(indices) > 1 or field.kind == "json" or not isinstance(cell, str):
            return _value(grid, cells, field, indices, marks)
        if cell not in converted:
            converted[cell] = _value(grid, cells, field, indices, marks)
        return converted[cell]

    return read


def _value(grid: Grid, cells: Cells, field: Field, indices: Sequence[int], marks: set[str]) -> Any:
    found: list[Any] = []
    for i in indices:
        cell = cells[i]
        if isinstance(cell, UnreadableCell):
            raise ValueError(f"{grid.headers[i]} {cell.cause}")
        if values.is_blank(cell, field):
            continue
        try:
            found.append(values.convert(cell, field, marks, grid.usual_mark))
        except ValueError as error:
            raise ValueError(f"{grid.headers[i]} {_quote(cell)} {error}") from None
        if found[-1] != found[0]:
            names = " and ".join(repr(grid.headers[j]) for j in indices)
            raise ValueError(f"the columns {names} both give {field.name}, and differ; remove one")
    if found:
        return found[0]
    if field.required and not field.blank_ok:
        raise ValueError(f"{grid.headers[indices[0]]} is blank; fill it in or remove the row")
    return field.default


def _check_keys(rows: Sequence[Row], names: Sequence[str]) -> None:
    first: dict[str, Row] = {}
    for row in rows if names else ():
        earlier = first.setdefault(repr([row.values[name] for name in names]), row)
        if earlier is not row:
            key = ", ".join(f"{name} {_quote(row[name])}" for name in names if row[name] is not None)
            raise row.error(f"a duplicate of row {earlier.number} ({key}); remove one or tell them apart")


def _quote(cell: Any) -> str:
    text = repr(cell) if isinstance(cell, str) else str(cell)
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
