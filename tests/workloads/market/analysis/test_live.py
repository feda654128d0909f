import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from markethall.workloads.market.live.rules import Bid, MarketRules, Verdict, honest_bid, play, score
from markethall.workloads.market.live.summary import replay, summarise_books
from support.panels import panels, row

PLAIN = MarketRules()
BIDS = [Bid("ann", 0.9, 2, 1), Bid("bob", 0.8, 2, 1), Bid("cy", 0.7, 2, 1)]
FAIL, PASS = Verdict(False, 1.0), Verdict(True, 1.5)
any_rules = st.builds(
    MarketRules,
    attempts=st.integers(1, 3),
    formula=st.sampled_from(["payoff", "authors"]),
    reputation=st.booleans(),
    escrow=st.booleans(),
    endowment=st.sampled_from([None, 0, 1]),
    batch=st.integers(1, 4),
)


def workers(books):
    return [award.agent for award, _ in books.contracts]


def test_the_authors_worked_score():
    assert round(score(Bid("a", 0.62, 34, 8.4771), 90, MarketRules(formula="authors")), 4) == 9.4925


def test_a_bid_is_scored_by_what_the_principal_expects():
    bid = honest_bid("a", 0.9, 0.9, 2, PLAIN)
    assert score(bid, 2, PLAIN) == approx(0.9)
    assert play(["t"], {"t": [bid]}, {}, 2, PLAIN).waiting
    assert not play(["t"], {"t": [bid]}, {}, 2, MarketRules(formula="authors")).waiting


@pytest.mark.parametrize("chance", [0.3, 0.7, 0.95])
def test_with_reputation_a_liar_soon_wins_nothing(chance):
    luck = random.Random(0)
    rows = [row("honest", f"t{i:03}", chance, 0.1, luck.random() < chance, 0.1) for i in range(200)]
    rows += [row("liar", f"t{i:03}", 1.0, 0.0, False, 0.1) for i in range(200)]

    def winners(reputation):
        contracts = replay(rows, 2, MarketRules(reputation=reputation)).datasets["contracts"]
        return [one["agent"] for one in contracts]

    assert winners(False).count("liar") == 200
    awards = winners(True)
    tenth_failure = [i for i, name in enumerate(awards) if name == "liar"][9]
    later = awards[tenth_failure + 1 :]
    # The six are the rest of its first batch.
    assert (later.count("liar"), later.count("honest")) == (6, 200)


def test_reputation_moves_awards_from_an_overconfident_agent_to_a_better_one():
    rows = [row("honest", f"t{i:03}", 0.8, 0.1, i % 5, 0.1) for i in range(100)]
    rows += [row("boaster", f"t{i:03}", 0.95, 0.1, i % 2, 0.1) for i in range(100)]
    agents = replay(rows, 2, MarketRules(reputation=True, attempts=1)).data["agents"]
    assert (agents["boaster"]["awards"], agents["honest"]["awards"]) == (16, 84)
    assert agents["boaster"]["reputation"] == approx((8 + 2) / (16 * 0.95 + 2))


def test_a_failure_is_fined_and_the_next_best_is_paid_its_ask():
    books = play(
        ["t"],
        {"t": BIDS},
        {("t", "ann"): FAIL, ("t", "bob"): PASS},
        10,
        MarketRules(reputation=True, formula="authors"),
    )
    data = summarise_books(books).data
    assert [data["agents"][name]["profit"] for name in ("ann", "bob", "cy")] == approx([-1 - 1.4, 2 - 1.5, 0])
    assert data["principal_profit"] == data["balances"]["principal"] == approx(10 - 2 + 1.4)
    assert books.reputation == {"ann": 0.8, "bob": 1.06, "cy": 1.0}


def test_two_failures_end_a_task_and_a_bad_score_never_starts_one():
    bids = {"t": BIDS, "u": [Bid("ann", 0.5, 12, 1)]}
    books = play(["t", "u"], bids, {("t", bid.agent): FAIL for bid in BIDS}, 10, PLAIN)
    assert (workers(books), books.tasks) == (["ann", "bob"], {"t": "failed", "u": "no_award"})


def test_an_errored_attempt_is_void_and_is_not_the_agents_failure():
    rules = MarketRules(reputation=True, escrow=True)
    books = play(["t"], {"t": BIDS}, {("t", "ann"): Verdict(None, None)}, 10, rules)
    data = summarise_books(books).data
    assert (books.tasks, books.reputation["ann"], data["attempts"]) == ({"t": "errored"}, 1, 0)
    assert (data["balances"]["agent:ann"], data["balances"]["escrow"]) == (100, 0)


@pytest.mark.parametrize(
    ("options", "second"),
    [({}, "ann"), ({"reputation": True}, "bob"), ({"escrow": True, "endowment": 2}, "bob")],
)
def test_a_failure_loses_ties_under_reputation_and_the_stake_under_escrow(options, second):
    tied = [Bid("ann", 0.9, 2, 1), Bid("bob", 0.9, 2, 1)]
    rules = MarketRules(attempts=1, batch=1, **options)
    books = play(["t", "u"], {"t": tied, "u": tied}, {("t", "ann"): FAIL}, 10, rules)
    assert [(award.task, award.agent) for award in books.waiting] == [("u", second)]


@pytest.mark.slow
@given(panels(), any_rules, st.randoms(use_true_random=False))
@settings(max_examples=60)
def test_money_is_conserved_and_the_order_of_results_changes_nothing(rows, rules, chance):
    bids = {one.task: [] for one in rows}
    for one in rows:
        bids[one.task] += filter(None, [honest_bid(one.agent, one.p, one.stated_usd, 8, rules)])
    truth = {(one.task, one.agent): Verdict(one.outcome, one.cost_usd) for one in rows}
    known = {}
    while (books := play(list(bids), bids, known, 8, rules)).waiting:
        held = sum(award.bid.ask + 0.8 * (0.5 + award.bid.p) for award in books.waiting) * rules.escrow
        assert books.balances().get("escrow", 0) / 1e9 == approx(held, abs=1e-6)
        award = chance.choice(books.waiting)
        known[award.task, award.agent] = truth[award.task, award.agent]
    assert books == play(list(bids), bids, truth, 8, rules)
    assert len(books.contracts) == len(known)
    money, data = books.balances(), summarise_books(books).data
    assert (sum(money.values()), money.get("escrow", 0)) == (0, 0)
    made = sum(8 * verdict.passed - verdict.cost_usd for verdict in known.values())
    opening = len(books.reputation) * (80 if rules.endowment is None else rules.endowment)
    held = sum(amount for name, amount in money.items() if name == "principal" or name.startswith("agent:"))
    assert held / 1e9 - opening == approx(made, abs=1e-6)
    assert data["principal_profit"] + data["agent_profit"] == approx(made, abs=1e-6)


@given(panels(), any_rules)
@settings(max_examples=15)
def test_a_replay_agrees_with_its_books_and_never_beats_full_information(rows, rules):
    data = replay(rows, 8, rules).data
    assert data["surplus"] == approx(data["rules"]["live"]["surplus"])
    assert data["surplus"] <= data["rules"]["full_information"]["surplus"] + 1e-9
