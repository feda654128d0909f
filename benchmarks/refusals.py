"""The CPU time and peak memory with which the command refuses input that is past a limit."""

import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET_SECONDS = 2
TARGET_MB = 300

IDLE = '[agents.idle]\nstrategy = "idle"\n'
MODEL = '[agents.m]\nmodel = "m"\nbase_url = "http://127.0.0.1:1/v1"\n'
FORTY = list(range(1, 41))
SWEEPS = {
    "1,000 seeds, 100,000 repeats": f"{IDLE}[arena]\nseeds = {list(range(1000))}\nrepeats = 100000",
    "a range of 10^18 seeds": f'{IDLE}[arena]\nseeds = "1-{10**18}"',
    "a market of 24 million trials": (
        f'{MODEL}vary.max_tokens = {list(range(1, 1001))}\n[market]\ntasks = "builtin"\nrepeats = 1000'
    ),
    "1,001 agents": "".join(IDLE.replace("idle]", f"a{n}]") for n in range(1001)) + "[arena]",
    "64,000 variants": f"{MODEL}vary = {{ max_tokens = {FORTY}, usd = {FORTY}, timeout = {FORTY} }}\n[arena]",
    "a prompt of 513 MiB": f'{MODEL}system_prompt = {{ file = "large.csv" }}\n[arena]',
    "a task file of 513 MiB": f'{MODEL}[market]\ntasks = "large.csv"',
}


def write_large_files(folder: Path) -> None:
    """Write a file that is one MiB past the limit, and a small one that unpacks to as much."""
    with (folder / "large.csv").open("wb") as plain:
        plain.truncate(513 * 2**20)
    with gzip.open(folder / "large.csv.gz", "wb", compresslevel=1) as packed:
        for _ in range(513):
            packed.write(b"t,m,0.5\n" * 2**17)


def commands(folder: Path) -> dict[str, list[str]]:
    cases = {}
    for number, (name, text) in enumerate(SWEEPS.items()):
        (folder / f"{number}.toml").write_text(text)
        cases[name] = ["run", f"{number}.toml", "--out", "out", "--dry-run"]
    return cases | {
        "a sweep file of 513 MiB": ["run", "large.csv", "--out", "out"],
        "a panel of 513 MiB": ["market", "analyze", "large.csv"],
        "a panel that unpacks to 513 MiB": ["market", "analyze", "large.csv.gz"],
    }


def is_refused_at_once(name: str, arguments: list[str], folder: Path) -> bool:
    command = [sys.executable, "-m", "markethall", *arguments]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        message = process.stderr.read().strip()
        _, status, usage = os.wait4(process.pid, 0)
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    print(f"{name:<32} {seconds:4.2f} s {megabytes:4.0f} MB  {message}")
    refused = os.waitstatus_to_exitcode(status) == 2 and "limit" in message
    return refused and seconds < TARGET_SECONDS and megabytes < TARGET_MB


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_large_files(folder)
        met = [is_refused_at_once(*case, folder) for case in commands(folder).items()]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
