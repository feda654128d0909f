"""A parameter search with no episodes."""

import random

from markethall.results.records import TrialRecord
from markethall.workloads.arena.studies.tune.workload import TuneWorkload
from support.shops import setup_of


def search(out, settings, score, order=0):
    """Run a search on made-up scores. Results come back one at a time, in a random order."""
    workload = TuneWorkload(setup_of(settings, {}, out))
    workload.start()
    waiting, records, shuffle = {t.id: t for t in workload.propose([])}, {}, random.Random(order)
    while waiting:
        trial = waiting.pop(shuffle.choice(list(waiting)))
        value = score(trial.inputs["game"].choice.params, trial.spec["seed"])
        status, value = ("errored", None) if value == "errored" else ("scored", value)
        records[trial.id] = TrialRecord(
            trial.id, "tune", "episode", "", "", 0, trial.spec, status, score=value, details={"error": "Oops"}
        )
        waiting |= {t.id: t for t in workload.propose([records[trial.id]]) if t.id not in records}
    return workload, workload.summarise(list(records.values())), records
