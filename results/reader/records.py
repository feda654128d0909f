"""Tables whose rows name their own columns: JSON, JSON Lines and Parquet."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markethall.results.errors import InputError
from markethall.results.reader.fields import Field, header_key
from markethall.results.reader.grids import Grid
from markethall.results.reader.text import MAX_BYTES

MAX_COLUMNS = 2000
_GAP = re.compile(r"(?:[\s\ufeff\x1a]++|(?:#|//|```)[^\r\n{]*+(?![^\r\n]))*+")
"""What may stand between JSON values: space, Markdown fences, and comment lines that hide no row."""

Numbered = list[tuple[int, Any]]
Layout = Callable[[Any], Sequence[Any] | None]
"""Turns a JSON value in some publisher's nested layout into flat rows. It returns None for any other."""


@dataclass(frozen=True)
class Unsaved:
    """A table in memory, as the bytes of a file, so that it meets the same checks as one."""

    data: bytes

    @classmethod
    def of(cls, table: Any) -> "Unsaved":
        """From a list of dicts, or from what Arrow can take: its own tables, pandas, Polars."""
        import pyarrow
        import pyarrow.parquet

        try:
            if isinstance(table, Sequence):
                return cls(json.dumps(list(table), default=_plain).encode())
            sink = pyarrow.BufferOutputStream()
            pyarrow.parquet.write_table(pyarrow.table(table), sink)
            return cls(sink.getvalue().to_pybytes())
        except (pyarrow.ArrowException, TypeError, ValueError) as error:
            raise InputError(
                f"the table cannot be read ({error}); "
                "give a path, an Arrow table, a data frame or a list of dicts"
            ) from None

    def __str__(self) -> str:
        return "the table"


def _plain(value: Any) -> Any:
    """NumPy's scalars as Python's, and dates and decimals as text."""
    return value.item() if hasattr(value, "item") else str(value)


def looks_like_json(text: str) -> bool:
    return bool(re.match(_GAP.pattern + r'(\{|\[\s*([\[{"\]]|$))', text))


def json_grid(text: str, fields: Sequence[Field], file: str, layout: Layout | None = None) -> Grid:
    rows = _rows(list(_documents(text, file)), fields, file, layout or (lambda document: None))
    for number, row in rows:
        if not isinstance(row, dict):
            raise InputError(f'{file}, row {number}: not a JSON object; write each row as {{"name": value}}')
    headers = list(dict.fromkeys(name for _, row in rows for name in row))
    if len(headers) > MAX_COLUMNS:
        raise InputError(f"{file}: more than {MAX_COLUMNS} different keys; give every row the same ones")
    return Grid(headers, [(number, [row.get(name) for name in headers]) for number, row in rows])


def _rows(documents: Numbered, fields: Sequence[Field], file: str, layout: Layout) -> Numbered:
    if len(documents) == 1:
        flat = layout(documents[0][1])
        return _unwrap(*documents[0], fields, file) if flat is None else list(enumerate(flat, 1))
    rows: Numbered = []
    for line, document in documents:
        flat = layout(document)
        rows += [(line, row) for row in ([document] if flat is None else flat)]
    return rows


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {name!r} appears twice in one object")
    return mapping


def _documents(text: str, file: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value in the text, with the line on which it starts."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys)
    line, counted, end = 1, 0, 0
    while (gap := _GAP.match(text, end)) and (start := gap.end()) < len(text):
        line += text.count("\n", counted, start) or text.count("\r", counted, start)
        counted = start
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{file}, row {line}: not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})"
            ) from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file}, row {line}: not usable JSON: {error}") from None
        yield line, document


def _unwrap(line: int, document: Any, fields: Sequence[Field], file: str) -> Numbered:
    """A lone document is a list of rows, rows by name, columns by name, a wrapped list, or one row."""
    if isinstance(document, list):
        return list(enumerate(document, 1))
    if not isinstance(document, dict):
        return [(line, document)]
    known = {header_key(name) for field in fields for name in (field.name, *field.aliases)}
    values = list(document.values())
    own = [value for name, value in document.items() if header_key(name) in known]
    if any(not isinstance(value, list | dict) for value in own):
        return [(line, document)]
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1:
        return list(enumerate(lists[0], 1))
    if own and all(isinstance(value, list) for value in values):
        if len({len(value) for value in values}) > 1:
            raise InputError(f"{file}: its columns differ in length")
        return [
            (i, dict(zip(document, row, strict=True))) for i, row in enumerate(zip(*values, strict=True), 1)
        ]
    if not all(isinstance(value, dict) for value in values):
        return [(line, document)]
    if len(own) > 1:  # Columns by name, each a mapping from row label to value: how pandas saves by default.
        labels = dict.fromkeys(label for column in values for label in column)
        return [
            (i, {name: document[name].get(label) for name in document}) for i, label in enumerate(labels, 1)
        ]
    return [(i, _named(name, row, fields)) for i, (name, row) in enumerate(document.items(), 1)]


def _named(name: str, row: Mapping[str, Any], fields: Sequence[Field]) -> Mapping[str, Any]:
    key = next((field for field in fields if field.key), None)
    if key is None or {header_key(one) for one in (key.name, *key.aliases)} & set(map(header_key, row)):
        return row
    return {key.name: name, **row}


def parquet_grid(data: bytes, file: str) -> Grid:
    import pyarrow
    import pyarrow.parquet

    try:
        source = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        groups = map(source.metadata.row_group, range(source.num_row_groups))
        if max(sum(group.total_byte_size for group in groups), source.metadata.num_rows * 64) > MAX_BYTES:
            raise ValueError("too large when unpacked")
        table = source.read(use_threads=False)
        # Through text, so that a single-precision 0.7 is read as 0.7 and not as 0.699999988.
        columns = [
            column.cast(pyarrow.string()).cast(pyarrow.float64())
            if column.type == pyarrow.float32()
            else column
            for column in table.columns
        ]
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        return Grid(table.column_names, list(enumerate(rows, 1)))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{file}: not a readable Parquet file ({error}); export it again") from None
