"""The flags that mark a reply, and so its trial, as worth a second look."""

from markethall.results.records import Receipt, Reservation, Usage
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
    raised = {
        "usage_missing": usage is None,
        "input_truncated": usage and real and before.prompt_size.seems_truncated(usage.prompt_tokens),
        "over_reservation": usage and usage.total > reserved.tokens,
        "max_tokens_ignored": usage and usage.output_tokens > allowed,
        "reply_cut_short": reply.finish == "length",
        "reply_cut_early": usage and is_cut_early(reply, usage, max_tokens),
        "refusal": reply.finish == "refusal",
        "malformed_reply": is_malformed(reply) or any(call.problem for call in reply.calls),
    }
    return tuple(flag for flag, holds in raised.items() if holds)


def is_cut_early(reply: Reply, usage: Usage, max_tokens: int) -> bool:
    """Say whether some other limit than the `max_tokens` that was sent cut a reply off."""
    return reply.finish == "length" and usage.output_tokens < max_tokens * constants.EARLY_CUT_SHARE


def flags_of_whole(agent: Agent, conversation: Conversation) -> set[str]:
    """Return the flags that only a model's conversation as a whole can raise."""
    is_long = conversation.replies >= constants.REPLIES_TO_JUDGE
    reasoned = conversation.has_reasoned
    raised = {
        "reasoning_ignored": (reasoned or is_long) and goes_against_reasoning(agent, reasoned),
        "no_tool_call": is_long and conversation.tools and not conversation.has_called,
    }
    return {flag for flag, holds in raised.items() if holds}


def goes_against_reasoning(agent: Agent, reasoned: bool) -> bool:
    """Say whether replies that show reasoning, or show none, go against the agent's `reasoning`.

    A provider refuses a setting that it does not take, so only other servers are doubted.
    """
    if agent.reasoning is None or agent.at_its_maker:
        return False
    return reasoned if agent.reasoning == "off" else not reasoned
