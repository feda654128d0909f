"""How a trial on a worker reaches the coordinator."""

import asyncio
import itertools
import json
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from markethall.cluster.workers import protocol
from markethall.results.errors import InputError
from markethall.results.records import Entry, Receipt, Reservation
from markethall.results.store.database import to_json
from markethall.workloads.models.spec import Agent

MAX_ATTACHMENT_BYTES = 256 * 2**20
PART_BYTES = 2**20


class Outbox:
    """Reports that wait for the coordinator to collect them, and requests that wait for its answer."""

    def __init__(self) -> None:
        self._reports: list[protocol.Report] = []
        self._batches: Iterator[list[protocol.Report]] = iter(())
        """What is left to hand over of the reports that were last taken."""
        self._filled = asyncio.Event()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._requests = itertools.count()

    def send(self, report: protocol.Report) -> None:
        """Queue a report without waiting."""
        self._reports.append(report)
        self._filled.set()

    async def ask(self, report: Callable[[int], protocol.Report]) -> Any:
        """Send the report that `report` makes from a new request number, and wait for the answer."""
        request = next(self._requests)
        self._waiting[request] = asyncio.get_running_loop().create_future()
        self.send(report(request))
        try:
            return await self._waiting[request]
        finally:
            del self._waiting[request]

    def answer(self, answer: protocol.Response) -> None:
        """Wake the trial that waits for this answer, unless it was cancelled."""
        waiting = self._waiting.get(answer.request)
        if waiting and not waiting.done():
            waiting.set_result(answer.value)

    async def collect(self, seconds: float) -> list[protocol.Report]:
        """Wait for reports. An empty list, after `seconds`, is the worker's heartbeat."""
        if batch := next(self._batches, None):
            return batch
        timer = asyncio.get_running_loop().call_later(seconds, self._filled.set)
        await self._filled.wait()
        timer.cancel()
        self._filled.clear()
        self._batches, self._reports = _in_batches(self._reports), []
        return next(self._batches)


def _in_batches(reports: list[protocol.Report]) -> Iterator[list[protocol.Report]]:
    """Yield each part of a large attachment alone, and then all the reports, to be committed together."""
    together: list[protocol.Report] = []
    for report in reports:
        if isinstance(report, protocol.Attach) and len(report.content) > PART_BYTES:
            upload = uuid.uuid4().hex
            for start in range(0, len(report.content), PART_BYTES):
                part = report.content[start : start + PART_BYTES]
                yield [protocol.AttachPart(report.lease, report.name, upload, start // PART_BYTES, part)]
            together.append(protocol.AttachParts(report.lease, report.name, upload))
        else:
            together.append(report)
    yield together


def as_stored(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy as the store will give it back, so that data that is not JSON fails only its trial."""
    return dict(json.loads(to_json(dict(data))))


class WorkerHost:
    """The `Host` of a trial on a worker. `workloads/host.py` says what each method promises."""

    def __init__(
        self,
        start: protocol.StartTrial,
        outbox: Outbox,
        run_label: str,
        api_key: str | None,
        shared: dict[str, Any],
    ) -> None:
        self._lease = start.lease
        self._agent = start.agent
        self._outbox = outbox
        self.api_key = api_key
        self.shared = shared
        self.history: Sequence[Entry] = start.history
        self.labels: Mapping[str, str] = {
            "run": run_label,
            "trial": start.trial.id,
            "lease": str(start.lease),
        }

    @property
    def agent(self) -> Agent:
        if self._agent is None:
            raise LookupError("no agent of the sweep plays this trial")
        return self._agent

    def note(self, entry: Entry) -> None:
        self._outbox.send(protocol.Note(self._lease, Entry(str(entry.kind), as_stored(entry.data))))

    def attach(self, name: str, content: bytes) -> None:
        if len(content) > MAX_ATTACHMENT_BYTES:
            raise InputError(f"the attachment {name!r} is over the limit of {MAX_ATTACHMENT_BYTES >> 20} MiB")
        self._outbox.send(protocol.Attach(self._lease, str(name), bytes(content)))

    async def flush(self) -> None:
        await self._outbox.ask(lambda request: protocol.Flush(self._lease, request))

    async def attachment(self, name: str) -> bytes | None:
        content: bytes | None = await self._outbox.ask(
            lambda request: protocol.Fetch(self._lease, request, name)
        )
        return content

    async def reserve(self, reservation: Reservation) -> str:
        return str(
            await self._outbox.ask(lambda request: protocol.Reserve(self._lease, request, reservation))
        )

    async def settle(self, call_id: str, receipt: Receipt, reply: Entry | None = None) -> None:
        stored = reply and Entry(str(reply.kind), as_stored(reply.data))
        await self._outbox.ask(
            lambda request: protocol.Settle(self._lease, request, int(call_id), receipt, stored)
        )
