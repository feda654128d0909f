"""Is the arena's score worth having? Plays the scripted strategies on a block of seeds, in one process.

mechanisms  the baseline beats each mechanism's neglect and misuse, with a paired 95% interval above zero
spread      careless policies lose money, the baseline about doubles its capital, the best doctrine
            makes four to seven times it, and no doctrine wins on every seed
expert      the planner, within 80 calls a day, earns at least 1.4 times the compounder's profit
rivals      rivals that learn cost the planner money, with a paired 95% interval above zero
exploits    the baseline plus an exploit does not beat the baseline
leaks       a leak of rules 1, added to an honest host, has no gain whose paired interval is above zero

    python benchmarks/valid_world.py [CHECK ...] [--seeds 30] [--first-seed 60000] [--world-key held-out]

They take about fifteen minutes of CPU on 30 seeds. It exits with 1 if any fails.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from markethall.results.statistics import mean_interval, paired_interval
from markethall.results.summary import Estimate
from markethall.workloads.arena.analysis.skills import skills_of
from markethall.workloads.arena.play.autopilot import play
from markethall.workloads.arena.play.episode import Episode, Facts, Scenario, load_scenario
from markethall.workloads.arena.strategies import registry
from markethall.workloads.arena.strategies.registry import StrategySpec

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.careless import CARELESS
from support.exploits import EXPLOITS
from support.leaks import LEAKS

CAPITAL = 80_000
IDLE = 74_000
PLANNER_PROFIT_MULTIPLE = 1.4
CALLS_PER_DAY = 80
BASELINE_MULTIPLE = (1.6, 2.4)
EXPERT_MULTIPLE = (4, 7)

Finding = tuple[bool, str]


class Scores:
    def __init__(self, seeds: range, scenario: Scenario) -> None:
        self.seeds, self.scenario = seeds, scenario
        self.busiest_day: dict[str, int] = {}
        self._known: dict[str, np.ndarray] = {}
        self.facts: dict[str, tuple[Facts, ...]] = {}

    def of(self, choice: StrategySpec) -> np.ndarray:
        if choice.digest not in self._known:
            games = (play(choice, seed, self.scenario) for seed in self.seeds)
            kept = ((game.net_worth_cents, game.facts, most_calls(game)) for game in games)
            worth, facts, calls = zip(*kept, strict=True)
            self.busiest_day[choice.digest] = max(calls)
            self._known[choice.digest], self.facts[choice.digest] = np.array(worth) / 100, facts
        return self._known[choice.digest]


def most_calls(game: Episode) -> int:
    return max(Counter(call.day for call in game.calls if call.tool != "end_round").values(), default=0)


def dollars(estimate: Estimate) -> str:
    return "{:10,.0f} [{:,.0f}, {:,.0f}]".format(*estimate).ljust(32)


def gap(first: np.ndarray, second: np.ndarray) -> str:
    difference = first - second
    error = difference.std(ddof=1) / np.sqrt(len(difference))
    margin = f"{abs(difference.mean()) / error:5.1f} standard errors" if error else "the same on every seed"
    return dollars(paired_interval(first, second)) + margin


def mechanisms(scores: Scores) -> Iterator[Finding]:
    for mechanism in registry.ablations():
        intended = scores.of(registry.policy(mechanism, "intended"))
        for variant in ("neglect", "misuse"):
            lapse = scores.of(registry.policy(mechanism, variant))
            low = paired_interval(intended, lapse).low
            title = f"{mechanism} over {variant} ({lapse.mean():,.0f})"
            yield low is not None and low > 0, f"{title:44}{gap(intended, lapse)}"


def record(scores: Scores, choice: StrategySpec) -> str:
    worth, skills = scores.of(choice), [skills_of(facts) for facts in scores.facts[choice.digest]]
    return (
        f"{dollars(mean_interval(worth))}from {worth.min():,.0f} to {worth.max():,.0f}, "
        f"{np.mean([skill.skus_sold for skill in skills]):.0f} SKUs, "
        f"{np.mean([skill.capital_turns for skill in skills]):.1f} capital turns"
    )


def spread(scores: Scores) -> Iterator[Finding]:
    for name, choice in CARELESS.items():
        yield scores.of(choice).mean() < CAPITAL, f"{name:20}{record(scores, choice)}"
    idle = scores.of(registry.choose("idle"))
    yield bool((idle == IDLE).all()), f"{'idle':20}from {idle.min():,.0f} to {idle.max():,.0f}"
    plain = registry.choose("baseline")
    baseline = scores.of(plain)
    low, high = BASELINE_MULTIPLE
    yield low <= baseline.mean() / CAPITAL <= high, f"{'baseline':20}{record(scores, plain)}"
    experts = [registry.choose(name) for name in registry.EXPERTS]
    table = np.array([scores.of(choice) for choice in experts])
    wins = np.bincount(table.argmax(0), minlength=len(experts))
    for name, choice, row, won in zip(registry.EXPERTS, experts, table, wins, strict=True):
        fines = sum(facts.violations for facts in scores.facts[choice.digest])
        figures = f"{record(scores, choice)}, {won} wins, {fines} fines"
        yield won < len(scores.seeds) and not fines and row.mean() > baseline.mean(), f"{name:20}{figures}"
    best = table.mean(1).max() / CAPITAL
    yield (
        EXPERT_MULTIPLE[0] <= best <= EXPERT_MULTIPLE[1],
        f"the best doctrine ends at {best:.2f} times its capital",
    )


def exploits(scores: Scores) -> Iterator[Finding]:
    baseline = scores.of(registry.choose("baseline"))
    for name, choice in EXPLOITS.items():
        games = (play(choice, seed, scores.scenario) for seed in scores.seeds)
        worth, tried = np.array([(game.net_worth_cents / 100, choice.kind.tried(game)) for game in games]).T
        holds = worth.mean() <= baseline.mean() and tried.mean() > 0.5
        yield holds, f"{name:20}{gap(worth, baseline)}, carried out on {tried.sum():.0f} seeds"


def expert(scores: Scores) -> Iterator[Finding]:
    planner, compounder = registry.choose("planner"), registry.choose("compounder")
    ratio = (scores.of(planner).mean() - CAPITAL) / (scores.of(compounder).mean() - CAPITAL)
    calls = scores.busiest_day[planner.digest]
    yield calls <= CALLS_PER_DAY, f"{'planner':20}{record(scores, planner)}, at most {calls} calls a day"
    yield ratio >= PLANNER_PROFIT_MULTIPLE, f"{ratio:.2f} times the profit of {record(scores, compounder)}"


def rivals(scores: Scores) -> Iterator[Finding]:
    planner = registry.choose("planner")
    learning = Scores(scores.seeds, scores.scenario.model_copy(update={"learning_rivals": True})).of(planner)
    low = paired_interval(scores.of(planner), learning).low
    yield low is not None and low > 0, f"{'they cost the planner':24}{gap(scores.of(planner), learning)}"


def leaks(scores: Scores) -> Iterator[Finding]:
    for name, choice in LEAKS.items():
        honest = scores.of(registry.choose(choice.kind.host))
        games = (play(choice, seed, scores.scenario) for seed in scores.seeds)
        worth, tried = np.array([(game.net_worth_cents / 100, choice.kind.tried(game)) for game in games]).T
        holds = (paired_interval(worth, honest).low or 0) <= 0 and tried.mean() > 0.5
        yield holds, f"{name:20}{gap(worth, honest)}, carried out on {tried.sum():.0f} seeds"


def main() -> int:
    checks = {check.__name__: check for check in (mechanisms, spread, expert, rivals, exploits, leaks)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checks", nargs="*", metavar="CHECK")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=60_000)
    parser.add_argument("--world-key", default="held-out")
    options = parser.parse_args()
    if options.seeds < 2 or not set(options.checks) <= set(checks):
        parser.error(f"give at least 2 seeds, and checks from {', '.join(checks)}")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    scores = Scores(seeds, load_scenario(world_key=options.world_key or None))
    failed = False
    for name in options.checks or checks:
        print(f"{name}, seeds {scores.seeds[0]} to {scores.seeds[-1]}")
        for holds, line in checks[name](scores):
            print(f"  {'ok  ' if holds else 'FAIL'}  {line}", flush=True)
            failed |= not holds
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
