"""A run folder with a made-up scoreboard, for screens and pages that need more agents than a test can run."""

import random
from statistics import fmean

from markethall.results.records import Outcome
from markethall.results.statistics import mean_interval
from markethall.results.store.writer import Store
from markethall.results.summary import Column, Measure, Rank, Summary, summary_to_json
from support.stored import converse, planned


def measure(scores, key="worth", column=None, **more):
    """`scores` gives each agent's score on each seed. Every agent could be in any place."""
    order = sorted(scores, key=lambda name: fmean(scores[name]), reverse=not more.get("lower_is_better"))
    fields = {
        "ranks": dict.fromkeys(order, Rank(1, len(order))),
        "unit": "seed",
        "by_unit": {name: {f"seed-{i}": one for i, one in enumerate(own)} for name, own in scores.items()},
        "trial": "episode",
    }
    values = {name: mean_interval(scores[name]) for name in order}
    return Measure(key, column or Column("Worth", "$,.0f"), values, **fields | more)


def lab_agents(models):
    """The agents of a sweep in which each of these models is varied over two levels of reasoning."""
    return {
        f"{model}-{level}": {"model": model, "variant_of": model, "varied": {"reasoning": level}}
        for model in models
        for level in ("low", "high")
    }


def lab_summary(agents, **more):
    """High reasoning adds $10,000 and triples the cost. Seeds differ by far more than that."""
    luck = random.Random(0)
    worlds = [luck.gauss(100_000, 30_000) for _ in range(8)]
    high = {name: name.endswith("high") for name in agents}
    worths = {
        name: [world + 900 * place + (10_000 if high[name] else 0) + luck.gauss(0, 2000) for world in worlds]
        for place, name in enumerate(agents)
    }
    costs = {name: (1 + place // 2) * (3 if high[name] else 1) for place, name in enumerate(agents)}
    shares = {name: [luck.random() for _ in worlds] for name in agents}
    measures = [
        measure(worths, cost_usd=costs, meaning="what its shop is worth in the end"),
        measure(shares, "pass_rate", Column("Pass rate", ".0%")),
        measure(shares, "brier", Column("Brier", ".3f"), lower_is_better=True),
    ]
    return Summary(measures=measures, **more)


def write_run(folder, agents, summaries, usd=None):
    """Each agent has one scored trial, which cost a cent."""
    with Store(folder) as store:
        store.facts.sweep = {"agents": agents, "limits": {"usd": usd}}
        for name in agents:
            trial = planned(store, name, "task")
            converse(store, trial, 1)
            store.score(trial.id, Outcome("done", 1.0))
        store.facts.summaries = {name: summary_to_json(one) for name, one in summaries.items()}
        store.facts.ended = "finished"
        store.commit()
    return folder
