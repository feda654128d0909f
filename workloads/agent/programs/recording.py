"""Journal a program's conversation, which we see only as the requests that it sends."""

from collections.abc import Sequence
from dataclasses import replace

from markethall.results.records import Entry, Receipt
from markethall.workloads.agent import journal
from markethall.workloads.agent.notices import clipped
from markethall.workloads.agent.programs.requests import ProgramRequest
from markethall.workloads.host import Recorder
from markethall.workloads.models.messages import Reply
from markethall.workloads.models.metering import MeteredCall


class ConversationRecorder:
    """Notes each text once, however many requests repeat it, so that a journal grows no faster than ours."""

    def __init__(self, host: Recorder, earlier: Sequence[journal.Event]) -> None:
        self.flags = {flag for event in earlier if isinstance(event, journal.Replied) for flag in event.flags}
        self._host = host
        self._opened = any(isinstance(event, journal.Opened) for event in earlier)
        self._seen: set[int] = set()
        self._unanswered: set[str] = set()

    def note_request(self, request: ProgramRequest) -> None:
        """Note what is new in a request that is about to be sent."""
        said = request.said
        system, texts = self._new(said.system), self._new(said.texts)
        if not self._opened:
            self._opened = True
            opening = "\n\n".join(system), "\n\n".join(texts), journal.VERSION
            self._note(journal.Opened(*opening, by_program=True, tools=request.dialect.tools(request.body)))
            return
        results = {call: clipped(text) for call, text in said.results.items() if call in self._unanswered}
        self._unanswered.difference_update(results)
        if results or system or texts:
            self._note(journal.Prompted(results, (*system, *texts)))

    def entry_of(self, call: MeteredCall, receipt: Receipt, reply: Reply) -> Entry:
        """Return the journal's entry for a reply. The program keeps its native form, so we do not."""
        usage = receipt.usage
        raised = {
            "usage_missing": usage is None,
            "over_reservation": usage is not None and usage.total > call.reservation.tokens,
            "reply_cut_short": reply.finish == "length",
            "refusal": reply.finish == "refusal",
        }
        flags = tuple(flag for flag, holds in raised.items() if holds)
        self.flags.update(flags)
        self._unanswered.update(requested.id for requested in reply.calls)
        paid = usage, receipt.cost_usd, *call.charge(receipt), receipt.seconds
        return journal.to_entry(
            journal.Replied(call.id, replace(reply, native=None), *paid, receipt.served_model, flags)
        )

    def _new(self, texts: Sequence[str]) -> list[str]:
        new = [text for text in dict.fromkeys(texts) if text and hash(text) not in self._seen]
        self._seen.update(map(hash, new))
        return [clipped(text) for text in new]

    def _note(self, event: journal.Event) -> None:
        self._host.note(journal.to_entry(event))
