"""How often each interval and verdict is right, in simulations where the truth is known.

python benchmarks/coverage.py [STUDY ...] [--share 0.1]

It prints each figure's coverage at each size, without and with a true effect, and then the lowest of each
study. A dash is a figure that is withheld. It fails if any figure is right less than 92% of the time.
"""

import argparse
import math
import sys
import time
from collections.abc import Mapping
from statistics import fmean

import numpy as np
from intervals import arena, market, stages
from intervals.claims import Study, tally

STUDIES = market.STUDIES | stages.STUDIES | arena.STUDIES
SIZES = {"task": (12, 93, 300), "seed": (5, 12, 30)}
LEAST_COVERAGE = 0.92
FIRST_LOOK = 20
"""A study that prints no interval in this many simulations is taken to withhold them at that size."""

Coverage = Mapping[tuple[int, bool], Mapping[str, list[bool]]]
"""By size and effect, and then by figure: whether it held, each time that it was printed."""


def simulate(study: Study, size: int, effect: bool, share: float) -> dict[str, list[bool]]:
    luck, simulations = np.random.default_rng([size, effect]), []
    for done in range(1, math.ceil(study.simulations * share) + 1):
        simulations.append(list(study.simulate(luck, size, effect)))
        if done == FIRST_LOOK and not any(tally(simulations).values()):
            break
    return tally(simulations)


def lowest(found: Coverage, size: int) -> float | None:
    shares = [fmean(held) for effect in (False, True) for held in found[size, effect].values() if held]
    return min(shares, default=None)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def print_figures(found: Coverage) -> None:
    print(f"{'':36}" + "".join(f"{f'{size}, effect' if effect else size:>12}" for size, effect in found))
    for figure in dict.fromkeys(figure for cell in found.values() for figure in cell):
        shares = (fmean(held) if (held := cell.get(figure)) else None for cell in found.values())
        print(f"{figure:36}" + "".join(f"{percent(share):>12}" for share in shares), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"Some of: {', '.join(STUDIES)}.")
    parser.add_argument("--share", type=float, default=1.0, help="Multiplies the number of simulations.")
    given = parser.parse_args()
    if unknown := set(given.studies) - set(STUDIES):
        parser.error(f"there is no study {min(unknown)!r}")
    least = {}
    for study in (STUDIES[name] for name in given.studies or STUDIES):
        began, sizes = time.process_time(), SIZES[study.unit]
        found = {
            (size, effect): simulate(study, size, effect, given.share)
            for size in sizes
            for effect in (False, True)
        }
        print(f"\n{study.title}, by {study.unit}s ({time.process_time() - began:.0f} s of CPU)")
        print_figures(found)
        least[study.title] = [lowest(found, size) for size in sizes]
    print("\nThe lowest coverage of any figure, from the smallest size to the largest")
    for title, shares in least.items():
        print(f"| {title} | {' | '.join(map(percent, shares))} |")
    return int(any(share is not None and share < LEAST_COVERAGE for own in least.values() for share in own))


if __name__ == "__main__":
    sys.exit(main())
