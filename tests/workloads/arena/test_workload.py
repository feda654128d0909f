from statistics import fmean

import pytest

from markethall.cluster.sweep.file import Sweep
from markethall.results.errors import InputError
from markethall.results.records import TrialRecord
from markethall.results.text import strict_json
from markethall.workloads.arena.interfaces.env import ArenaEnv
from markethall.workloads.arena.play.outcome import describe
from markethall.workloads.arena.strategies.registry import choose
from markethall.workloads.arena.workload import ArenaWorkload
from support.command import markethall_json
from support.shops import (
    CORNER,
    EXAMPLE,
    corner,
    corner_episode,
    daily_actions,
    one_trial,
    run_here,
    setup_of,
)

MODEL = {"model": "m", "base_url": "http://127.0.0.1:9/v1"}
IDLE = {"strategy": "idle"}


def trial_id(table, **section):
    return one_trial(table, **section)[0].id


def test_an_id_changes_with_what_can_change_the_result_and_with_nothing_else():
    sections = [{}, {"days": 5}, {"scenario": "trade-war"}, {"learning_rivals": True}, {"seeds": [2]}]
    sections += [{"limits": {"calls_per_day": 9}}, {"limits": {"context_tokens": 20_000}}]
    assert len({trial_id(MODEL, **section) for section in sections}) == len(sections)
    assert trial_id(MODEL) == trial_id(MODEL | {"concurrency": 2}, seeds=[1, 2], repeats=3)
    assert trial_id(IDLE) == trial_id(IDLE, limits={"calls": 5}, workspace=True)


def test_editing_a_users_strategy_changes_its_identity(tmp_path):
    source = (EXAMPLE / "corner_shop.py").read_text()
    (tmp_path / "corner_shop.py").write_text(source.replace("0.65", "0.7"))
    assert choose(CORNER, folder=tmp_path).digest != corner().digest


def test_it_plays_models_and_its_own_strategies_with_shared_inputs():
    agents = {"m": MODEL, "idle": IDLE, "bidder": {"strategy": "overconfident"}}
    workload = ArenaWorkload(setup_of({"seeds": [1, 2], "repeats": 3, "reference": False}, agents))
    trials = list(workload.propose([]))
    assert list(workload.players()) == ["m", "idle"]
    assert list(ArenaWorkload(setup_of({"agents": ["idle"]}, agents)).players()) == ["idle"]
    assert len({trial.id for trial in trials}) == 12 and len({id(trial.inputs) for trial in trials}) == 2
    assert {(trial.agent, trial.needs.cpu_bound) for trial in trials} == {("m", False), ("idle", True)}


@pytest.mark.parametrize(
    ("section", "table", "message"),
    [
        ({"seed": [1]}, IDLE, "'seeds'"),
        ({"seeds": 3}, IDLE, "a list"),
        ({"seeds": [True]}, IDLE, "whole numbers"),
        ({"seeds": [4, 4]}, IDLE, "seed 4 is listed twice"),
        ({"agents": ["b"]}, IDLE, "no agent 'b'"),
        ({"days": 366}, IDLE, "days"),
        ({"workspace": {"network": True}}, IDLE, "unknown key 'network'"),
        ({"limits": {"usd": 1}}, MODEL, "no price"),
        ({}, MODEL | {"strategy": "idle", "decides": ["pricng"]}, "'pricing'"),
        ({}, MODEL | {"strategy": "idel", "decides": ["pricing"]}, "'idle'"),
        ({}, {"strategy": CORNER, "params": {"products": 99}}, "agents.a.params.products"),
        ({}, {"strategy": "corner_shop:Nobody"}, "cannot be imported"),
    ],
)
def test_bad_input_is_named_before_anything_runs(section, table, message):
    with pytest.raises(InputError, match=message):
        one_trial(table, **section)


def summary_of(scores):
    """`scores` has a list for each agent: by seed, then repeat. None is an error."""
    workload = ArenaWorkload(
        setup_of({"seeds": [1, 2], "repeats": 2, "reference": False}, dict.fromkeys(scores, MODEL))
    )
    details, records = describe(corner_episode(days=2)), []
    for t in workload.propose([]):
        score = scores[t.agent][2 * (t.spec["seed"] - 1) + t.repeat]
        result = {"stop_reason": "call_cap", "score": score, "details": details | {"net_worth": score}}
        status, fields = ("scored", result) if score else ("errored", {})
        records.append(
            TrialRecord(
                t.id, "arena", t.kind, t.agent, t.task, t.repeat, t.spec, status, cost_usd=1, **fields
            )
        )
    return workload.summarise(records)


def test_errors_enter_no_mean_and_every_seed_weighs_the_same():
    summary = summary_of({"lost": [None] * 4, "a": [70_000, 90_000, 120_000, None], "b": [1, 2, 3, 4]})
    rows = summary.data["agents"]
    assert list(rows) == ["b", "a", "lost"]
    assert (rows["a"]["net_worth"], rows["a"]["kept_capital"]) == (100_000, pytest.approx(2 / 3))
    assert [rows["a"][key] for key in ("planned", "scored", "errored", "cost_usd")] == [4, 3, 1, 4]
    assert (rows["lost"]["rank"], rows["lost"]["net_worth"], rows["a"]["rank"]) == (None, None, None)
    assert [(one.agent, one.label) for one in summary.warnings] == [
        ("lost", "low coverage"),
        ("a", "low coverage"),
    ]
    assert any("call_cap x3" in note for note in summary.notes)
    assert len(summary.datasets["episodes"]) == 7 and len(summary.datasets["net_worth_by_day"]) == 7 * 3


def test_a_run_with_no_score_yet_has_a_summary():
    summary = summary_of({"a": [None] * 4, "b": [None] * 4})
    assert strict_json(summary.data)["agents"]["a"]["errored"] == 4 and not summary.datasets


def test_rewards_add_up_to_the_profit_of_the_same_calls_made_directly():
    direct, shop = corner_episode(days=5), ArenaEnv(seed=1, days=5)
    with pytest.raises(InputError, match="finished"):
        shop.diagnostics()
    days = [shop.step(calls) for calls in daily_actions(direct)]
    assert [day.done for day in days] == [False] * 5 + [True]
    assert sum(day.reward for day in days) == pytest.approx(direct.net_worth_cents / 100 - 80_000)
    assert shop.diagnostics()["net_worth"] == shop.net_worth == direct.net_worth_cents / 100
    with pytest.raises(InputError, match="over"):
        shop.step()


@pytest.mark.slow
def test_the_custom_strategy_example_is_ranked_against_an_expert_that_it_does_not_name(tmp_path):
    workload = Sweep.load(EXAMPLE / "sweep.toml").workloads(tmp_path)["arena"]
    records = run_here(workload)
    data = workload.summarise(records).data
    expert = fmean(record.score for record in records if record.auxiliary)
    assert set(data["agents"]) == {"corner", "corner-dear", "idle"}
    assert data["agents"]["idle"]["expert_share"] == pytest.approx(-6000 / (expert - 80_000))
    row = data["agents"]["corner"]
    assert row["net_worth"] != data["agents"]["corner-dear"]["net_worth"]
    assert sum(row["attribution"].values()) == pytest.approx(row["net_worth"] - 80_000, abs=0.1)


@pytest.mark.slow
def test_an_installed_package_adds_a_strategy_by_entry_point(tmp_path):
    (tmp_path / "their_shop.py").write_text((EXAMPLE / "corner_shop.py").read_text())
    (info := tmp_path / "their_shop-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: their-shop\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[markethall.strategies]\ntheirs = their_shop:CornerShop\n")
    command = ("arena", "play", "--strategy", "theirs", "--set", "products=4", "--days", 2)
    played = markethall_json(*command, env={"PYTHONPATH": str(tmp_path)})
    assert played["net_worth"] == corner_episode(days=2).net_worth_cents / 100
