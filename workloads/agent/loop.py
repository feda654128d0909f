"""The agent loop, for every workload and every model."""

import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

from markethall.results.records import Entry, Receipt, Usage
from markethall.workloads.agent import journal
from markethall.workloads.agent.conversation import Awaited, Conversation, is_malformed
from markethall.workloads.agent.flags import flags_of, flags_of_whole, is_cut_early
from markethall.workloads.agent.notices import clipped, notice
from markethall.workloads.agent.scripted import SCRIPTED
from markethall.workloads.agent.toolbox import Observation, Toolbox, ToolCall
from markethall.workloads.agent.transcript import transcript
from markethall.workloads.agent.window import (
    prompt_limit,
    prompt_room,
    reply_room,
    smaller_reply_room,
    trim,
)
from markethall.workloads.host import Host
from markethall.workloads.models import constants
from markethall.workloads.models.cleaning import clean_text, compact
from markethall.workloads.models.messages import CallResult, Model, Overflow, Request, RequestedCall
from markethall.workloads.models.metering import CapReachedError, Meter
from markethall.workloads.models.pricing import listed_window
from markethall.workloads.models.retries import Retries
from markethall.workloads.models.spec import Caps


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
    kind: str = "",
    whole_replies: bool = False,
) -> Ending:
    """Let a model use a toolbox until one of them stops, or a cap is reached.

    Every call is metered and journalled, so a trial that is interrupted goes on from its last reply.

    Args:
        host: What the cluster gave the running trial.
        toolbox: The tools, and the state that they act on.
        system: The system prompt.
        prompt: The first message.
        caps: The limits on this trial.
        model: A scripted model. By default the host's agent is called.
        history: The journal to go on from. By default it is the host's.
        window: The size of prompt, in tokens, at which old turns give way to the toolbox's recap, if the
            agent's own context window does not come first.
        response_schema: A JSON schema that the endpoint holds the model's text to.
        tries: How many faults of the endpoint in a row end the lease.
        kind: The kind of trial, for an agent that has a `system_prompt` or `append_prompt` for each kind.
        whole_replies: Keep a text that was cut off from the toolbox, since it may be only a draft.

    Raises:
        InfrastructureError: The endpoint gave no reply in `tries` tries.
        InputError: The endpoint refused the request itself.

    Example:
        ending = await converse(host, toolbox, system="Be exact.", prompt="Count.", caps=Caps(calls=20))
    """
    entries = host.history if history is None else history
    events = [event for event in map(journal.to_event, entries) if event]
    if events and isinstance(events[0], journal.Opened):
        conversation = Conversation(events[0], tuple(toolbox.tools))
        for event in events[1:]:
            conversation.apply(event)
        news = await toolbox.restore(transcript(entries).steps)
        if news and not conversation.stop_reason and not conversation.resume_notice:
            _record(host, conversation, journal.Resumed(clipped(news)))
    else:
        if model is None:
            system = host.agent.system_for(kind, system)
        opened = journal.Opened(
            clean_text(system), clean_text(prompt), journal.VERSION, tools=tuple(toolbox.tools)
        )
        conversation, events = Conversation(opened, tuple(toolbox.tools)), []
        host.note(journal.to_entry(opened))

    stop_reason, spend = conversation.stop_reason, journal.spend_of(events)
    if stop_reason is None:
        async with _model_of(host, model) as playing:
            meter = Meter(host, caps, playing.price, spend)
            loop = _Loop(
                host,
                toolbox,
                playing,
                conversation,
                meter,
                window,
                response_schema,
                whole_replies,
                Retries(tries),
            )
            stop_reason = await loop.run()
    if not conversation.ended:
        _record(host, conversation, journal.Ended(stop_reason))
    if model is None:
        conversation.flags |= flags_of_whole(host.agent, conversation)
    flags = tuple(sorted(conversation.flags))
    return Ending(stop_reason, spend.calls, spend.usage, spend.cost_usd, spend.seconds, flags)


@asynccontextmanager
async def _model_of(host: Host, given: Model | None) -> AsyncIterator[Model]:
    if given is not None:
        yield given
        return
    from markethall.workloads.models.client import connect

    async with connect(host.agent, host.api_key) as model:
        yield model


def _record(host: Host, conversation: Conversation, event: journal.Event) -> None:
    host.note(journal.to_entry(event))
    conversation.apply(event)


@dataclass(frozen=True)
class _Loop:
    """One lease's run of a conversation."""

    host: Host
    toolbox: Toolbox
    model: Model
    conversation: Conversation
    meter: Meter
    window: int | None
    response_schema: Mapping[str, Any] | None
    whole_replies: bool
    retries: Retries

    async def run(self) -> str:
        """Answer what the model asked for and ask it again, until something stops. Return the stop reason."""
        conversation = self.conversation
        while conversation.stop_reason is None:
            if conversation.awaited:
                # Nothing is awaited between the toolbox's answer and its note, so they are stored together.
                observed = await self._observe(conversation.awaited[0])
                _record(self.host, conversation, observed)
                self.meter.spend.seconds += observed.seconds
            elif conversation.malformed_in_a_row >= constants.MALFORMED_REPLIES_IN_A_ROW:
                return "malformed_replies"
            elif stop_reason := self.meter.cap_reached() or await self._ask():
                return stop_reason
        return conversation.stop_reason

    async def _ask(self) -> str | None:
        """Get the next reply, or wait after a fault. Return the stop reason when there is no room for one."""
        conversation, model = self.conversation, self.model
        limit = prompt_limit(conversation, model, self.window)
        if conversation.prompt_size.estimate > limit and not conversation.just_trimmed:
            self._trim(limit)
        room = reply_room(conversation, model.context_window, model.max_tokens)
        if room < min(constants.LEAST_REPLY_TOKENS, model.max_tokens):
            return "context_overflow"
        try:
            return await self._ask_within(room)
        except CapReachedError as cap:
            return cap.stop_reason

    async def _ask_within(self, room: int) -> str | None:
        conversation = self.conversation
        messages = tuple(conversation.messages)
        request = Request(conversation.system, conversation.tools, messages, room, self.response_schema)
        result = await self._call(request)
        if result.reply is not None:
            self.retries.reset()
        elif result.overflow is not None:
            return await self._make_room(result.overflow, room, result.receipt)
        else:
            await self.retries.wait_or_raise(result.receipt, cut=result.fault == "reply_cut_early")
        return None

    async def _make_room(self, overflow: Overflow, refused_room: int, receipt: Receipt) -> str | None:
        """Answer an overflow as if its window had been declared. One without evidence is a fault."""
        conversation, size = self.conversation, self.conversation.prompt_size.estimate
        if overflow.window is not None:
            limit = prompt_room(overflow.window, self.model.max_tokens)
            if size > limit and self._trim(min(limit, size * constants.SHARE_AFTER_OVERFLOW), forced=True):
                return None
            if room := smaller_reply_room(conversation, overflow.window, refused_room):
                return await self._ask_within(room)
        if overflow.is_borne_out(conversation.prompt_size.bound, size):
            return (
                None if self._trim(size * constants.SHARE_AFTER_OVERFLOW, forced=True) else "context_overflow"
            )
        if overflow.window is None:
            doubt = "The model's window is not known; if the prompt fills it, set the agent's context_window."
        else:
            doubt = f"The prompt has about {size:,.0f} tokens, which fit a window of {overflow.window:,}."
        await self.retries.wait_or_raise(
            replace(receipt, refusal="unavailable", error=f"{receipt.error} {doubt}")
        )
        return None

    async def _call(self, request: Request) -> CallResult:
        """Make one paid call. Whatever it brings is durable, and in the conversation, when this returns."""
        prompt_tokens = self.model.prompt_tokens(request)
        if prompt_tokens is None:
            schema = len(compact(self.response_schema).encode()) if self.response_schema else 0
            prompt_tokens = self.conversation.prompt_size.bound + schema
        async with self.meter.reserve(prompt_tokens, request.max_tokens) as call:
            result = await self.model.send(replace(request, max_tokens=call.max_tokens))
            result = self._unless_cut_by_the_server(result, call.max_tokens)
            receipt = result.receipt
            if result.reply is None:
                is_finding = result.fault in ("call_in_text", "reply_cut_early")
                if receipt.cost_usd or is_finding:
                    flag = result.fault if is_finding else "unusable_reply"
                    _record(
                        self.host,
                        self.conversation,
                        journal.Wasted(receipt.cost_usd or 0.0, receipt.error, flag),
                    )
                await call.settle(receipt)
                return result
            flags = flags_of(result.reply, receipt, call.reservation, self.conversation, call.max_tokens)
            paid = receipt.usage, receipt.cost_usd, *call.charge(receipt), receipt.seconds
            replied = journal.Replied(call.id, result.reply, *paid, receipt.served_model, flags)
            await call.settle(receipt, journal.to_entry(replied))
        self.conversation.apply(replied)
        return result

    def _unless_cut_by_the_server(self, result: CallResult, max_tokens: int) -> CallResult:
        """Make a fault of a reply that was cut off early, if it would cost the model its answer or trial.

        After any other such reply the model is told and goes on, which may also bring a window to light.
        """
        reply, receipt, usage = result.reply, result.receipt, result.receipt.usage
        if reply is None or usage is None or receipt.cost_source == SCRIPTED:
            return result
        is_last_chance = self.conversation.malformed_in_a_row + 1 >= constants.MALFORMED_REPLIES_IN_A_ROW
        decides = self.whole_replies or (is_last_chance and is_malformed(reply))
        if not decides or not is_cut_early(reply, usage, max_tokens):
            return result
        window = Overflow(self.model.context_window or listed_window(self.host.agent))
        if window.is_borne_out(usage.total, usage.total):
            return result
        error = (
            f"The server cut a reply off after {usage.output_tokens:,} of {max_tokens:,} tokens. "
            "Raise its limit, or state that limit in the agent's max_tokens or context_window."
        )
        return CallResult(replace(receipt, error=error), fault="reply_cut_early")

    def _trim(self, limit: float, *, forced: bool = False) -> bool:
        if trimmed := trim(self.conversation, self.toolbox, limit):
            _record(self.host, self.conversation, replace(trimmed, forced=forced))
        return trimmed is not None

    async def _observe(self, awaited: Awaited) -> journal.Observed:
        reply, started = self.conversation.reply, time.monotonic()
        to: Literal["call", "text", "turn"] = "call" if isinstance(awaited, RequestedCall) else awaited
        observation: Observation | None
        if isinstance(awaited, RequestedCall):
            if awaited.problem:
                return journal.Observed(to, notice("malformed_call", problem=awaited.problem), by_loop=True)
            if len(reply.calls) - len(self.conversation.awaited) + 1 >= constants.CALLS_PER_REPLY:
                return journal.Observed(
                    to, notice("too_many_calls", limit=constants.CALLS_PER_REPLY), by_loop=True
                )
            if awaited is not reply.calls[0] and self.meter.cap_reached() == "time_cap":
                return journal.Observed(to, "", "time_cap", by_loop=True)
            observation = await self.toolbox.execute(ToolCall(awaited.name, awaited.arguments))
        elif awaited == "turn":
            observation = await self.toolbox.after_turn()
        elif reply.text.strip() and reply.finish == "length" and self.whole_replies:
            return journal.Observed(to, notice("cut_off"), by_loop=True)
        elif reply.text.strip():
            observation = await self.toolbox.on_text(reply.text)
        else:
            return journal.Observed(
                to, notice("out_of_tokens" if reply.finish == "length" else "empty_reply"), by_loop=True
            )
        seconds = round(time.monotonic() - started - (observation.waited_seconds if observation else 0), 3)
        if observation is None:
            return journal.Observed(to, None, seconds=seconds)
        return journal.Observed(
            to, clipped(observation.text), observation.stop_reason, observation.data, seconds
        )
