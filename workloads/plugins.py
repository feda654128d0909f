"""The one loader of users' code: workloads, runners, strategies, cards, task sources and bidders.

A plug-in is named by an import path, `module:name`, or by an entry point that stands for one.
"""

import functools
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from markethall.results.errors import InputError
from markethall.results.records import digest

_ADVICE = "write it as module:name, and install the module or put it beside the sweep file"


def installed(group: str) -> dict[str, str]:
    """Return the import path of each entry point in a group, by its name."""
    return {point.name: point.value for point in metadata.entry_points(group=group)}


def path_of(name: str, group: str, built_in: Mapping[str, str]) -> str | None:
    """Return the import path that a name stands for, or None. A built-in name wins over an installed one."""
    if ":" in name:
        return name
    return built_in.get(name) or installed(group).get(name)


def load(path: str, what: str, source: str | None = None, advice: str = _ADVICE) -> Any:
    """Return the object at an import path, or raise an InputError that begins with `what`.

    `source` is the module's text, from `read_source`. It is run in place of an import, so that a user's
    file also works on machines that do not have it.
    """
    try:
        if source is None:
            return pkgutil.resolve_name(path)
        file, _, name = path.rpartition(":")
        return getattr(_run_module(file, source), name)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(f"{what} {path!r} cannot be imported ({error}); {advice}") from None


def read_source(path: str, what: str, folder: Path) -> str | None:
    """Return the text of the file in `folder` that an import path names, or None if it must be installed."""
    module = path.rpartition(":")[0]
    file = folder / f"{module.removesuffix('.py')}.py"
    if not file.is_file():
        if module.endswith(".py"):
            raise InputError(f"{what} {path!r}: there is no file {file}")
        return None
    try:
        return importlib.util.decode_source(file.read_bytes())
    except (OSError, SyntaxError, UnicodeError) as error:
        raise InputError(f"{what} {path!r}: cannot read {file} as Python source ({error})") from None


def module_source(thing: object) -> str | None:
    """Return the text of the module that defines a class or function, or None if it has no file."""
    module = inspect.getmodule(thing)
    return _source_of(module) if module else None


def code_digest(thing: object) -> str:
    """Return a digest that changes with any edit to the module that defines a class or function."""
    source = module_source(thing)
    return "" if source is None else digest(source)


@functools.cache
def _source_of(module: ModuleType) -> str | None:
    try:
        return inspect.getsource(module)
    except (OSError, TypeError):
        return None


@functools.lru_cache(maxsize=256)
def _run_module(file: str, source: str) -> ModuleType:
    module = ModuleType(f"markethall_plugin_{digest(source)}")
    sys.modules[module.__name__] = module
    exec(compile(source, file, "exec"), module.__dict__)
    return module
