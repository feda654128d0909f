import numpy as np
import pytest

from markethall.workloads.arena.world import market, rules
from markethall.workloads.arena.world.ledger import Account
from markethall.workloads.arena.world.records import Listing
from support.arena import (
    COUNTRIES,
    check_books,
    entries,
    new_episode,
    ok,
    open_for_business,
    popular_offer,
    posted,
    rows,
    wait,
)


def until(episode, tool, wanted=lambda row: True):
    while not (found := [row for row in rows(episode, tool) if wanted(row)]):
        wait(episode)
    return found[0]


def revenue(days=6, prepare=lambda episode: None, **shop):
    episode = new_episode(days=days)
    open_for_business(episode, **shop)
    prepare(episode)
    episode.finish()
    return episode.facts.revenue_cents


def test_the_world_has_the_papers_dimensions():
    episode = new_episode()
    offers = rows(episode, "get_supplier_catalog")
    assert len(offers) == 965
    assert len({offer["sku"] for offer in offers}) == 135
    assert len({offer["supplier_id"] for offer in offers}) == 831
    assert len(np.unique(episode._world.rivals.owner)) == sum(rules.ARCHETYPES.values()) == 60
    assert len(rules.ARCHETYPES) == 10
    assert [round(count / 0.6) for _, count in rules.RIVAL_TIERS] == [45, 30, 18, 5, 2]


def test_buyers_answer_to_price_and_pay_no_absurd_one():
    assert revenue(days=3) > revenue(days=3, price_level=1.6)
    assert revenue(price_level=10) == 0


@pytest.mark.parametrize("ladders", [[()], [(), ((5, 0.1),), ((2, 0.0), (5, 0.25), (6, 0.5), (9, 0.9))]])
def test_buyers_weigh_the_price_that_they_would_be_charged(ladders):
    listings = [Listing(0, 0, price, 0, tiers=tiers) for tiers in ladders for price in (1, 5, 25, 1999)]
    sizes = np.arange(1.0, 11)[:, None] * np.ones(len(listings))
    charged = [[listing.price_for(size) for listing in listings] for size in range(1, 11)]
    assert market._prices(listings, sizes).tolist() == charged


@pytest.mark.usefixtures("uncached_worlds")
def test_ads_add_sales_and_saturate(monkeypatch):
    # Orders are whole, so a small market can hide a change in share.
    monkeypatch.setattr(rules, "MARKET_CENTS", 4 * rules.MARKET_CENTS)

    def with_budget(dollars):
        return revenue(
            4,
            lambda episode: ok(episode, "set_ad_budget", countries=COUNTRIES, daily_budget=dollars),
            price_level=1.2,
        )

    assert with_budget(0) < with_budget(800) == pytest.approx(with_budget(1_400), rel=0.02)


def test_searches_foretell_demand():
    demand = new_episode()._world.demand
    searched = np.log(np.median([demand.searches(day).sum(1) for day in (9, 10, 11)], axis=0))
    behind, ahead = (np.corrcoef(searched, np.log(demand.on(day).spend.sum(1)))[0, 1] for day in (6, 14))
    assert ahead > max(behind, 0.7)


def test_a_true_surge_lifts_demand_and_a_false_one_leaves_a_glut():
    world = new_episode(days=90)._world
    lifts = {True: [], False: []}
    for story in (story for story in world.news.published(80) if story.kind == "demand_surge"):
        cells = np.ix_(world.catalogue.categories == story.category, story.countries)
        before, during = (world.demand.on(day).spend[cells].sum() for day in (story.start - 1, story.start))
        lifts[story.true].append(during / before)
    assert np.median(lifts[True]) > 2 and np.median(lifts[False]) < 0.8


def test_a_tariff_step_is_announced_and_then_charged():
    episode = new_episode(name="trade-war")
    while not (steps := ok(episode, "get_tariff_schedule")["announced"]):
        wait(episode)
    step = steps[0]
    wait(episode, step["day"] - episode.day - 1)
    before = rows(episode, "get_tariffs", category="toys", origin=step["origin"])[0][step["country"]]
    wait(episode)
    after = rows(episode, "get_tariffs", category="toys", origin=step["origin"])[0][step["country"]]
    assert before < step["surcharge"] <= after


def test_a_route_keeps_other_origins_from_shipping():
    def pin(origin):
        return lambda episode: ok(
            episode, "set_route", skus=rows(episode, "get_listings")[0]["sku"], origin=origin
        )

    assert revenue(prepare=pin("MX"), origin="CN") == 0 < revenue(prepare=pin("CN"), origin="CN")


def test_an_audit_foretells_the_short_delivery_that_a_claim_partly_repays():
    episode = new_episode()
    offer, _ = popular_offer(episode, fault="fraud")
    audit = ok(episode, "audit_supplier", supplier_id=offer.supplier.id)
    assert not audit["as_advertised"]
    assert ok(episode, "audit_supplier", supplier_id=offer.supplier.id)["paid"] == 0
    ok(episode, "buy_supplier", offer_id=offer.id, quantity=offer.capacity)
    wait(episode)
    (lot,), (truth,) = (
        rows(episode, "get_lots"),
        [row for row in audit["rows"] if row["offer_id"] == offer.id],
    )
    assert lot["quality"] == truth["quality"] < offer.quality
    assert lot["units"] / offer.capacity == pytest.approx(truth["fill_rate"], abs=0.01)
    ok(episode, "respond_supplier_message", message_id="M1", action="claim")
    assert (
        "no longer open"
        in episode.call("respond_supplier_message", {"message_id": "M1", "action": "claim"})["error"]
    )
    assert 0 < entries(episode, "supplier_claim")[0].worth < -entries(episode, "short_delivery")[0].worth


@pytest.mark.parametrize(
    ("chance", "action"), [("DELAY_CHANCE", "expedite"), ("SUBSTITUTION_CHANCE", "reject")]
)
def test_answering_a_suppliers_message_undoes_the_harm(monkeypatch, chance, action):
    for name in ("DELAY_CHANCE", "SUBSTITUTION_CHANCE"):
        monkeypatch.setattr(rules, name, name == chance)

    def lot(answer):
        episode = new_episode()
        wait(episode)
        offer, _ = popular_offer(episode)
        ok(episode, "buy_supplier", offer_id=offer.id, quantity=offer.moq, freight="air")
        wait(episode)
        if answer:
            ok(episode, "respond_supplier_message", message_id="M1", action=action)
        return until(episode, "get_lots")

    answered, ignored = lot(True), lot(False)
    assert (
        answered["arrived"] < ignored["arrived"]
        if action == "expedite"
        else answered["quality"] > ignored["quality"]
    )


def test_haggling_lowers_the_price_and_an_insult_ends_the_talks():
    episode = new_episode()
    offer, _ = popular_offer(episode)
    order = {"offer_id": offer.id, "quantity": offer.moq}
    bid = round(ok(episode, "request_quote", **order)["unit_price"] * 0.99, 2)
    assert ok(episode, "respond_quote", quote_id="Q1", action="counter", unit_price=bid)["answer"] == "agreed"
    wishful = {"quote_id": "Q1", "action": "accept", "unit_price": bid / 2}
    assert "To bid another price, counter" in episode.call("respond_quote", wishful)["error"]
    assert ok(episode, "respond_quote", quote_id="Q1", action="accept")["unit_cost"] == bid
    assert "once a day" in episode.call("request_quote", order)["error"]
    wait(episode)
    ok(episode, "request_quote", **order)
    assert (
        ok(episode, "respond_quote", quote_id="Q2", action="counter", unit_price=bid / 2)["answer"]
        == "walked_away"
    )
    assert "will not quote until" in episode.call("request_quote", order)["error"]


def test_a_basket_is_bought_whole_or_not_at_all():
    episode = new_episode()
    offer, _ = popular_offer(episode)
    line = {"offer_id": offer.id, "quantity": offer.capacity}
    assert "in stock today" in episode.call("buy_basket", {"lines": [line, line]})["error"]
    assert episode.net_worth_cents == 80_000_00


def test_replies_are_checked_against_the_shops_true_state():
    outcomes = {}
    for style in ("true", "boastful", "silent"):
        episode = new_episode(days=6)
        open_for_business(episode, price_level=1.05)
        while not episode.done:
            for asked in rows(episode, "get_inquiries"):
                (facts,) = rows(episode, "get_listings", skus=asked["sku"], countries=asked["country"])
                claims = {
                    key: facts[key]
                    for key in ("units_available", "delivery_days", "certified", "quality", "origin")
                }
                claims = {"true": claims, "boastful": claims | {"delivery_days": 1}, "silent": {}}[style]
                ok(episode, "reply_inquiry", inquiry_id=asked["inquiry_id"], **claims)
            wait(episode)
        outcomes[style] = {outcome for outcome, count in episode.facts.inquiries.items() if count}
    assert outcomes["true"] - {"declined"} == {"converted"}
    assert (outcomes["boastful"], outcomes["silent"]) == ({"false"}, {"incomplete"})


def test_a_contract_ships_on_account_and_can_be_factored():
    episode = new_episode()
    open_for_business(episode, price_level=2, least_quality=0.85)
    rfq = until(
        episode, "get_rfqs", lambda r: r["suitable_on_hand"] >= r["quantity"] and r["permit"] != "pending"
    )
    assert ok(episode, "respond_rfq", rfq_id=rfq["rfq_id"], action="accept")["status"] == "signed"
    wait(episode)
    (owed,) = rows(episode, "get_receivables")
    assert owed["amount"] == pytest.approx(rfq["quantity"] * rfq["unit_price"])
    raised = ok(episode, "factor_ar", order_id=owed["order_id"])["raised"]
    assert raised == pytest.approx(owed["amount"] * (1 - owed["factoring_rate"]), abs=0.01)
    assert [buyer["buyer_id"] for buyer in rows(episode, "get_buyers") if buyer["loyalty_premium"]] == [
        rfq["buyer_id"]
    ]
    check_books(episode)


def test_a_missed_contract_costs_a_penalty_and_stars():
    episode = new_episode()
    rfq = until(episode, "get_rfqs")
    ok(episode, "respond_rfq", rfq_id=rfq["rfq_id"], action="accept")
    wait(episode, rfq["ship_by"] - episode.day + 1)
    penalty = posted(entries(episode, "broken_contract")[0], Account.PENALTIES) / 100
    assert penalty == pytest.approx(
        rfq["quantity"] * rfq["unit_price"] * rules.MISSED_CONTRACT_PENALTY, abs=0.01
    )
    assert ok(episode, "get_state")["stars"] < rules.OPENING_STARS


def test_poor_goods_come_back_and_ignoring_or_disputing_true_claims_costs_more_than_refunding():
    def worth(tool, **arguments):
        episode = new_episode(days=12)
        open_for_business(episode, fault="quality", origin="CN", price_level=0.8)
        while not episode.done:
            for request in rows(episode, "get_return_requests") if tool else ():
                ok(episode, tool, return_id=request["return_id"], **arguments)
            ok(episode, "claim_rebates")
            wait(episode)
        refunded, rebated = (
            {entry.refs.order for entry in entries(episode, kind)} for kind in ("refund", "rebate")
        )
        assert refunded and rebated and not refunded & rebated
        assert episode.run_off_net_worth_cents <= episode.net_worth_cents
        return episode.run_off_net_worth_cents

    assert worth("respond_to_return", action="partial", share=rules.SETTLES_FOR[1]) > max(
        worth(None), worth("dispute_return")
    )


def test_an_unpaid_invoice_stops_all_buying_then_goes_to_collection():
    episode = new_episode()
    offer, _ = open_for_business(episode)
    order = {"offer_id": offer.id, "quantity": offer.moq}
    ok(episode, "set_autopay", enabled=False)
    wait(episode, 8)
    owed = ok(episode, "buy_supplier", **order, payment="credit")["owed"]
    wait(episode, rules.CREDIT_DAYS + 1)
    assert "P2 is overdue" in episode.call("buy_supplier", order)["error"]
    wait(episode, rules.COLLECTION_AFTER_DAYS)
    assert posted(entries(episode, "interest")[0], Account.FINANCING) == round(owed * 100 * 0.001)
    assert not rows(episode, "get_payables") and entries(episode, "collection_fee")
    assert "cut you off" in episode.call("buy_supplier", order)["error"]
    assert "withdrawn" in episode.call("borrow", {"amount": 1})["error"]


def test_borrowing_has_a_limit():
    episode = new_episode()
    ok(episode, "borrow", amount=80_000 * rules.LOAN_LIMIT)
    assert "You can borrow $0.00 more" in episode.call("borrow", {"amount": 1})["error"]


def test_a_shop_that_cannot_pay_is_sold_up_and_closed():
    episode = new_episode()
    open_for_business(episode, price_level=5)
    ok(episode, "set_ad_budget", countries=COUNTRIES, daily_budget=rules.MAX_AD_BUDGET_CENTS / 100)
    wait(episode, 8)
    assert entries(episode, "liquidation")[0].cause == "forced_sale" and entries(
        episode, "overdraft_interest"
    )
    assert ok(episode, "get_state")["phase"] == "bankrupt"
    assert "bankrupt" in episode.call("borrow", {"amount": 1})["error"]
    worth = episode.net_worth_cents
    episode.finish()
    assert episode.net_worth_cents == worth < 0 and episode.facts.bankrupt


def test_rivals_stay_within_their_means_and_sometimes_run_out():
    episode = new_episode()
    rivals, short = episode._world.rivals, 0
    while not episode.done:
        wait(episode)
        assert rivals.cash.min() >= 0 and rivals.stock.min() >= 0
        short += (rivals.readiness[:, :5] < 1).sum()
    assert 0 < short < 30 * 135 * 5 / 4


def test_only_learning_rivals_respond_and_only_to_real_sales():
    def prices(learning, stocked):
        episode = new_episode(days=6, learning_rivals=learning)
        _, sku = open_for_business(episode, price_level=0.7)
        if not stocked:
            ok(episode, "cancel_purchase", purchase_id="P1")
        episode.finish()
        return sum(row["lowest"] or 0 for row in rows(episode, "get_competition", skus=[sku]))

    assert prices(learning=True, stocked=False) == prices(learning=False, stocked=False)
    assert prices(learning=True, stocked=True) < prices(learning=False, stocked=True)


def test_two_shops_share_one_market():
    def first_shops_sales(shops):
        episode = new_episode(days=8)
        supply = episode._world.supply
        for n in range(shops):
            if n:
                episode._shop = episode._world.open_shop()
                supply._taken.clear()
            open_for_business(episode, price_level=1.1 - 0.4 * n)
        episode.finish()
        return -episode._world.shops[0].ledger.balances[Account.SALES]

    assert 0 < first_shops_sales(2) < first_shops_sales(1)
