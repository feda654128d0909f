"""Budgets, limiters and live control, through real Ray and HTTP."""

import json
import time

import pytest

from markethall.results.records import Usage
from support.command import markethall, markethall_json
from support.counting import TESTS_ON_PATH, adder, right_score, section
from support.endpoint import Endpoint, Fault, Says
from support.runs import NO_PREFLIGHT, events, rows, run, status, until, write_sweep

pytestmark = pytest.mark.slow


def two_mills_a_call(asked):
    return adder(asked, latency=0.01 if asked.model == "a" else 0.05, usage=Usage(20, 0, 0, 495))


def test_200_trials_share_a_dollar_and_resume_when_it_is_raised(tmp_path):
    """Each trial costs 2 cents. The workload gives no guess, so all 200 start at once."""
    with Endpoint(two_mills_a_call) as endpoint:
        agents = [endpoint.toml(name, concurrency=100, max_tokens=600) for name in "ab"]
        work = section(tasks=100, turns=10, guess=False)
        write_sweep(tmp_path, "[limits]\nusd = 1", NO_PREFLIGHT, *agents, work)
        result = run(tmp_path, expect=1)

        billed = endpoint.served().calls * 0.002
        log = [json.loads(line)["event"] for line in (tmp_path / "out/events.jsonl").read_text().splitlines()]
        assert log[1:201] == ["trial_started"] * 200
        assert 0.8 <= billed <= 1
        assert result["cost_usd"] == pytest.approx(billed)
        assert result["scored"] >= 10 and result["errored"] == 0
        waiting = [row for row in rows(tmp_path, "trials") if row["status"] == "pending"]
        assert {(row["stop_reason"], row["score"]) for row in waiting} == {("budget", None)}
        assert "limits.usd = 1" in result["stderr"]

        agents[1] = endpoint.toml("b", concurrency=100, max_tokens=600, usd=1.0)
        write_sweep(tmp_path, "[limits]\nusd = 10", NO_PREFLIGHT, *agents, work)
        result = run(tmp_path, expect=1)

    assert result["agents"]["a"]["scored"] == 100
    assert endpoint.served("a").calls == 100 * 10
    assert 0.8 <= result["agents"]["b"]["cost_usd"] <= 1
    scored = [row for row in rows(tmp_path, "trials") if row["status"] == "scored"]
    assert all(row["score"] == right_score(row["task"], 10) for row in scored)


def test_a_short_budget_goes_to_whole_trials_evenly_though_one_model_is_faster(tmp_path):
    """A dollar buys 50 trials. The workload's guess is a fourteenth of their cost."""
    with Endpoint(two_mills_a_call) as endpoint:
        agents = [endpoint.toml(name, concurrency=4, max_tokens=600) for name in "ab"]
        write_sweep(tmp_path, "[limits]\nusd = 1", NO_PREFLIGHT, *agents, section(tasks=100, turns=10))
        result = run(tmp_path, expect=1)

    assert result["cost_usd"] <= 1
    assert all(23 <= agent["scored"] <= 26 for agent in result["agents"].values())


def test_a_model_in_trouble_is_paused_and_slows_no_other(tmp_path):
    def after_preflight(fault):
        return lambda asked: adder(asked) if "ping" in asked.tools else fault

    arrivals = []

    def paced(asked):
        arrivals.append(time.monotonic())
        return adder(asked, version="001" if len(arrivals) < 20 else "002")

    scripts = {
        "healthy": adder,
        "paced": paced,
        "hiccup": adder,
        "throttled": after_preflight(Fault(429, retry_after=3600)),
        "broke": after_preflight(
            Fault(429, {"error": {"code": "insufficient_quota", "message": "no quota"}})
        ),
        "wrong-key": lambda asked: Fault(401),
    }
    with Endpoint(scripts, keep=5000) as endpoint:
        endpoint.fail(Fault(429, retry_after=1), times=2, model="hiccup")
        agents = [
            endpoint.toml(name, requests_per_minute=1200 if name == "paced" else None) for name in scripts
        ]
        agents.append(endpoint.toml("absent"))
        write_sweep(
            tmp_path, "[cluster]\nsandboxes_per_node = 8", *agents, section(tasks=25, turns=2, sandbox=True)
        )
        result = run(tmp_path, expect=1)

    progress = {name: (agent["scored"], agent["errored"]) for name, agent in result["agents"].items()}
    working = ("healthy", "paced", "hiccup")
    assert progress == {name: (25 * (name in working), 0) for name in [*scripts, "absent"]}
    assert {event["agent"]: event["cause"] for event in events(tmp_path, "agent_paused")} == {
        "throttled": "throttled",
        "broke": "no_quota",
        "wrong-key": "unauthorized",
        "absent": "preflight_failed",
    }
    assert sum(asked.model == "wrong-key" for asked in endpoint.asked) == 1
    assert sum(asked.model == "throttled" for asked in endpoint.asked) <= 2 + 8
    assert "wrong-key is paused: its endpoint refused the key" in result["stderr"]
    assert "paced: its endpoint now serves" in result["stderr"]
    assert arrivals[-1] - arrivals[0] >= (len(arrivals) - 10) / 20
    assert len(rows(tmp_path, "calls")) == endpoint.served().calls


def test_a_pilot_tries_the_models_and_not_the_scripts(tmp_path):
    with Endpoint(lambda asked: Says(calls=[("end_round", {})])) as endpoint:
        scripts = [f'[agents.{name}]\nstrategy = "{name}"\n' for name in ("idle", "baseline")]
        models = [endpoint.toml(name, max_tokens=600) for name in "ab"]
        write_sweep(tmp_path, *scripts, *models, "[arena]\nseeds = [1, 2]\ndays = 1")
        scored = {name: agent["scored"] for name, agent in run(tmp_path, "--limit", 2)["agents"].items()}
        assert scored == {"idle": 0, "baseline": 0, "a": 1, "b": 1}
        findings = markethall_json("report", tmp_path / "out")["findings"]
        assert findings[0] == "Partial results. out stopped with work left: 2 of 8 trials are scored."
        agents = run(tmp_path, "--limit", 4)["agents"]
        assert [agents[name]["scored"] for name in ("a", "b", "idle", "baseline")] == [2, 2, 1, 1]


def test_a_pilot_projects_the_bill_and_a_detached_run_takes_orders(tmp_path):
    out = tmp_path / "out"
    with Endpoint(lambda asked: adder(asked, latency=0.1, usage=Usage(20, 0, 0, 495))) as endpoint:
        agents = [endpoint.toml(name, concurrency=2, max_tokens=600) for name in "ab"]
        write_sweep(
            tmp_path,
            "[limits]\nusd = 0.3",
            NO_PREFLIGHT,
            *agents,
            section(tasks=30, turns=4),
        )
        pilot = run(tmp_path, "--limit", 4)
        assert [agent["scored"] for agent in pilot["agents"].values()] == [2, 2]
        assert pilot["projection"]["estimated_usd"] == pytest.approx(56 * 4 * 0.002)

        started = markethall(
            "run", tmp_path / "sweep.toml", "--out", out, "--detach", "--json", env=TESTS_ON_PATH
        )
        try:
            assert json.loads(started.stdout)["running"]
            markethall("control", out, "--pause", "b")
            assert "did you mean" in markethall("control", out, "--pause", "bb", expect=2).stderr
            until(lambda: status(tmp_path).health["agents"]["b"]["running"] == 0)
            calls_of_b = endpoint.served("b").calls
            raised = markethall_json("control", out, "--usd", 1)["effects"][0]
            assert raised.startswith("The cap of the run is now $1.00 (it was $0.30)")
            until(lambda: status(tmp_path).agents["a"].scored == 30)
            assert endpoint.served("b").calls == calls_of_b < 30 * 4
            assert "b is paused: by order" in markethall("status", out).stdout
            markethall("control", out, "--resume", "b")
            watched = markethall("status", out, "--watch", "--json").stdout.splitlines()
        finally:
            if status(tmp_path).state == "live":
                markethall("control", out, "--stop")

    assert json.loads(watched[-1])["state"] == "finished"
    assert markethall_json("status", out)["cost_usd"] == pytest.approx(60 * 4 * 0.002)
    assert "is not running" in markethall("control", out, "--stop", expect=2).stderr
