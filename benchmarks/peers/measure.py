"""Run one harness on one job against the loopback endpoint, whose own CPU is not counted."""

import hashlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import work
from contenders import HERE, Contender, Job
from processes import Family

from support.endpoint import Asked, Endpoint, Says

LOOK_SECONDS = 0.1
LOOKS_PER_WEIGHING = 20
LONGEST_RUN_SECONDS = 3600


@dataclass(frozen=True)
class Measured:
    """Start-up ends at the first request. The rest includes writing the results and shutting down."""

    start_cpu: float
    start_seconds: float
    cpu: float
    end_cpu: float
    """The part of `cpu` that comes after the last request."""
    seconds: float
    megabytes: float
    history: str
    """A digest of each episode's last request."""


class Model:
    """Calls a tool on every turn but the last."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.last_requests: dict[str, str] = {}
        self.calls = 0
        self.hang_from: int | None = None

    def __call__(self, asked: Asked) -> Says:
        turn = asked.turn
        self.calls += 1
        latency = LONGEST_RUN_SECONDS if self.hang_from and self.calls >= self.hang_from else None
        if turn + 1 < self._job.turns:
            call = work.tool_name(turn % self._job.tools), {"item": f"item-{turn}", "day": turn}
            return Says(calls=[call], latency=latency)
        sent = [asked.system, asked.tools, [(m.role, m.text, m.calls) for m in asked.messages]]
        self.last_requests[asked.prompt] = _digest(sent)
        return Says("Finished.", latency=latency)


def measure(contender: Contender, job: Job) -> Measured:
    model = Model(job)
    with tempfile.TemporaryDirectory() as folder, Endpoint(model, latency=job.latency, keep=0) as endpoint:
        measured = _watch(contender, job, model, endpoint, Path(folder))
    if model.calls != job.calls:
        raise SystemExit(f"{contender.name} made {model.calls} calls, not {job.calls}")
    return measured


def paid_twice(contender: Contender, job: Job, kill_at: int) -> tuple[int, int]:
    """Kill it during that call, and run it again. Returns the calls paid twice, and those in flight."""
    model = Model(job)
    # The last calls hang, so that no reply is on its way, where the endpoint could not count it as in flight.
    model.hang_from = kill_at - job.concurrency + 1
    with tempfile.TemporaryDirectory() as folder, Endpoint(model, latency=job.latency, keep=0) as endpoint:
        family = _start(contender, job, endpoint, Path(folder))
        deadline = time.monotonic() + LONGEST_RUN_SECONDS
        try:
            while model.calls < kill_at:
                if not family.look() or time.monotonic() > deadline:
                    raise _failure(contender, Path(folder))
                time.sleep(LOOK_SECONDS / 5)
            in_flight = endpoint.in_flight
        finally:
            family.kill()
        model.hang_from = None
        _watch(contender, job, model, endpoint, Path(folder))
    return model.calls - job.calls, in_flight


def answer_seconds(contender: Contender, option: str, repeats: int) -> float:
    """The median wall time, after one run that warms the caches."""
    times = []
    for _ in range(repeats + 1):
        started = time.monotonic()
        subprocess.run([contender.program, option], check=True, capture_output=True, timeout=120)
        times.append(time.monotonic() - started)
    return statistics.median(times[1:])


def _start(contender: Contender, job: Job, endpoint: Endpoint, folder: Path) -> Family:
    private = {"XDG_DATA_HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
    environment = os.environ | private | {"PYTHONPATH": str(HERE), "LOCAL_API_KEY": "no-key-is-needed"}
    return Family(contender.command(job, endpoint.url, folder), HERE, environment, folder / "output")


def _watch(contender: Contender, job: Job, model: Model, endpoint: Endpoint, folder: Path) -> Measured:
    started, family = time.monotonic(), _start(contender, job, endpoint, folder)
    start_cpu = start_seconds = megabytes = cpu_before_end = 0.0
    try:
        for look in range(int(LONGEST_RUN_SECONDS / LOOK_SECONDS)):
            if not family.look():
                break
            if not model.calls:
                start_cpu, start_seconds = family.cpu_seconds, time.monotonic() - started
            if len(model.last_requests) < job.episodes:
                cpu_before_end = family.cpu_seconds
            if look % LOOKS_PER_WEIGHING == 0:
                megabytes = max(megabytes, family.megabytes())
            time.sleep(LOOK_SECONDS)
        seconds = time.monotonic() - started
    finally:
        status = family.kill()
    if status or len(model.last_requests) != job.episodes:
        raise _failure(contender, folder)
    cpu, history = family.cpu_seconds - start_cpu, _digest(model.last_requests)
    end_cpu = family.cpu_seconds - cpu_before_end
    return Measured(start_cpu, start_seconds, cpu, end_cpu, seconds - start_seconds, megabytes, history)


def _failure(contender: Contender, folder: Path) -> SystemExit:
    return SystemExit(f"{contender.name} did not finish:\n{(folder / 'output').read_text()[-3000:]}")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
