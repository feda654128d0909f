"""Keep a run folder whole while an outside agent plays an episode into it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from markethall.cluster.publish import publish, rebuild_summaries
from markethall.results.errors import InputError
from markethall.results.settings import parse_settings
from markethall.results.store.run import Run
from markethall.results.store.writer import Store
from markethall.workloads.arena.play.episode import Scenario
from markethall.workloads.arena.play.recording import world_digest
from markethall.workloads.arena.settings import WorldSettings


def join_run(store: Store, asked: Mapping[str, Any]) -> Scenario:
    """The scenario of the folder's leaderboard. A new folder takes the one that is `asked` for."""
    wanted = parse_settings(WorldSettings, asked, "serve").load()
    sweep = store.fact("sweep")
    if not sweep:
        store.set_fact("sweep", {"agents": {}, "arena": dict(asked)})
        store.set_fact("sweep_folder", os.path.relpath(Path.cwd(), store.folder.resolve()))
        store.set_fact("ended", "finished")
        return wanted
    if "arena" not in sweep:
        raise InputError(f"the run in {store.folder} has no [arena] section; give --out another folder")
    section = {key: value for key, value in sweep["arena"].items() if key in WorldSettings.model_fields}
    folder = store.folder / store.fact("sweep_folder", ".")
    scenario = parse_settings(WorldSettings, section, "arena").load(folder)
    if asked and world_digest(scenario) != world_digest(wanted):
        raise InputError(
            f"{store.folder} plays {scenario.name} for {scenario.days} days, and scores of different "
            "scenarios do not compare; leave the scenario's options out, or give --out another folder"
        )
    return scenario


def open_run(store: Store) -> None:
    """From here on, a kill leaves a run that says it has stopped, and has no stale summary."""
    store.set_fact("ended", store.fact("ended") and "stopped")
    store.set_fact("summaries", None)
    store.commit()


def update_run(store: Store) -> None:
    """Bring the state, the summaries and the Parquet files up to date with the records."""
    if store.fact("ended"):
        waiting = store.fact("upcoming") or store.query(
            "SELECT 1 FROM trials WHERE planned AND status = 'pending'"
        )
        store.set_fact("ended", "stopped" if waiting else "finished")
    store.commit()
    with Run(store.folder) as run:
        summaries = rebuild_summaries(run)
    publish(store, summaries)
