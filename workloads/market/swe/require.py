"""What must hold before a task is attempted or graded."""

import shutil
from collections.abc import Iterable, Sequence

from markethall.results.errors import InputError
from markethall.sandbox.require import require_allowed, require_engine
from markethall.workloads.market.swe.needs import need_notes
from markethall.workloads.market.swe.settings import SweSettings
from markethall.workloads.market.swe.task import SweTask
from markethall.workloads.models.spec import Agent
from markethall.workloads.protocol import Setup


def require_sandbox(
    settings: SweSettings, tasks: Sequence[SweTask], agents: Iterable[Agent], setup: Setup
) -> list[str]:
    """Raise InputError if these agents cannot attempt these tasks. Returns notes for the plan.

    In a dry run, what this machine lacks is a note, so that a sweep can be planned anywhere.
    """
    require_allowed(settings, [agent.name for agent in agents if not agent.scripted])
    notes = ["Tests are graded with the network on."] if settings.network else []
    notes += need_notes(tasks, settings)
    if settings.backend == "local" and (task := next((task for task in tasks if not task.files), None)):
        raise InputError(
            f"{task.instance_id} is inside the image {task.image}, which the local back end cannot run. "
            'Use the "docker" back end.'
        )
    if setup.remote:
        return notes
    try:
        return notes + _require_machine(settings, tasks, setup.offline)
    except InputError as error:
        if not setup.dry_run:
            raise
        return [*notes, f"This machine could not run it yet: {error}"]


def _require_machine(settings: SweSettings, tasks: Sequence[SweTask], offline: bool) -> list[str]:
    if settings.backend == "docker":
        return require_engine(settings, {task.image or settings.image for task in tasks}, offline=offline)
    if absent := [name for name in ("bash", "git", "tar") if not shutil.which(name)]:
        raise InputError(f"the local back end needs {' and '.join(absent)}; install it")
    return []
