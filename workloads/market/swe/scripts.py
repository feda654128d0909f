"""The shell scripts in `data/`, with their variables set."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from markethall.sandbox import Sandbox

_PLAIN_ATTRIBUTES = "* -text -ident -filter -working-tree-encoding !eol"
"""Makes git take every file as the bytes that it is, whatever the project's .gitattributes say."""

Word = str | bytes | int


def script(name: str, sandbox: Sandbox, **variables: Word | Sequence[Word]) -> str:
    given = {"scratch": sandbox.scratch, "plain_attributes": _PLAIN_ATTRIBUTES, **variables}
    lines = [
        f"{key}={_word(value)}" if isinstance(value, Word) else f"{key}=({' '.join(map(_word, value))})"
        for key, value in given.items()
    ]
    return "\n".join([*lines, _source(name)])


@cache
def _source(name: str) -> str:
    return (files(__package__) / "data" / f"{name}.sh").read_text(encoding="utf-8")


def _word(value: Word) -> str:
    """Every byte is spelled out, since a path need not be text."""
    data = value if isinstance(value, bytes) else str(value).encode()
    return "$'" + "".join(f"\\x{byte:02x}" for byte in data) + "'"
