"""The flags that mark a reply, and so its trial, as worth a second look."""

from markethall.results.records import Receipt, Reservation
from markethall.workloads.agent.conversation import Conversation, is_malformed
from markethall.workloads.agent.scripted import SCRIPTED
from markethall.workloads.models.messages import Reply


def flags_of(reply: Reply, receipt: Receipt, reserved: Reservation, before: Conversation) -> tuple[str, ...]:
    """Return the flags of a reply, given the conversation as it was before it."""
    usage, real = receipt.usage, receipt.cost_source != SCRIPTED
    raised = {
        "usage_missing": usage is None,
        "input_truncated": usage and real and before.prompt_size.seems_truncated(usage.prompt_tokens),
        "over_reservation": usage and usage.total > reserved.tokens,
        "reply_cut_short": reply.finish == "length",
        "refusal": reply.finish == "refusal",
        "malformed_reply": is_malformed(reply) or any(call.problem for call in reply.calls),
    }
    return tuple(flag for flag, holds in raised.items() if holds)
