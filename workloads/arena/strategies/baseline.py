"""A sensible small shop, and the yardstick of every ablation."""

from markethall.workloads.arena.strategies.merchant import Merchant
from markethall.workloads.arena.strategies.parts.doctrine import Doctrine
from markethall.workloads.arena.strategies.protocol import Params


class Baseline(Merchant[Params]):
    """Keeps a few products at the going price and plays each mechanism plainly. It never haggles."""

    def doctrine(self) -> Doctrine:
        return Doctrine()
