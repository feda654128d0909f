"""Check that this machine can run sweeps, and one sweep in particular."""

import asyncio
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from markethall.cluster.ray_runtime.session import try_ray
from markethall.cluster.sweep.file import Sweep
from markethall.cluster.sweep.plan import Plan, Proposals
from markethall.cluster.sweep.settings import ClusterSettings
from markethall.results.errors import InfrastructureError, InputError
from markethall.results.records import Trial
from markethall.sandbox.engine import engine_info, leftover_containers, remove_all
from markethall.sandbox.volumes import remove_unused
from markethall.workloads.agent.checks import price_of
from markethall.workloads.agent.keys import api_key, key_variables, secret_variables
from markethall.workloads.agent.programs.rehearsal import rehearse
from markethall.workloads.models.spec import Agent

Level = Literal["ok", "warning", "failed"]

_MOST_NAMED = 3


@dataclass(frozen=True)
class Finding:
    """The result of one check."""

    check: str
    level: Level
    detail: str


def examine(sweep: Sweep | None, *, address: str | None, clean: bool) -> Iterator[Finding]:
    """Run each check in turn. No model is called and no image is pulled."""
    settings = sweep.cluster if sweep else ClusterSettings()
    yield Finding("python", "ok", f"{platform.python_version()} at {sys.executable}")
    yield _tried("git", _git)
    yield _tried("ray", lambda: try_ray(address))
    yield _disk(
        "disk", shutil.disk_usage(Path.cwd()).free, settings.min_free_store_mb * 1e6, "in this folder"
    )
    engine = engine_info()
    if engine is None:
        yield Finding("docker", "warning", "no engine answers; SWE-bench tasks and arena workspaces need one")
    else:
        yield Finding(
            "docker", "ok", f"{engine.version}, {engine.cpus} CPUs, {engine.memory_bytes / 1e9:.0f} GB"
        )
        if engine.free_disk_bytes is not None:
            yield _disk(
                "docker disk", engine.free_disk_bytes, settings.min_free_disk_gb * 1e9, "under Docker"
            )
        yield _leftovers(clean)
    if sweep:
        for agent in sweep.agents.values():
            if not agent.scripted:
                yield _key(agent)
                yield _price(agent, capped=bool(sweep.limits.usd or agent.usd))
        yield from _trials(sweep, engine.images if engine else frozenset(), address)


def _tried(check: str, attempt: Callable[[], str]) -> Finding:
    try:
        return Finding(check, "ok", attempt())
    except (InputError, InfrastructureError) as error:
        return Finding(check, "failed", str(error))


def _git() -> str:
    if not shutil.which("git"):
        raise InputError("git is not installed; the local sandbox needs it")
    return subprocess.run(["git", "--version"], capture_output=True, text=True, check=False).stdout.strip()


def _disk(check: str, free: float, least: float, where: str) -> Finding:
    advice = "" if free >= least else f"; a run needs {least / 1e9:g} GB"
    return Finding(check, "failed" if advice else "ok", f"{free / 1e9:,.1f} GB free {where}{advice}")


def _leftovers(clean: bool) -> Finding:
    found = leftover_containers()
    if found and not clean:
        return Finding("containers", "warning", f"{len(found)} of ours are left over; --clean removes them")
    detail = f"removed {remove_all(found)} of ours" if found else "none left over"
    if clean and (copies := remove_unused()):
        detail += f"; removed {copies} of Docker's copies of agent programs"
    return Finding("containers", "ok", detail)


def _key(agent: Agent) -> Finding:
    variables = " or ".join(key_variables(agent)) or " with ".join(secret_variables(agent))
    return _tried(
        f"key of {agent.name}", lambda: f"{variables} is set" if api_key(agent) else "none is needed"
    )


def _price(agent: Agent, *, capped: bool) -> Finding:
    check, price = f"price of {agent.name}", price_of(agent)
    if price is None:
        advice = "none is known; add price = { input = ..., output = ... } in dollars per million tokens"
        return Finding(check, "failed" if capped else "warning", advice)
    source = "the sweep" if agent.price else "genai-prices"
    return Finding(
        check, "ok", f"${price.input:g} in, ${price.output:g} out per million tokens, from {source}"
    )


def _trials(sweep: Sweep, images: frozenset[str], address: str | None) -> Iterator[Finding]:
    """Plan the sweep, and try each agent program on each kind of trial that it is to do."""
    try:
        with tempfile.TemporaryDirectory() as out:
            proposals = Plan(sweep.workloads(Path(out), remote=address is not None), ()).begin()
    except (InputError, InfrastructureError) as error:
        yield Finding("sweep and images", "failed", str(error))
        return
    yield Finding("sweep and images", "ok", _planned(proposals, images))
    trials = [*proposals.to_run, *(batch.like for batch in proposals.upcoming)]
    for agent in sweep.agents.values():
        own = [trial for trial in trials if trial.agent == agent.name and trial.needs.sandbox]
        for kind in sorted({trial.kind for trial in own}) if agent.runs_program else ():
            yield _program(agent, [trial for trial in own if trial.kind == kind], images)


def _program(agent: Agent, trials: Sequence[Trial], images: frozenset[str]) -> Finding:
    check = f"program of {agent.name} ({trials[0].kind})"
    trial = next((one for one in trials if not one.needs.image or one.needs.image in images), None)
    if trial is None:
        return Finding(check, "warning", f"not tried; `docker pull {trials[0].needs.image}`, and ask again")
    return _tried(check, lambda: asyncio.run(rehearse(trial, agent)))


def _planned(proposals: Proposals, images: frozenset[str]) -> str:
    trials = proposals.to_run
    planned = sum(not trial.auxiliary for trial in trials) + proposals.upcoming_by_agent().total()
    needed = {trial.needs.image for trial in trials if trial.needs.image}
    missing = sorted(needed - images)
    to_pull = f", {len(missing)} to pull ({', '.join(missing[:_MOST_NAMED])})" if missing else ""
    return f"{planned:,} trials, {len(needed)} images{to_pull}"
