"""Run a sweep: check everything, open the run folder, start Ray, and publish what came of it."""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

from markethall.cluster.coordinator.background import Background
from markethall.cluster.coordinator.loop import CoordinatorLoop
from markethall.cluster.coordinator.machine import Coordinator
from markethall.cluster.interrupts import Interrupts
from markethall.cluster.publish import has_failed, publish, summarise
from markethall.cluster.ray_runtime.session import ray_session, route_to
from markethall.cluster.sweep.estimate import caches_seen, estimate
from markethall.cluster.sweep.file import Sweep
from markethall.cluster.sweep.plan import Plan, Proposals
from markethall.cluster.sweep.set_aside import SetAside, describe_set_aside, set_aside
from markethall.cluster.telemetry.endpoint import MetricsEndpoint
from markethall.cluster.telemetry.events import EventLog
from markethall.cluster.workers.actor import WorkerConfig
from markethall.cluster.workers.protocol import SendKeys
from markethall.results.errors import InfrastructureError, InputError
from markethall.results.health import Health
from markethall.results.records import TrialRecord, digest
from markethall.results.store.run import Run
from markethall.results.store.status import RunStatus
from markethall.results.store.writer import Store, explaining_write_failures
from markethall.results.summary import Summary
from markethall.workloads.agent.checks import price_of
from markethall.workloads.agent.keys import api_key, secret_variables
from markethall.workloads.models.pricing import ModelPrice
from markethall.workloads.protocol import Upcoming

_RECORDED_PACKAGES = ("markethall", "ray", "swebench", "genai-prices", "numpy", "optuna", "pydantic")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How a sweep is run. None of these can change a result."""

    address: str | None = None
    """HOST:PORT of an existing Ray cluster."""
    limit: int | None = None
    """Start no more than this many trials."""
    regrade: bool = False
    metrics_host: str = "127.0.0.1"
    metrics_port: int = 0
    """0 takes any free port."""


class Watcher:
    """Follows a live run. Its methods are called on the coordinator's thread, so they must be quick."""

    def health(self, health: Health) -> None:
        """Take the run's health, about twice a second."""

    def message(self, text: str) -> None:
        """Take a warning or a line of news for the user."""


@dataclass(frozen=True)
class RunResult:
    """What a run came to: its folder, its status and its summaries."""

    folder: Path
    status: RunStatus
    summaries: Mapping[str, Summary]
    """By section of the sweep."""

    @property
    def complete(self) -> bool:
        summarised = not any(map(has_failed, self.summaries.values()))
        return self.status.state == "finished" and not self.status.errors and summarised


def plan_sweep(
    sweep: Sweep, out: Path, *, remote: bool = False, regrade: bool = False, online: bool = False
) -> Summary:
    """Describe the work that is left and its likely bill. Nothing is written, started or spent.

    No other machine is contacted unless `online` is set, which lets tasks be fetched and images looked up.
    """
    _check_prices(sweep)
    workloads = sweep.workloads(out, remote=remote, dry_run=True, offline=not online)
    plan = Plan(workloads, _stored(out), regrade=regrade, dry_run=True)
    proposals = plan.begin()
    spent = sum(record.cost_usd or 0.0 for record in plan.stored.values())
    left = [*(Upcoming(trial, 1) for trial in proposals.to_run), *plan.upcoming()]
    cap_left = sweep.limits.usd and sweep.limits.usd - spent
    bill = estimate(proposals.already_scored, left, sweep.agents, cap_left, caches_seen(plan.stored.values()))
    notes, playing = list(bill.notes), {batch.like.agent for batch in left}
    regraded = [trial for trial, record in proposals.already_scored if plan.stale(trial, record)]
    if to_regrade := sum(not trial.auxiliary for trial in regraded):
        notes.append(
            f"{to_regrade:,} scored trials will be graded again, which calls no model. "
            "Work that rests on a verdict, such as a forecast with a card, is bought again if it changes."
        )
    notes += (note for workload in workloads.values() for note in workload.plan_notes())
    notes += (
        f"Its provider lists {agent.model} as deprecated or retired; check that it is still served."
        for name, agent in sweep.agents.items()
        if name in playing and ModelPrice(agent).deprecated
    )
    try:
        _keys(sweep, playing | {trial.agent for trial in regraded})
    except InputError as error:
        notes.append(f"Before the run can start: {error}")
    lost = _set_aside(out, sweep, plan, proposals)
    notes += describe_set_aside(lost)
    data = {"to_regrade": to_regrade, "set_aside": [asdict(one) for one in lost], "notes": notes}
    return Summary(bill.tables, {**bill.data, **data}, notes)


def run_sweep(
    sweep: Sweep, out: Path, options: RunOptions | None = None, watcher: Watcher | None = None
) -> RunResult:
    """Run what is left of the sweep. Bad input raises InputError before anything is spent."""
    options = options or RunOptions()
    _check_prices(sweep)
    if not Run.exists(out):
        _keys(sweep, sweep.agents)
    if options.address:
        route_to(options.address)
    workloads = sweep.workloads(out, remote=options.address is not None)
    with (
        explaining_write_failures(out),
        ExitStack() as until_published,
        MetricsEndpoint(options.metrics_host, options.metrics_port) as exporter,
        Store(out) as store,
    ):
        for workload in workloads.values():
            workload.start()
        store.facts.metrics_url = exporter.url
        plan = Plan(workloads, store.records(), regrade=options.regrade)
        _execute(sweep, plan, store, options, _Exporting(exporter, watcher or Watcher()), until_published)
        if store.has_moved():
            raise InfrastructureError(
                f"{out} was moved or deleted while the run was live, so the run has stopped. If it was "
                "moved, nothing is lost: run again with --out at its new place"
            )
        summaries = publish(store, lambda run: summarise(run, workloads))
    with Run(out) as run:
        return RunResult(out, run.status(), summaries)


@dataclass(frozen=True)
class _Exporting(Watcher):
    """A watcher that also hands the health to the metrics endpoint."""

    exporter: MetricsEndpoint
    watcher: Watcher

    def health(self, health: Health) -> None:
        self.exporter.metrics.health = health
        self.watcher.health(health)

    def message(self, text: str) -> None:
        self.watcher.message(text)


def _execute(
    sweep: Sweep, plan: Plan, store: Store, options: RunOptions, watcher: Watcher, until_published: ExitStack
) -> None:
    proposals, address = plan.begin(), options.address
    agents = {trial.agent for trial in proposals.to_run} | {batch.like.agent for batch in plan.upcoming()}
    keys = _keys(sweep, agents)
    if warning := describe_set_aside(_set_aside(store.folder, sweep, plan, proposals)):
        watcher.message("warning: " + "\n".join(warning))
    record_plan(sweep, proposals, store)
    if not proposals.to_run:
        store.facts.ended = "stopped" if plan.upcoming() else "finished"
        store.commit()
        return
    interrupts = Interrupts()
    with (
        closing(EventLog(store.folder, watcher.message)) as events,
        closing(Background()) as background,
        ray_session(address),
    ):
        until_published.enter_context(interrupts.counted())  # a late Ctrl-C must not leave old tables
        from markethall.cluster.workers.ray_pool import RayWorkerPool  # Ray is first imported in its session

        label = run_label(store.facts.run_id, store.folder)
        config = WorkerConfig(label, sweep.folder, orphan_seconds=2 * sweep.cluster.lease_seconds)
        pool = RayWorkerPool(sweep.cluster, config, keys, store.last_lease())
        wait = sweep.cluster.node_wait_seconds if address else 0.0
        coordinator = Coordinator(
            sweep, plan, store, pool, background, events, time, limit=options.limit, node_wait_seconds=wait
        )
        coordinator.enqueue(proposals)
        store.commit()
        events.log("run_started", pid=os.getpid(), address=address, to_run=len(proposals.to_run))
        CoordinatorLoop(coordinator, store, pool, background, time, interrupts, watcher.health).run()


def run_label(run_id: str, folder: Path) -> str:
    """Return the label of a run's containers. A copied folder is another run."""
    return digest([run_id, str(folder.resolve())])


def record_plan(sweep: Sweep, proposals: Proposals, store: Store) -> None:
    """Write the new plan without committing it, so that the folder stays as it was if Ray cannot start."""
    store.clear_plan()
    proposals.record(store)
    store.facts.sweep = sweep.to_data()
    store.facts.sweep_folder = os.path.relpath(sweep.folder, store.folder.resolve())
    store.facts.ended = None
    store.facts.summaries = None
    store.facts.health = {}
    versions = {name: metadata.version(name) for name in _RECORDED_PACKAGES}
    store.facts.starts = [*store.facts.starts, {"at": time.time(), "versions": versions, "requests": 2}]


def _set_aside(out: Path, sweep: Sweep, plan: Plan, proposals: Proposals) -> list[SetAside]:
    if not plan.stored:
        return []
    with Run(out) as run:
        return set_aside(run, sweep, plan, proposals)


def _stored(out: Path) -> list[TrialRecord]:
    if not Run.exists(out):
        return []
    with Run(out) as run:
        return list(run.records())


def _keys(sweep: Sweep, names: Iterable[str]) -> SendKeys:
    """Read the agents' keys. An error names one agent for each variable that is at fault."""
    keys: dict[str, str] = {}
    faults: dict[tuple[str, ...], str] = {}
    for name in sorted(sweep.agents.keys() & names):
        try:
            if key := api_key(sweep.agents[name]):
                keys[name] = key
        except InputError as error:
            faults.setdefault(secret_variables(sweep.agents[name]), str(error))
    if faults:
        raise InputError("\n".join(faults.values()))
    return SendKeys(keys)


def _check_prices(sweep: Sweep) -> None:
    for name, agent in sweep.agents.items():
        if (sweep.limits.usd or agent.usd) and not agent.scripted and price_of(agent) is None:
            raise InputError(
                f"agents.{name}: no price is known for {agent.model}, so a dollar cap cannot hold; "
                "add price = { input = ..., output = ... } in dollars per million tokens"
            )
