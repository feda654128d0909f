"""Which workload answers to which section of a sweep file."""

from markethall.results.errors import InputError
from markethall.results.settings import suggest
from markethall.workloads import plugins
from markethall.workloads.protocol import Workload

BUILT_IN = {
    "arena": "markethall.workloads.arena.workload:ArenaWorkload",
    "tournament": "markethall.workloads.arena.tournament.workload:TournamentWorkload",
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
    """Return the workload that the section's `workload` key names, or else the one that has its name."""
    if import_path is None:
        import_path = plugins.path_of(section, ENTRY_POINTS, BUILT_IN)
    if import_path is None:
        known = [*BUILT_IN, *plugins.installed(ENTRY_POINTS), "agents", "cluster", "defaults", "limits"]
        raise InputError(f"unknown section [{section}]; {suggest(section, known)}")
    found = plugins.load(str(import_path), f"{section}.workload")
    if not (isinstance(found, type) and issubclass(found, Workload)):
        raise InputError(f"{section}.workload: {import_path!r} is not a subclass of markethall.Workload")
    return found
