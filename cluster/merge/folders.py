"""Make the merged folder: its store, its plan, its sweep file and its tables."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from markethall.cluster.launch import RunResult, record_plan
from markethall.cluster.merge.sweeps import (
    Part,
    join_agents,
    joined_sweep,
    match_agents,
    widenings,
    with_widenings,
)
from markethall.cluster.publish import publish, summarise
from markethall.cluster.sweep.file import Sweep, add_plugin_folder
from markethall.cluster.sweep.plan import Plan, Proposals
from markethall.cluster.sweep.set_aside import SetAside, describe_set_aside, differences, explain
from markethall.results.errors import InputError
from markethall.results.store.lock import is_locked
from markethall.results.store.merging import Overlap, Source, merge_stores
from markethall.results.store.run import Run
from markethall.results.store.writer import Store, explaining_write_failures
from markethall.workloads.protocol import Workload

SWEEP_FILE = "sweep.toml"


@dataclass(frozen=True)
class MergeResult(RunResult):
    """A merged run, and what had to be decided to make it."""

    sweep_file: Path
    """Run this with the merged folder as `--out` to go on."""
    renamed: Mapping[str, Mapping[str, str]]
    """For each source folder, the new names of its agents that got one."""
    duplicates: int
    """The trials that were in more than one source, and count once."""
    notes: Sequence[str]


def merge_runs(
    folders: Sequence[Path], out: Path, *, rename: bool = False, sweep_file: Path | None = None
) -> MergeResult:
    """Join runs in a new folder, which appears only once it is whole. The sources are only read.

    The merged sweep is `sweep_file`, or else is made from the sources' own. Raises InputError if two
    agents share a name and `rename` is off, or if an agent's results would all be left out of the ranking.
    """
    _check_folders(folders, out)
    with ExitStack() as stack, explaining_write_failures(out):
        parts = []
        for folder in folders:
            run = stack.enter_context(Run(folder))
            stack.enter_context(run.unchanging())
            parts.append(Part(run, run.sweep_trials()))
        sweeps, widened = _candidate_sweeps(parts, rename, sweep_file)
        out.parent.mkdir(parents=True, exist_ok=True)
        # The draft is beside the target, so that the relative paths in it stay right when it is renamed.
        draft = Path(tempfile.mkdtemp(dir=out.parent, prefix=f".{out.name}."))
        stack.callback(shutil.rmtree, draft, ignore_errors=True)
        shutil.copymode(out.parent, draft)
        with Store(draft) as store:
            overlap = _copy(parts, store)
            sweep, workloads = _first_that_loads(sweeps, draft, out)
            plan = Plan(workloads, store.records(), dry_run=True)
            proposals = plan.begin()
            left_out = [one for part in parts for one in _left_out(part, widened, sweep, plan, proposals)]
            _record(parts, sweep, proposals, store)
            summaries = publish(store, lambda run: summarise(run, workloads))
        if sweep_file is None:
            _write_sweep(sweep, draft)
        notes = [*_notes(parts, overlap, widened, sweep), *describe_set_aside(left_out)]
        draft.rename(out)
    renamed = {str(part.run.folder): part.new_names for part in parts if part.new_names}
    duplicates = overlap.copies + overlap.bought_twice
    with Run(out) as run:
        status = run.status()
    if status.state == "stopped" and not status.pending:
        notes.append("Only checks or reference episodes are left to run.")
    return MergeResult(out, status, summaries, sweep_file or out / SWEEP_FILE, renamed, duplicates, notes)


def _check_folders(folders: Sequence[Path], out: Path) -> None:
    if len({folder.resolve() for folder in folders}) < max(2, len(folders)):
        raise InputError("give two or more run folders to merge, each once")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists; give --out the name of a new folder")
    for folder in folders:
        if out.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{out} is inside {folder}, which is to stay as it is; give a folder outside it")
        if Run.exists(folder) and is_locked(folder):
            raise InputError(f"{folder} is still running; wait for it, or merge a `markethall copy` of it")


def _candidate_sweeps(
    parts: Sequence[Part], rename: bool, sweep_file: Path | None
) -> tuple[list[Sweep], dict[str, dict[str, Any]]]:
    """Return the merged sweep as read from each folder that may hold its files, and what was widened."""
    if sweep_file is not None:
        sweep = Sweep.load(sweep_file)
        match_agents(parts, sweep.agents.values())
        return [sweep], {}
    homes = [(part.run.folder / part.run.facts.sweep_folder).resolve() for part in parts]
    homes = [home for home in dict.fromkeys([*homes, Path.cwd()]) if home.is_dir()]
    for home in homes:
        add_plugin_folder(home)
    agents = join_agents(parts, rename=rename)
    widened = widenings(parts)
    return [Sweep.from_data(joined_sweep(parts, agents, widened), home) for home in homes], widened


def _copy(parts: Sequence[Part], store: Store) -> Overlap:
    overlap = merge_stores([Source(part.run, part.new_names) for part in parts], store)
    store.commit()
    for part in reversed(parts):
        for secret in part.run.folder.glob("*.key"):  # A workload keeps its secrets beside the store.
            (store.folder / secret.name).unlink(missing_ok=True)
            shutil.copy(secret, store.folder)
    return overlap


def _first_that_loads(sweeps: Sequence[Sweep], draft: Path, out: Path) -> tuple[Sweep, dict[str, Workload]]:
    errors = []
    for sweep in sweeps:
        try:
            return sweep, sweep.workloads(draft, dry_run=True)
        except InputError as error:
            errors.append(str(error).replace(str(draft), str(out)))
    raise InputError(
        f"the merged sweep cannot be planned: {errors[0]}\n"
        f"Put the files of every sweep in {sweeps[0].folder}, or write the merged one and give it as --sweep"
    )


def _left_out(
    part: Part, widened: Mapping[str, Mapping[str, Any]], sweep: Sweep, plan: Plan, proposals: Proposals
) -> list[SetAside]:
    """Say which of a part's results the merged sweep does not count. All of an agent's is too many."""
    scored = [record for record in part.trials if record.status == "scored" and not record.auxiliary]
    counts = Counter((record.workload, record.agent) for record in scored)
    stored = with_widenings(part.run.sweep, widened)
    found = []
    for section in dict.fromkeys(record.workload for record in scored):
        own = explain([one for one in scored if one.workload == section], stored, sweep, plan, proposals)
        lost: Counter[str] = Counter()
        for one in own:
            lost[one.agent] += one.trials if one.certain else 0
            if lost[one.agent] == counts[section, one.agent]:
                raise InputError(
                    f"no result of {one.agent} in [{section}] of {part.run.folder} would count in the merged "
                    f"run, where {one.cause}. Only runs under the same conditions can be ranked "
                    "together. Run one of them again with the other's settings, or give both folders to "
                    "`markethall report`, which shows them one after the other"
                )
        found += own
    return found


def _record(parts: Sequence[Part], sweep: Sweep, proposals: Proposals, store: Store) -> None:
    record_plan(sweep, proposals, store)
    store.facts.ended = "stopped" if store.has_pending_trials() else "finished"
    starts = {start["at"]: start for part in parts for start in part.run.facts.starts}
    store.facts.starts = [starts[at] for at in sorted(starts)]
    overbilling: dict[str, float] = {}
    for part in parts:
        for agent, ratio in part.run.facts.overbilling.items():
            name = part.new_names.get(agent, agent)
            overbilling[name] = max(ratio, overbilling.get(name, 0))
    store.facts.overbilling = overbilling


def _write_sweep(sweep: Sweep, folder: Path) -> None:
    """Write the sweep as a user would, without the settings that are at their defaults."""
    agents = {
        name: agent.model_dump(mode="json", exclude={"name"}, exclude_defaults=True)
        for name, agent in sweep.agents.items()
    }
    own = {"limits": sweep.limits, "cluster": sweep.cluster}
    data = {
        "folder": os.path.relpath(sweep.folder, folder.resolve()),
        **{name: table for name, one in own.items() if (table := one.model_dump(exclude_defaults=True))},
        "agents": agents,
        **sweep.sections,
    }
    (folder / SWEEP_FILE).write_text(tomli_w.dumps(data), encoding="utf-8")


def _notes(
    parts: Sequence[Part], overlap: Overlap, widened: Mapping[str, Mapping[str, Any]], sweep: Sweep
) -> list[str]:
    notes = []
    for part in parts:
        folder, stored = part.run.folder, with_widenings(part.run.sweep, widened)
        notes += [f"{old} of {folder} is now {new}." for old, new in part.new_names.items()]
        for name in widened.keys() & stored.keys():
            if changes := "; ".join(differences(stored[name], sweep.sections[name], f"{name}.")):
                notes.append(f"For the results of {folder}, {changes}.")
    if count := overlap.copies + overlap.bought_twice:
        notes.append(f"{count:,} trials were in more than one folder, and count once.")
    if overlap.bought_twice:
        notes.append(
            f"{overlap.bought_twice:,} of them were paid for twice. The earlier folder's result counts; "
            "the other is kept as superseded, with its spend."
        )
    return notes
