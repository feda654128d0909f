"""Find a user's card, task source or agent by import path or entry point."""

import functools
import inspect
import pkgutil
from importlib import metadata
from types import ModuleType
from typing import Any

from markethall.results.errors import InputError
from markethall.results.records import digest


def installed(group: str) -> dict[str, str]:
    """Import paths by name."""
    return {point.name: point.value for point in metadata.entry_points(group=group)}


def imported(path: str, what: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{what} {path!r} cannot be imported ({error}); write it as module:name, "
            "and install the module or put it beside the sweep file"
        ) from None


def code_digest(thing: object) -> str:
    """Changes with any edit to the module that defines a class or function."""
    module = inspect.getmodule(thing)
    return _module_digest(module) if module else ""


@functools.cache
def _module_digest(module: ModuleType) -> str:
    try:
        return digest(inspect.getsource(module))
    except (OSError, TypeError):
        return ""
