"""Models, hybrids and programs in their seats, and a real run that is starved, killed and resumed."""

import html
import signal
import sqlite3
import threading
import time
from collections import Counter

import pytest

from markethall.cluster.sweep.file import Sweep
from markethall.results.errors import InputError
from markethall.results.store.run import Run
from markethall.verification import verify
from markethall.workloads.arena.play import autopilot
from markethall.workloads.arena.strategies.baseline import Baseline
from support import programs, runs
from support.browser import fetch, viewing
from support.command import markethall_json
from support.endpoint import Endpoint, Says
from support.matches import hosts_for, run_group, tournament
from support.shops import corner_episode, daily_actions, in_turn

DAYS = 5
HOSTILE = '<img src=x onerror="alert(1)"> {{ 7*7 }} =SUM(A1)'


def trader(latency=None):
    """It trades as the corner shop did, and writes to the others daily. Two want the same stock."""
    days = daily_actions(corner_episode(days=DAYS))
    talk = [("get_messages", {}), ("send_message", {"text": HOSTILE}), ("end_round", {})]
    return lambda asked: Says(calls=[*days[asked.turn], *talk], latency=latency)


def played(agents, **section):
    workload = tournament(agents, **{"seeds": [1], "days": DAYS, "messages": True} | section)
    trials = list(workload.propose([]))
    return dict(zip((t.agent for t in trials), run_group(trials, hosts_for(workload, trials)), strict=True))


@pytest.mark.slow
def test_a_model_that_answers_a_hundred_times_slower_gets_the_same_score():
    def scores(first, second):
        with Endpoint({"a": trader(first), "b": trader(second)}) as endpoint:
            outcomes = played({name: endpoint.agent(name) for name in "ab"})
        return {name: outcome.details["net_worth_by_day"] for name, outcome in outcomes.items()}

    even = scores(0.003, 0.003)
    assert scores(0.3, 0.003) == even == scores(0.003, 0.3) and even["a"][-1] != 80_000


@pytest.mark.slow
def test_a_seat_at_its_cap_coasts_while_a_hybrid_and_a_strategy_play_on():
    scripts = {"capped": in_turn(*[[("get_state", {})]] * 5), "hybrid": in_turn()}
    with Endpoint(scripts) as endpoint:
        hybrid = endpoint.agent("hybrid", strategy="baseline", decides=["pricing"], append_prompt="Be brief.")
        agents = {"capped": endpoint.agent("capped"), "hybrid": hybrid, "script": {"strategy": "baseline"}}
        outcomes = played(agents, limits={"calls": DAYS + 1})
        prompts = {asked.model: asked.system for asked in endpoint.asked}
    assert [outcomes[name].stop_reason for name in agents] == ["call_cap", "completed", "completed"]
    assert outcomes["capped"].details["last_day"] == 1
    assert {len(outcome.details["net_worth_by_day"]) for outcome in outcomes.values()} == {DAYS + 1}
    assert prompts["hybrid"].endswith("Be brief.") and "hybrid" not in prompts["capped"]


@pytest.mark.slow
def test_a_system_prompt_for_episodes_reaches_a_seat():
    with Endpoint(in_turn()) as endpoint:
        played({"a": endpoint.agent("a", append_prompt={"episode": "Be brief."})}, days=1)
        assert all(asked.system.endswith("Be brief.") for asked in endpoint.asked)


@pytest.mark.docker
def test_an_outside_program_takes_a_seat_and_reads_its_mail():
    code = """
        shop("end_round")
        if "room for all of us" in shop("get_messages"):
            shop("send_message", text="No.")
        while True:
            shop("end_round")
    """
    with Endpoint(in_turn()) as endpoint:
        agents = {"program": endpoint.agent("m", **programs.python(code)), "cartel": {"strategy": "cartel"}}
        outcome = played(agents, days=2, sandbox=programs.container())["program"]
    assert (outcome.stop_reason, outcome.details["messages_sent"]) == ("completed", 1)


def write_sweep(folder, endpoint, usd):
    section = f"[tournament]\nseeds = [1, 2, 3]\ndays = {DAYS}\nmessages = true\nsolo = false\n"
    agents = [endpoint.toml(name, max_tokens=4000) for name in "ab"]
    parts = [*agents, '[agents.c]\nstrategy = "idle"', section, f"[limits]\nusd = {usd}", runs.NO_PREFLIGHT]
    return runs.write_sweep(folder, *parts)


def scores_with_no_fault(path):
    (workload,) = Sweep.load(path).workloads(path.parent / "unused", dry_run=True).values()
    trials, scores = list(workload.propose([])), {}
    for group in dict.fromkeys(trial.group for trial in trials):
        seats = [trial for trial in trials if trial.group == group]
        outcomes = run_group(seats, hosts_for(workload, seats))
        scores |= {trial.id: outcome.score for trial, outcome in zip(seats, outcomes, strict=True)}
    return scores


@pytest.mark.slow
def test_a_run_that_is_short_of_money_and_then_killed_ends_with_the_same_scores(tmp_path):
    stalled, asked_for = [], Counter()

    def stalling(asked):
        """While `stalled` has an item, one model never answers on day 4, and its rivals wait at the close."""
        asked_for[asked.model] += 1
        if stalled and asked.model == "b" and asked.turn == 4:
            stalled.append(asked)
            return trader(latency=3600)(asked)
        return trader()(asked)

    with Endpoint(stalling) as endpoint:
        expected = scores_with_no_fault(write_sweep(tmp_path, endpoint, usd=100))
        needed = asked_for.total()
        asked_for.clear()

        write_sweep(tmp_path, endpoint, usd=0.1)
        starved = runs.run(tmp_path, expect=1)
        assert starved["pending"] and 0 < starved["cost_usd"] <= 0.1 and starved["scored"] % 3 == 0

        write_sweep(tmp_path, endpoint, usd=100)
        stalled.append(None)
        with runs.running(tmp_path) as process:
            runs.until(lambda: len(stalled) > 1)
            time.sleep(1)
            process.send_signal(signal.SIGKILL)
            process.wait()
        with Run(tmp_path / "out") as run:
            in_flight = sum(not call.accepted for call in run.calls())
            waiting = next(one for one in run.trials() if one.agent == "a" and one.status == "pending")
        stalled.clear()
        with viewing(tmp_path / "out") as url:
            assert "is not over" in fetch(url, f"/trials/{waiting.trial_id}/match?day=last").text

        assert runs.run(tmp_path)["scored"] == 9
        assert 0 < asked_for.total() - needed <= in_flight

    seats = runs.rows(tmp_path, "seats")
    assert list(seats[0])[:6] == ["trial_id", "match", "seed", "seat", "agent", "net_worth"]
    assert {row["trial_id"]: row["net_worth"] for row in seats} == expected
    assert {row["trial_id"]: row["score"] for row in runs.rows(tmp_path, "trials")} == expected
    check_the_pages(tmp_path / "out", seats[0]["trial_id"])
    explained = markethall_json("arena", "explain", tmp_path / "out", seats[0]["trial_id"])
    assert explained["net_worth"] == seats[0]["net_worth"]
    check_verify_finds_a_wrong_score(tmp_path / "out", seats[1]["trial_id"])


def check_the_pages(folder, trial_id):
    report = (folder / "report.html").read_text()
    assert all(title in report for title in ("Tournament standings", "Price paths", "Leads", "Conduct"))
    with viewing(folder) as url:
        match, shop = (fetch(url, f"/trials/{trial_id}/{tab}?day=1").text for tab in ("match", "shop"))
    assert html.unescape(match).count(HOSTILE) == 2 and "<img" not in match + shop
    assert "messages_left_today" in shop and "cannot be shown" not in shop


def check_verify_finds_a_wrong_score(folder, trial_id):
    found = verify(folder)
    assert (found.problems, found.episodes_replayed) == ([], 9)
    with sqlite3.connect(folder / "store.sqlite") as store:
        store.execute("UPDATE trials SET score = score + 0.01 WHERE trial_id = ?", [trial_id])
    assert any("seat 2 replays to" in problem for problem in verify(folder).problems)


@pytest.mark.slow
@pytest.mark.parametrize("is_hybrid", [False, True])
def test_a_slow_strategy_uses_none_of_the_time_of_another_seat(monkeypatch, is_hybrid):
    """The strategy thinks on each day until the model has had a reply, and has made its next call."""
    asked_twice = [threading.Event() for _ in range(3)]
    was_held_up = []

    def model(asked):
        day, step = divmod(asked.turn, 2)
        if step:
            asked_twice[day].set()
        return Says(calls=[("end_round" if step else "get_state", {})])

    def think(self, shop):
        was_held_up.append(not asked_twice[shop.call("get_state")["day"]].wait(10))

    monkeypatch.setattr(Baseline, "play_day", think)
    with Endpoint({"model": model, "hybrid": in_turn()}) as endpoint:
        slow = {"strategy": "baseline"} | (endpoint.agent("hybrid", decides=["pricing"]) if is_hybrid else {})
        played({"model": endpoint.agent("model"), "slow": slow}, days=2)
    assert was_held_up == [False] * 3


@pytest.mark.slow
def test_a_strategy_that_is_stuck_is_a_fault_of_its_seat(monkeypatch):
    monkeypatch.setattr(autopilot, "MAX_SECONDS_PER_DAY", 0.01)
    monkeypatch.setattr(Baseline, "play_day", lambda self, shop: time.sleep(0.2))
    with Endpoint(in_turn()) as endpoint, pytest.raises(InputError, match="look for a loop"):
        played({"model": endpoint.agent("model"), "stuck": {"strategy": "baseline"}})
