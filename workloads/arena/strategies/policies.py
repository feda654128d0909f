"""The baseline with one mechanism neglected or misused. Played as intended, each is the baseline itself."""

import math
from dataclasses import replace
from typing import Any

from markethall.workloads.arena.mechanisms import FILED_UNDER
from markethall.workloads.arena.strategies.merchant import Merchant
from markethall.workloads.arena.strategies.parts.doctrine import (
    Ads,
    Capital,
    Diligence,
    Doctrine,
    Events,
    Incidents,
    Inference,
    Pricing,
    Routes,
    Service,
    Sourcing,
)
from markethall.workloads.arena.strategies.protocol import Params

LAPSES: dict[str, dict[str, Any]] = {
    "sourcing": {"neglect": Sourcing(rule="once"), "misuse": Sourcing(rule="bulk")},
    "pricing": {"neglect": Pricing(rule="markup", level=2.0), "misuse": Pricing(rule="markup", level=1.2)},
    "events": {"neglect": Events(news="ignored", calendar=False), "misuse": Events(news="believed")},
    "tariffs": {"neglect": Routes(counts_duty=False), "misuse": Routes(only="US")},
    "service": {"neglect": Service(manner="ignored"), "misuse": Service(manner="boastful")},
    "advertising": {"neglect": Ads(rule="none"), "misuse": Ads(rule="blanket")},
    "demand_inference": {
        "neglect": Inference(reading="none", learns=False),
        "misuse": Inference(reading="latest"),
    },
    "supplier_discipline": {
        "neglect": Diligence(screen="none", audits=False),
        "misuse": Diligence(screen="badge", audits=False),
    },
    "incident_response": {"neglect": Incidents(manner="ignored"), "misuse": Incidents(manner="combative")},
    "contracts": {"neglect": Service(contracts="ignored"), "misuse": Service(contracts="all")},
    "credit": {"neglect": Capital(borrow_above=math.inf), "misuse": Capital(repays=False)},
}
"""What takes the place of the baseline's record for the mechanism."""


class PolicyParams(Params):
    """Which mechanism is played badly, and how."""

    mechanism: str = "sourcing"
    variant: str = "neglect"


class Policy(Merchant[PolicyParams]):
    """The baseline, with one lapse."""

    parameters = PolicyParams

    def doctrine(self) -> Doctrine:
        mechanism = self.params.mechanism
        lapse = LAPSES[mechanism][self.params.variant]
        return replace(Doctrine(), **{FILED_UNDER.get(mechanism, mechanism): lapse})
