"""What the fitted cascade earns on real outcomes, held out, and how often the cost card's bound holds.

Give it a panel with outcomes and costs, such as the OpenHands Index's results on SWE-bench Verified.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from markethall.workloads.market.auctions.allocation import allocate, board_of
from markethall.workloads.market.auctions.checks import FREE_AND_CERTAIN, Check
from markethall.workloads.market.auctions.rules import FULL_INFORMATION, every_rule
from markethall.workloads.market.cards.holdout import HeldOut, HistorySettings
from markethall.workloads.market.cards.record import Past
from markethall.workloads.market.cards.similarity import Similarity
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.panel.source import load_source
from markethall.workloads.market.tasks.protocol import Task

TARGET_SHARES = {2: 0.875, 5: 0.93, 20: 0.97}
"""Of full information, by the value of a solved task."""
MOST_BEHIND = 0.02
TARGET_SECONDS = 30
TARGET_COVERAGE = (0.88, 0.93)
SUB_PANELS = ((3, 500), (5, 500), (10, 500), (3, 100), (5, 100), (10, 100), (20, 100))
"""Agents and tasks."""
RULES = ("fitted_cascade", "selective_cascade", "router")


def shares(rows: Sequence[PanelRow], value: float, check: Check = FREE_AND_CERTAIN) -> list[float]:
    """Return the held-out surplus of each of RULES, as a share of full information."""
    results = every_rule(board_of(rows, value, rows), refit=False, check=check)
    surplus = {name: result.surplus.sum() for name, result in results.items() if result}
    return [surplus[name] / surplus[FULL_INFORMATION] for name in RULES]


def in_words(found: Sequence[float]) -> str:
    return ", ".join(f"{name} {share:.1%}" for name, share in zip(RULES, found, strict=True))


def leads_on_sub_panels(rows: Sequence[PanelRow], draws: int) -> list[float]:
    """Return the fitted cascade's lead over the better of the other two rules, in each random sub-panel."""
    random, leads = np.random.default_rng(0), []
    agents, tasks = sorted({row.agent for row in rows}), sorted({row.task for row in rows})
    for agent_count, task_count in SUB_PANELS:
        here = []
        for _ in range(draws):
            some_agents = set(random.permutation(agents)[:agent_count])
            some_tasks = set(random.permutation(tasks)[:task_count])
            part = [row for row in rows if row.agent in some_agents and row.task in some_tasks]
            found = [shares(part, value) for value in TARGET_SHARES]
            here += [fitted - max(others) for fitted, *others in found]
        lead = f"{100 * np.mean(here):+.1f} points on average, {100 * min(here):+.1f} at worst"
        print(f"{agent_count} agents on {task_count} tasks: the fitted cascade leads by {lead}")
        leads += here
    return leads


def coverage(rows: Sequence[PanelRow]) -> float:
    """Return how often one agent's cost was within the bound that its card made from other folds."""
    attempts = [Past.of(row, Task(row.task, "")) for row in rows if row.cost_usd is not None]
    history = HeldOut(attempts, HistorySettings(), Similarity(()))
    return float(np.mean([one.usd <= history.context(one.task).history.usd_bound for one in attempts]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panel", type=Path)
    parser.add_argument("--draws", type=int, default=3, help="sub-panels of each size")
    arguments = parser.parse_args()

    start = time.process_time()
    panel = load_source(arguments.panel)
    allocate(panel, 5)
    seconds, agents = time.process_time() - start, sorted({row.agent for row in panel})
    print(f"{len(agents)} agents, read and allocated with intervals: {seconds:.1f} s of CPU")
    for check in (FREE_AND_CERTAIN, Check(cost=0.05), Check(false_pass=0.2), Check(false_pass=0.5)):
        print(f"  at $5, with {check}: {in_words(shares(panel, 5, check))}")
    met = [seconds < TARGET_SECONDS]

    blank = {row.agent for row in panel if row.cost_usd is None} | {row.agent for row in panel.errored}
    complete = [row for row in panel if row.agent not in blank]
    for value, target in TARGET_SHARES.items():
        found = shares(complete, value)
        print(f"{len(agents) - len(blank)} complete agents at ${value}: {in_words(found)}")
        met.append(found[0] >= target)
    leads = np.array(leads_on_sub_panels(complete, arguments.draws))
    print(f"It is more than two points behind in {(leads < -MOST_BEHIND).sum()} of {len(leads)} cases.")
    met.append(leads.min() >= -MOST_BEHIND)

    held = [coverage([row for row in panel if row.agent == agent]) for agent in agents]
    print(f"The cost bound held for {np.mean(held):.1%}; by agent, {min(held):.1%} to {max(held):.1%}.")
    met.append(TARGET_COVERAGE[0] <= min(held) and max(held) <= TARGET_COVERAGE[1])
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
