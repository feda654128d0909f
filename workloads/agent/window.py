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
        limit = min(limit, prompt_room(model.context_window, model.max_tokens))
    return limit


def prompt_room(context_window: int, max_tokens: int) -> float:
    """Return how much of a context window a prompt may fill and still leave fair room for the reply."""
    return context_window - min(max_tokens, context_window * constants.REPLY_SHARE_OF_WINDOW)


def reply_room(conversation: Conversation, context_window: int | None, max_tokens: int) -> int:
    """Return the output limit for the next call.

    Many servers refuse a request whose prompt and `max_tokens` together pass their window.
    """
    if context_window is None:
        return max_tokens
    certain = context_window - conversation.prompt_size.bound
    likely = int(context_window - conversation.prompt_size.estimate) // 2
    return min(max_tokens, max(certain, likely))


def smaller_reply_room(conversation: Conversation, context_window: int, refused: int) -> int | None:
    """Return an output limit that may fit where `refused` did not, or None if it was not the cause."""
    if conversation.prompt_size.bound + refused <= context_window:
        return None
    room = reply_room(conversation, context_window, refused)
    room = room if room < refused else refused // 2
    return room if room >= constants.LEAST_REPLY_TOKENS else None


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
