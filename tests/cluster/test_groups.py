"""Trials that wait for each other are started, funded, stopped and scored as one."""

from collections import Counter

import pytest

from markethall.results.records import Receipt
from support.simulation import ANSWERED, Simulation, model, sweep_data


def three(**settings):
    return {name: model(name, **settings) for name in "abc"}


def states(run):
    return Counter((record.agent, record.status, record.stop_reason) for record in run.records())


def refusing(agent, refusal, from_turn=0):
    receipt = Receipt("refused", refusal=refusal)
    return lambda trial, turn: receipt if trial.agent == agent and turn >= from_turn else ANSWERED


@pytest.mark.parametrize("guess", [True, False])
def test_a_short_budget_buys_whole_groups_and_loses_no_call(tmp_path, guess):
    """A group costs six cents. With no guess all ten start at once, and most must be held back."""
    data = sweep_data(three(), usd=0.3, tasks=10, turns=10, guess=guess, groups=[list("abc")])
    with Simulation(tmp_path, data) as run:
        run.endpoints.latency = {"a": 0.02, "b": 0.3, "c": 0.1}
        health = run.finish()
        assert health.scored >= (12 if guess else 6) and health.cut_off_calls == 0
        assert {record.stop_reason for record in run.records("pending")} == {"budget"}
        run.check_groups()
        run.check_money()


def test_a_members_error_holds_its_group_until_the_next_run_which_buys_nothing_twice(tmp_path):
    with Simulation(tmp_path, sweep_data(three(), tasks=1, turns=4, groups=[list("abc")])) as run:
        run.endpoints.answer = refusing("b", "bad_request", from_turn=3)
        health = run.finish()
        assert states(run) == {
            ("a", "pending", "held"): 1,
            ("b", "errored", "bad_input"): 1,
            ("c", "pending", "held"): 1,
        }
        assert (health.phase, health.pending, health.cut_off_calls) == ("stopped", 2, 0)
        run.endpoints.answer = lambda trial, turn: ANSWERED
        run.start()
        assert (run.finish().scored, run.endpoints.bought.total()) == (3, 12)


@pytest.mark.parametrize("limit", [None, 100])
def test_a_paused_agent_holds_up_only_its_own_groups(tmp_path, limit):
    agents = {**three(concurrency=1), "script": {"strategy": "any"}}
    data = sweep_data(agents, tasks=2, turns=2, groups=[["a", "b"], ["a", "c"], ["script", "script"]])
    with Simulation(tmp_path, data, limit=limit) as run:
        run.endpoints.answer = refusing("b", "no_quota")
        assert run.finish().scored == 8
        assert states(run)["a", "pending", "no_quota"] == states(run)["b", "pending", "no_quota"] == 2


def test_a_group_may_be_larger_than_its_agents_concurrency_which_still_holds_its_calls(tmp_path):
    data = sweep_data({"a": model("a", concurrency=2)}, tasks=2, turns=3, groups=[["a"] * 5])
    with Simulation(tmp_path, data) as run:
        run.wait(0.2)
        assert (len(run.coordinator.leases), run.endpoints.bought.total()) == (5, 2)
        assert run.finish().scored == 10


def test_a_pilot_starts_whole_groups_and_a_stop_lets_their_calls_come_in(tmp_path):
    data = sweep_data(three(), tasks=5, turns=5, groups=[list("abc")])
    with Simulation(tmp_path, data, limit=4) as run:
        assert run.finish().scored == 6
        run.start()
        run.wait(2)
        run.order(stop=True)
        health = run.finish()
        assert (health.scored, health.cut_off_calls, health.calls) == (6, 0, run.endpoints.bought.total())
