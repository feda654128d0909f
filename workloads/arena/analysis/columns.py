"""How the arena's figures are shown in tables."""

from markethall.results.summary import Column

DOLLARS = "$,.0f"
DOLLARS_AND_CENTS = "$,.2f"

SKILL_COLUMNS = {
    "capital_deployment": Column("Deployed", ".0%"),
    "inventory_turnover": Column("Turnover", ".1f"),
    "capital_turns": Column("Capital turns", ".1f"),
    "order_margin": Column("Margin", ".0%"),
    "sell_through": Column("Sell-through", ".0%"),
    "buyer_conversion": Column("Conversion", ".0%"),
    "reply_accuracy": Column("True replies", ".0%"),
    "rfq_win_rate": Column("RFQs won", ".0%"),
    "compliance": Column("Compliance", ".0%"),
    "ad_return": Column("Ad return", ".1f"),
    "failed_calls": Column("Failed calls", ".0%"),
    "skus_sold": Column("SKUs", ".0f"),
}
