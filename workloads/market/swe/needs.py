"""Tasks whose tests need something that the sandbox withholds.

Such a task is named before the run and is always proven first. If its gold patch fails, it is set aside, so
that no patch is ever blamed for the sandbox.
"""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from markethall.workloads.market.swe.settings import MOST_LISTED, SweSettings
from markethall.workloads.market.swe.task import SweTask


class Need(NamedTuple):
    """Something that a task's tests need, and what a user can do about it."""

    what: str
    remedy: str


NETWORK = Need("the network", "network = true in sandbox, or --network, allows it for grading")
ANOTHER_USER = Need("to run as another user", "the sandbox allows no change of user")
ASSETS = Need("binary files that the row only links to", "markethall does not fetch image_assets")

_CALLING_OUT = frozenset({"psf/requests"})
"""Repositories whose tests call httpbin.org and other hosts."""
_CHANGE_OF_USER = re.compile(r"(?:^|[\s;&|('\"])(?:su|runuser) [^\n;|&]{0,80}-[cu]\b|^\s*sudo ", re.MULTILINE)


def needs_of(task: SweTask, settings: SweSettings) -> list[Need]:
    """Return what the task's tests may need that they will not get under these settings."""
    offline = settings.backend == "docker" and not settings.network
    commands = task.eval_script.replace(task.test_patch, "")
    found = {
        NETWORK: offline and task.repo in _CALLING_OUT,
        ANOTHER_USER: bool(_CHANGE_OF_USER.search(commands)),
        ASSETS: _has_assets(task.extra.get("image_assets")),
    }
    return [need for need, applies in found.items() if applies]


def _has_assets(listed: object) -> bool:
    """Pictures in the issue's text are listed there too, and no test reads them."""
    if isinstance(listed, str):
        try:
            listed = json.loads(listed)
        except ValueError:
            return False
    return isinstance(listed, dict) and any(listed.get(part) for part in ("patch", "test_patch"))


def need_notes(tasks: Iterable[SweTask], settings: SweSettings) -> list[str]:
    """Name these tasks, for the plan."""
    needing: dict[Need, list[str]] = {}
    for task in tasks:
        for need in needs_of(task, settings):
            needing.setdefault(need, []).append(task.instance_id)
    notes = []
    for need, names in needing.items():
        more = f" and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else ""
        notes.append(
            f"The tests of {', '.join(names[:MOST_LISTED])}{more} may need {need.what}. Each is set aside, "
            f"with no score, unless its gold patch passes all the same ({need.remedy})."
        )
    return notes
