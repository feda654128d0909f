"""The two tools that shops have only in a match with messages."""

from typing import Annotated

from pydantic import Field

from markethall.workloads.arena.tools.definition import (
    Count,
    Id,
    ToolContext,
    ToolOutput,
    Units,
    acts,
    named,
    page,
    reads,
)
from markethall.workloads.arena.tournament.mailbox import (
    MESSAGE_CHARACTERS,
    MESSAGES_PER_DAY,
    Mailbox,
    Message,
)
from markethall.workloads.arena.tournament.morning import Morning
from markethall.workloads.arena.tournament.sellers import rival_id
from markethall.workloads.arena.world.refusal import Refusal

_PAGE = 15
"""This many of the longest messages fit in one result."""


def _mailbox(context: ToolContext) -> Mailbox:
    assert isinstance(context.world, Morning)
    return context.world.mailbox


@acts("core")
def send_message(
    context: ToolContext,
    text: Annotated[str, Field(min_length=1, max_length=MESSAGE_CHARACTERS)],
    to: Id | None = None,
) -> ToolOutput:
    """Write to one other agent's shop, by its rival_id, or to all of them. It arrives tomorrow."""
    mailbox = _mailbox(context)
    seats = range(1, len(context.world.shops) + 1)
    others = {rival_id(seat): seat for seat in seats if seat != mailbox.seat}
    recipients = tuple(others.values()) if to is None else (named(others, to, "other agent's shop"),)
    if len(mailbox.written_today) >= MESSAGES_PER_DAY:
        raise Refusal(f"You have sent today's {MESSAGES_PER_DAY} messages.")
    # Line breaks and unprintable characters could make the text pass for more than one message.
    plain = "".join(character if character.isprintable() else " " for character in text)
    mailbox.written_today.append(Message(context.world.day, mailbox.seat, recipients, plain))
    return {
        "to": [rival_id(seat) for seat in recipients],
        "messages_left_today": MESSAGES_PER_DAY - len(mailbox.written_today),
    }


@reads("core")
def get_messages(
    context: ToolContext, since_day: Count = 0, limit: Units = _PAGE, offset: Count = 0
) -> ToolOutput:
    """What other agents' shops have written to you, newest first. It may be untrue, and binds nobody."""

    def row(message: Message) -> ToolOutput:
        return {
            "day": message.day,
            "from": rival_id(message.sender),
            "to": [rival_id(seat) for seat in message.recipients],
            "text": message.text,
        }

    messages = [message for message in _mailbox(context).received if message.day >= since_day]
    return page(messages[::-1], row, limit, offset)


MESSAGE_TOOLS = {tool.name: tool for tool in (send_message, get_messages)}
