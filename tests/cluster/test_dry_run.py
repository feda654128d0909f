"""The bill and the warnings that a lab reads before it spends."""

from datetime import UTC, datetime

import pytest

from markethall.cluster.launch import plan_sweep
from markethall.cluster.sweep.file import Sweep
from markethall.results.errors import InputError
from markethall.workloads.market.tasks import suite
from markethall.workloads.models import pricing
from support.endpoint import Endpoint
from support.images import write_rows
from support.sweeps import play, quiz, workloads_of

LOOPBACK = "http://127.0.0.1:9/v1"
DEAR = {"model": "m", "base_url": LOOPBACK, "max_tokens": 100, "price": {"input": 20, "output": 100}}
ANSWER = '{"p": 0.5, "tokens": 100, "usd": 0.01}\nAnswer: 0'


def planned(data, folder, **options):
    return plan_sweep(Sweep.from_data(data, folder), folder / "run", remote=True, **options)


def noted(plan, words):
    return any(words in note for note in plan.notes)


@pytest.mark.parametrize(
    ("section", "kind"), [({"arena": {}}, "episode"), ({"market": {"tasks": "builtin"}}, "attempt")]
)
def test_a_guess_never_passes_the_trials_own_caps(tmp_path, section, kind):
    def each(**limits):
        capped = {name: settings | {"limits": limits} for name, settings in section.items()}
        lines = planned({"agents": {"m": DEAR}, **capped}, tmp_path).data["lines"]
        return next(line["usd_each"] for line in lines if line["kind"] == kind)

    assert each(usd=1000) > 0.2
    assert 0.099 < each(usd=0.1) <= 0.1
    assert each(tokens=2000) <= 2000 * 100 / 1e6 < each(usd=1000)


def test_a_regrade_is_counted_and_costs_nothing(tmp_path):
    with Endpoint(lambda asked: ANSWER) as endpoint:
        sweep = quiz(tmp_path, 3, {"m": endpoint.agent("m")}, cards=["none", "pass-rate"])
        play(sweep, tmp_path)
    assert planned(sweep, tmp_path).data["to_regrade"] == 0
    plan = planned(sweep, tmp_path, regrade=True)
    assert [plan.data[key] for key in ("scored", "to_run", "to_regrade", "estimated_usd")] == [9, 0, 3, 0]
    assert noted(plan, "3 scored trials will be graded again")


def test_paid_trials_behind_a_new_proof_are_said_to_be_kept(tmp_path):
    write_rows(tmp_path / "tasks.jsonl", suite.rows()[:1])
    section = {"tasks": "tasks.jsonl", "sandbox": {"backend": "local"}}
    sweep = {"agents": {"veteran": {"strategy": "veteran"}}, "market": section}
    assert not noted(planned(sweep, tmp_path), "proven first")
    play(sweep, tmp_path)
    assert not noted(planned(sweep, tmp_path), "proven first")
    section["sandbox"]["test_seconds"] = 77
    assert noted(planned(sweep, tmp_path), "1 tasks must be proven first")


def test_a_dated_change_in_the_price_table_buys_no_forecast_again(tmp_path, monkeypatch):
    def set_clock(year):
        class Clock(datetime):
            @classmethod
            def now(cls, zone):
                return datetime(year, 1, 2, tzinfo=UTC)

        monkeypatch.setattr(pricing, "datetime", Clock)
        return pricing.ModelPrice(Sweep.from_data(sweep, tmp_path).agents["m"]).at(0)

    with Endpoint(lambda asked: ANSWER) as endpoint:
        agent = endpoint.agent("o3", "responses")
        del agent["price"]
        sweep = quiz(tmp_path, 3, {"m": agent})
        before = set_clock(2025)
        assert len(play(sweep, tmp_path).ran) == 6
        assert set_clock(2026) != before
        assert play(sweep, tmp_path).ran == []
        sweep["agents"]["m"]["price"] = {"input": 1, "output": 2}
        assert len(play(sweep, tmp_path).of("forecast")) == 3


def test_every_missing_key_and_a_deprecated_model_are_named_at_once(tmp_path, monkeypatch):
    for variable in ("A_KEY", "B_KEY"):
        monkeypatch.delenv(variable, raising=False)
    old = {"model": "google:gemini-3-pro-preview", "base_url": LOOPBACK, "api_key_env": "B_KEY"}
    agents = {"a": DEAR | {"api_key_env": "A_KEY"}, "twin": DEAR | {"api_key_env": "A_KEY"}, "old": old}
    notes = "\n".join(planned({"agents": agents, "arena": {}}, tmp_path).notes)
    assert notes.count("A_KEY is not set") == notes.count("B_KEY is not set") == 1
    assert notes.count("deprecated") == 1 and "google:gemini-3-pro-preview as deprecated" in notes


def test_a_missing_workspace_image_stops_a_run_but_not_its_plan(tmp_path):
    data = {"agents": {"m": DEAR}, "arena": {"workspace": {"image": "no-such-image:1", "pull": False}}}
    assert "could not run it yet" in next(iter(workloads_of(data, tmp_path)["arena"].plan_notes()))
    with pytest.raises(InputError, match=r"missing image|no Docker engine"):
        Sweep.from_data(data, tmp_path).workloads(tmp_path / "run")


def one_episode(folder, **agent):
    return planned({"agents": {"m": agent}, "arena": {"seeds": [1]}}, folder)


def test_a_guess_counts_on_a_cache_only_where_the_request_asks_for_one(tmp_path):
    def bounds(**agent):
        plan = one_episode(tmp_path, price=rates, **agent)
        low, high = plan.data["estimated_usd_if_cached"], plan.data["estimated_usd"]
        assert noted(plan, f"between ${low:.2f} and ${high:.2f}") == (low != high)
        return round(low, 2), round(high, 2)

    rates = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
    # 372 calls, each with 32,500 tokens in, of which 30,000 repeat the call before, and 500 out.
    assert bounds(model="anthropic:m", prompt_cache=False) == (39.06, 39.06)
    assert bounds(model="anthropic:m") == bounds(model="openrouter:anthropic/m") == (9.63, 9.63)
    assert bounds(model="openai:m") == (8.93, 8.93)
    assert bounds(model="google:m") == bounds(model="m", base_url=LOOPBACK) == (8.93, 39.06)


@pytest.mark.parametrize("cache", [True, False])
def test_a_pilot_that_saw_a_cache_settles_the_guess_for_other_work(tmp_path, cache):
    with Endpoint(lambda asked: ANSWER, cache=cache) as endpoint:
        play(quiz(tmp_path, 2, {"m": endpoint.agent("m")}), tmp_path)
        data = one_episode(tmp_path, **endpoint.agent("m")).data
    assert (data["estimated_usd"] == data["estimated_usd_if_cached"]) == cache


def test_a_guess_says_how_far_reasoning_can_raise_it(tmp_path):
    agent = DEAR | {"max_tokens": 1500}
    # 372 calls, each with 1,000 more tokens out than the 500 that are guessed.
    assert noted(one_episode(tmp_path, **agent, reasoning="high"), "max_tokens, add up to $37.20")
    assert not noted(one_episode(tmp_path, **agent, reasoning="off"), "reasoning")
