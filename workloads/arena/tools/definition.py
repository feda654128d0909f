"""How a tool is defined: one annotated function gives its validation, its schema and its reference."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple, NotRequired, TypeVar, get_args

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from markethall.results.settings import suggest
from markethall.workloads.arena.mechanisms import Mechanism
from markethall.workloads.arena.world.refusal import Refusal
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World

ToolOutput = dict[str, Any]
T = TypeVar("T")

PAGE = 25
MAX_BATCH = 2_000
_SHOWN_PROBLEMS = 3
_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)
_SCHEMA_KEYS = ("type", "enum", "required")


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


_NUMBER = BeforeValidator(_not_a_flag)
Id = Annotated[str, Field(max_length=60)]
Units = Annotated[int, Field(ge=1, le=10_000_000), _NUMBER]
Count = Annotated[int, Field(ge=0, le=10_000_000), _NUMBER]
PriceArgument = Annotated[float, Field(ge=0.01, le=10_000_000), _NUMBER]
Dollars = Annotated[float, Field(ge=0, le=10_000_000), _NUMBER]
ShareArgument = Annotated[float, Field(ge=0, le=1), _NUMBER]
_NEW = "new in rules 2"
New = Annotated[T, _NEW]
"""Marks an optional argument that rules 1 do not have."""
Batch = Annotated[list[T], Field(min_length=1, max_length=MAX_BATCH)]


@with_config(_STRICT)
class Item(TypedDict):
    """The base of one item in a batch. Plain dicts validate several times faster than models."""


class ToolContext(NamedTuple):
    """What a tool works with. `call` is the index that the ledger records as the cause."""

    world: World
    shop: ShopState
    call: int

    @property
    def tells_more(self) -> bool:
        """Whether results have the columns that rules 2 added."""
        return self.world.rule_set.version > 1


@dataclass(frozen=True)
class Tool:
    """One thing that a player can ask of the shop, with the function that does it."""

    name: str
    description: str
    mechanism: Mechanism
    read_only: bool
    run: Callable[..., ToolOutput]
    since: int = 1
    """The first version of the rules that has the tool."""
    advice: str = ""
    """What is added to the description from rules 2 on."""
    has_new_arguments: bool = True

    def under(self, rules: int) -> "Tool":
        """Return the tool as one version of the rules offers it."""
        if rules == 1:
            return replace(self, has_new_arguments=False)
        return replace(self, description=f"{self.description} {self.advice}".strip())

    @property
    def argument_type(self) -> Any:
        """A TypedDict of the function's parameters."""
        fields = {
            name: parameter.annotation
            if parameter.default is parameter.empty
            else NotRequired[parameter.annotation | None]
            for name, parameter in list(inspect.signature(self.run).parameters.items())[1:]
            if self.has_new_arguments or _NEW not in get_args(parameter.annotation)
        }
        return with_config(_STRICT)(TypedDict(self.name, fields))  # type: ignore[operator]

    @functools.cached_property
    def _arguments(self) -> TypeAdapter[dict[str, Any]]:
        return TypeAdapter(self.argument_type)

    @property
    def parameters(self) -> dict[str, Any]:
        """A JSON schema in the subset that every provider accepts: no references and no unions."""
        schema = self._arguments.json_schema()
        return _plain(schema, schema.get("$defs", {}))

    def parse(self, arguments: object) -> dict[str, Any]:
        """A fresh copy, in plain types. A null counts as left out. Raises Refusal."""
        if arguments is None:
            arguments = {}
        if not isinstance(arguments, Mapping):
            raise Refusal(f"Arguments must be a JSON object. Usage: {self.usage}")
        try:
            return self._arguments.validate_python({k: v for k, v in arguments.items() if v is not None})
        except ValidationError as error:
            problems = [
                f"{'.'.join(str(part)[:40] for part in problem['loc'])}: "
                + ("unknown argument" if problem["type"] == "extra_forbidden" else problem["msg"])
                for problem in error.errors()[:_SHOWN_PROBLEMS]
            ]
            raise Refusal(f"{'; '.join(problems)}. Usage: {self.usage}") from None

    @functools.cached_property
    def usage(self) -> str:
        """The call in one line, with a question mark on what may be left out."""
        return f"{self.name}({_outline(self.parameters)[1:-1]})"


def reads(mechanism: Mechanism, advice: str = "") -> Callable[[Callable[..., ToolOutput]], Tool]:
    """Define a tool that changes nothing. The docstring is what a model reads."""
    return functools.partial(_define, mechanism, True, 1, advice)


def acts(
    mechanism: Mechanism, advice: str = "", since: int = 1
) -> Callable[[Callable[..., ToolOutput]], Tool]:
    """Define a tool that changes something. It must raise any Refusal before it does."""
    return functools.partial(_define, mechanism, False, since, advice)


def _define(
    mechanism: Mechanism, read_only: bool, since: int, advice: str, run: Callable[..., ToolOutput]
) -> Tool:
    return Tool(run.__name__, " ".join((run.__doc__ or "").split()), mechanism, read_only, run, since, advice)


def _plain(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in schema:
        return _plain(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        kinds = [kind for kind in schema["anyOf"] if kind != {"type": "null"}]
        if len(kinds) > 1:
            raise TypeError(
                f"a tool's argument has one type, since not every provider takes a union: {schema}"
            )
        return _plain(kinds[0], definitions)
    plain = {key: schema[key] for key in _SCHEMA_KEYS if key in schema}
    if "items" in schema:
        plain["items"] = _plain(schema["items"], definitions)
    if "properties" in schema:
        plain["properties"] = {name: _plain(part, definitions) for name, part in schema["properties"].items()}
    return plain


def _outline(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return "|".join(schema["enum"])
    if "items" in schema:
        return f"[{_outline(schema['items'])}]"
    if "properties" not in schema:
        return str(schema["type"])
    parts = [
        f"{name}{'' if name in schema.get('required', ()) else '?'}: {_outline(part)}"
        for name, part in schema["properties"].items()
    ]
    return "{" + ", ".join(parts) + "}"


def page(items: Sequence[T], row: Callable[[T], ToolOutput], limit: int, offset: int) -> ToolOutput:
    """Only the rows on the page are built."""
    result: ToolOutput = {"rows": [row(item) for item in items[offset : offset + limit]], "total": len(items)}
    if offset + limit < len(items):
        result["next_offset"] = offset + limit
    return result


def cents(dollars: float) -> int:
    return round(dollars * 100)


def named(index: Mapping[str, T], name: str, what: str) -> T:
    """Look up a public name, in any letter case."""
    if name in index:
        return index[name]
    for spelling in (name.upper(), name.lower()):
        if spelling in index:
            return index[spelling]
    raise Refusal(f"There is no {what} {name!r}; {suggest(name, index)}")


def by_id(records: Mapping[str, T], key: str, what: str, lister: str) -> T:
    record = records.get(key.upper())
    if record is None:
        raise Refusal(f"There is no {what} {key!r}; {lister} lists them.")
    return record
