"""Settings that users write: parsed once, with errors that name the key and the fix."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from markethall.results.errors import InputError


def suggest(word: str, known: Iterable[str]) -> str:
    """Name the nearest known word, or all of them when none is near."""
    choices = sorted(known)
    if not choices:
        return "there are none to choose from"
    nearest = difflib.get_close_matches(word, choices, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"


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
        problems = [
            f"{'.'.join([where, *map(str, problem['loc'])])}: {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()
        ]
        raise InputError("\n".join(problems[:5])) from None
