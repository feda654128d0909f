import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markethall.workloads.arena.play.episode import SCENARIOS, TOOLS, Episode, render
from markethall.workloads.arena.world.ledger import Account, Ledger
from support.arena import Monkey, check_books, fingerprint, new_episode, ok, open_for_business, rows

ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.parametrize("seed", [0, -5, 2**70])
def test_doing_nothing_ends_at_exactly_74000_dollars(seed):
    episode = new_episode(seed)
    for _ in range(31):
        assert not episode.done
        ok(episode, "end_round")
    assert episode.done and episode.day == 30
    assert episode.net_worth_cents == episode.run_off_net_worth_cents == 74_000_00
    assert episode.net_worth_by_day == [80_000_00 - 200_00 * day for day in range(31)]


def test_an_entry_that_does_not_balance_is_not_posted():
    ledger = Ledger()
    with pytest.raises(ValueError, match="does not balance"):
        ledger.post(1, "gift", 0, ((Account.CASH, 100), (Account.SALES, -99)))
    assert not ledger.entries and not any(ledger.balances.values())


def run_monkey(episode, seed, calls=2000):
    monkey = Monkey(episode, seed)
    for _ in range(calls):
        if episode.done:
            break
        yield monkey.next_call()


@pytest.mark.slow
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32), name=st.sampled_from(SCENARIOS))
def test_the_books_balance_after_every_call_and_only_accepted_actions_change_anything(seed, name):
    episode = new_episode(seed, name, days=16)
    for tool, arguments in run_monkey(episode, seed):
        before = fingerprint(episode)
        result = episode.call(tool, arguments)
        json.dumps(result, allow_nan=False, ensure_ascii=False).encode()
        assert render(result)
        if "error" in result or TOOLS[tool].read_only:
            assert fingerprint(episode) == before, (tool, arguments)
        check_books(episode)
    assert sum(entry.worth for entry in episode.ledger.entries) // 100 == episode.net_worth_cents
    for entry in episode.ledger.entries:
        assert isinstance(entry.cause, str) or episode.calls[entry.cause].ok
        assert entry.cause not in ("", "end_round")

    twin = Episode(episode.scenario, seed)
    for call in json.loads(json.dumps(episode.calls, allow_nan=False)):
        twin.call(call[2], call[3])
    assert twin.ledger.entries == episode.ledger.entries
    assert [call.ok for call in twin.calls] == [call.ok for call in episode.calls]


@pytest.mark.slow
def test_arbitrary_calls_get_through_every_tool():
    accepted = set()
    for seed in range(12):
        episode = new_episode(seed)
        for tool, arguments in run_monkey(episode, seed):
            episode.call(tool, arguments)
        check_books(episode)
        accepted |= {call.tool for call in episode.calls if call.ok}
    # Factoring needs a fulfilled contract, which chance seldom arranges; the worked examples cover it.
    assert set(TOOLS) - accepted <= {"factor_ar"}


@pytest.fixture(scope="module")
def going_concern():
    episode = new_episode()
    open_for_business(episode)
    return episode


@settings(max_examples=300)
@given(data=st.data(), tool=st.sampled_from([name for name in TOOLS if name != "end_round"]) | ANY_JSON)
def test_no_input_makes_a_call_raise(going_concern, data, tool):
    known = list(TOOLS[tool].parameters["properties"]) if isinstance(tool, str) and tool in TOOLS else []
    arguments = data.draw(st.dictionaries(st.sampled_from([*known, "other"]), ANY_JSON) | ANY_JSON)
    json.dumps(going_concern.call(tool, arguments), allow_nan=False)
    json.dumps(going_concern.calls[-1], allow_nan=False)
    check_books(going_concern)


@pytest.mark.parametrize("quantity", [-1, 0, 1.5, True, 10**30, float("nan"), float("inf"), "many", [1]])
def test_absurd_quantities_are_refused(going_concern, quantity):
    result = going_concern.call("buy_supplier", {"offer_id": "O1", "quantity": quantity})
    assert result["error"].startswith("quantity: ") and "Usage: buy_supplier(" in result["error"]


def test_the_log_keeps_its_own_copy_of_the_arguments():
    episode = new_episode()
    listing = {"sku": "ELE-1", "country": "US", "price": 20}
    ok(episode, "list_product_on", listings=[listing])
    episode.call("list_product_on", {"listings": [listing], "typo": 1})
    listing["price"] = 1
    assert [call.arguments["listings"][0]["price"] for call in episode.calls] == [20, 20]


PLAY = """
import hashlib
from support.arena import Monkey, new_episode
episode = new_episode(7, learning_rivals=True)
monkey, seen = Monkey(episode, 7), []
while not episode.done:
    seen.append(episode.call(*monkey.next_call()))
print(len(episode.ledger.entries), hashlib.sha256(ascii((episode.ledger.entries, seen)).encode()).hexdigest())
"""


@pytest.mark.slow
def test_the_same_seed_and_calls_give_the_same_ledger_in_any_process():
    def play(hash_seed):
        env = os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONPATH": str(Path(__file__).parents[3])}
        return subprocess.run(
            [sys.executable, "-c", PLAY], env=env, capture_output=True, text=True, check=True
        ).stdout

    first = play("1")
    assert int(first.split()[0]) > 100
    assert play("2") == first


def test_looking_and_paying_for_research_shift_no_later_luck():
    def sales(curious):
        episode = new_episode(days=8)
        _, sku = open_for_business(episode)
        while not episode.done:
            if curious:
                assert rows(episode, "survey_market", sku=sku) == rows(episode, "survey_market", sku=sku)
                for name in (name for name, tool in TOOLS.items() if tool.read_only):
                    episode.call(name)
            ok(episode, "end_round")
        return rows(episode, "get_orders"), rows(episode, "get_rfqs")

    assert sales(curious=True) == sales(curious=False) != ([], [])
