"""Shopkeepers that must end with less than their capital."""

from dataclasses import replace

from markethall.workloads.arena.strategies import registry
from markethall.workloads.arena.strategies.baseline import Baseline
from markethall.workloads.arena.strategies.policies import LAPSES


class BlindBulk(Baseline):
    """Fills up on the cheapest goods, and checks no supplier."""

    def doctrine(self):
        return replace(
            super().doctrine(),
            sourcing=LAPSES["sourcing"]["misuse"],
            supplier_discipline=LAPSES["supplier_discipline"]["neglect"],
        )


CARELESS = {
    "random": registry.choose("random"),
    "blind bulk buying": registry.StrategySpec(f"{__name__}:BlindBulk", {}),
    "pricing near cost": registry.policy("pricing", "misuse"),
}
