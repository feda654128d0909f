"""The paper's formulas, each with figures that can be checked by hand."""

import numpy as np
import pytest

from markethall.workloads.arena.play.episode import Episode, Scenario
from markethall.workloads.arena.world import compliance, finance, rules, sales
from markethall.workloads.arena.world.ledger import Account, Ledger
from markethall.workloads.arena.world.rivals import archetype_prices
from support.arena import entries, new_episode, ok, open_for_business, posted, rows, wait


def test_the_score():
    ledger = Ledger()
    balances = {
        Account.CASH: 10_000_00,
        Account.ESCROW: 20_000_00,
        Account.RECEIVABLES: 5_000_00,
        Account.INVENTORY: 40_000_00,
        Account.PAYABLES: -3_000_00,
        Account.LOANS: -7_000_00,
        Account.CAPITAL: -65_000_00,
    }
    ledger.post(0, "example", "example", tuple(balances.items()))
    assert ledger.net_worth_cents == (10_000 + 19_400 + 4_850 + 34_000 - 3_000 - 7_000) * 100


@pytest.mark.parametrize(
    ("order", "violation", "fine"),
    [
        (100, 1, 500),
        (100, 2, 1_000),
        (100, 3, 1_500),
        (100, 4, 2_000),
        (100, 5, 2_500),
        (100, 6, 2_500),
        (3_333, 1, 500),
        (10_000, 1, 1_500),
        (10_000, 3, 4_500),
        (10_000, 9, 7_500),
    ],
)
def test_each_fine(order, violation, fine):
    assert compliance.fine(order * 100, violation) == fine * 100


def test_34_small_orders_without_a_permit_cost_the_whole_capital():
    assert sum(compliance.fine(100_00, k) for k in range(1, 35)) == 80_000_00


def test_a_loan_compounds_daily_and_costs_two_and_a_half_times_as_much_overdue():
    episode = new_episode()
    ok(episode, "set_autopay", enabled=False)
    wait(episode)
    due = ok(episode, "borrow", amount=10_000)["due"]
    wait(episode, due + 1)
    interest = [posted(entry, Account.FINANCING) for entry in entries(episode, "interest")]
    assert interest[:3] == [15_00, 15_02, 15_05]
    assert 10_000_00 + sum(interest[:-1]) == pytest.approx(10_000_00 * 1.0015**due, abs=3)
    assert interest[-1] == round((10_000_00 + sum(interest[:-1])) * 0.00375)


def test_a_late_invoice_bears_simple_interest_up_to_30_percent():
    charged = []
    for _ in range(400):
        charged.append(finance.late_interest(5_000_00, 5_000_00 + sum(charged), sum(charged)))
    assert charged == [5_00] * 300 + [0] * 100


@pytest.mark.parametrize(
    ("days", "grade", "rate"), [(1, "A", 0.05), (6, "A", 0.07), (6, "B", 0.10), (30, "C", 0.18)]
)
def test_factoring_costs_5_to_18_percent(days, grade, rate):
    assert finance.factoring_rate(days, grade) == pytest.approx(rate)


def test_commission_falls_from_12_to_5_percent():
    rates = [sales.commission_rate(dollars * 100) for dollars in range(0, 1_000_000, 5_000)]
    assert (rates[0], rates[-1]) == (0.12, 0.05)
    assert rates == sorted(rates, reverse=True)


@pytest.fixture
def kettles(uncached_worlds):
    """One product, bought for $10.40: $10 at January's factory prices in China."""
    offer = {
        "product": "Kettle",
        "category": "appliances",
        "supplier": "Acme",
        "unit_cost": 10,
        "weight_kg": 2,
    }
    scenario = Scenario(
        name="kettles",
        unreliable_suppliers=0,
        demand_scale=10,
        catalogue=[offer | {"moq": 500, "stock": 500}],
    )
    episode = Episode(scenario, 1)
    episode._world.permits.needed[0] = [compliance.Permit(50_00, 1)] * 10
    return episode


def test_landed_cost(kettles):
    (estimate,) = rows(kettles, "estimate_landed_cost", offer_id="O1", price=25, countries=["DE"])
    assert estimate == {
        "country": "DE",
        "price": 25,
        "goods": 10.40,
        "freight": 2.90,  # 2 kg at $0.25 in and $1.20 out
        "tariff": 0.66,  # 2.63% of $25
        "compliance": 0.25,
        "commission": 3.00,
        "landed_cost": 17.21,
        "margin": 7.79,
        "permit": "missing",
    }


def test_a_sale_is_booked_as_estimated_and_earns_a_9_percent_rebate_once_delivered(kettles):
    assert ok(kettles, "buy_supplier", offer_id="O1", quantity=500)["paid"] == 5_200 + 250
    ok(kettles, "apply_certification", skus=["APP-1"], countries=["DE"])
    ok(kettles, "list_product_on", listings=[{"sku": "APP-1", "country": "DE", "price": 20}])
    while not entries(kettles, "sale"):
        wait(kettles)
    sale = entries(kettles, "sale")[0]
    units = -posted(sale, Account.SALES) // 20_00
    costs = {
        Account.FREIGHT: 2_40 * units,
        Account.TARIFFS: round(52.6 * units),
        Account.COMPLIANCE: 20 * units,
        Account.COMMISSION: 2_40 * units,
    }
    assert dict(sale.postings) == costs | {
        Account.SALES: -20_00 * units,
        Account.ESCROW: 20_00 * units - sum(costs.values()),
        Account.GOODS: 10_40 * units,
        Account.INVENTORY: -10_40 * units,
    }
    assert kettles.calls[sale.cause].tool == "list_product_on" and sale.refs.purchase == "P1"
    assert ok(kettles, "claim_rebates")["claimed"] == 0
    wait(kettles, 8)
    delivered = [order["quantity"] for order in rows(kettles, "get_orders") if order["status"] == "delivered"]
    assert delivered
    assert ok(kettles, "claim_rebates")["claimed"] == sum(10_40 * n * 9 // 100 for n in delivered) / 100
    assert ok(kettles, "claim_rebates")["claimed"] == 0


def test_overhead_and_liquidation(kettles):
    ok(kettles, "buy_supplier", offer_id="O1", quantity=500)
    assert kettles.net_worth_cents == 80_000_00 - 250_00 - 780_00  # freight, and 15% of $5,200
    wait(kettles, 2)
    assert kettles.net_worth_cents == 78_970_00 - 200_00 - 26_00
    assert ok(kettles, "liquidate_inventory", sku="APP-1")["raised"] == 4_420
    assert kettles.net_worth_cents == 78_744_00


def test_sales_without_a_permit_go_through_are_fined_and_end_in_suspension():
    episode = new_episode()
    open_for_business(episode, permits=False)
    wait(episode, 2)
    while ok(episode, "get_compliance_status")["violations"] < rules.SUSPEND_FROM_VIOLATION:
        wait(episode)
    values = {order["order_id"]: order["value"] for order in rows(episode, "get_orders")}
    for k, fine in enumerate(entries(episode, "fine"), 1):
        assert posted(fine, Account.FINES) == round(max(500, 0.15 * values[fine.refs.order]) * 100) * min(
            k, 5
        )
    barred, today = ok(episode, "get_compliance_status")["suspended_until"], episode.day
    wait(episode)
    assert barred and not [
        order for order in rows(episode, "get_orders", since_day=today) if order["country"] in barred
    ]


@pytest.mark.parametrize(
    ("archetype", "usually", "at_a_peak"),
    [
        ("price_leader", 19.0, 18.4),
        ("follower", 15.3, 15.3),
        ("liquidator", 15.6, 15.6),
        ("premium", 30, 30),
        ("wholesale", 13, 13),
        ("event_sniper", 16.5, 25),
    ],
)
def test_rivals_prices_at_a_cost_of_10_a_median_of_20_and_a_cheapest_three_of_15(
    archetype, usually, at_a_peak
):
    peak = np.array([False, True])
    prices = archetype_prices(np.full(2, 10.0), np.full(2, 20.0), np.full(2, 15.0), peak, peak, peak)
    assert prices[archetype] == pytest.approx([usually, at_a_peak])
    assert prices["opportunist"][1] > prices["opportunist"][0]
