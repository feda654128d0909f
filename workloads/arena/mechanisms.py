"""The mechanisms of the arena: the kinds of decision that tools are filed under."""

from typing import Literal, get_args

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
"""The mechanisms that ablations vary."""
DECIDABLE: tuple[Mechanism, ...] = get_args(Decidable)
"""The mechanisms that a model can decide, while a strategy decides the rest."""
EVIDENCE_ONLY = ("events", "demand_inference", "supplier_discipline")
"""Their tools only gather evidence. It pays through what is then bought and how it is priced."""
