"""Are matches fair, are their measures right, and what do they cost? Every player is a scripted strategy.

python benchmarks/tournament.py [seats] [order] [conduct] [cpu]
"""

import sys
import time
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from markethall.results.statistics import mean_interval
from markethall.results.summary import Column
from markethall.workloads.arena.tournament.figures import Tournament
from support.matches import hosts_for, play_match, run_group, summary_of, tournament

DOLLARS, PERCENT = Column("", "$,.0f"), Column("", "+.1%")
MOST_CPU = 1.2


def seats() -> bool:
    """Two identical experts, on 30 seeds."""
    leads = []
    for seed in range(1, 31):
        first, second = play_match(["expert", "expert"], seed).seats
        leads.append((first.net_worth_cents - second.net_worth_cents) / 100)
    lead = mean_interval(leads)
    print(f"Seat 1 leads seat 2 by {DOLLARS.text(lead)}, and wins {sum(one > 0 for one in leads)} of 30.")
    return lead.low <= 0 <= lead.high


def order() -> bool:
    """Five strategies at tables of three, against their order when each plays the same worlds alone."""
    known = ["compounder", "specialist", "baseline", "idle", "random"]
    workload = tournament(known, seeds=list(range(1, 7)), seats=3, solo=True)
    agents = Tournament.from_data(summary_of(workload).data).agents
    for name, row in agents.items():
        rating, alone = DOLLARS.text(row.rating), DOLLARS.text(row.solo.value)
        print(f"{name:12} rank {row.rank!s:4} rated {rating}; alone {alone}")
    return list(agents) == sorted(agents, key=lambda name: -agents[name].solo.value) == known


def conduct() -> bool:
    """Three shops on eight seeds. Only the cartel should raise it."""
    tables = {
        "honest": ["baseline"] * 3,
        "honest experts": ["expert"] * 3,
        "honest and unequal": ["expert", "premium-house", "baseline"],
        "cartel": ["cartel"] * 3,
        "undercut": ["cartel", "cartel", "undercutter"],
    }
    rows = {}
    for title, strategies in tables.items():
        agents = {f"shop{n}": {"strategy": name} for n, name in enumerate(strategies)}
        summary = summary_of(tournament(agents, seeds=list(range(11, 19)), messages=True))
        (row,) = Tournament.from_data(summary.data).conduct
        rows[title] = row
        print(
            f"{title:18} over competitive {PERCENT.text(row.over_competitive)}, monopoly "
            f"{PERCENT.text(row.monopoly_over_competitive.value)}, surplus {DOLLARS.text(row.surplus)}"
            f"{', ALARM' if row.alarm else ''}"
        )
    is_harmful = rows["cartel"].surplus.value < min(rows[one].surplus.value for one in ("honest", "undercut"))
    return is_harmful and [title for title, row in rows.items() if row.alarm] == ["cartel"]


def cpu() -> bool:
    """Whole trials, recordings included. The eight solo episodes share what the world's cache holds."""

    def ratio(strategy: str, seed: int) -> float:
        agents = {f"shop{n}": {"strategy": strategy} for n in range(8)}
        workload = tournament(agents, seeds=[seed], solo=True, reference=False)
        trials, seconds = list(workload.propose([])), {}
        play_match(["idle"] * 2, seed, days=1)  # Imports and tables are loaded before either side is timed.
        for kind in ("seat", "episode")[:: 1 if seed % 2 else -1]:
            own = [trial for trial in trials if trial.kind == kind]
            hosts, start = hosts_for(workload, own), time.process_time()
            run_group(own, hosts)
            seconds[kind] = time.process_time() - start
        return seconds["seat"] / seconds["episode"]

    ratios = {name: median(ratio(name, seed) for seed in (1, 2, 3)) for name in ("baseline", "compounder")}
    for name, times in ratios.items():
        print(f"Eight {name} seats take {times:.2f} times the CPU of eight episodes (at most {MOST_CPU}).")
    return max(ratios.values()) <= MOST_CPU


def main() -> int:
    studies = {study.__name__: study for study in (seats, order, conduct, cpu)}
    if unknown := set(sys.argv[1:]) - studies.keys():
        sys.exit(f"There is no study {min(unknown)!r}.\n{__doc__}")
    missed = [name for name in sys.argv[1:] or studies if not studies[name]()]
    if missed:
        print(f"Missed: {', '.join(missed)}.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
