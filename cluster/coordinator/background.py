"""Slow jobs that run on other threads, so that the coordinator goes on granting and storing calls."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

_Result = TypeVar("_Result")


class Lane:
    """Runs jobs one at a time on a thread of its own, and hands each result back to the coordinator."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._held: deque[tuple[Callable[[], Any], Callable[[Future[Any]], None]]] = deque()
        self._started: deque[tuple[Future[Any], Callable[[Future[Any]], None]]] = deque()

    def submit(self, job: Callable[[], _Result], then: Callable[[Future[_Result]], None]) -> None:
        """Hold a job until `start`. Once it is done, `collect` passes its future to `then`."""
        self._held.append((job, then))

    @property
    def is_busy(self) -> bool:
        return bool(self._held or self._started)

    def start(self) -> None:
        """Start the jobs that are held."""
        while self._held:
            job, then = self._held.popleft()
            self._started.append((self._executor.submit(job), then))

    def collect(self) -> None:
        """Hand on the results that are ready, in order."""
        while self._started and self._started[0][0].done():
            future, then = self._started.popleft()
            then(future)

    def close(self) -> None:
        """Drop the jobs that wait, and wait for the one that runs."""
        self._executor.shutdown(cancel_futures=True)


class Background:
    """One lane for reading the store and one for the workloads' code, so that neither waits for the other."""

    def __init__(self, make_executor: Callable[[], Executor] = lambda: ThreadPoolExecutor(1)) -> None:
        self.reads = Lane(make_executor())
        self.workloads = Lane(make_executor())

    @property
    def is_busy(self) -> bool:
        return self.reads.is_busy or self.workloads.is_busy

    def start(self) -> None:
        """Start the jobs that are held. The store must be committed, since they read what it holds."""
        self.reads.start()
        self.workloads.start()

    def collect(self) -> None:
        """Hand on the results that are ready."""
        self.reads.collect()
        self.workloads.collect()

    def close(self) -> None:
        """End both threads."""
        self.reads.close()
        self.workloads.close()
