"""Keep a conversation inside its window.

Old turns go in large, rare steps. Between steps each prompt extends the last, so a provider's prefix cache
serves nearly all of it; the system prompt, the tools and the opening never change.
"""

import math

from markethall.workloads.agent.conversation import Conversation
from markethall.workloads.agent.journal import Trimmed
from markethall.workloads.agent.notices import clipped, notice
from markethall.workloads.agent.toolbox import Toolbox
from markethall.workloads.models import constants
from markethall.workloads.models.messages import Model


def prompt_limit(conversation: Conversation, model: Model, window: int | None) -> float:
    """Return the size of prompt at which old turns are dropped."""
    limit = math.inf
    if window is not None:
        limit = max(
            window, conversation.tokens_of(conversation.opening_bytes) + constants.LEAST_ROOM_FOR_TURNS
        )
    if model.context_window is not None:
        for_reply = min(model.max_tokens, model.context_window * constants.REPLY_SHARE_OF_WINDOW)
        limit = min(limit, model.context_window - for_reply)
    return limit


def reply_room(conversation: Conversation, model: Model) -> int:
    """Return the output limit for the next call.

    Many servers refuse a request whose prompt and `max_tokens` together pass their window.
    """
    if model.context_window is None:
        return model.max_tokens
    certain = model.context_window - conversation.prompt_size.bound
    likely = int(model.context_window - conversation.prompt_size.estimate) // 2
    return min(model.max_tokens, max(certain, likely))


def trim(conversation: Conversation, toolbox: Toolbox, limit: float) -> Trimmed | None:
    """Choose the old turns to drop for a prompt of `limit` tokens, or return None when none may go.

    The latest turn stays unless it alone passes the limit.
    """
    turns = [conversation.tokens_of(size) for size in conversation.turn_bytes()]
    room = limit - conversation.tokens_of(conversation.opening_bytes)
    kept = filled = 0
    for tokens in reversed(turns):
        filled += tokens
        if filled > room * (constants.KEPT_SHARE if kept else 1):
            break
        kept += 1
    if room <= 0 or kept == len(turns) or (recap := toolbox.recap()) is None:
        return None
    return Trimmed(kept, notice("trimmed", recap=clipped(recap)))
