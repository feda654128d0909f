"""Three Ray nodes in network namespaces, under faults, against an undisturbed run. Needs root and Docker.

python benchmarks/chaos.py [--faults 200] [--seed 0] [--keep FOLDER]
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.chaos import disturb, failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave both runs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = disturb((given.keep or Path(scratch)).resolve(), given.faults, seed=given.seed)
    print(json.dumps(found, indent=2))
    sys.exit("\n".join(f"untrue: {check}" for check in failures(found)) or 0)


if __name__ == "__main__":
    main()
