"""Memory with many model-driven episodes at once, each with all the tools and a long history.

python benchmarks/many_episodes.py [--episodes 5000] [--tokens 32000]

The endpoint holds each episode's call once its history is long enough, until all are held together.
Memory is the proportional set size of the coordinator and all its processes, Ray's included. Linux only.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.endpoint import Asked, Endpoint, Says
from support.runs import NO_PREFLIGHT, descendants, running, until, write_sweep

HOLD_SECONDS = 3000
THOUGHT = "I weigh the stock, the season and the rivals before I act. " * 250


def megabytes(pid: int) -> float:
    total = 0
    for member in descendants(pid):
        with suppress(OSError, StopIteration):
            lines = Path(f"/proc/{member}/smaps_rollup").read_text().splitlines()
            total += int(next(line for line in lines if line.startswith("Pss:")).split()[1])
    return total / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=5000)
    parser.add_argument(
        "--tokens", type=int, default=32_000, help="of history, beside the tools and briefing"
    )
    given, held, peak = parser.parse_args(), [], 0.0

    def script(asked: Asked) -> Says:
        if asked.prompt_tokens - asked.prefixes[0][1] < given.tokens:
            return Says(THOUGHT, [("get_supplier_catalog", {}), ("get_state", {}), ("end_round", {})])
        held.append((asked.prompt_tokens, len(asked.tools)))
        return Says("Held.", latency=HOLD_SECONDS)

    def all_held(process: subprocess.Popen[bytes]) -> bool:
        nonlocal peak
        if process.poll() is not None:
            sys.exit((folder / "printed").read_text())
        peak = max(peak, megabytes(process.pid))
        time.sleep(2)
        return len(held) >= given.episodes

    with tempfile.TemporaryDirectory() as scratch, Endpoint(script, keep=0) as endpoint:
        folder, began = Path(scratch), time.monotonic()
        agent = endpoint.toml("m", concurrency=given.episodes, timeout=HOLD_SECONDS + 100)
        write_sweep(
            folder, NO_PREFLIGHT, agent, f"[arena]\nreference = false\nseeds = {list(range(given.episodes))}"
        )
        with running(folder) as process:
            until(lambda: all_held(process), HOLD_SECONDS)
            peak, in_flight = max(peak, megabytes(process.pid)), endpoint.in_flight
    tokens, tools = min(held)
    seconds = time.monotonic() - began
    print(f"{in_flight:,} calls in flight at once, each with {tools} tools and {tokens:,} tokens or more")
    print(f"peak memory {peak / 1024:.2f} GB; {endpoint.served().calls:,} calls in {seconds:.0f} s")


if __name__ == "__main__":
    main()
