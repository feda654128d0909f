"""The one signal by which any part of a program's session ends it."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class Stop:
    """Holds the first stop reason or fault, and the tasks that must end before the trial does."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self.fault: BaseException | None = None
        self.event = asyncio.Event()
        self._tasks: set[asyncio.Task[Any]] = set()

    def __bool__(self) -> bool:
        return self.event.is_set()

    def because(self, reason: str) -> None:
        """End the program, and have its work so far scored."""
        if not self:
            self.reason = reason
        self.event.set()

    def fail(self, fault: BaseException) -> None:
        """End the program, and leave the trial without a score."""
        if not self:
            self.fault = fault
        self.event.set()

    def start(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        """Start work that goes on even if the program hangs up. If it raises, the session fails."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: "asyncio.Task[Any]") -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (fault := task.exception()):
            self.fail(fault)

    async def finish_tasks(self) -> None:
        """Wait for the started work, so that no paid reply is lost."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    def cancel_tasks(self) -> None:
        self.event.set()
        for task in self._tasks:
            task.cancel()
