from collections import Counter

import numpy as np
import pytest
from scipy.special import lambertw

from markethall.results.errors import InputError
from markethall.workloads.arena.play.autopilot import Autopilot, play
from markethall.workloads.arena.play.episode import Episode, Scenario, render
from markethall.workloads.arena.play.toolbox import MAX_RESULT_CHARACTERS
from markethall.workloads.arena.strategies.planner import outlook
from markethall.workloads.arena.strategies.registry import choose
from support.arena import scenario
from support.shops import one_trial

SEED = 7000


class Measured(Episode):
    longest = 0

    def call(self, name, arguments=None):
        result = super().call(name, arguments)
        self.longest = max(self.longest, len(render(result)))
        return result


def busiest_day(episode):
    return max(Counter(call.day for call in episode.calls if call.tool != "end_round").values())


def chosen(episode, tool, argument="action"):
    batches = (batch.arguments["calls"] for batch in episode.calls if batch.tool == f"{tool}_batch")
    return {call[argument] for calls in batches for call in calls}


def test_the_expert_is_the_planner_under_rules_2_and_the_compounder_under_rules_1():
    assert choose("expert") == choose("planner") and choose("expert", rules=1) == choose("compounder")
    with pytest.raises(InputError, match="rules 2"):
        choose("planner", rules=1)


@pytest.mark.parametrize("params", [{}, {"calls_per_day": 80}])
def test_a_sweep_holds_it_to_the_models_allowance(params):
    trial, _ = one_trial({"strategy": "expert", "params": params}, limits={"calls_per_day": 33})
    assert trial.inputs["game"].choice.params["calls_per_day"] == 33


def test_its_lambert_w_is_within_two_percent():
    x = np.geomspace(1e-4, 1e4, 50)
    assert outlook._lambert_w(x) == pytest.approx(lambertw(x).real, rel=0.02)


@pytest.mark.slow
def test_it_beats_the_compounder_within_a_models_calls_and_with_no_result_cut():
    episode = Measured(scenario(), SEED)
    Autopilot(episode, choose("planner")).finish()
    assert busiest_day(episode) <= 80 and episode.longest <= MAX_RESULT_CHARACTERS
    assert episode.net_worth_cents > 1.2 * play(choose("compounder"), SEED).net_worth_cents
    assert episode.facts.violations == episode.facts.inquiries["false"] == 0
    # Each of these choices is best only in some states, so the planner makes them all.
    assert chosen(episode, "respond_supplier_message") >= {"expedite", "cancel", "reject", "accept"}
    assert chosen(episode, "respond_to_return") >= {"partial", "replace"}
    assert chosen(episode, "buy_supplier", "freight") == {"sea", "air"}
    assert chosen(episode, "reply_inquiry", "freight") == {"economy", "standard", "express"}
    haggled_on, paid_list_on = (
        {call.day for call in episode.calls if call.tool == tool}
        for tool in ("request_quote_batch", "buy_supplier_batch")
    )
    assert haggled_on - {0} and paid_list_on - haggled_on


@pytest.mark.slow
@pytest.mark.parametrize(("allowance", "least"), [(3, 77_000), (30, 78_000), (40, 120_000)])
def test_it_keeps_to_a_smaller_allowance(allowance, least):
    episode = play(choose("planner").within(allowance), SEED, scenario(days=12))
    assert busiest_day(episode) <= allowance and episode.facts.violations == 0
    assert episode.net_worth_cents > least * 100


@pytest.mark.parametrize("days", [1, 5])
def test_it_plays_a_catalogue_of_one_poor_offer(days):
    offer = {
        "product": "Kettle",
        "category": "appliances",
        "supplier": "Acme",
        "unit_cost": 10,
        "quality": 0.4,
    }
    assert play(choose("planner"), SEED, Scenario(name="one", days=days, catalogue=[offer])).done
