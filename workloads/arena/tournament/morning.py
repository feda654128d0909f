"""The world as one seat has it for a day."""

from collections.abc import Sequence
from functools import cached_property

from markethall.workloads.arena.tournament.mailbox import Mailbox
from markethall.workloads.arena.tournament.sellers import SeenRivals, Storefront
from markethall.workloads.arena.world.state import World


class Morning(World):
    """A copy of the world as it stood when the day opened, on which one seat's tools run.

    It has its own count of the suppliers' stock, and shows the other shops as they were this morning.
    So nothing that another seat does during the day can reach it, however early or late that comes.
    """

    def __init__(self, world: World, others: Sequence[Storefront], mailbox: Mailbox) -> None:
        vars(self).update(vars(world))
        del self.rivals
        self.supply = world.supply.copy()
        self.mailbox = mailbox
        self._scripted, self._others = world.rivals, others

    @cached_property
    def rivals(self) -> SeenRivals:  # type: ignore[override]
        return SeenRivals(self._scripted, self._others, len(self.shops))
