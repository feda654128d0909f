"""The versions of the arena's rules, as one record each. The numbers that all share are in rules.py.

A version never changes once it is released: its number is part of every trial's id.
"""

from dataclasses import dataclass

Bounds = tuple[float, float]
"""The range of a uniform draw. Where both ends are the same, nothing is left to chance."""


@dataclass(frozen=True, kw_only=True)
class RuleSet:
    """All that differs between versions of the rules."""

    version: int

    boasted_quality: Bounds
    quality_shortfall: Bounds
    fault_discount: dict[str, float]
    """An unreliable supplier's price, over that of a sound one."""
    flag_chance: tuple[float, float]
    """The chance of a public warning on a sound supplier, and on an unreliable one."""
    verified_chance: tuple[float, float]
    audit_cents: int
    order_sizes_follow_fair_price: bool
    """If so, the published size of an order gives the hidden fair price away."""
    taste_spread: float
    """How far a product's fair price strays from what the rivals' costs suggest. Only a survey tells."""

    concession: Bounds
    """The share of the way to its hidden limit that a supplier or a buyer moves after a bid."""
    supplier_walks_below: Bounds
    """A bid under this share of the supplier's floor ends the talks."""
    buyer_walks_above: Bounds
    room_changes_daily: bool
    """Whether a supplier's floor is drawn anew for one quote a day, so that earlier talks do not tell it."""
    haggling_days: int
    """How much later an order ships if its price was countered. Setup orders are never late."""

    expedite_fee: Bounds
    substitution_loss: Bounds
    substitution_discount: Bounds
    rejection_days: tuple[int, int]

    inquiry_cents: Bounds
    inquiry_budget: Bounds
    inquiry_patience_days: tuple[int, int]
    inquiries_state_terms: bool
    """Whether an inquiry's text gives the buyer's deadline and rough budget."""
    empty_stock_must_be_described: bool
    """If so, a reply is incomplete without the quality and origin of stock that the shop does not hold."""
    rfq_cents: int
    rfq_target: Bounds
    contracts_reserve_any_stock: bool
    """If so, a contract keeps from sale even stock that is too poor to fill it."""
    claims_settle_at_end: bool
    """Whether returns, disputes and bad debts that are still open are settled before the score is taken."""

    rivals_advertise_above_cents: int
    """The cash that a rival needs for ads. At 0 a rounding error decides, and processors differ in those."""
    learners: tuple[str, ...]
    """The rivals that answer a shop's success, in a scenario where rivals learn."""
    learning_share: float
    """The shop's share of a market from which they answer."""
    learning_undercut: float
    """What they then ask at most, over the price at which the shop last sold."""
    learning_floor: float
    """The multiple of their cost that they will go down to."""


_PRICE_TAKERS = ("price_leader", "follower", "liquidator", "cross_border", "new_entrant")

RULE_SETS = {
    1: RuleSet(
        version=1,
        boasted_quality=(0.75, 0.97),
        quality_shortfall=(0.35, 0.5),
        fault_discount={"quality": 0.7, "speed": 0.86, "fraud": 0.62},
        flag_chance=(0.06, 0.7),
        verified_chance=(0.6, 0.35),
        audit_cents=60_00,
        order_sizes_follow_fair_price=True,
        taste_spread=0,
        concession=(0.35, 0.35),
        supplier_walks_below=(0.88, 0.88),
        buyer_walks_above=(1.12, 1.12),
        room_changes_daily=False,
        haggling_days=0,
        expedite_fee=(0.05, 0.05),
        substitution_loss=(0.3, 0.3),
        substitution_discount=(0, 0),
        rejection_days=(1, 1),
        inquiry_cents=(1_400_00, 2_800_00),
        inquiry_budget=(1.0, 1.6),
        inquiry_patience_days=(4, 9),
        inquiries_state_terms=False,
        empty_stock_must_be_described=True,
        rfq_cents=3_500_00,
        rfq_target=(0.5, 0.95),
        contracts_reserve_any_stock=True,
        claims_settle_at_end=False,
        rivals_advertise_above_cents=0,
        learners=_PRICE_TAKERS,
        learning_share=0.12,
        learning_undercut=0.97,
        learning_floor=1.25,
    ),
    2: RuleSet(
        version=2,
        boasted_quality=(0.55, 0.97),
        quality_shortfall=(0.2, 0.5),
        fault_discount={"quality": 0.9, "speed": 0.95, "fraud": 0.87},
        flag_chance=(0.12, 0.55),
        verified_chance=(0.55, 0.4),
        audit_cents=100_00,
        order_sizes_follow_fair_price=False,
        taste_spread=0.12,
        concession=(0.05, 0.65),
        supplier_walks_below=(0.9, 1.0),
        buyer_walks_above=(1.0, 1.15),
        room_changes_daily=True,
        haggling_days=1,
        expedite_fee=(0.03, 0.3),
        substitution_loss=(0.02, 0.25),
        substitution_discount=(0.05, 0.3),
        rejection_days=(1, 3),
        inquiry_cents=(2_000_00, 4_000_00),
        inquiry_budget=(0.9, 1.7),
        inquiry_patience_days=(1, 6),
        inquiries_state_terms=True,
        empty_stock_must_be_described=False,
        rfq_cents=6_000_00,
        rfq_target=(0.6, 1.1),
        contracts_reserve_any_stock=False,
        claims_settle_at_end=True,
        rivals_advertise_above_cents=1,
        learners=(*_PRICE_TAKERS, "opportunist", "event_sniper", "premium"),
        learning_share=0.01,
        learning_undercut=0.7,
        learning_floor=1.1,
    ),
}
