"""A tool's result as text for a model, in far fewer tokens than JSON."""

from collections.abc import Mapping
from typing import Any


def render(result: Mapping[str, Any]) -> str:
    """One line for each value. A list of records becomes a header and rows, with "|" between cells."""
    lines = []
    for key, value in result.items():
        if isinstance(value, list) and value and all(isinstance(row, Mapping) for row in value):
            columns = list(dict.fromkeys(column for row in value for column in row))
            lines.append(("" if key == "rows" else f"{key}:\n") + "|".join(columns))
            lines.extend("|".join(_cell(row.get(column)) for column in columns) for row in value)
        else:
            lines.append(f"{key}: {value if isinstance(value, str) else _cell(value) or 'none'}")
    return "\n".join(lines)


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, Mapping):
        return " ".join(f"{key}={_cell(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ",".join(map(_cell, value))
    return str(value).replace("|", "\\|").replace("\n", "\\n")
