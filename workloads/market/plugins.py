"""Find a user's card or task source by import path or entry point."""

import pkgutil
from importlib import metadata
from typing import Any

from markethall.results.errors import InputError


def installed(group: str) -> dict[str, str]:
    """Import paths by name."""
    return {point.name: point.value for point in metadata.entry_points(group=group)}


def imported(path: str, what: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{what} {path!r} cannot be imported ({error}); write it as module:name, and install the module"
        ) from None
