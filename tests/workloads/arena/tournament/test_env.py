"""A match from Python, and behind PettingZoo's interface."""

import json

import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

import markethall
from markethall.pettingzoo import MarketParallelEnv
from markethall.workloads.arena.strategies.registry import choose
from support.matches import play_match


def test_strategies_that_are_stepped_from_python_end_as_in_a_match_and_rewards_add_up():
    market = markethall.MarketEnv(seats=2, seed=3, days=3)
    players = {"V61": choose("baseline").build(), "V62": choose("random").build()}
    profit = dict.fromkeys(players, 0.0)
    while not market.done:
        for name in reversed(players):
            players[name].play_day(market.shops[name])
        for name, day in market.step().items():
            profit[name] += day.reward
    worths = [seat.net_worth_cents / 100 for seat in play_match(["baseline", "random"], 3, days=3).seats]
    assert [80_000 + gain for gain in profit.values()] == pytest.approx(worths)
    assert len(market.diagnostics()["conduct"]["surplus"]) == 3
    with pytest.raises(markethall.InputError, match="over"):
        market.step()


def test_bad_input_is_named_and_moves_no_time():
    with pytest.raises(markethall.InputError, match="seats"):
        markethall.MarketEnv(seats=9)
    market = markethall.MarketEnv(messages=True)
    with pytest.raises(markethall.InputError, match="no shop 'V63'"):
        market.step({"V63": []})
    assert "error" in market.shops["V61"].call("end_round") and market.day == 0
    assert "You are V62" in market.shops["V62"].briefing
    assert market.step({"V61": [("send_message", {"text": "hello"})]})["V62"].report["new_messages"] == 1


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_it_passes_pettingzoos_parallel_tests():
    parallel_api_test(MarketParallelEnv(seats=3, days=2), num_cycles=300)
    parallel_seed_test(lambda: MarketParallelEnv(seats=2, days=2, messages=True))


def test_a_shop_that_has_ended_its_round_waits_and_its_calls_are_ignored():
    env, end = MarketParallelEnv(seats=2, days=1), json.dumps({"name": "end_round"})
    borrow = json.dumps({"name": "borrow", "arguments": {"amount": 1000}})
    env.reset(seed=1)
    assert "round is over" in env.step({"V61": end, "V62": "?"})[0]["V61"]
    observations, rewards, *_ = env.step({"V61": borrow, "V62": f"[{borrow}, {end}, {borrow}]"})
    assert "phase: trading" in observations["V61"] and rewards == {"V61": 0, "V62": -30 / 80_000}
    assert env.step({"V61": end, "V62": end})[2] == {"V61": True, "V62": True} and not env.agents
