"""The body of a Ray actor: it hosts many trials at once, and can spend nothing without the coordinator."""

import asyncio
import gc
import logging
import math
import os
import time
import traceback
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, assert_never

from markethall.cluster.sweep.file import add_plugin_folder
from markethall.cluster.workers import protocol
from markethall.cluster.workers.cleanup import tidy
from markethall.cluster.workers.host import Outbox, WorkerHost, as_stored
from markethall.results.errors import InfrastructureError, InputError
from markethall.results.records import Outcome
from markethall.workloads import plugins
from markethall.workloads.models.cleaning import scrubbed
from markethall.workloads.protocol import Runner

HEARTBEAT_SECONDS = 1.0
_MAX_ERROR_CHARACTERS = 4000
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""At Python's 700, a worker keeps searching all its trials' histories for garbage."""
_YIELD_SECONDS = 0.001
"""Between two computations, time for results to leave and for more work to arrive."""


@dataclass(frozen=True)
class WorkerConfig:
    """What a worker is told when it is made. Ray keeps this, so it holds no key."""

    run_label: str
    plugin_folder: Path
    orphan_seconds: float
    """With no word from the coordinator for this long, the worker ends its trials and itself."""


def _forward_log(send: Callable[[str], None]) -> None:
    """What markethall's own code logs here, from any thread, is sent from the event loop."""
    loop = asyncio.get_running_loop()

    class Forwarder(logging.Handler):
        """Hands each record to the event loop."""

        def emit(self, record: logging.LogRecord) -> None:
            loop.call_soon_threadsafe(send, record.getMessage())

    logging.getLogger("markethall").addHandler(Forwarder())
    logging.getLogger("markethall").setLevel(logging.INFO)


class WorkerActor:
    """A worker process, which runs each of its trials as a task on one event loop."""

    def __init__(self, config: WorkerConfig) -> None:
        add_plugin_folder(config.plugin_folder)
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        self._config = config
        self._outbox = Outbox()
        self._keys: Mapping[str, str] = {}
        self._runners: dict[str, Runner] = {}
        self._trials: dict[int, asyncio.Task[Outcome]] = {}
        self._background: set[asyncio.Task[None]] = set()
        self._early: dict[int, Sequence[protocol.Command]] = {}
        self._next_batch = 0
        self._heard_at: float | None = None
        self._computing = asyncio.Lock()

    async def exchange(
        self, number: int, commands: Sequence[protocol.Command], collect: bool
    ) -> list[protocol.Report]:
        """Obey a batch of commands and, with `collect`, wait for reports.

        Ray may reorder calls, so the batches are numbered.
        """
        if self._heard_at is None:
            self._spawn(self._leave_if_orphaned())
            _forward_log(lambda line: self._outbox.send(protocol.Notice(self._scrub(line))))
        self._heard_at = time.monotonic()
        self._early[number] = commands
        while self._next_batch in self._early:
            for command in self._early.pop(self._next_batch):
                self._obey(command)
            self._next_batch += 1
        return await self._outbox.collect(HEARTBEAT_SECONDS) if collect else []

    def _obey(self, command: protocol.Command) -> None:
        match command:
            case protocol.Response():
                self._outbox.answer(command)
            case protocol.StartTrial():
                self._start(command, {})
            case protocol.StartGroup():
                shared: dict[str, Any] = {}
                for member in command.members:
                    self._start(member, shared)
            case protocol.Cancel():
                self._spawn(self._cancel([command.lease]))
            case protocol.SendKeys():
                self._keys = command.by_agent
            case protocol.Tidy():
                self._spawn(self._tidy(command))
            case protocol.Shutdown():
                self._spawn(self._close())
            case _:
                assert_never(command)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    def _start(self, start: protocol.StartTrial, shared: dict[str, Any]) -> None:
        task = self._trials[start.lease] = asyncio.create_task(self._run(start, shared))
        task.add_done_callback(lambda _: self._report_end(start.lease))

    async def _run(self, start: protocol.StartTrial, shared: dict[str, Any]) -> Outcome:
        trial = start.trial
        host = WorkerHost(start, self._outbox, self._config.run_label, self._keys.get(trial.agent), shared)
        try:
            runner = self._runners.get(trial.runner) or await self._load(trial.runner)
            if trial.needs.cpu_bound and not trial.group:  # a member would wait for the others, lock in hand
                async with self._computing:
                    await asyncio.sleep(_YIELD_SECONDS)
                    outcome = await runner(trial, host)
            else:
                outcome = await runner(trial, host)
        except SystemExit as error:  # it would take the event loop, and every other trial, with it
            raise RuntimeError("the trial called sys.exit") from error
        score = None if outcome.score is None else float(outcome.score)
        if score is not None and not math.isfinite(score):
            raise ValueError(f"{trial.runner} gave the score {score}")
        return Outcome(str(outcome.stop_reason), score, as_stored(outcome.details))

    async def _load(self, import_path: str) -> Runner:
        advice = "install it on every node"
        runner: Runner = await asyncio.to_thread(plugins.load, import_path, "the runner", advice=advice)
        self._runners[import_path] = runner
        return runner

    def _report_end(self, lease: int) -> None:
        task = self._trials.pop(lease, None)
        if task is None:
            return
        if not task.done() or task.cancelled():
            self._outbox.send(protocol.Stopped(lease))
        elif (error := task.exception()) is None:
            self._outbox.send(protocol.Finished(lease, task.result()))
        elif isinstance(error, InfrastructureError):
            self._outbox.send(protocol.Failed(lease, "infrastructure", self._scrub(str(error))))
        elif isinstance(error, InputError):
            self._outbox.send(protocol.Failed(lease, "bad_input", self._scrub(str(error))))
        else:
            message, trace = f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error))
            self._outbox.send(protocol.Failed(lease, "bug", self._scrub(message), self._scrub(trace)))

    def _scrub(self, text: str) -> str:
        text = scrubbed(text, *self._keys.values())
        half = _MAX_ERROR_CHARACTERS // 2
        return text if len(text) <= _MAX_ERROR_CHARACTERS else f"{text[:half]} ... {text[-half:]}"

    async def _cancel(self, leases: Sequence[int]) -> None:
        tasks = [self._trials[lease] for lease in leases if lease in self._trials]
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=protocol.CLEAN_UP_SECONDS)
        for lease in leases:
            self._report_end(lease)

    async def _tidy(self, order: protocol.Tidy) -> None:
        self._outbox.send(protocol.Tidied(await asyncio.to_thread(tidy, self._config.run_label, order)))

    async def _close(self) -> None:
        await self._cancel(list(self._trials))
        self._outbox.send(protocol.ShutdownDone())

    async def _leave_if_orphaned(self) -> None:
        """Counts beats rather than seconds, so that the worker's own long computations are not silence."""
        silent_beats, heard_at = 0, self._heard_at
        while silent_beats * HEARTBEAT_SECONDS < self._config.orphan_seconds:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            silent_beats = silent_beats + 1 if heard_at == self._heard_at else 0
            heard_at = self._heard_at
        await self._cancel(list(self._trials))
        os._exit(1)
