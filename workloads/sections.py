"""Which workload answers to which section of a sweep file."""

import pkgutil
from importlib.metadata import entry_points

from markethall.results.errors import InputError
from markethall.results.settings import suggest
from markethall.workloads.protocol import Workload

BUILT_IN = {
    "arena": "markethall.workloads.arena.workload:ArenaWorkload",
    "ablate": "markethall.workloads.arena.studies.ablate:AblationWorkload",
    "fork": "markethall.workloads.arena.studies.fork:ForkWorkload",
    "tune": "markethall.workloads.arena.studies.tune.workload:TuneWorkload",
    "check": "markethall.workloads.market.swe.workloads:CheckWorkload",
    "grade": "markethall.workloads.market.swe.workloads:GradeWorkload",
    "market": "markethall.workloads.market.workload:MarketWorkload",
    "live": "markethall.workloads.market.live.workload:LiveWorkload",
}

ENTRY_POINTS = "markethall.workloads"


def find_workload(section: str, import_path: object = None) -> type[Workload]:
    """By the section's own `workload` key, else by its name."""
    if import_path is None:
        import_path = BUILT_IN.get(section)
    if import_path is None:
        installed = {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
        if section not in installed:
            known = [*BUILT_IN, *installed, "agents", "cluster", "limits"]
            raise InputError(f"unknown section [{section}]; {suggest(section, known)}")
        import_path = installed[section]
    try:
        found = pkgutil.resolve_name(str(import_path))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{section}.workload: cannot import {import_path!r}: {error}; write it as module:Class, "
            "and install the module or put it beside the sweep file"
        ) from None
    if not (isinstance(found, type) and issubclass(found, Workload)):
        raise InputError(f"{section}.workload: {import_path!r} is not a subclass of markethall.Workload")
    return found
