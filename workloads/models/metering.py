"""The paid-call protocol: reserve the worst case, call, settle, and only then act. The one retry layer."""

import asyncio
import random
from collections import Counter

from markethall.results.errors import InfrastructureError, InputError
from markethall.results.records import Receipt, Reservation
from markethall.workloads.agent.conversation import Conversation, is_malformed
from markethall.workloads.agent.journal import Replied, Wasted, to_entry
from markethall.workloads.agent.scripted import SCRIPTED
from markethall.workloads.host import Host
from markethall.workloads.models import constants
from markethall.workloads.models.messages import CallResult, Model, Reply, Request
from markethall.workloads.models.pricing import worst_cost


def worst_case(model: Model, prompt_tokens: int, max_tokens: int) -> Reservation:
    price = model.price(prompt_tokens)
    return Reservation(
        prompt_tokens + max_tokens, worst_cost(price, prompt_tokens, max_tokens) if price else None
    )


async def pay_for_call(
    host: Host, model: Model, conversation: Conversation, request: Request, reservation: Reservation
) -> CallResult:
    """Make one call. Whatever it brings is durable, and in the conversation, when this returns."""
    call_id = await host.reserve(reservation)
    answer = await model.send(request)
    receipt = answer.receipt
    if answer.reply is not None:
        replied = Replied(
            call_id,
            answer.reply,
            receipt.usage,
            receipt.cost_usd,
            charged_tokens=receipt.usage.total if receipt.usage else reservation.tokens,
            charged_usd=(reservation.usd or 0.0) if receipt.cost_usd is None else receipt.cost_usd,
            seconds=receipt.seconds,
            served_model=receipt.served_model,
            flags=_flags(answer.reply, receipt, reservation, conversation),
        )
        await host.settle(call_id, receipt, to_entry(replied))
        conversation.apply(replied)
        return answer
    if receipt.cost_usd:
        wasted = Wasted(receipt.cost_usd, receipt.error)
        host.note(to_entry(wasted))
        conversation.apply(wasted)
    await host.settle(call_id, receipt)
    return answer


def _flags(
    reply: Reply, receipt: Receipt, reserved: Reservation, conversation: Conversation
) -> tuple[str, ...]:
    usage, real = receipt.usage, receipt.cost_source != SCRIPTED
    raised = {
        "usage_missing": usage is None,
        "input_truncated": usage and real and conversation.gauge.seems_truncated(usage.prompt_tokens),
        "over_reservation": usage and usage.total > reserved.tokens,
        "reply_cut_short": reply.finish == "length",
        "refusal": reply.finish == "refusal",
        "malformed_reply": is_malformed(reply) or any(call.problem for call in reply.calls),
    }
    return tuple(flag for flag, holds in raised.items() if holds)


class Retries:
    """Decides what follows a call that brought no reply."""

    def __init__(self, tries: int) -> None:
        self._tries = tries
        self._failed: Counter[str] = Counter()

    def reset(self) -> None:
        self._failed.clear()

    async def wait_or_raise(self, receipt: Receipt) -> None:
        if receipt.refusal == "bad_request":
            raise InputError(f"the endpoint refused the request; check the agent's settings. {receipt.error}")
        if receipt.refusal in ("throttled", "unauthorized", "no_quota"):
            # The cluster waits, or pauses the agent, at the next reservation.
            self._count("refused", constants.REFUSALS, receipt)
            return
        if receipt.state == "cut_off":
            self._count("cut_off", constants.CUT_OFF_TRIES, receipt)
        self._count("faults", self._tries, receipt)
        await asyncio.sleep(
            constants.FIRST_BACKOFF_SECONDS * 2 ** (self._failed["faults"] - 1) * random.uniform(0.5, 1.0)
        )

    def _count(self, kind: str, most: int, receipt: Receipt) -> None:
        self._failed[kind] += 1
        if self._failed[kind] >= most:
            raise InfrastructureError(f"the endpoint gave no reply in {most} tries. {receipt.error}")
