"""What a caller declares about a table, and the rows it gets back."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from markethall.results.errors import InputError

Kind = Literal["text", "verbatim", "number", "probability", "money", "integer", "boolean", "json"]


@dataclass(frozen=True)
class Field:
    """One column.

    `text` is trimmed; `verbatim` is kept character for character (patches, prompts); `json` is a
    list or object, given as such or as JSON text; `money` is dollars; `probability` is 0 to 1.
    """

    name: str
    kind: Kind = "text"
    _: KW_ONLY
    aliases: tuple[str, ...] = ()
    """Other headers for it. Case, spaces and punctuation never matter. Its own name beats an alias."""
    required: bool = True
    """The column must be there, and (unless `blank_ok`) every cell filled."""
    blank_ok: bool = False
    default: Any = None
    """The value of a blank cell or an absent column."""
    minimum: float | None = None
    maximum: float | None = None
    key: bool = False
    """The key fields together must be unique. In a JSON object of rows, the names fill the first of them."""


@dataclass(frozen=True)
class Row:
    """Typed values by field name. Every declared field is present."""

    file: str
    number: int
    """As a spreadsheet counts, header included; the line in JSON Lines; from 1 in JSON and Parquet."""
    values: Mapping[str, Any]
    extra: Mapping[str, Any]
    """The columns that no field claimed, as they were."""

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    @property
    def where(self) -> str:
        return f"{self.file}, row {self.number}"

    def error(self, cause: str) -> InputError:
        """An error that points at this row, for the caller to raise."""
        return InputError(f"{self.where}: {cause}")


def header_key(header: object) -> str:
    """The form in which headers are compared."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(header)).casefold())
