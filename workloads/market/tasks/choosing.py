"""Open a section's task source, and list its tasks."""

from collections import Counter

from markethall.results.errors import InputError
from markethall.results.settings import suggest
from markethall.workloads import plugins
from markethall.workloads.market.tasks.protocol import SourceSetup, Task, TaskSource

ENTRY_POINT_GROUP = "markethall.task_sources"
BUILT_IN = {
    "swebench": "markethall.workloads.market.tasks.swebench:SweBench",
    "questions": "markethall.workloads.market.tasks.questions:Questions",
    "arena": "markethall.workloads.market.tasks.arena:Worlds",
}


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
