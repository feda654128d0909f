"""The version of the rules and the world key: where they are given, and where they are kept."""

import json
import tomllib
from dataclasses import asdict

import pytest

from markethall import ArenaEnv
from markethall.results.errors import InputError
from markethall.workloads.arena.play.episode import load_scenario
from markethall.workloads.arena.play.recording import Recording
from markethall.workloads.arena.tools import tools_under
from markethall.workloads.arena.workload import PUBLIC_WORLDS, ArenaWorkload
from support.arena import Monkey, new_episode, ok, rows
from support.command import markethall
from support.shops import one_trial, run_here, setup_of

KEY = "a secret of the tests"
IDLE = {"strategy": "idle"}


def test_every_released_tool_and_argument_stays():
    for name, tool in tools_under(1).items():
        before, now = tool.parameters, tools_under(2)[name].parameters
        assert before["properties"].items() <= now["properties"].items()
        assert before.get("required") == now.get("required")


def test_a_key_makes_another_world_and_the_same_key_the_same():
    seen = [ArenaEnv(1, world_key=key).call("get_products") for key in (None, KEY, KEY, KEY + "!")]
    assert seen[1] == seen[2] and len({json.dumps(products) for products in seen}) == 3


def test_no_tool_prompt_or_spec_shows_the_key_and_a_recording_replays_with_it():
    episode, shop = new_episode(days=6, world_key=KEY), ArenaEnv(1, world_key=KEY)
    monkey, seen = Monkey(episode, 1), [shop.briefing, [asdict(tool) for tool in shop.tools]]
    while not episode.done:
        seen.append(episode.call(*monkey.next_call()))
    trial, _ = one_trial(IDLE, world_key=KEY)
    assert KEY not in json.dumps([seen, trial.spec, repr(trial)])
    again = Recording.from_json(Recording.of(episode, 1).to_json(), "it").replay()
    assert again.net_worth_cents == episode.net_worth_cents


def test_rules_and_key_are_part_of_an_id():
    sections = {}, {"rules": 2}, {"rules": 1}, {"world_key": KEY}
    default, *others = (one_trial(IDLE, **section)[0].id for section in sections)
    assert default == others[0] and len(set(others)) == 3


@pytest.mark.parametrize(("section", "told"), [({}, True), ({"world_key": KEY}, False)])
def test_a_summary_says_when_its_worlds_are_public(section, told):
    workload = ArenaWorkload(setup_of({"days": 1, "reference": False} | section, {"a": IDLE}))
    assert (PUBLIC_WORLDS in workload.summarise(run_here(workload)).notes) == told


def test_a_scenario_file_cannot_hold_the_key(tmp_path):
    (tmp_path / "mine.toml").write_text('world_key = "x"')
    with pytest.raises(InputError, match="belongs in the sweep"):
        load_scenario(tmp_path / "mine.toml")


def test_a_batch_makes_its_calls_in_turn_and_reports_each_refusal():
    one, many = new_episode(), new_episode()
    calls = [
        {"offer_id": row["offer_id"], "quantity": row["moq"]} for row in rows(one, "get_supplier_catalog")
    ]
    calls = [calls[0], {"offer_id": "O0", "quantity": 1}, calls[1]]
    singly = [{"call": n} | one.call("buy_supplier", call) for n, call in enumerate(calls, 1)]
    assert ok(many, "buy_supplier_batch", calls=calls)["rows"] == singly
    assert ["error" in row for row in singly] == [False, True, False]
    assert "All were refused" in many.call("buy_supplier_batch", {"calls": calls[1:2]})["error"]
    assert "error" in new_episode(rules=1).call("buy_supplier_batch", {"calls": calls})


@pytest.mark.slow
def test_init_writes_a_key_of_its_own_each_time(tmp_path):
    for name in "ab":
        markethall("init", str(tmp_path / f"{name}.toml"))
    keys = {tomllib.loads(path.read_text())["arena"]["world_key"] for path in tmp_path.glob("*.toml")}
    assert [len(key) for key in keys] == [32, 32]
