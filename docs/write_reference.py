"""Write docs/reference.md from the code's own settings and commands.

python docs/write_reference.py
"""

import ast
import inspect
import itertools
import json
import pkgutil
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import typer.main
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from markethall.cli import app

PAGE = Path(__file__).with_name("reference.md")

SECTIONS = {
    "limits": "cluster.sweep.settings:RunLimits",
    "agents.NAME": "workloads.models.spec:Agent",
    "arena": "workloads.arena.settings:ArenaSettings",
    "tournament": "workloads.arena.tournament.settings:TournamentSettings",
    "market": "workloads.market.settings:MarketSettings",
    "live": "workloads.market.settings:LiveSettings",
    "cluster": "cluster.sweep.settings:ClusterSettings",
}
FILLED_IN_BY_THE_LOADER = {"name", "variant_of", "varied"}
UNDESCRIBED = "(undescribed)"

OPENING = """\
# Reference

`python docs/write_reference.py` writes this page from the code.

## Commands

Each command's `--help` explains its options. All that print a result take `--json`. The exit code is 0 on
success, 1 when work has failed or is left, and 2 for bad input.
"""


def commands(group: Any, words: str = "") -> Iterator[str]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{words}{name} ")
        elif not command.hidden:
            yield f"- `{words}{name}`: {first_sentence(command.help)}"


def first_sentence(text: str) -> str:
    return " ".join(text.split("\n\n")[0].split()).split(". ")[0].removesuffix(".") + "."


def meanings(settings: type[BaseModel]) -> dict[str, str]:
    """Return the docstring that stands under each field, in the class or in its bases."""
    found = {name: field.description for name, field in settings.model_fields.items() if field.description}
    for base in reversed(settings.__mro__[: settings.__mro__.index(BaseModel)]):
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(base))).body
        for field, under in itertools.pairwise(definition.body):
            if isinstance(field, ast.AnnAssign) and isinstance(under, ast.Expr):
                found[field.target.id] = " ".join(under.value.value.split())
    return found


def keys(settings: type[BaseModel], place: str, listed: dict[Any, str], prefix: str = "") -> Iterator[str]:
    """Yield a line for each key. A key that several tables share is described only in the first."""
    said = meanings(settings)
    owners = {name: declaring_class(settings, name) for name in settings.model_fields}
    for earlier in dict.fromkeys(listed[owner] for owner in owners.values() if owner in listed):
        shared = [f"`{prefix}{name}`" for name, owner in owners.items() if listed.get(owner) == earlier]
        yield f"- {', '.join(shared)}: as in `{earlier}`."
    new = [name for name, owner in owners.items() if owner not in listed]
    listed |= {owners[name]: place for name in new}
    for name in new:
        field = settings.model_fields[name]
        if name in FILLED_IN_BY_THE_LOADER and not prefix:
            continue
        if inner := table_in(field.annotation):
            yield from keys(inner, f"{place} {prefix}{name}", listed, f"{prefix}{name}.")
            continue
        yield f"- `{prefix}{field.alias or name}{default_of(field)}`: {said.get(name, UNDESCRIBED)}"


def declaring_class(settings: type[BaseModel], name: str) -> type:
    return next(base for base in settings.__mro__ if name in inspect.get_annotations(base))


def default_of(field: FieldInfo) -> str:
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    return "" if default in (None, (), {}, "") else f"={json.dumps(default, separators=(',', ':'))}"


def table_in(annotation: Any) -> type[BaseModel] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if inspect.isclass(kind) and issubclass(kind, BaseModel)), None)


def reference() -> str:
    """Return the page's text."""
    lines = [OPENING, *commands(typer.main.get_command(app))]
    lines += ["", "## Sweep keys", "", "A value shown is the key's default."]
    listed: dict[Any, str] = {}
    for section, path in SECTIONS.items():
        settings = pkgutil.resolve_name(f"markethall.{path}")
        lines += ["", f"### `[{section}]`", "", *keys(settings, f"[{section}]", listed)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
