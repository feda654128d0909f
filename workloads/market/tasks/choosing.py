"""Open a section's task source, and select its tasks."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from markethall.results.errors import InputError
from markethall.results.settings import suggest
from markethall.workloads import plugins
from markethall.workloads.market.settings import SectionSettings
from markethall.workloads.market.tasks.protocol import SourceSetup, Task, TaskSource, sample_of

ENTRY_POINT_GROUP = "markethall.task_sources"
BUILT_IN = {
    "swebench": "markethall.workloads.market.tasks.swebench:SweBench",
    "questions": "markethall.workloads.market.tasks.questions:Questions",
}
_MOST_NAMED = 20


def open_source(name: str, setup: SourceSetup) -> TaskSource:
    path = plugins.path_of(name, ENTRY_POINT_GROUP, BUILT_IN)
    if path is None:
        known = [*BUILT_IN, *plugins.installed(ENTRY_POINT_GROUP)]
        raise InputError(f"there is no task source {name!r}; {suggest(name, known)}")
    kind = plugins.load(path, "the task source")
    if not (isinstance(kind, type) and issubclass(kind, TaskSource)):
        raise InputError(f"{name!r} is not a task source; subclass markethall.AnswerSource or TaskSource")
    return kind(setup)


def catalogue(source: TaskSource) -> dict[str, Task]:
    tasks = list(source.tasks())
    for name, count in Counter(task.id for task in tasks).items():
        if count > 1 or not isinstance(name, str) or not name:
            raise InputError(f"{source.setup.tasks}: each task needs its own id as text, and {name!r} is not")
    return {task.id: task for task in tasks}


def select(tasks: Sequence[Task], source: TaskSource, settings: SectionSettings, where: str) -> list[Task]:
    """The filters all apply, and the sample is drawn last."""
    ids = {task.id for task in tasks}
    _require(settings.ids, ids, f"{where}.ids", settings.tasks)
    _require(settings.repos, {task.repo for task in tasks}, f"{where}.repos", settings.tasks)
    wanted = set(settings.ids) or ids
    if settings.subset is not None:
        if (subset := source.subset(settings.subset)) is None:
            raise InputError(f"{where}.subset: this source has no subset {settings.subset!r}; remove it")
        _require(subset, ids, f"{where}.subset", settings.tasks)
        wanted &= set(subset)
    chosen = [task for task in tasks if task.id in wanted and task.repo in (settings.repos or [task.repo])]
    if not chosen:
        raise InputError(f"{where}: no task of {settings.tasks} is selected; loosen ids, repos or subset")
    if settings.sample is None:
        return chosen
    drawn = sample_of((task.id for task in chosen), settings.sample, settings.seed)
    return [task for task in chosen if task.id in drawn]


def _require(wanted: Iterable[str], known: Collection[str], where: str, location: str) -> None:
    if absent := [name for name in wanted if name not in known]:
        hint = suggest(absent[0], known)
        hint = "check the spelling" if hint.startswith("choose") and len(known) > _MOST_NAMED else hint
        more = f" (nor {len(absent) - 1} more)" if len(absent) > 1 else ""
        raise InputError(f"{where}: {location} has no {absent[0]!r}{more}; {hint}")
