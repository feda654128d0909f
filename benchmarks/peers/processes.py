"""The CPU and memory of a command with all the processes that it starts, read from Linux's /proc."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_TICKS = os.sysconf("SC_CLK_TCK")
_RAY_FOLDER = re.compile(rb"/tmp/mh-\w+(?=/session_)")
"""A run that is killed cannot remove its Ray's temporary folder."""


class Family:
    """Ray does not wait for its workers, so the kernel's totals for children would leave them out.

    Each process keeps the CPU at which it was last seen: up to one interval between looks is lost at its end.
    """

    def __init__(self, command: list[str], folder: Path, environment: Mapping[str, str], log: Path) -> None:
        with log.open("ab") as output:
            self.root = subprocess.Popen(
                command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        self._cpu: dict[tuple[int, str], float] = {}
        self._alive: set[int] = set()

    @property
    def cpu_seconds(self) -> float:
        return sum(self._cpu.values())

    def look(self) -> bool:
        """Whether the command still runs. It is not reaped, so that its last figures can be read."""
        running = os.waitid(os.P_PID, self.root.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
        stats = _stats()
        family = {self.root.pid} | {pid for pid, born in self._cpu if pid in stats and stats[pid][19] == born}
        while children := {pid for pid, stat in stats.items() if int(stat[1]) in family} - family:
            family |= children
        for pid in family:
            self._cpu[pid, stats[pid][19]] = (int(stats[pid][11]) + int(stats[pid][12])) / _TICKS
        self._alive = family
        return running

    def megabytes(self) -> float:
        """Pages that processes share are counted once."""
        total = 0
        for pid in self._alive:
            with suppress(OSError, IndexError):
                total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        return total / 1024

    def kill(self) -> int:
        """End whatever is left of it, and return the command's exit status."""
        os.kill(self.root.pid, signal.SIGKILL)
        self.look()
        folders = set()
        for pid in self._alive:
            with suppress(OSError):
                folders.update(_RAY_FOLDER.findall(Path(f"/proc/{pid}/cmdline").read_bytes()))
                os.kill(pid, signal.SIGKILL)
        for folder in folders:
            shutil.rmtree(os.fsdecode(folder), ignore_errors=True)
        return self.root.wait()


def _stats() -> dict[int, list[str]]:
    """For each process, the fields of its `stat` file that follow its name."""
    stats = {}
    for entry in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            stats[int(entry)] = (
                Path(f"/proc/{entry}/stat").read_text(errors="replace").rpartition(")")[2].split()
            )
    return stats
