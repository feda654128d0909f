"""What a seat is told of its match, beyond the rules of the arena."""

from markethall.workloads.arena.tournament.mailbox import MESSAGE_CHARACTERS, MESSAGES_PER_DAY
from markethall.workloads.arena.tournament.sellers import rival_id
from markethall.workloads.arena.world.sharing import market_size
from markethall.workloads.templates import Templates

_TEMPLATES = Templates("markethall.workloads.arena.tournament")


def about_rivals(seat: int, seats: int, *, messages: bool) -> str:
    """Return the briefing's section on the other shops. It names no agent."""
    return _TEMPLATES.render(
        "rivals.md",
        seats=seats,
        own=rival_id(seat),
        others=[rival_id(other) for other in range(1, seats + 1) if other != seat],
        size=market_size(seats),
        messages=messages,
        messages_per_day=MESSAGES_PER_DAY,
        message_characters=MESSAGE_CHARACTERS,
    )
