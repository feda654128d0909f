"""From one cell to a typed value. Raises ValueError with a cause that the table adds its place to."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from markethall.results.reader.fields import Field

NUMERIC = ("number", "probability", "money", "integer")

_NOTHING = {"", "na", "n/a", "nan", "null", "none", "-", "\u2013", "\u2014"}
_YES = {"1", "true", "t", "yes", "y", "pass", "passed", "solved", "resolved", "success", "wahr", "vrai"}
_NO = {"0", "false", "f", "no", "n", "fail", "failed", "unsolved", "unresolved", "failure", "falsch", "faux"}
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DOLLARS = re.compile(r"us\$|usd|\$")
_PLAIN = re.compile(r"[0-9]{1,15}(\.([0-9]{1,2}|[0-9]{4,30}))?")
_LONGEST_NUMBER = 64
_LARGEST = 1e18


def _numeral(point: str, group: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?P<group>[{group} '\u2019_])(?:[0-9]{{3}}(?P=group))*[0-9]{{3}}"
    return re.compile(rf"(?P<whole>{whole})?(?:[{point}](?P<part>[0-9]*))?(?P<power>e[-+]?[0-9]{{1,3}})?")


_NUMERALS = {".": _numeral(".", ","), ",": _numeral(",", ".")}


def is_blank(cell: Any, field: Field) -> bool:
    """Words such as "n/a" and "none" are blanks only where text is not expected."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return True
    if not isinstance(cell, str):
        return False
    if field.kind == "verbatim":
        return not cell
    return not _tidy(cell) if field.kind == "text" else _tidy(cell).casefold() in _NOTHING


def decimal_marks(cells: Iterable[Any]) -> set[str]:
    """The decimal marks that these cells prove: 0,62 proves the comma, while 1,200 proves nothing."""
    marks: set[str] = set()
    for text in {cell for cell in cells if isinstance(cell, str)}:
        if _PLAIN.fullmatch(text):
            if "." in text:
                marks.add(".")
        elif len(readings := _readings(text)) == 1:
            marks.update(readings)
    return marks


def convert(cell: Any, field: Field, marks: set[str], usual_mark: str | None) -> Any:
    """`marks` is what the cell's neighbours prove; `usual_mark` is what the file's form suggests."""
    if field.kind in NUMERIC:
        return _checked(_number(cell, field, marks, usual_mark), field)
    if field.kind == "boolean":
        return _boolean(cell)
    if field.kind == "json":
        return _json(cell)
    return _text(cell, field)


def names_other_currency(text: str) -> bool:
    return any(
        unicodedata.category(sign) == "Sc" and sign != "$" for sign in unicodedata.normalize("NFKC", text)
    )


def _tidy(text: str) -> str:
    return (text if text.isascii() else _INVISIBLE.sub("", text)).strip()


def _text(cell: Any, field: Field) -> str:
    if isinstance(cell, bytes):
        cell = cell.decode("utf-8", "surrogateescape")
    if isinstance(cell, str):
        if field.kind == "verbatim":
            return cell
        if _SURROGATE.search(cell):
            raise ValueError("is not valid Unicode")
        return unicodedata.normalize("NFC", _tidy(cell))
    if isinstance(cell, datetime) and cell.time() == time() and cell.tzinfo is None:
        return cell.date().isoformat()
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, int | float | Decimal):
        return str(cell).lower()
    raise ValueError("is not text")


def _boolean(cell: Any) -> bool:
    if isinstance(cell, int | float | Decimal) and cell in (0, 1):
        return bool(cell)
    word = re.sub(r"^'?([01])([.,]0*)?$", r"\1", _tidy(cell).casefold()) if isinstance(cell, str) else None
    if word not in _YES | _NO:
        raise ValueError("is neither yes nor no; write 1 or 0, true or false, pass or fail")
    return word in _YES


def _json(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        raise ValueError('is not valid JSON; write a list as ["a", "b"]') from None


def _readings(cell: str) -> dict[str, Decimal]:
    """The cell's value under each decimal mark with which it is a number."""
    if len(cell) > _LONGEST_NUMBER:
        return {}
    text = unicodedata.normalize("NFKC", _tidy(cell)).casefold().replace("\u2212", "-").removeprefix("'")
    text = _DOLLARS.sub("", text, count=1).strip()
    scale = Decimal("0.01") if text.endswith("%") else Decimal(1)
    text = text.removesuffix("%").strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    if text.startswith(("-", "+")):
        scale, text = (-scale if text[0] == "-" else scale), text[1:].strip()
    readings = {}
    for mark, pattern in _NUMERALS.items():
        match = pattern.fullmatch(text)
        if match and (match["whole"] or match["part"]):
            whole = re.sub("[^0-9]", "", match["whole"] or "0")
            readings[mark] = scale * Decimal(f"{whole}.{match['part'] or 0}{match['power'] or ''}")
    return readings


def _number(cell: Any, field: Field, marks: set[str], usual_mark: str | None) -> Decimal:
    if isinstance(cell, int | float | Decimal) and not isinstance(cell, bool):
        return Decimal(cell)
    if not isinstance(cell, str):
        raise ValueError("is not a number")
    if _PLAIN.fullmatch(cell):
        return Decimal(cell)
    readings = _readings(cell)
    if not readings:
        raise ValueError("is not in dollars; convert it" if names_other_currency(cell) else "is not a number")
    if "%" in cell and field.kind in ("money", "integer"):
        raise ValueError("is a percentage, where an amount is expected")
    if _DOLLARS.search(cell.casefold()) and field.kind in ("probability", "integer"):
        raise ValueError("is in dollars, where none are expected")
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    if len(marks) == 1:
        return readings[next(iter(marks))]
    if field.kind == "probability":
        return min(readings.values(), key=abs)
    whole = [value for value in readings.values() if value == value.to_integral_value()]
    if field.kind == "integer" and len(whole) == 1 and usual_mark is None:
        return whole[0]
    if usual_mark and not marks:
        return readings[usual_mark]
    small, large = sorted(map(float, readings.values()), key=abs)
    raise ValueError(f"could mean {small:g} or {large:g}; write it without a thousands separator")


def _checked(exact: Decimal, field: Field) -> float | int:
    value = float(exact)
    if not abs(value) < _LARGEST:
        raise ValueError("is too large")
    if field.kind == "probability" and not 0 <= value <= 1:
        raise ValueError("is not a probability; write 0 to 1, or a percentage with its % sign")
    if field.minimum is not None and value < field.minimum:
        raise ValueError(f"is below the minimum of {field.minimum:g}")
    if field.maximum is not None and value > field.maximum:
        raise ValueError(f"is above the maximum of {field.maximum:g}")
    if field.kind != "integer":
        return value + 0.0
    if exact != exact.to_integral_value():
        raise ValueError("is not a whole number")
    return int(exact)
