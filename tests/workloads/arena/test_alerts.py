"""A player is told what a day or a call cost, without having to hunt for it."""

import pytest

from markethall.workloads.arena.play.episode import Episode
from markethall.workloads.arena.tools.alerts import abridged
from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.scenario import Scenario
from support.arena import COUNTRIES, new_episode, ok, open_for_business, popular_offer, rows, scenario, wait


def with_tariffs(*surcharges, shocks=0):
    """Steps on goods from CN to DE, ten days apart."""
    data = scenario().model_dump()
    data["events"]["tariff_change"] = shocks
    data["tariffs"] = [
        {"day": 10 * i, "origin": "CN", "country": "DE", "surcharge": surcharge}
        for i, surcharge in enumerate(surcharges)
    ]
    return Episode(Scenario.model_validate(data), 1)


def until_a_return(episode):
    while not (found := rows(episode, "get_return_requests")):
        wait(episode)
    return found[0]


def test_closing_a_day_gives_its_profit_and_the_listings_that_lost_money():
    episode = with_tariffs(0.95)
    _, sku = open_for_business(episode, origin="CN", price_level=0.8)
    ok(episode, "delist", skus=[sku], countries=["US", "CN", "JP", "GB"])
    wait(episode)
    named = set()
    for day in range(1, 9):
        report = ok(episode, "end_round")
        orders = rows(episode, "get_orders", since_day=day)
        assert report["order_profit"] == pytest.approx(sum(order["profit"] for order in orders))
        losing = {f"{sku}/{order['country']}" for order in orders if order["profit"] < 0}
        assert set(report.get("sold_at_a_loss", ())) == losing
        named |= losing
    assert f"{sku}/DE" in named


@pytest.mark.parametrize(("origin", "told"), [("CN", [["CN to DE +0.30"], ["CN to DE -0.15"]]), ("VN", [])])
def test_a_change_of_duty_is_told_once_and_only_to_a_shop_with_such_stock(origin, told):
    episode = with_tariffs(0.1, 0.4, 0.25)
    open_for_business(episode, origin=origin, price_level=100)
    reports = [ok(episode, "end_round") for _ in range(25)]
    assert [report["duty_changes"] for report in reports if "duty_changes" in report] == told


def test_an_announced_step_gives_its_own_change_whatever_the_news_adds():
    episode, changes, with_news = with_tariffs(0.1, 0.4, 0.25, shocks=30), set(), False
    for _ in range(24):
        schedule = ok(episode, "get_tariff_schedule")
        changes |= {(step["surcharge"], step["change"]) for step in schedule["announced"]}
        (now,) = (row for row in schedule["in_force"] if (row["origin"], row["country"]) == ("CN", "DE"))
        with_news |= bool(schedule["announced"]) and now["surcharge"] not in (0.1, 0.4)
        wait(episode)
    assert with_news and changes == {(0.4, 0.3), (0.25, -0.15)}


def test_a_lot_that_arrives_below_its_advertised_quality_is_named():
    episode = new_episode()
    open_for_business(episode)
    offer, sku = open_for_business(episode, fault="quality")
    assert ok(episode, "end_round")["below_advertised"] == [f"P2 ({sku} quality {offer.true_quality})"]


def test_a_refused_offer_stays_on_show_until_its_refund_is_reported():
    episode = new_episode()
    open_for_business(episode, fault="quality", price_level=0.7)
    claim = until_a_return(episode)
    answer = ok(episode, "respond_to_return", return_id=claim["return_id"], action="partial", share=0)
    assert f"by day {claim['expires']}" in answer["answer"] and answer["cost"] == 0
    assert not claim["offer_refused"] and until_a_return(episode)["offer_refused"]
    wait(episode, claim["expires"] - episode.day)
    lists = ("get_inquiries", "get_return_requests", "get_supplier_messages")
    due = [row for tool in lists for row in rows(episode, tool) if row["expires"] == episode.day]
    assert ok(episode, "get_state")["waiting"]["replies_due_today"] == len(due)
    assert ok(episode, "end_round")["refunds"] == pytest.approx(sum(row.get("value", 0) for row in due))


def test_the_cost_of_a_lost_dispute_includes_its_penalty():
    episode, result = new_episode(), {}
    open_for_business(episode, fault="quality", price_level=0.7)
    while result.get("status") != "lost":
        claim = until_a_return(episode)
        ok(episode, "dispute_return", return_id=claim["return_id"])
        result = ok(episode, "resolve_dispute", return_id=claim["return_id"], action="arbitrate")
    assert result["refunded"] == claim["value"]
    assert result["cost"] == pytest.approx(claim["value"] * (1 + rules.LOST_DISPUTE_PENALTY), abs=0.01)


def test_a_debt_is_flagged_on_the_day_it_is_due():
    episode = new_episode()
    due = ok(episode, "borrow", amount=100)["due"]
    reports = [ok(episode, "end_round") for _ in range(due + 1)]
    assert [report["day"] for report in reports if "debts_due_today" in report["waiting"]] == [due]


@pytest.mark.parametrize(
    ("too_good", "days_short", "counted"), [(0, 0, True), (0.01, 0, False), (0, 1, False)]
)
def test_an_rfq_counts_incoming_stock_that_is_good_and_early_enough(too_good, days_short, counted):
    episode = new_episode()
    wait(episode)
    offer, _ = popular_offer(episode, fault="quality")
    eta = ok(episode, "buy_supplier", offer_id=offer.id, quantity=offer.moq)["eta"]
    rfq = episode._shop.rfqs["R1"]
    rfq.product, rfq.min_quality, rfq.ship_by = offer.product, offer.quality + too_good, eta - days_short
    assert rows(episode, "get_rfqs")[0]["suitable_incoming"] == offer.moq * counted


def test_one_line_lists_or_reprices_in_several_countries_or_in_none():
    episode = new_episode()
    ok(episode, "list_product_on", listings=[{"sku": "ELE-1", "country": ",".join(COUNTRIES), "price": 9}])
    ok(episode, "update_listing", listings=[{"sku": "ELE-1", "country": "DE, gb", "price": 8}])
    for tool in ("list_product_on", "update_listing"):
        refused = episode.call(tool, {"listings": [{"sku": "ELE-1", "country": "US,XX", "price": 1}]})
        assert "no country 'XX'" in refused["error"]
    prices = {row["country"]: row["price"] for row in rows(episode, "get_listings", skus="ELE-1,TOY-2")}
    assert prices == dict.fromkeys(COUNTRIES, 9) | {"DE": 8, "GB": 8}


def test_flags_narrow_to_the_suppliers_with_a_warning():
    episode = new_episode()
    warned = [row for row in rows(episode, "get_supplier_flags") if row["warning"]]
    assert warned and rows(episode, "get_supplier_flags", warned_only=True) == warned


def test_a_long_list_says_how_much_it_leaves_out():
    assert abridged("abcdefghijklmn") == [*"abcdefghijkl", "2 more"]
    assert abridged("abcdefghijkl") == [*"abcdefghijkl"]
