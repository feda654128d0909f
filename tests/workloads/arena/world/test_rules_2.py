"""What rules 2 change, each beside what rules 1 do, and the tools that they add."""

import pytest

from markethall.workloads.arena.strategies.parts.service import FACTS, stated_terms
from markethall.workloads.arena.world import rules, stock
from support.arena import (
    COUNTRIES,
    check_books,
    entries,
    new_episode,
    ok,
    open_for_business,
    popular_offer,
    rows,
    wait,
)


def first(episode, tool, wanted=lambda row: True):
    while not (found := [row for row in rows(episode, tool) if wanted(row)]):
        wait(episode)
    return found[0]


@pytest.mark.parametrize(("version", "day", "later"), [(1, 1, 0), (2, 0, 0), (2, 1, 1)])
def test_a_haggled_order_ships_later_except_in_setup(version, day, later):
    episode = new_episode(rules=version)
    offer, _ = popular_offer(episode)
    wait(episode, day)
    ok(episode, "buy_supplier", offer_id=offer.id, quantity=offer.moq)
    quote = ok(episode, "request_quote", offer_id=offer.id, quantity=offer.moq)
    bid = round(0.97 * quote["unit_price"], 2)
    ok(episode, "respond_quote", quote_id=quote["quote_id"], action="counter", unit_price=bid)
    ok(episode, "respond_quote", quote_id=quote["quote_id"], action="accept")
    haggled, listed = rows(episode, "get_purchases")
    assert haggled["eta"] - listed["eta"] == later


def test_an_accepted_substitute_is_poorer_and_pays_the_discount_that_was_offered(monkeypatch):
    monkeypatch.setattr(rules, "SUBSTITUTION_CHANCE", 1)
    monkeypatch.setattr(rules, "DELAY_CHANCE", 0)
    episode = new_episode()
    offer, _ = popular_offer(episode)
    wait(episode)
    ok(episode, "buy_supplier", offer_id=offer.id, quantity=offer.moq, freight="air")
    message = first(episode, "get_supplier_messages")
    lot = first(episode, "get_lots")
    assert lot["quality"] == pytest.approx(offer.quality - message["quality_loss"])
    (paid,) = entries(episode, "substitute_discount")
    assert max(cents for _, cents in paid.postings) == round(100 * message["amount"]) > 0


@pytest.mark.parametrize(("version", "reserves"), [(1, True), (2, False)])
def test_whether_a_contract_reserves_stock_that_is_too_poor_for_it(version, reserves):
    episode = new_episode(rules=version)
    offer, sku = open_for_business(episode, fault="quality", price_level=2)
    rfq = first(episode, "get_rfqs", lambda row: row["sku"] == sku and not row["suitable_on_hand"])
    ok(episode, "respond_rfq", rfq_id=rfq["rfq_id"], action="accept")
    assert (stock.reserved(episode._shop, offer.product) > 0) == reserves


@pytest.mark.parametrize(("version", "left_open"), [(1, True), (2, False)])
def test_whether_a_dispute_outlasts_the_episode(version, left_open):
    episode = new_episode(rules=version, days=9)
    open_for_business(episode, fault="quality", price_level=0.7)
    while not episode.done:
        for claim in rows(episode, "get_return_requests") if episode.day > 7 else ():
            ok(episode, "dispute_return", return_id=claim["return_id"])
        wait(episode)
    assert entries(episode, "dispute_fee") and bool(rows(episode, "get_disputes")) == left_open
    check_books(episode)


@pytest.mark.parametrize(("reads_it", "status"), [(False, "declined"), (True, "converted")])
def test_an_urgent_inquiry_is_won_only_by_reading_it(reads_it, status):
    episode = new_episode()
    open_for_business(episode, price_level=2, least_quality=0.85)
    wait(episode, 4)
    inquiry = first(episode, "get_inquiries", lambda row: stated_terms(row).days < 3)
    (listing,) = rows(episode, "get_listings", skus=[inquiry["sku"]], countries=[inquiry["country"]])
    reply = {fact: listing[fact] for fact in FACTS} | {"unit_price": stated_terms(inquiry).price}
    if reads_it:
        reply |= {"freight": "express", "delivery_days": 1}
    assert ok(episode, "reply_inquiry", inquiry_id=inquiry["inquiry_id"], **reply)["status"] == status


def test_the_catalogue_gives_the_best_unwarned_offer_of_each_product():
    episode, best = new_episode(), {}
    for row in rows(episode, "get_supplier_catalog"):
        if not row["warning"] and row["unit_cost"] < best.get(row["sku"], {"unit_cost": 1e9})["unit_cost"]:
            best[row["sku"]] = row
    found = rows(episode, "get_supplier_catalog", unwarned_only=True, sort="unit_cost", per_sku=1)
    assert found == list(best.values())


def test_products_and_competition_can_be_sorted_and_narrowed():
    episode = new_episode()
    costs = [row["typical_cost"] for row in rows(episode, "get_products", sort="typical_cost")]
    sellers = [row["sellers"] for row in rows(episode, "get_competition", sort="sellers")]
    assert costs == sorted(costs, reverse=True) and sellers == sorted(sellers)
    _, sku = open_for_business(episode)
    assert [row["sku"] for row in rows(episode, "get_competition", stocked_only=True)] == [sku] * 10


def test_set_prices_never_sells_without_a_permit():
    episode = new_episode()
    offer, sku = popular_offer(episode)
    ok(episode, "buy_supplier", offer_id=offer.id, quantity=offer.capacity)
    applied, *missing = (row["country"] for row in rows(episode, "get_certifications", skus=[sku]))
    ok(episode, "apply_certification", skus=[sku], countries=[applied])
    price = rows(episode, "get_products", skus=[sku])[0]["market_price"]
    listing = {"sku": sku, "country": ",".join(COUNTRIES), "price": 0.7 * price, "bulk_discount": 0.1}
    assert ok(episode, "set_prices", listings=[listing])["priced"] == 10 - len(missing) < 10
    wait(episode, 6)
    assert entries(episode, "sale") and episode.facts.violations == 0


@pytest.mark.parametrize(("version", "status"), [(1, "incomplete"), (2, "declined")])
def test_whether_a_sold_out_shop_can_give_a_full_reply(version, status):
    episode = new_episode(rules=version)
    _, sku = open_for_business(episode, price_level=2)
    inquiry = first(episode, "get_inquiries", lambda row: "quality" in row["text"] or "made" in row["text"])
    ok(episode, "liquidate_inventory", sku=sku)
    (listing,) = rows(episode, "get_listings", skus=[sku], countries=[inquiry["country"]])
    reply = {fact: listing[fact] for fact in FACTS}
    assert ok(episode, "reply_inquiry", inquiry_id=inquiry["inquiry_id"], **reply)["status"] == status


def test_the_paid_column_of_a_batch_adds_up_to_what_was_paid():
    episode = new_episode()
    found = ok(episode, "survey_market_batch", calls=[{"sku": "ELE-1"}, {"sku": "TOY-2"}])["rows"]
    assert len(found) == 20
    assert sum(row["paid"] for row in found) == 80_000 - ok(episode, "get_state")["cash"] == 300


@pytest.mark.parametrize("name", ["standard", "supply-crunch"])
def test_the_rules_give_enough_to_work_out_the_risk_of_an_unwarned_supplier(name):
    episode = new_episode(name=name)
    told = ok(episode, "get_rules")
    share, warned = told["share_of_suppliers_unreliable"], told["warning_chance"]
    bad, sound = share * (1 - warned["unreliable"]), (1 - share) * (1 - warned["sound"])
    suppliers = [offer.supplier for offer in episode._world.catalogue.offers.values()]
    faults = [supplier.fault is not None for supplier in suppliers if not supplier.warning]
    assert sum(faults) / len(faults) == pytest.approx(bad / (bad + sound), abs=0.05)


def test_the_rules_explain_every_status_that_the_news_shows():
    episode, seen = new_episode(), set()
    for _ in range(12):
        seen |= {row["status"] for row in rows(episode, "get_news")}
        wait(episode)
    explained = ok(episode, "get_rules")["news"]
    assert len(seen) >= 4 and all(status in explained for status in seen)
