"""Functions that a sweep was given from Python, such as a card in a notebook.

A run folder stores a sweep as data, so a function goes into it as an import path. One that cannot be
imported is kept here, and can then be found as `markethall.functions:NAME` until Python exits.
"""

import sys
from collections.abc import Callable
from typing import Any

from markethall.results.errors import InputError

_kept: dict[str, Callable[..., Any]] = {}


def import_path(function: Callable[..., Any]) -> str:
    """Return a path by which the plug-in loader finds the function."""
    name, module = getattr(function, "__name__", ""), getattr(function, "__module__", "")
    if not name.isidentifier() or name in globals():
        raise InputError(f"the results show a card by its function's name, so write {function!r} as a `def`")
    if module != "__main__" and getattr(sys.modules.get(module), name, None) is function:
        return f"{module}:{name}"
    _kept[name] = function
    return f"{__name__}:{name}"


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in _kept:
        raise AttributeError(f"{name} was a function in the Python program that ran this sweep")
    return _kept[name]
