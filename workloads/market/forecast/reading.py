"""Read a forecast from a model's reply. What is missing or ambiguous is refused, never guessed."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from markethall.workloads.market.asking import Unreadable

MAX_REPLY_CHARACTERS = 100_000
"""Only this much of a reply's end is read."""
LARGEST_AMOUNT = 1e12

_KEYS = {
    "p": r"p|p[_ ]?success|probability(?:[_ ]of[_ ]success)?|success[_ ]probability",
    "tokens": r"(?:estimated[_ ])?(?:total[_ ])?tokens(?:[_ ]total)?",
    "usd": r"(?:estimated[_ ])?(?:total[_ ])?(?:usd|dollars|cost(?:[_ ]usd)?)",
    "seconds": r"(?:estimated[_ ])?(?:wall[_ ])?seconds",
}
_PAIR = re.compile(
    r"(?:^|(?<=[{,;]))[\s\-*#`\"']{0,40}(?:"
    + "|".join(f"(?P<{name}>{keys})" for name, keys in _KEYS.items())
    + r")[*`\"']{0,3} {0,3}[:=][\s*`\"']{0,40}(?P<value>(?:[^,;}\n\"'*`]|,(?=\d)){0,80})",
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
_OBJECT = re.compile(r"\{[^{}]*\}")
_THOUGHTS = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Forecast:
    p: float
    tokens: float
    usd: float | None = None
    seconds: float | None = None


def read_forecast(reply: str, wanted: Collection[str]) -> Forecast:
    """The last object that states a probability counts; failing that, lines such as `p: 0.7`."""
    text = _THOUGHTS.sub("", reply[-MAX_REPLY_CHARACTERS:])
    stated = next(
        (found for part in reversed(_OBJECT.findall(text)) if "p" in (found := _stated(part))), None
    )
    if text.rfind("{") > text.rfind("}") and "p" in _stated(text[text.rfind("{") :]):
        raise Unreadable("the JSON object is cut off")
    stated = stated or _stated(text)
    if missing := [name for name in wanted if name not in stated]:
        raise Unreadable(f"it gives no {' and no '.join(missing)}")
    values = {}
    for name in wanted:
        numbers = {_number(name, value) for value in stated[name]}
        if len(numbers) > 1:
            raise Unreadable(f"it gives more than one {name}")
        values[name] = numbers.pop()
    return Forecast(**values)


def _stated(text: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for match in _PAIR.finditer(text):
        name = next(name for name in _KEYS if match[name])
        found.setdefault(name, []).append(match["value"].strip())
    return found


def _number(name: str, text: str) -> float:
    match = _NUMBER.fullmatch(text)
    unit = (match["unit"] or "").lower() if match else ""
    if (
        not match
        or (unit and unit not in _UNITS[name])
        or (match["dollar"] and name != "usd")
        or (match["scale"] and name != "tokens")
    ):
        raise Unreadable(f"{name} must be one plain number, and not negative")
    value = float(match["number"].replace(",", "").replace("_", "")) * _SCALES[(match["scale"] or "").lower()]
    value = value / 100 if unit == "%" else value
    if name == "p" and value > 1:
        raise Unreadable("p must lie between 0 and 1")
    if name == "tokens" and (
        value < 1 or not math.isclose(value, round(min(value, LARGEST_AMOUNT)), abs_tol=1e-6)
    ):
        raise Unreadable("tokens must be a whole number of a plausible size, at least 1")
    if value > LARGEST_AMOUNT:
        raise Unreadable(f"{name} is too large")
    return value
