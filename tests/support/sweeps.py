"""Run a sweep in this process, on the real plan and store, for tests that cannot afford to start Ray."""

import asyncio
import os
import pkgutil
import random
from dataclasses import dataclass
from functools import cached_property

from markethall.cluster.sweep.file import Sweep
from markethall.cluster.sweep.plan import Plan
from markethall.results.store.run import Run
from markethall.results.store.writer import Store
from support.host import MemoryHost


@dataclass
class Played:
    ran: list
    """The trials that this session ran, in order."""
    workloads: dict
    records: list
    planned: list
    """After each result, how many trials were proposed or upcoming."""

    def of(self, kind, **spec):
        return [t for t in self.ran if t.kind == kind and all(t.spec[k] == v for k, v in spec.items())]

    @cached_property
    def summaries(self):
        return {
            name: workload.summarise([record for record in self.records if record.workload == name])
            for name, workload in self.workloads.items()
        }

    @property
    def summary(self):
        (only,) = self.summaries.values()
        return only


def workloads_of(data, folder):
    return Sweep.from_data(data, folder).workloads(folder / "run", dry_run=True)


def play(data, folder, *, out="run", errs=lambda trial: False, order=0):
    """Trials for which `errs` is true meet an infrastructure error. `order` seeds the order of results."""
    sweep, ran, planned = Sweep.from_data(data, folder), [], []
    workloads = sweep.workloads(folder / out)

    async def run_all(store):
        plan, queue, proposed = Plan(workloads, store.records()), [], 0
        proposals, shuffle = plan.begin(), random.Random(order)
        store.clear_plan()
        store.facts.sweep = sweep.to_data()
        store.facts.sweep_folder = os.path.relpath(sweep.folder, store.folder.resolve())
        while True:
            proposals.record(store)
            queue += proposals.to_run
            proposed += sum(not t.auxiliary for trials in proposals.by_workload.values() for t in trials)
            planned.append(proposed + proposals.upcoming_by_agent().total())
            if not queue:
                return store.commit()
            ran.append(queue.pop(shuffle.randrange(len(queue))))
            record = await _run(ran[-1], sweep, store, errs)
            store.commit()
            proposals = plan.advance([record])

    with Store(folder / out) as store:
        asyncio.run(run_all(store))
    with Run(folder / out) as run:
        return Played(ran, workloads, run.trials(), planned)


async def _run(trial, sweep, store, errs):
    store.reopen(trial)
    lease = store.lease(trial.id, "here")
    if errs(trial):
        return store.fail(trial.id, "infrastructure", "a fault made by the test")
    host = MemoryHost(sweep.agents.get(trial.agent))
    host.history = store.journal(trial.id)
    outcome = await pkgutil.resolve_name(trial.runner)(trial, host)
    for receipt in host.receipts:
        store.settle_call(store.open_call(trial, lease, None), receipt, accepted=True)
    for entry in host.journal:
        store.append(trial.id, entry)
    for name, content in host.attachments.items():
        store.attach(trial.id, name, content)
    return store.score(trial.id, outcome)


def quiz(folder, count=12, agents=("braggart", "timid"), section="market", **settings):
    """A sweep of scripted bidders over `count` sums, which it writes to a file."""
    lines = [
        f"q{i:02},What is {i} plus {i}?,{2 * i},topic{i % 3},2025-01-{i % 28 + 1:02}" for i in range(count)
    ]
    (folder / "questions.csv").write_text("\n".join(["id,question,answer,topic,date", *lines]))
    tables = agents if isinstance(agents, dict) else {name: {"strategy": name} for name in agents}
    return {"agents": tables, section: {"source": "questions", "tasks": "questions.csv", **settings}}
