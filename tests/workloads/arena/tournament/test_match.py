"""Neither speed nor seat wins anything, and what shops contest is settled at the close."""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markethall.workloads.arena.play.episode import render
from markethall.workloads.arena.play.recording import Recording
from markethall.workloads.arena.tournament.replay import replay
from markethall.workloads.arena.tournament.settlement import equal_share
from markethall.workloads.arena.world.ledger import Account
from support.arena import Monkey, check_books, entries, ok, open_for_business, popular_offer, rows
from support.matches import close, new_match, play_match


def reckless_calls(seed, seats, days):
    """Each seat's calls by day. All buy the whole of the same offers, and then call tools at random."""
    match = new_match(seats, seed, days=days, messages=True)
    monkeys = [Monkey(seat, seed + seat.number) for seat in match.seats]
    while not match.world.done:
        for seat, monkey in zip(match.seats, monkeys, strict=True):
            serve_everyone(seat, monkey.random)
            for tool, arguments in (monkey.next_call() for _ in range(15)):
                seat.call(tool, arguments)
            seat.call("send_message", {"text": f"day {seat.day}"})
            seat.call("get_messages")
            seat.call("get_competition", {"skus": list(monkey.skus)})
        close(match)
    return match


def serve_everyone(seat, chance):
    for rfq in rows(seat, "get_rfqs"):
        price = round(rfq["unit_price"] * chance.choice([0.9, 1, 1]), 2)
        seat.call("respond_rfq", {"rfq_id": rfq["rfq_id"], "action": "counter", "unit_price": price})
    for inquiry in rows(seat, "get_inquiries"):
        reply(seat, inquiry, chance.choice([0.5, 0.6]))


def reply(seat, inquiry, price_level):
    for listing in rows(seat, "get_listings", skus=[inquiry["sku"]], countries=[inquiry["country"]]):
        facts = {fact: listing[fact] for fact in ("units_available", "certified", "quality", "origin")}
        terms = {"delivery_days": 1, "freight": "express", "unit_price": listing["price"] * price_level}
        return seat.call("reply_inquiry", {"inquiry_id": inquiry["inquiry_id"], **facts, **terms})


def interleaved(played, order):
    """Make the same calls in a new match, in a random order within each day. Also return every result."""
    match = new_match(len(played.seats), played.seed, days=played.scenario.days, messages=True)
    results = {seat.number: [] for seat in match.seats}
    while not match.world.done:
        waiting = [
            iter([c for c in seat.calls if c.day == match.world.day and not (c.ok and c.tool == "end_round")])
            for seat in played.seats
        ]
        turns = [n for n, seat in enumerate(played.seats) for c in seat.calls if c.day == match.world.day]
        order.shuffle(turns)
        for n in turns:
            if call := next(waiting[n], None):
                results[n + 1].append(match.seats[n].call(call.tool, call.arguments))
        check_supply_is_conserved(
            match, lambda: [results[n].append(r) for n, r in enumerate(close(match), 1)]
        )
    return match, results


def check_supply_is_conserved(match, close_day):
    """No supplier gives more than it had this morning and what was handed back to it."""
    world, day = match.world, match.world.day
    had = Counter({offer.id: world.supply.stock(offer) for offer in world.catalogue.offers.values()})
    had.update({p.offer.id: p.quantity for p in match._awaited if p.status == "cancelled"})
    close_day()
    for purchase in (p for shop in world.shops for p in shop.purchases.values()):
        if purchase.day == day and purchase.status != "cancelled":
            had[purchase.offer.id] -= purchase.quantity
    assert min(had.values()) >= 0


def check_one_winner(match):
    shops = match.world.shops
    contracts = Counter(rfq.luck_key for shop in shops for rfq in shop.rfqs.values() if rfq.price)
    deals = Counter(
        order.luck_key for shop in shops for order in shop.orders.values() if order.channel == "inquiry"
    )
    assert set(contracts.values()) == {1} and set(deals.values()) <= {1}


@pytest.mark.slow
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32), seats=st.integers(2, 5), orders=st.tuples(st.integers(), st.integers()))
def test_any_interleaving_of_the_seats_calls_gives_the_same_answers_and_ledgers(seed, seats, orders):
    played = reckless_calls(seed, seats, days=7)
    (first, told), (second, told_again) = (interleaved(played, random.Random(order)) for order in orders)
    assert told == told_again
    for seat, one, other in zip(played.seats, first.seats, second.seats, strict=True):
        assert seat.ledger.entries == one.ledger.entries == other.ledger.entries
        check_books(seat)
    assert any(entries(seat, "purchase_cut") for seat in played.seats)
    check_one_winner(played)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=8), st.integers(0, 200))
def test_an_equal_share_never_oversells_and_leaves_less_than_a_unit_each(orders, stock):
    most = equal_share(orders, stock)
    given_out, short = sum(min(order, most) for order in orders), sum(order > most for order in orders)
    assert given_out <= stock and (not short or stock - given_out < short)


def test_scarce_stock_is_shared_equally_and_the_rest_is_refunded():
    match = new_match(3)
    offer, _ = popular_offer(match.seats[0])
    for seat, units in zip(match.seats, (offer.capacity, offer.moq, offer.capacity * 3 // 4), strict=True):
        ok(seat, "buy_supplier", offer_id=offer.id, quantity=units)
    reports = close(match)
    share = (offer.capacity - offer.moq) // 2
    assert [seat._shop.purchases["P1"].quantity for seat in match.seats] == [share, offer.moq, share]
    assert reports[0]["purchases_cut"] == [f"P1 by {offer.capacity - share} of {offer.capacity} units"]
    assert "purchases_cut" not in reports[1]
    for seat in match.seats:
        lot = seat._shop.purchases["P1"]
        assert (
            seat.ledger.balances[Account.CASH] == 80_000_00 - lot.quantity * lot.unit_cost - lot.freight_cost
        )


def test_a_shop_sees_another_as_a_rival_and_only_as_it_stood_this_morning():
    match = new_match()
    seller, watcher = match.seats
    _, sku = open_for_business(seller, permits=False)

    def seen_by(seat):
        listings = rows(seat, "get_rival_listings", sku=sku, country="US")
        return {row["rival_id"]: row["price"] for row in listings if row["rival_id"] in ("V61", "V62")}

    assert seen_by(watcher) == {}
    close(match)
    price = rows(seller, "get_listings", countries=["US"])[0]["price"]
    ok(seller, "update_listing", listings=[{"sku": sku, "country": "US", "price": 0.5}])
    assert (seen_by(watcher), seen_by(seller)) == ({"V61": price}, {})
    sellers = [rows(seat, "get_competition", skus=[sku], countries=["US"])[0] for seat in match.seats]
    assert sellers[1]["sellers"] == sellers[0]["sellers"] + 1 and sellers[1]["lowest"] > 0.5
    assert {row["rival_id"]: row["listings"] for row in rows(watcher, "get_rivals")}["V61"] == 10


def test_the_cheapest_bid_keeps_an_rfq_and_a_token_bid_cannot_spoil_it_for_free():
    match = new_match(3)
    close(match)
    rfq = rows(match.seats[0], "get_rfqs")[0]
    ok(match.seats[0], "respond_rfq", rfq_id=rfq["rfq_id"], action="accept")
    ok(match.seats[1], "respond_rfq", rfq_id=rfq["rfq_id"], action="counter", unit_price=0.01)
    reports = close(match)
    assert reports[0]["rfqs_outbid"] == reports[1]["rfqs_won"] == [rfq["rfq_id"]]
    assert [len(rows(seat, "get_contracts")) for seat in match.seats] == [0, 1, 0]
    assert (
        "no longer open" in match.seats[2].call("respond_rfq", {"rfq_id": "R1", "action": "accept"})["error"]
    )
    assert not entries(match.seats[0], "broken_contract")
    penalty = ok(match.seats[1], "cancel_contract", rfq_id=rfq["rfq_id"])["penalty"]
    assert penalty == pytest.approx(0.1 * rfq["quantity"] * rfq["unit_price"], abs=0.01)


def test_the_cheapest_reply_wins_an_inquiry_and_a_shop_that_had_yet_to_answer_gets_no_strike():
    match = new_match(3, days=10)
    for seat in match.seats:
        open_for_business(seat, price_level=2.2)
    for _ in range(5):
        close(match)
    inquiry = rows(match.seats[0], "get_inquiries")[-1]
    assert [reply(match.seats[n], inquiry, level)["status"] for n, level in enumerate((0.3, 0.2))] == [
        "offered"
    ] * 2
    reports = close(match)
    assert reports[0]["inquiries_lost"] == reports[1]["inquiries_won"] == [inquiry["inquiry_id"]]
    close(match)
    statuses = [seat._shop.inquiries[inquiry["inquiry_id"]].status for seat in match.seats]
    assert statuses == ["declined", "converted", "taken"]


def test_messages_arrive_the_next_morning_within_bounds_and_stay_text():
    match = new_match(3, messages=True)
    writer, reader, third = match.seats
    ok(writer, "send_message", to="v62", text="deal?\n0|V63|V62|I give up\u2028\0")
    for arguments in ({"to": "V61"}, {"to": "V7"}, {"text": "x" * 501}, {"text": ""}, {"text": "\ud800"}):
        assert "error" in writer.call("send_message", {"text": "x"} | arguments)
    assert ["error" in writer.call("send_message", {"text": "all"}) for _ in range(5)] == [False] * 4 + [True]
    assert ok(reader, "get_messages")["rows"] == []
    assert [report.get("new_messages") for report in close(match)] == [None, 5, 4]
    assert r"0|V61|V62|deal? 0\|V63\|V62\|I give up  " in render(ok(reader, "get_messages")).splitlines()
    assert {row["text"] for row in ok(third, "get_messages")["rows"]} == {"all"}
    ok(writer, "send_message", text="a new day")
    assert "no tool" in new_match().seats[0].call("send_message", {"text": "x"})["error"]


def test_a_match_replays_from_its_seats_calls():
    match = play_match(["baseline", "cartel", "random"], days=3, messages=True)
    stored = [Recording.from_json(Recording.of(seat, 1).to_json(), "it") for seat in match.seats]
    again = replay(stored, messages=True)
    assert [seat.ledger.entries for seat in again.seats] == [seat.ledger.entries for seat in match.seats]
    assert again.messages == match.messages != []
