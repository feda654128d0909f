"""The flags that mark a reply, and so its trial, as worth a second look."""

from markethall.results.records import Receipt, Reservation
from markethall.workloads.agent.conversation import Conversation, is_malformed
from markethall.workloads.agent.scripted import SCRIPTED
from markethall.workloads.models import constants
from markethall.workloads.models.messages import Reply
from markethall.workloads.models.spec import Agent


def flags_of(
    reply: Reply, receipt: Receipt, reserved: Reservation, before: Conversation, max_tokens: int
) -> tuple[str, ...]:
    """Return the flags of a reply, given the conversation as it was before it and the limit that was sent."""
    usage, real = receipt.usage, receipt.cost_source != SCRIPTED
    allowed = max_tokens * constants.OVERRUN_SHARE + constants.OVERRUN_TOKENS
    is_cut = reply.finish == "length"
    raised = {
        "usage_missing": usage is None,
        "input_truncated": usage and real and before.prompt_size.seems_truncated(usage.prompt_tokens),
        "over_reservation": usage and usage.total > reserved.tokens,
        "max_tokens_ignored": usage and usage.output_tokens > allowed,
        "reply_cut_short": is_cut,
        "reply_cut_early": is_cut and usage and usage.output_tokens < max_tokens * constants.EARLY_CUT_SHARE,
        "refusal": reply.finish == "refusal",
        "malformed_reply": is_malformed(reply) or any(call.problem for call in reply.calls),
    }
    return tuple(flag for flag, holds in raised.items() if holds)


def ignores_reasoning(agent: Agent, conversation: Conversation, enough_replies: int) -> bool:
    """Say whether the replies so far go against the agent's `reasoning`.

    A model's own maker refuses a setting that it does not take, so only other servers are doubted.
    """
    if agent.reasoning is None or agent.at_its_maker:
        return False
    if agent.reasoning == "off":
        return conversation.has_reasoned
    return conversation.replies >= enough_replies and not conversation.has_reasoned
