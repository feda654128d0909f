"""Settings that users write: parsed once, with errors that name the key and the fix."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from markethall.results.errors import InputError

MAX_IN_RANGES = 100_000
_RANGE = re.compile(r"\s*([0-9]{1,20})\s*(?:(?:-|\u2013|\.\.)\s*([0-9]{1,20})\s*)?")

_PLAIN_WORDS = {
    r"a valid dictionary.*|an instance of \w+|a valid mapping.*": "a table",
    r"a valid (tuple|list|set|frozenset)": "a list",
    r"a valid string": "text in quotes",
    r"a valid integer.*": "a whole number",
    r"a valid number.*": "a number",
    r"a valid boolean.*": "true or false",
    r"^(Tuple|List|Dictionary|String|Value|Frozenset) should": "Input should",
    r" after validation": "",
    r"^Field required": "this key is missing",
    r"^(Value error|Assertion failed), ": "",
}
"""Pydantic speaks of Python's types. These are the words for what a user writes in a file."""
_SHOULD_BE = "Input should be "


def suggest(word: str, known: Iterable[str]) -> str:
    """Name the nearest known word, or all of them when none is near."""
    choices = sorted(known)
    if not choices:
        return "there are none to choose from"
    nearest = difflib.get_close_matches(word, choices, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"


def numbers_and_ranges(given: object) -> list[Any]:
    """Expand a setting such as "1-5, 9" or [1, "10-12"] into its numbers. Raises ValueError for a bad one."""
    advice = 'give a list of whole numbers, such as [1, 2, 3], or a range in quotes, such as "1-20"'
    items = [given] if isinstance(given, str | range) else given
    if not isinstance(items, list | tuple) or any(isinstance(item, bool) for item in items):
        raise ValueError(advice)
    numbers: list[Any] = []
    for item in items:
        if not isinstance(item, str | range):
            numbers.append(item)
            continue
        for span in [item] if isinstance(item, range) else (_span(part, advice) for part in item.split(",")):
            numbers += span[: MAX_IN_RANGES + 1]
            if len(numbers) > MAX_IN_RANGES:
                raise ValueError(f"ranges may hold no more than the limit of {MAX_IN_RANGES:,} numbers")
    return numbers


def as_ranges(numbers: Iterable[int]) -> str:
    """Write numbers as `numbers_and_ranges` reads them, such as "1-5, 9"."""
    spans: list[list[int]] = []
    for number in numbers:
        if spans and number == spans[-1][1] + 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)


def _span(text: str, advice: str) -> range:
    if not (found := _RANGE.fullmatch(text)):
        raise ValueError(advice)
    first, last = int(found[1]), int(found[2] or found[1])
    if last < first:
        raise ValueError(f"the range {first}-{last} runs backwards; put the smaller number first")
    return range(first, last + 1)


def _allows_bool(annotation: Any) -> bool:
    if annotation in (bool, Any) or isinstance(annotation, bool):  # The second is a Literal's value.
        return True
    return any(map(_allows_bool, get_args(annotation)))


class Settings(BaseModel):
    """A frozen table of settings that refuses unknown keys, NaN, and `true` in place of a number."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            known = {field.alias or name: field for name, field in cls.model_fields.items()}
            for key, value in data.items():
                if key not in known:
                    raise ValueError(f"unknown key {key!r}; {suggest(str(key), known)}")
                if isinstance(value, bool) and not _allows_bool(known[key].annotation):
                    raise ValueError(f"{key} cannot be {str(value).lower()}")
        return data


S = TypeVar("S", bound=BaseModel)


def parse_settings(kind: type[S], data: object, where: str) -> S:
    """Check a table of settings, and return it as a `kind`.

    Raises InputError, led by `where`. The message never repeats a value, because that might be a key.
    """
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        problems: dict[str, list[str]] = {}
        for problem in error.errors()[:100]:
            steps = _written_steps(problem["loc"], data, missing=problem["type"] == "missing")
            problems.setdefault(".".join([where, *steps]), []).append(_in_plain_words(problem["msg"]))
        # A fault inside a value says more than the complaints that this causes about the value as a whole.
        inmost = [place for place in problems if not any(other.startswith(f"{place}.") for other in problems)]
        lines = [f"{place}: {_as_one(problems[place])}" for place in inmost]
        raise InputError("\n".join(lines[:5])) from None


def _written_steps(location: Sequence[int | str], data: Any, *, missing: bool) -> list[str]:
    """Keep the steps of an error's location that the user wrote. The others name branches of a type."""
    steps = []
    for step in location:
        is_key = isinstance(data, Mapping) and step in data
        is_index = isinstance(data, list | tuple) and isinstance(step, int) and step < len(data)
        if is_key or is_index:
            data = data[step]
            steps.append(str(step))
    return [*steps, str(location[-1])] if missing else steps


def _in_plain_words(message: str) -> str:
    for pattern, words in _PLAIN_WORDS.items():
        message = re.sub(pattern, words, message)
    return message


def _as_one(messages: Sequence[str]) -> str:
    """Join what is said of one value: a setting that takes several types is faulted once for each."""
    distinct = list(dict.fromkeys(messages))
    if specific := [message for message in distinct if not message.startswith(_SHOULD_BE)]:
        return "; ".join(specific)
    return _SHOULD_BE + ", or ".join(message.removeprefix(_SHOULD_BE) for message in distinct)
