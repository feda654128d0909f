"""What a lab is told before a changed sweep sets paid results aside, and how it keeps them."""

import copy
import socket

import pytest

from markethall.cluster.launch import plan_sweep
from markethall.cluster.sweep.file import Sweep
from markethall.results.errors import InputError
from markethall.results.store.run import Run
from support.command import markethall
from support.endpoint import Endpoint, Says
from support.sweeps import play, quiz

ANSWER = '{"p": 0.5, "tokens": 100, "usd": 0.01}\nAnswer: 0'


def script(asked):
    return Says(calls=[("end_round", {})]) if asked.tools else ANSWER


@pytest.fixture(scope="module")
def paid(tmp_path_factory):
    """A run of one model: an episode, two attempts and four forecasts, two of them with a card."""
    folder = tmp_path_factory.mktemp("paid")
    with Endpoint(script) as endpoint:
        sweep = quiz(folder, 2, {"m": endpoint.agent("m")}, cards=["none", "pass-rate"])
        sweep["arena"] = {"days": 1, "reference": False}
        play(sweep, folder)
    return sweep, folder


@pytest.fixture
def sweep(paid):
    return copy.deepcopy(paid[0])


def planned(sweep, paid):
    return plan_sweep(Sweep.from_data(sweep, paid[1]), paid[1] / "run")


def test_a_new_address_is_warned_of_and_can_be_declared_a_move(paid, sweep):
    agent = sweep["agents"]["m"]
    earlier, agent["base_url"] = agent["base_url"], agent["base_url"].replace("127.0.0.1", "localhost")
    plan = planned(sweep, paid)
    (lost,) = plan.data["set_aside"]
    with Run(paid[1] / "run") as run:
        assert (lost["trials"], lost["cost_usd"]) == (7, pytest.approx(run.status().cost_usd))
    assert "sets aside 7 paid trials that cost $" in plan.notes[-2]
    assert f'base_url changed from "{earlier}" to "{agent["base_url"]}"' in plan.notes[-1]
    assert f'add moved_from = "{earlier}"' in plan.notes[-1]

    agent["moved_from"] = earlier
    plan = planned(sweep, paid)
    assert (plan.data["set_aside"], plan.data["to_run"]) == ([], 0)


@pytest.mark.parametrize(
    ("table", "change", "trials", "cause"),
    [
        ("m", {"temperature": 0}, 7, "temperature changed from unset to 0.0"),
        ("m", {"append_prompt": {"episode": "Save."}}, 1, 'append_prompt changed from unset to "Save."'),
        ("m", {"price": {"input": 9, "output": 9}}, 4, "price.input changed from"),
        ("m", {"vary": {"max_tokens": [10]}}, 7, "it is no longer in the sweep"),
        ("m", {"vary": {"concurrency": [1]}}, 7, 'renamed_from = { "m-concurrency=1" = "m" }'),
        ("arena", {"limits": {"calls": 9}}, 1, "arena.limits.calls changed from unset to 9"),
        ("market", {"cards": ["none"]}, 2, 'market.cards changed from ["none", "pass-rate"] to ["none"]'),
        ("m", {"concurrency": 2, "usd": 5}, 0, ""),
        ("arena", {"seeds": "1-9"}, 0, ""),
        ("market", {"repeats": 2}, 0, ""),
    ],
)
def test_the_setting_that_changed_is_named(paid, sweep, table, change, trials, cause):
    (sweep["agents"] | sweep)[table].update(change)
    lost = planned(sweep, paid).data["set_aside"]
    assert sum(one["trials"] for one in lost) == trials
    assert all(cause in one["cause"] for one in lost)


def test_a_renamed_agent_keeps_its_results_and_its_spend(tmp_path):
    with Endpoint(script) as endpoint:
        sweep = quiz(tmp_path, 2, {"m": endpoint.agent("m")}, cards=["none", "pass-rate"])
        sweep["arena"] = {"days": 1, "reference": False}
        play(sweep, tmp_path)
    old = sweep["agents"].pop("m")
    sweep["agents"]["new"] = old | {"renamed_from": "m"}
    assert play(sweep, tmp_path).ran == []
    with Run(tmp_path / "run") as run:
        assert {one.agent for one in [*run.records(), *run.calls()]} == {"new"}
    sweep["agents"]["m"] = old
    with pytest.raises(InputError, match="both claim the episodes of 'm'"):
        Sweep.from_data(sweep, tmp_path)


def test_an_empty_earlier_name_changes_no_variant(tmp_path):
    def identities(**more):
        agent = {"strategy": "baseline", "vary": {"concurrency": [1, 2]}, **more}
        sweep = Sweep.from_data({"agents": {"m": agent}, "arena": {}}, tmp_path)
        return [one.identity() for one in sweep.agents.values()]

    assert identities(renamed_from="") == identities() != identities(renamed_from="old")


@pytest.mark.slow
def test_run_warns_too(tmp_path):
    with Endpoint(script) as endpoint:
        play({"agents": {"m": endpoint.agent("m")}, "arena": {"days": 1, "reference": False}}, tmp_path)
    (tmp_path / "sweep.toml").write_text("[arena]\ndays = 1")
    told = markethall("run", tmp_path / "sweep.toml", "--out", tmp_path / "run").stderr
    assert "warning: This sweep sets aside 1 paid trial that cost" in told


@pytest.mark.slow
def test_a_dry_run_does_not_contact_the_hub(tmp_path):
    (tmp_path / "sweep.toml").write_text('[agents.v]\nstrategy = "veteran"\n[market]\ntasks = "lab/tasks"')
    with socket.create_server(("127.0.0.1", 0)) as hub:
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}", "HF_HOME": str(tmp_path)}
        done = markethall("run", "sweep.toml", "--out", "run", "--dry-run", cwd=tmp_path, env=env, expect=2)
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()
    assert "add --online" in done.stderr
