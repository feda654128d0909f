"""What the world and the strategies both name: the latest rules, and the kinds of decision in a shop."""

from typing import Literal, get_args

LATEST_RULES = 2
"""The version of the rules that new work is played under."""

Ablated = Literal[
    "sourcing",
    "pricing",
    "events",
    "tariffs",
    "service",
    "advertising",
    "demand_inference",
    "supplier_discipline",
    "incident_response",
]
Decidable = Literal[Ablated, "finance", "compliance"]
Mechanism = Literal[Decidable, "core"]
"""The core tools, such as `end_round`, belong to whoever plays."""

MECHANISMS: tuple[Mechanism, ...] = get_args(Ablated)
"""The mechanisms that ablations vary under all rules."""
FILED_UNDER: dict[str, Mechanism] = {"contracts": "service", "credit": "finance"}
"""Two more that they vary from rules 2 on, and the mechanism that holds the tools of each."""
DECIDABLE: tuple[Mechanism, ...] = get_args(Decidable)
"""The mechanisms that a model can decide, while a strategy decides the rest."""
EVIDENCE_ONLY = ("events", "demand_inference", "supplier_discipline")
"""Their tools only gather evidence. It pays through what is then bought and how it is priced."""
