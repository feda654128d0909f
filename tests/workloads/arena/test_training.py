"""The arena as trainers meet it: `ArenaEnv.reset`, Gymnasium and TRL."""

import inspect
import json

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from markethall import ArenaEnv
from markethall.trl import arena_environment

ARENA = "markethall.gym:markethall/Arena-v0"
PURCHASE = {"offer_id": "O1", "quantity": 200}
END = '{"name": "end_round"}'


def net_worth_after_a_purchase(shop):
    assert "error" not in shop.call("buy_supplier", **PURCHASE)
    while not shop.done:
        shop.step()
    return shop.net_worth


def test_a_reset_gives_the_world_of_a_new_env():
    shop = ArenaEnv(seed=1, days=3)
    first = net_worth_after_a_purchase(shop)
    assert "day 0" in shop.reset(7)
    assert net_worth_after_a_purchase(shop) == net_worth_after_a_purchase(ArenaEnv(seed=7, days=3)) != first


def test_gymnasiums_own_checks_pass():
    check_env(gymnasium.make(ARENA, days=2).unwrapped, skip_render_check=True)


def test_both_adapters_reward_the_profit_of_the_same_episode():
    profit = net_worth_after_a_purchase(ArenaEnv(seed=7, days=3)) / 80_000 - 1
    env = gymnasium.make(ARENA, days=3)
    env.reset(seed=7)
    steps = [
        env.step(action)
        for action in [json.dumps([{"name": "buy_supplier", "arguments": PURCHASE}]), *[END] * 4]
    ]
    assert [step[2] for step in steps] == [False] * 4 + [True]
    assert sum(step[1] for step in steps) == pytest.approx(profit)

    rollout = arena_environment(days=3)()
    assert "net worth" in rollout.reset(seed=7, prompt=[])
    assert "purchase_id" in rollout.buy_supplier(**PURCHASE)
    assert rollout.buy_supplier(self=1).startswith("error")
    assert rollout.get_reward() == pytest.approx(profit)


def test_a_policy_that_never_makes_sense_still_ends_its_episode():
    env = gymnasium.make(ARENA, days=1)
    env.reset()
    nonsense = ["", "[]", "[1]", '{"name": "get_state", "arguments": 3}', '{"name": "\u65e5"}']
    steps = [env.step(nonsense[turn % 5]) for turn in range(160)]
    assert steps[-1][2] and all(step[0].startswith("error") for step in steps)


def test_trl_finds_each_tool_as_a_method_and_nothing_else():
    rollout, tools = arena_environment(days=1)(), {tool.name: tool for tool in ArenaEnv(days=1).tools}
    public = {name for name, _ in inspect.getmembers(type(rollout), inspect.isfunction) if name[0] != "_"}
    assert public == {*tools, "reset", "get_reward"}
    for name, tool in tools.items():
        given = inspect.signature(getattr(rollout, name)).parameters
        assert list(given) == list(tool.parameters.get("properties", {}))
        assert {key for key, one in given.items() if one.default is one.empty} == {
            *tool.parameters.get("required", ())
        }
