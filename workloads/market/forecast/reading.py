"""Read a forecast from a model's reply. What is missing or ambiguous is refused, never guessed."""

import json
import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from markethall.workloads.market.forecast.asking import Unreadable

MAX_REPLY_CHARACTERS = 100_000
"""Only this much of a reply's end is read."""
LARGEST_AMOUNT = 1e12

_KEYS = {
    "p": r"p|p[_ ]?success|probability(?:[_ ]of[_ ]success)?|success[_ ]probability",
    "tokens": r"(?:estimated[_ ])?(?:total[_ ])?tokens(?:[_ ]total)?",
    "usd": r"(?:estimated[_ ])?(?:total[_ ])?(?:usd|dollars|cost(?:[_ ]usd)?)",
    "usd_bound": r"(?:usd|cost)[_ ](?:upper[_ ])?bound",
    "seconds": r"(?:estimated[_ ])?(?:wall[_ ])?seconds",
}
_PAIR = re.compile(
    r"(?:^|(?<=[{,;]))[\s\-*#`\"']{0,40}(?:"
    + "|".join(f"(?P<{name}>{keys})" for name, keys in _KEYS.items())
    + r")[*`\"']{0,3} {0,3}[:=][\s*`\"']{0,40}(?P<value>(?:[^,;}\n\"'`]|,(?= ?\d)){0,80})",
    re.IGNORECASE | re.MULTILINE,
)
_NUMBER = re.compile(
    r"(?:~|about |approximately )?(?P<dollar>\$)? ?"
    r"(?P<number>(?:[1-9]\d{0,2}(?:[,_]\d{3})+|\d+)(?:\.\d+)?(?:e[+-]?\d{1,3})?|\.\d+)"
    r" ?(?P<scale>k|m|million|thousand)? ?(?P<unit>%|tokens|usd|dollars|seconds|s)?\.?(?:\s*(?://|#|\().*)?",
    re.IGNORECASE | re.ASCII,
)
_SCALES = {"": 1, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}
_UNITS = {"p": {"%"}, "tokens": {"tokens"}, "usd": {"usd", "dollars"}, "seconds": {"seconds", "s"}}
_UNITS["usd_bound"] = _UNITS["usd"]
_UP_TO_A_BRACE = re.compile(r"[^{}]*")
_MOST_OBJECTS = 200
_Stated = dict[str, list[str]]
_THOUGHTS = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Forecast:
    """The chance that one attempt succeeds, and what the whole attempt will use."""

    p: float
    tokens: float
    usd: float | None = None
    seconds: float | None = None
    usd_bound: float | None = None
    """Dollars that the attempt stays within, nine times in ten."""


def read_forecast(reply: str, wanted: Collection[str]) -> Forecast:
    """Read a forecast that is made before the work."""
    return Forecast(**read_numbers(reply, wanted))


def read_numbers(reply: str, wanted: Collection[str]) -> dict[str, float]:
    """The last object that states a probability counts; failing that, lines such as `p: 0.7`."""
    text = _THOUGHTS.sub("", reply[-MAX_REPLY_CHARACTERS:])
    stated = _last_object(text) or _stated(text)
    if missing := [name for name in wanted if name not in stated]:
        raise Unreadable(f"it gives no {' and no '.join(missing)}")
    values = {}
    for name in wanted:
        numbers = {_number(name, value) for value in stated[name]}
        if len(numbers) > 1:
            raise Unreadable(f"it gives more than one {name}")
        values[name] = numbers.pop()
    return values


def _last_object(text: str) -> _Stated | None:
    """Objects are taken from left to right, so a brace inside a JSON string never starts one."""
    last, position = None, 0
    for opening in list(re.finditer(r"\{", text))[-_MOST_OBJECTS:]:
        if opening.start() >= position:
            found, position = _object_at(text, opening.start())
            last = found if "p" in found else last
    return last


def _object_at(text: str, start: int) -> tuple[_Stated, int]:
    """What it states, and where to look next: inside it, if it states no probability itself."""
    decoder = json.JSONDecoder(object_pairs_hook=list, parse_float=str, parse_int=str, strict=False)
    try:
        pairs, end = decoder.raw_decode(text, start)
    except (ValueError, RecursionError):
        loose = _UP_TO_A_BRACE.match(text, start + 1)
        found = _stated(loose[0]) if loose else {}
        if "p" in found and loose and loose.end() == len(text):
            raise Unreadable("the JSON object is cut off") from None
        return found, start + 1
    found = {}
    for key, value in pairs:
        for name, spellings in _KEYS.items():
            if re.fullmatch(spellings, key.strip(), re.IGNORECASE):
                found.setdefault(name, []).append(value.strip() if isinstance(value, str) else "")
    return found, end if "p" in found else start + 1


def _stated(text: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for match in _PAIR.finditer(text):
        name = next(name for name in _KEYS if match[name])
        found.setdefault(name, []).append(match["value"].strip(" \t\r*"))
    return found


def _number(name: str, text: str) -> float:
    match = _NUMBER.fullmatch(text)
    unit = (match["unit"] or "").lower() if match else ""
    if (
        not match
        or (unit and unit not in _UNITS[name])
        or (match["dollar"] and name not in ("usd", "usd_bound"))
        or (match["scale"] and name != "tokens")
    ):
        raise Unreadable(f"{name} must be one plain number, and not negative")
    value = float(match["number"].replace(",", "").replace("_", "")) * _SCALES[(match["scale"] or "").lower()]
    value = value / 100 if unit == "%" else value
    if name == "p" and value > 1:
        raise Unreadable("p must lie between 0 and 1")
    if value > LARGEST_AMOUNT:
        raise Unreadable(f"{name} is too large")
    if name == "tokens" and (value < 1 or not math.isclose(value, round(value))):
        raise Unreadable("tokens must be a whole number, at least 1")
    return value
