"""The agent loop, for every workload and every model."""

import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

from markethall.results.errors import InfrastructureError
from markethall.results.records import Entry, Usage
from markethall.workloads.agent.conversation import Awaited, Conversation
from markethall.workloads.agent.journal import Ended, Event, Observed, Opened, Resumed, to_entry, to_event
from markethall.workloads.agent.notices import clipped, notice
from markethall.workloads.agent.toolbox import Observation, Toolbox, ToolCall
from markethall.workloads.agent.transcript import transcript
from markethall.workloads.agent.window import prompt_limit, reply_room, trim
from markethall.workloads.host import Host
from markethall.workloads.models import constants
from markethall.workloads.models.cleaning import clean_text, compact
from markethall.workloads.models.messages import Model, Request, RequestedCall
from markethall.workloads.models.metering import Retries, pay_for_call, worst_case
from markethall.workloads.models.spec import Caps

__all__ = ["Ending", "converse", "transcript"]


@dataclass(frozen=True)
class Ending:
    """How a conversation ended, and what the replies in its journal used."""

    stop_reason: str
    """The toolbox's own, or `cost_cap`, `token_cap`, `call_cap`, `time_cap`, `context_overflow` or
    `malformed_replies`."""
    calls: int
    usage: Usage
    """Of the calls that reported theirs. The flag `usage_missing` says when some did not."""
    cost_usd: float | None
    seconds: float
    flags: tuple[str, ...]


async def converse(
    host: Host,
    toolbox: Toolbox,
    *,
    system: str,
    prompt: str,
    caps: Caps,
    model: Model | None = None,
    history: Sequence[Entry] | None = None,
    window: int | None = None,
    response_schema: Mapping[str, Any] | None = None,
    tries: int = constants.TRIES,
) -> Ending:
    """Let the model use the toolbox until one of them stops, going on from `history` (by default the host's).

    `window` is the size of prompt, in tokens, at which old turns give way to the toolbox's recap, if the
    agent's own context window does not come first. `response_schema` holds the model's text to a JSON schema.
    Raises InfrastructureError after `tries` faults in a row, and InputError for a request that is refused.
    """
    entries = host.history if history is None else history
    events = [event for event in map(to_event, entries) if event]
    if events and isinstance(events[0], Opened):
        conversation = Conversation(events[0], tuple(toolbox.tools))
        for event in events[1:]:
            conversation.apply(event)
        told = await toolbox.restore(transcript(entries).steps)
        if told and not conversation.stop_reason and not conversation.resume_notice:
            _record(host, conversation, Resumed(clipped(told)))
    else:
        opened = Opened(clean_text(system), clean_text(prompt))
        conversation = Conversation(opened, tuple(toolbox.tools))
        host.note(to_entry(opened))

    stop_reason = conversation.stop_reason
    if stop_reason is None:
        async with _model_of(host, model) as playing:
            loop = _Loop(host, toolbox, playing, conversation, caps, window, response_schema, Retries(tries))
            stop_reason = await loop.run()
    if not conversation.ended:
        _record(host, conversation, Ended(stop_reason))
    spend, flags = conversation.spend, tuple(sorted(conversation.flags))
    return Ending(stop_reason, spend.calls, spend.usage, spend.cost_usd, spend.seconds, flags)


@asynccontextmanager
async def _model_of(host: Host, given: Model | None) -> AsyncIterator[Model]:
    if given is not None:
        yield given
        return
    from markethall.workloads.models.client import connect

    async with connect(host.agent, host.api_key) as model:
        yield model


def _record(host: Host, conversation: Conversation, event: Event) -> None:
    host.note(to_entry(event))
    conversation.apply(event)


@dataclass(frozen=True)
class _Loop:
    host: Host
    toolbox: Toolbox
    model: Model
    conversation: Conversation
    caps: Caps
    window: int | None
    response_schema: Mapping[str, Any] | None
    retries: Retries

    async def run(self) -> str:
        conversation = self.conversation
        while conversation.stop_reason is None:
            if conversation.awaited:
                # Nothing is awaited between the toolbox's answer and its note, so they are stored together.
                _record(self.host, conversation, await self._observe(conversation.awaited[0]))
            elif stop_reason := self._reached() or await self._ask():
                return stop_reason
        return conversation.stop_reason

    def _reached(self) -> str | None:
        spend = self.conversation.spend
        if self.conversation.malformed_in_a_row >= constants.MALFORMED_REPLIES_IN_A_ROW:
            return "malformed_replies"
        if self.caps.calls is not None and spend.calls >= self.caps.calls:
            return "call_cap"
        if self.caps.seconds is not None and spend.seconds >= self.caps.seconds:
            return "time_cap"
        return None

    async def _ask(self) -> str | None:
        """Try once for the next reply. Return the stop reason when there is no room for it."""
        conversation, caps, spend = self.conversation, self.caps, self.conversation.spend
        limit = prompt_limit(conversation, self.model, self.window)
        if conversation.gauge.estimate > limit and not conversation.just_trimmed:
            self._trim(limit)
        room = reply_room(conversation, self.model)
        least = min(constants.LEAST_REPLY_TOKENS, self.model.max_tokens)
        if room < least:
            return "context_overflow"

        messages = tuple(conversation.messages)
        request = Request(conversation.system, conversation.tools, messages, room, self.response_schema)
        prompt_tokens = self.model.prompt_tokens(request)
        if prompt_tokens is None:
            schema = len(compact(self.response_schema).encode()) if self.response_schema else 0
            prompt_tokens = conversation.gauge.bound + schema
        if caps.tokens is not None:
            request = replace(
                request, max_tokens=min(room, caps.tokens - spend.charged_tokens - prompt_tokens)
            )
            if request.max_tokens < least:
                return "token_cap"
        reservation = worst_case(self.model, prompt_tokens, request.max_tokens)
        if caps.usd is not None and spend.charged_usd + (reservation.usd or 0.0) > caps.usd:
            if spend.charged_usd and not spend.calls:
                raise InfrastructureError(
                    "the endpoint billed the trial's whole dollar cap for unusable replies"
                )
            return "cost_cap"

        answer = await pay_for_call(self.host, self.model, conversation, request, reservation)
        if answer.reply is not None:
            self.retries.reset()
        elif not answer.overflow:
            await self.retries.wait_or_raise(answer.receipt)
        elif not self._trim(conversation.gauge.estimate * constants.SHARE_AFTER_OVERFLOW):
            return "context_overflow"
        return None

    def _trim(self, limit: float) -> bool:
        if trimmed := trim(self.conversation, self.toolbox, limit):
            _record(self.host, self.conversation, trimmed)
        return trimmed is not None

    async def _observe(self, awaited: Awaited) -> Observed:
        reply, started = self.conversation.reply, time.monotonic()
        to: Literal["call", "text", "turn"] = "call" if isinstance(awaited, RequestedCall) else awaited
        observation: Observation | None
        if isinstance(awaited, RequestedCall):
            if awaited.problem:
                return Observed(to, notice("malformed_call", problem=awaited.problem), by_loop=True)
            if len(reply.calls) - len(self.conversation.awaited) + 1 >= constants.CALLS_PER_REPLY:
                return Observed(to, notice("too_many_calls", limit=constants.CALLS_PER_REPLY), by_loop=True)
            if awaited is not reply.calls[0] and self._reached() == "time_cap":
                return Observed(to, "", "time_cap", by_loop=True)
            observation = await self.toolbox.execute(ToolCall(awaited.name, awaited.arguments))
        elif awaited == "turn":
            observation = await self.toolbox.after_turn()
        elif reply.text.strip():
            observation = await self.toolbox.on_text(reply.text)
        else:
            return Observed(
                to, notice("out_of_tokens" if reply.finish == "length" else "empty_reply"), by_loop=True
            )
        seconds = round(time.monotonic() - started, 3)
        if observation is None:
            return Observed(to, None, seconds=seconds)
        return Observed(to, clipped(observation.text), observation.stop_reason, observation.data, seconds)
