"""Pay for a program's model calls: each is reserved, sent with the real key, stored, and only then answered.

The endpoint's faults are waited out here, as they are for our own loop, so a program never sees them and
they cannot move its score.
"""

import asyncio
import json
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass

from markethall.results.errors import InputError
from markethall.results.records import Receipt
from markethall.workloads.agent import journal
from markethall.workloads.agent.programs.clock import ProgramClock
from markethall.workloads.agent.programs.recording import ConversationRecorder
from markethall.workloads.agent.programs.requests import ProgramRequest
from markethall.workloads.agent.programs.sizes import PromptSizes
from markethall.workloads.agent.programs.stopping import Stop
from markethall.workloads.host import Host
from markethall.workloads.models import constants
from markethall.workloads.models.cleaning import scrubbed
from markethall.workloads.models.client import Client
from markethall.workloads.models.messages import CallResult, Reply
from markethall.workloads.models.metering import CapReachedError, Meter
from markethall.workloads.models.retries import Retries
from markethall.workloads.models.transport import Response

REFUSED = "requests_refused"
_MOST_REFUSALS_IN_A_ROW = 100


@dataclass(frozen=True)
class Answer:
    """What a program is sent in answer to a request."""

    status: int
    content: bytes

    @classmethod
    def error(cls, status: int, message: str) -> "Answer":
        """Return an error of the gateway's own, in a shape that the clients of every format read."""
        error = {"type": "invalid_request_error", "code": status, "message": f"markethall: {message}"}
        return cls(status, json.dumps({"type": "error", "error": error}).encode())


TRIAL_IS_OVER = Answer.error(402, "this trial is over")


class Gateway:
    """Makes the model calls of one trial's program, many at once, within the trial's caps."""

    def __init__(
        self,
        host: Host,
        clients: Mapping[str, Client],
        meter: Meter,
        recorder: ConversationRecorder,
        clock: ProgramClock,
        stop: Stop,
        on_reply: Callable[[Reply], None],
    ) -> None:
        """`clients` has one for each dialect that the endpoint takes, by its name."""
        self.removed: set[str] = set()
        """The names of all that was taken out of requests."""
        self.refusal: str | None = None
        """Who refused the latest request and why, if the request itself was at fault."""
        self.overflowed = False
        """That request did fill the model's window."""
        self.ever_refused = False
        """Some request was refused, and not for filling the window."""
        self._host, self._clients, self._meter, self._recorder = host, clients, meter, recorder
        self._clock, self._stop, self._on_reply = clock, stop, on_reply
        self._sizes = PromptSizes()
        self._queue = asyncio.Lock()
        self._refusals_in_a_row = 0

    async def answer(self, request: ProgramRequest) -> Answer:
        """Get the endpoint's reply to a request, or its refusal of the request itself."""
        self.removed |= request.removed
        retries = Retries(constants.TRIES)
        with self._clock.waiting():
            while not self._stop:
                try:
                    result, response = await self._call(request)
                except CapReachedError as cap:
                    self._stop.because(cap.stop_reason)
                    break
                own_fault = result.overflow or result.receipt.refusal == "bad_request"
                if response and (result.reply or own_fault):
                    self._note_refusal(request, result)
                    return Answer(response.status, self._without_key(response))
                self._clock.refund(result.receipt.seconds)
                if not self._stop:
                    await retries.wait_or_raise(result.receipt)
        return TRIAL_IS_OVER

    def refuse(self, why: str) -> None:
        """Note a request that cannot be metered. It counts as one that the endpoint refused would."""
        self._count_refusal(f"the gateway refused: {why}.", overflowed=False)

    async def _call(self, request: ProgramRequest) -> tuple[CallResult, Response | None]:
        """Make one paid call. Whatever it brings is durable when this returns."""
        unsent = CallResult(Receipt("refused", error="its program had ended, so it was not sent"))
        async with AsyncExitStack() as stack:
            # Requests take their turn, so that small ones cannot keep a large one waiting for room.
            async with self._queue:
                if self._stop:
                    return unsent, None
                reserving = self._meter.reserve(self._sizes.bound(request.shape), request.max_tokens)
                call = await stack.enter_async_context(reserving)
            if self._stop:
                await call.settle(unsent.receipt)
                return unsent, None
            self._recorder.note_request(request)
            with self._clock.calling():
                result, response = await self._clients[request.dialect.name].relay(
                    request.encoded(call.max_tokens), stream=request.stream, headers=request.headers
                )
            receipt = result.receipt
            if result.reply is None:
                if receipt.cost_usd:
                    self._host.note(journal.to_entry(journal.Wasted(receipt.cost_usd, receipt.error)))
                await call.settle(receipt)
            else:
                await call.settle(receipt, self._recorder.entry_of(call, receipt, result.reply))
                self._sizes.observe(request.shape, receipt.usage)
                self._on_reply(result.reply)
            return result, response

    def _without_key(self, response: Response) -> bytes:
        """Return the response's bytes, with any key that the endpoint repeated taken out."""
        key, whole = self._host.api_key, response.whole.decode(errors="replace")
        is_stream = response.raw != response.whole
        if is_stream and scrubbed(whole, key, only_long=True) != whole:
            # A stream spells its text across many events, in which the key cannot be replaced.
            raise InputError(f"the endpoint of {self._host.agent.name} repeated its key in a streamed reply")
        return scrubbed(response.raw.decode(errors="replace"), key, only_long=True).encode()

    def _note_refusal(self, request: ProgramRequest, result: CallResult) -> None:
        if result.reply:
            self.refusal, self.overflowed, self._refusals_in_a_row = None, False, 0
            return
        sizes = self._sizes.bound(request.shape), request.shape.bytes / constants.BYTES_PER_TOKEN
        overflowed = result.overflow is not None and result.overflow.is_borne_out(*sizes)
        self._count_refusal(f"the endpoint refused. {result.receipt.error}", overflowed=overflowed)

    def _count_refusal(self, refusal: str, *, overflowed: bool) -> None:
        self.refusal, self.overflowed = refusal, overflowed
        if not overflowed:
            self.ever_refused = True
        # A refused request is free, so no cap would stop a program that repeats it.
        self._refusals_in_a_row += 1
        if self._refusals_in_a_row >= _MOST_REFUSALS_IN_A_ROW:
            self._stop.because(REFUSED)
