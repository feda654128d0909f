"""The fitted cascade, and checks that cost money or pass bad work."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import markethall
from markethall.results.errors import InputError
from markethall.workloads.market.auctions.allocation import allocate, board_of
from markethall.workloads.market.auctions.checks import Check
from markethall.workloads.market.auctions.fitted import policy
from markethall.workloads.market.auctions.rules import every_rule
from markethall.workloads.market.panel.rows import load_panel
from support.needs import shared
from support.panels import experiment, row


def attempts(agent, cost, solves, tasks=12, **more):
    return [row(agent, f"t{i:02}", None, None, solves(i), cost, **more) for i in range(tasks)]


CHEAP_THEN_DEAR = attempts("cheap", 0.1, lambda i: i % 2) + attempts("dear", 1, lambda i: True)


def order_of(rows, value, **check):
    return [step.agent for step in policy(board_of(rows, value), Check(**check))]


def test_every_cascade_pays_for_checks_and_hands_in_the_bad_work_that_passes():
    """Of 12 cheap tries, all are checked and 6 fail. A quarter of those pass, so the dear agent tries 4.5."""
    rows = [
        {"task": one.task, "agent": one.agent, "outcome": one.outcome, "cost": one.cost_usd}
        for one in CHEAP_THEN_DEAR
    ]
    data = markethall.allocate_panel(rows, 2, check_cost=0.05, false_pass=0.25).data
    for name in ("cascade", "selective_cascade", "fitted_cascade"):
        rule = data["rules"][name]
        assert (rule["solved"], rule["cost"]) == approx((10.5, 12 * 0.15 + 4.5))
        assert sum(rule["gap_split"].values()) == approx(rule["gap"])
    assert [(step["agent"], step["reached"]) for step in data["policy"]] == [("cheap", 1), ("dear", 0.375)]


def test_the_policy_shrinks_as_the_check_or_the_prize_gets_worse():
    assert order_of(CHEAP_THEN_DEAR, 5) == ["cheap", "dear"]
    assert order_of(CHEAP_THEN_DEAR, 5, cost=0.5) == order_of(CHEAP_THEN_DEAR, 5, false_pass=1) == ["dear"]
    assert order_of(CHEAP_THEN_DEAR, 0.9) == ["cheap"]
    assert "No try is worth its cost" in " ".join(allocate(CHEAP_THEN_DEAR[:6], 0.01).notes)


def test_the_next_agent_is_the_one_that_solves_what_the_first_fails():
    rows = attempts("first", 0.1, lambda i: i < 8) + attempts("twin", 0.3, lambda i: i < 8)
    assert order_of(rows + attempts("other", 0.3, lambda i: i >= 8), 1)[:2] == ["first", "other"]


def test_an_agent_is_tried_again_only_where_repeats_show_that_its_luck_changes():
    lucky = [one for k in (0, 1) for one in attempts("a", 0.1, lambda i, k=k: (i + k) % 2, repeat=k)]
    steady = [one for k in (0, 1) for one in attempts("a", 0.1, lambda i: i % 2, repeat=k)]
    assert (order_of(lucky, 2), order_of(steady, 2)) == (["a", "a"], ["a"])
    fitted = every_rule(board_of(lucky, 2), refit=False)["fitted_cascade"]
    assert (fitted.solved.sum(), fitted.cost.sum()) == approx((12, 1.8))


def test_a_tasks_own_results_never_choose_who_tries_it():
    """Nobody solves t00, so all in its order try it. Costs there that would reorder them must not."""
    rows = [replace(one, outcome=False) if one.task == "t00" else one for one in CHEAP_THEN_DEAR]
    other = [replace(one, cost_usd=90) if one.task == "t00" else one for one in rows]
    first, second = (every_rule(board_of(own, 5), refit=False)["fitted_cascade"] for own in (rows, other))
    assert first.attempts[0].tolist() == second.attempts[0].tolist() == [1, 1]
    assert not np.array_equal(first.attempts, second.attempts)


@pytest.mark.parametrize(
    "check", [{"cost": -1}, {"cost": np.nan}, {"false_pass": 20}, {"false_pass": np.nan}]
)
def test_an_impossible_check_is_refused(check):
    with pytest.raises(InputError):
        Check(**check)


@pytest.mark.slow
def test_the_fitted_cascade_on_twenty_real_models():
    panel = load_panel(shared("outcomes/verified.csv"))
    blank = {one.agent for one in panel if one.cost_usd is None} | {one.agent for one in panel.errored}
    complete = [one for one in panel if one.agent not in blank]
    for value, least in ((2, 0.875), (5, 0.93), (20, 0.97)):
        results = every_rule(board_of(complete, value), refit=False)
        assert results["fitted_cascade"].surplus.sum() >= least * results["full_information"].surplus.sum()


def test_the_policy_to_deploy_says_when_a_simpler_rule_beat_it():
    beaten, level = (
        next(table.note for table in allocate(rows, value).tables if table.key == "policy")
        for rows, value in ((experiment(1, tasks=12), 0.5), (CHEAP_THEN_DEAR, 5))
    )
    assert "the simpler selective_cascade earned $0.85 more" in beaten
    assert "simpler" not in level
