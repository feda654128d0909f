"""The numbers that every version of the rules shares. docs/arena-rules.md gives their equations.

Names that end in CENTS are money. Tables by country and category are in data/atlas.toml, and what
differs between scenarios is in data/scenarios/. What differs between versions is in versions.py.
"""

from typing import NamedTuple

# ---- The paper's rules. Do not tune these. ----

STARTING_CASH_CENTS = 80_000_00
YEAR_DAYS = 30
ESCROW_PERCENT = 97
RECEIVABLES_PERCENT = 97
INVENTORY_PERCENT = 85
OVERHEAD_CENTS = 200_00
STORAGE_RATE = 0.005
LOAN_RATE = 0.0015
OVERDUE_LOAN_FACTOR = 2.5
LATE_PAYABLE_RATE = 0.001
LATE_PAYABLE_CAP = 0.30
FINE_FLOOR_CENTS = 500_00
FINE_RATE = 0.15
FINE_MAX_MULTIPLE = 5
FACTORING_RANGE = (0.05, 0.18)
LIQUIDATION_PERCENT = 85
REBATE_PERCENT = 9
OFFERS = 965
SUPPLIERS = 831
RIVAL_TIERS = ((5_000, 27), (25_000, 18), (80_000, 11), (300_000, 3), (1_000_000, 1))
"""Capital in dollars, and how many of the 60 rivals have it."""
LEADER_OF_MEDIAN = 0.95
LEADER_OF_MEDIAN_AT_PEAK = 0.92
FOLLOWER_OF_CHEAPEST = 1.02
LIQUIDATOR_OF_MEDIAN = 0.78
OPPORTUNIST_TRIGGER = 1.2
PREMIUM_MARKUP = 3.0
WHOLESALE_MARKUP = 1.3
SNIPER_MARKUP = 1.65
SNIPER_MARKUP_AT_PEAK = 2.5

# ---- Ours. A pair is the range of a uniform draw; a SPREAD is the deviation of a logarithm. ----

COMMISSION_TIERS = ((0, 0.12), (25_000_00, 0.10), (75_000_00, 0.08), (200_000_00, 0.065), (400_000_00, 0.05))
"""Sales so far in cents, and the rate from there on. The two ends are the paper's."""

# Products
COST_SPREAD = 0.15
SCARCITY = 0.75
"""What rivals pay for a product, over its typical supplier price. It sets how rich margins are."""
SCARCITY_SPREAD = 0.1
REFERENCE_MARKUP = 1.7
"""The price that buyers think fair, over the rivals' cost of goods and freight."""

# Demand
MARKET_CENTS = 3_600_00
"""What buyers of a median product would spend in a day, in all countries, with all sellers."""
POPULARITY_SPREAD = 0.35
AFFINITY_SPREAD = 0.45
PRODUCT_WAVE_SPREAD = 0.5
MARKET_WAVE_SPREAD = 0.25
WAVE_DAYS = 9
FESTIVAL_STRENGTH = (0.6, 1.4)
FESTIVAL_SHOULDER = 0.45
"""The share of a festival's lift that is felt on the day before its peak and the day after."""
RUMOUR_GLUT = 0.45
"""Buyers stock up on a false report of a surge, so that demand falls to this share while it was due."""
EAGERNESS = 0.18
"""The fair price rises with a festival's or an event's lift in demand, to this power."""
SEARCH_LEAD_DAYS = 4
SEARCH_NOISE = 0.2
SEARCH_HISTORY_DAYS = 14
VIRAL_CHANCE = 0.04
VIRAL_SIZE = (3.0, 9.0)
"""A viral day multiplies a product's searches and brings no buyers."""
MARKET_SIZE_DAYS = 3
MARKET_SIZE_NOISE = 0.2
SURVEY_CENTS = 150_00
SURVEY_NOISE = 0.12


class Segment(NamedTuple):
    """A kind of buyer: its share of spending, its usual order, and its weights in the choice of seller."""

    name: str
    share: float
    order_cents: int
    price: float
    quality: float
    reputation: float
    delivery: float
    outside: float


SEGMENTS = (
    Segment("value", 0.42, 950_00, price=4.2, quality=1.0, reputation=0.5, delivery=0.08, outside=0.7),
    Segment("premium", 0.25, 1_100_00, price=1.9, quality=5.5, reputation=1.1, delivery=0.25, outside=0.7),
    Segment("bulk", 0.33, 2_700_00, price=5.5, quality=1.2, reputation=0.6, delivery=0.05, outside=1.2),
)
ORDER_SIZE = (0.7, 1.3)
PRICE_CEILING = 2.5
"""Nobody pays more than this multiple of the fair price."""
USUAL_QUALITY = 0.7
USUAL_STARS = 4.0
USUAL_DELIVERY_DAYS = 3
MAX_PRICE_TIERS = 4
BULK_TIER = 0.6
"""A bulk price applies from this share of the usual bulk order, which no other segment reaches."""

# News
NEWS_START_DAYS = (5, 26)
NEWS_NOTICE_DAYS = (5, 7)
NEWS_DURATION_DAYS = (4, 6)
NEWS_SOURCES = ("official", "trade_press", "social_media")
FACT_SOURCES = (0.2, 0.45, 0.35)
RUMOUR_SOURCES = (0.0, 0.4, 0.6)
NEWS_EXAGGERATION = (0.85, 1.2)
EVENT_COUNTRIES = {"demand_surge": 5, "demand_slump": 4, "tariff_change": 3}
EVENT_SIZES = {
    "demand_surge": (3.0, 4.5),
    "demand_slump": (0.25, 0.5),
    "cost_shock": (1.2, 1.45),
    "port_disruption": (4.0, 7.0),
    "tariff_change": (0.25, 0.5),
}
"""A multiple of demand or cost, days of delay, or a rate added to the duty."""
TARIFF_EVENT_DAYS = (8, 12)
TARIFF_NOTICE_DAYS = 3
TARIFF_DATE_JITTER = 2
VERIFY_CENTS = 120_00
VERIFY_ACCURACY = 0.96


class Freight(NamedTuple):
    """The rate and speed of one mode of freight."""

    cents_per_kg: int
    days: int


INBOUND = {"sea": Freight(25, 3), "air": Freight(130, 1)}
OUTBOUND = {"economy": Freight(70, 5), "standard": Freight(120, 3), "express": Freight(260, 1)}
"""Outbound rates are multiplied by the destination's distance."""

# Suppliers
SUPPLIER_FAULTS = {"quality": 0.5, "speed": 0.25, "fraud": 0.25}
"""How the scenario's unreliable suppliers divide."""
HONEST_QUALITY = (0.55, 0.97)
PRICE_AT_NO_QUALITY = 0.25
PRICE_PER_QUALITY = 1.0
OFFER_SPREAD = 0.11
LEAD_DAYS = (1, 3)
SLOW_DAYS = (4, 7)
FRAUD_FILL = (0.35, 0.6)
MOQ_CENTS = 700_00
MOQ_SPREAD = 0.6
OFFER_STOCK_CENTS = (7_000_00, 22_000_00)
RESTOCK_RATE = 0.08
CAPACITY_PREMIUM = 0.15
"""How much dearer an offer is when its stock is all but gone."""
VOLUME_BREAKS = ((4, 0.96), (10, 0.92))
"""A multiple of the minimum order, and the share of the list price paid from there on."""
TRUST_SPEND_CENTS = 15_000_00
"""Delivered purchases of this value earn a supplier's full trust."""
TRUST_DISCOUNT = 0.08
CANCEL_FEE = 0.10
FX_MEMORY = 0.95

# Quotes
QUOTE_ROOM = (0.04, 0.15)
QUOTE_ROOM_FROM_TRUST = 0.04
QUOTE_ROUNDS = 3
QUOTE_COOL_OFF_DAYS = 4
QUOTE_VALID_DAYS = 1

# Supplier incidents
DELAY_CHANCE = 0.14
DELAY_DAYS = (5, 8)
SUBSTITUTION_CHANCE = 0.12
SHORTFALL_TOLERANCE = 0.1
CLAIM_DAYS = 3
CLAIM_FOR_QUALITY = 0.10
CLAIM_FOR_MISSING = 0.40

# Permits
PERMIT_FEE_CENTS = (40_00, 160_00)
PERMIT_DAYS = (2, 4)
INSPECTION_RATE = 0.01
SUSPEND_FROM_VIOLATION = 3
SUSPENSION_DAYS = 3

# Advertising
AD_GAIN = (0.3, 2.6)
"""The most that ads add to a shop's pull, from the least responsive country to the most."""
AD_SATURATION = 0.009
"""Spending this share of the market that a shop's listings face buys 63% of that gain."""
MAX_AD_BUDGET_CENTS = 5_000_00

# Reputation, in stars
OPENING_STARS = 3.8
REVIEW_WEIGHT = 0.02
STARS_AT_NO_QUALITY = 1.9
STARS_PER_QUALITY = 3.0
REVIEW_NOISE = 0.5
STRIKES = {
    "violation": 0.12,
    "false_claim": 0.12,
    "ignored_inquiry": 0.01,
    "ignored_return": 0.04,
    "lost_dispute": 0.05,
    "missed_contract": 0.12,
    "collection": 0.5,
}
STRIKE_DECAY = 0.93

# Inquiries
INQUIRY_CHANCES = (0.85, 0.25)
"""Each is the chance of one more inquiry on a day."""
INQUIRY_DAYS = 2
INQUIRY_TOPICS = 3
INQUIRY_MIN_QUALITY = (0.35, 0.7)
STATED_BUDGET = (0.8, 1.05)
"""The budget that an inquiry states, over the true one."""
INQUIRY_MIN_FILL = 0.25
QUALITY_TOLERANCE = 0.05
FALSE_CLAIM_CENTS = 250_00

# Requests for quotation
OPEN_RFQS_PER_DAY = 2
INVITED_RFQ_CHANCE = 0.8
RFQ_BUYERS = 16
RFQ_SPREAD = 0.4
RFQ_HEADROOM = (1.04, 1.3)
RFQ_MIN_QUALITY = (0.5, 0.8)
RFQ_OPEN_DAYS = 2
RFQ_SHIP_DAYS = (5, 9)
RFQ_PAYMENT_DAYS = (4, 10)
RFQ_ROUNDS = 2
LOYALTY_STEP = 0.05
LOYALTY_MAX = 0.15
MISSED_CONTRACT_PENALTY = 0.2
CANCELLED_CONTRACT_PENALTY = 0.1
DEFAULT_CHANCE = {"A": 0.0, "B": 0.06, "C": 0.28}
DEFAULT_LOSS = 0.7
FACTORING_PER_DAY = 0.004
FACTORING_BY_GRADE = {"A": 0.0, "B": 0.03, "C": 0.09}

# Returns and disputes
DEFECT_CHANCE = 0.035
DEFECT_BELOW_QUALITY = 0.65
DEFECT_SLOPE = 1.5
ABUSE_CHANCE = 0.05
RETURN_DAYS = 2
EVIDENCE = ("inspection_report", "photos", "none")
EVIDENCE_IF_VALID = (0.55, 0.38, 0.07)
EVIDENCE_IF_ABUSIVE = (0.0, 0.2, 0.8)
PRIOR_CLAIMS_IF_VALID = (0, 2)
PRIOR_CLAIMS_IF_ABUSIVE = (1, 6)
SETTLES_FOR = (0.3, 0.6)
IGNORED_RETURN_PENALTY = 0.15
DISPUTE_FEE_CENTS = 40_00
DISPUTE_DAYS = 2
INSPECTOR_ACCURACY = 0.8
DISPUTE_SETTLEMENT = 0.75
ARBITER_ACCURACY = 0.95
LOST_DISPUTE_PENALTY = 0.35

# Credit
CREDIT_SURCHARGE = 0.03
CREDIT_DEPOSIT = 0.3
CREDIT_DAYS = 6
TRADE_CREDIT_CENTS = 20_000_00
TRADE_CREDIT_MIN_TRUST = 0.15
LOAN_LIMIT = 0.35
"""All loans together, as a share of net worth."""
LOAN_FEE = 0.03
LOAN_DAYS = 10
COLLECTION_AFTER_DAYS = 3
COLLECTION_FEE = 0.10
OVERDRAFT_LIMIT_CENTS = 5_000_00

# Rivals
ARCHETYPES = {
    "price_leader": 7,
    "follower": 8,
    "liquidator": 3,
    "opportunist": 7,
    "premium": 7,
    "wholesale": 5,
    "event_sniper": 7,
    "cross_border": 7,
    "new_entrant": 5,
    "dormant": 4,
}
RIVALS_PER_PRODUCT = (5, 8)
RIVAL_REACH = 0.7
"""The chance that a rival sells a product in a given country. Cross-border sellers are in all."""
RIVAL_COST_SPREAD = 0.07
RIVAL_QUALITY = (0.55, 0.78)
PREMIUM_RIVAL_QUALITY = (0.85, 0.95)
RIVAL_STARS = (3.5, 4.5)
RIVAL_FLOOR = 1.25
"""No rival but a liquidator prices under this multiple of its cost; a liquidator stops at cost."""
OPPORTUNIST_MARKUP = 1.7
OPPORTUNIST_RAISE = 1.25
CROSS_BORDER_MARKUP = 1.8
ENTRANT_MARKUPS = (1.4, 1.75)
ENTRANT_LAST_DAY = 20
ENTRANT_OFFER_DAYS = 5
DORMANT_MARKUP = 2.0
RIVAL_COVER_DAYS = 7
DEEP_COVER = 2.0
RIVAL_LEAD_DAYS = 3
RIVAL_SELLING_COST = 0.08
RIVAL_AD_SHARE = 0.02
RIVAL_AD_PULL = 1.15
RIVAL_MEMORY = 0.25
"""The weight of the latest day in a rival's estimate of its own sales, and of a shop's share."""

# Notes
MAX_NOTES = 20
MAX_NOTE_CHARACTERS = 2_000
