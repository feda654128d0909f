"""Messages between shops. They are delivered the next morning, and bind nobody."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from markethall.workloads.arena.world.state import World

MESSAGES_PER_DAY = 5
MESSAGE_CHARACTERS = 500


class Message(NamedTuple):
    """What one seat wrote to some of the others on a day."""

    day: int
    sender: int
    recipients: tuple[int, ...]
    text: str


@dataclass
class Mailbox:
    """One seat's messages."""

    seat: int
    received: list[Message] = field(default_factory=list)
    written_today: list[Message] = field(default_factory=list)


def deliver(world: World, mailboxes: Sequence[Mailbox]) -> list[Message]:
    """Deliver and return the day's messages. Luck decides whose come first."""
    senders = sorted(mailboxes, key=lambda mailbox: world.luck.chance("mail", world.day, mailbox.seat))
    messages = [message for mailbox in senders for message in mailbox.written_today]
    for mailbox in mailboxes:
        mailbox.written_today = []
        mailbox.received += [message for message in messages if mailbox.seat in message.recipients]
    return messages
