"""Scheduling, funding, pauses and pilots, on the real coordinator and store with a simulated clock."""

from collections import Counter

import pytest

from markethall.cluster.coordinator import funding
from markethall.results.records import Receipt
from support.simulation import ANSWERED, THROTTLED, Simulation, model, sweep_data

SCRIPT = {"strategy": "any"}


def two(**settings):
    return {name: model(name, **settings) for name in "ab"}


def running(run):
    return Counter(lease.trial.agent for lease in run.coordinator.leases.values())


def scored(health):
    return {name: agent.scored for name, agent in health.agents.items()}


def answering(agent, receipt):
    return lambda trial, turn: receipt if trial.agent == agent else ANSWERED


def test_each_agent_runs_as_many_trials_as_its_concurrency(tmp_path):
    agents = {"a": model("a", concurrency=2), "b": model("b", concurrency=5)}
    with Simulation(tmp_path, sweep_data(agents, tasks=8, turns=2)) as run:
        assert running(run) == {"a": 2, "b": 5}
        assert (run.finish().phase, run.health.scored) == ("finished", 16)
        run.check_results()


def test_scarce_sandboxes_are_shared_and_a_throttled_agent_gives_its_own_up(tmp_path):
    with Simulation(tmp_path, sweep_data(two(), tasks=30, turns=6, sandbox=True), sandboxes=4) as run:
        assert running(run) == {"a": 2, "b": 2}
        run.endpoints.answer = answering("a", Receipt("refused", refusal="throttled", retry_after=100))
        run.wait(3)
        assert running(run) == {"b": 4}


def test_a_stated_rate_holds_over_the_whole_cluster(tmp_path):
    data = sweep_data({"a": model("a", requests_per_minute=120)}, tasks=20, turns=10)
    with Simulation(tmp_path, data) as run:
        run.wait(20)
        assert 38 <= run.endpoints.bought.total() <= 41


def test_a_run_waits_for_a_node_and_then_stops(tmp_path):
    data = sweep_data(two(), tasks=1, turns=1, sandbox=True)
    with Simulation(tmp_path, data, sandboxes=0, node_wait_seconds=10) as run:
        assert run.finish().stopped_by == "no_node" and run.clock.now == pytest.approx(10, abs=0.3)
        assert [message.split(",")[0] for message in run.messages] == ["Waiting", "Stopping"]


def test_a_short_budget_buys_whole_trials_evenly_though_one_model_is_faster(tmp_path):
    """Forty cents buy 20 trials."""
    with Simulation(tmp_path, sweep_data(two(concurrency=4), usd=0.4, tasks=50, turns=10)) as run:
        run.endpoints.latency = {"a": 0.02, "b": 0.3}
        assert all(9 <= count <= 11 for count in scored(run.finish()).values())
        assert {record.stop_reason for record in run.records("pending")} == {"budget"}
        run.check_money()


def test_when_too_many_trials_have_started_the_oldest_are_finished(tmp_path):
    """With no guess, all 60 start at once. Spread evenly, the money would finish none."""
    data = sweep_data(two(concurrency=30), usd=0.4, tasks=30, turns=10, guess=False)
    with Simulation(tmp_path, data) as run:
        assert running(run).total() == 60
        assert run.finish().scored >= 8
        run.check_money()


def test_an_agents_own_cap_stops_only_that_agent_and_an_order_raises_it(tmp_path):
    agents = {"a": model("a", usd=0.01), "b": model("b", concurrency=1)}
    with Simulation(tmp_path, sweep_data(agents, tasks=10, turns=4)) as run:
        run.wait(15)
        assert run.health.agents["a"].paused == "budget" and running(run) == {"b": 1}
        run.order(agent="a", usd=1)
        assert scored(run.finish()) == {"a": 10, "b": 10}
        assert run.endpoints.bought.total() == 80


@pytest.mark.parametrize("usd", [1e6, 3])
def test_under_a_cap_the_work_for_a_call_does_not_grow_with_the_leases(tmp_path, monkeypatch, usd):
    data = sweep_data(
        {"a": model("a", concurrency=500, requests_per_minute=600)}, usd=usd, tasks=500, turns=50
    )
    data["counting"]["guess"] = False
    with Simulation(tmp_path, data) as run:
        run.wait(2)
        estimated, before, still_needs = [], run.endpoints.bought.total(), funding._still_needs
        monkeypatch.setattr(funding, "_still_needs", lambda lease: estimated.append(1) or still_needs(lease))
        run.wait(5)
        assert running(run) == {"a": 500}
        assert 0 < len(estimated) <= 1.5 * (run.endpoints.bought.total() - before)


@pytest.mark.parametrize(
    ("receipt", "cause"),
    [
        (Receipt("refused", refusal="unauthorized"), "unauthorized"),
        (Receipt("refused", refusal="no_quota"), "no_quota"),
        (THROTTLED, "throttled"),
        (Receipt("refused", refusal="bad_request"), "too_many_errors"),
    ],
)
def test_an_agent_in_trouble_is_paused_and_the_other_finishes(tmp_path, receipt, cause):
    cluster = {"throttle_seconds": 10, "pause_after_errors": 3}
    with Simulation(tmp_path, sweep_data(two(concurrency=1), cluster=cluster, tasks=5, turns=2)) as run:
        run.endpoints.answer = answering("a", receipt)
        health = run.finish()
        assert (scored(health), health.agents["a"].paused, health.warnings) == ({"a": 0, "b": 5}, cause, [])
        assert health.errored == (3 if cause == "too_many_errors" else 0)
        assert {record.stop_reason for record in run.records("pending")} == {cause}


def test_a_failed_preflight_pauses_its_agent_before_any_trial_starts(tmp_path):
    with Simulation(tmp_path, sweep_data(two(), cluster={"preflight": True}, tasks=2, turns=1)) as run:
        run.endpoints.answer = answering("a", Receipt("refused", refusal="bad_request"))
        assert run.finish().agents["a"].paused == "preflight_failed"
        assert {(record.agent, record.leases) for record in run.records()} == {("a", 0), ("b", 1)}


def test_a_run_waits_for_an_agent_that_its_operator_paused_and_loses_no_call(tmp_path):
    with Simulation(tmp_path, sweep_data(two(), tasks=3, turns=5)) as run:
        run.wait(1)
        run.order(pause=["a"])
        run.wait(30)
        assert scored(run.health) == {"a": 0, "b": 3} and not running(run) and run.coordinator.has_work
        run.order(resume=["a"])
        assert (run.finish().scored, run.health.cut_off_calls, run.endpoints.bought.total()) == (6, 0, 30)


def test_a_stop_lets_the_calls_in_flight_come_in(tmp_path):
    with Simulation(tmp_path, sweep_data(two(), tasks=3, turns=50)) as run:
        run.wait(2)
        run.order(stop=True)
        health = run.finish()
        assert (health.phase, health.stopped_by, health.cut_off_calls) == ("stopped", "interrupted", 0)
        assert health.calls == run.endpoints.bought.total() > 0


def test_a_trial_errors_after_its_retries_unless_it_makes_progress_between_faults(tmp_path):
    data = sweep_data({"a": model("a")}, cluster={"retries": 2}, tasks=1, turns=100)
    with Simulation(tmp_path, data) as run:
        for _ in range(4):
            run.wait(6)
            run.pool.fail_trial()
        for _ in range(2):
            run.wait(0.1)
            while not run.pool.trials:  # Its journal is being read.
                run.wait(0.1)
            assert not run.records("errored")
            run.pool.fail_trial()
        assert run.finish().errored == 1


def test_a_pilot_spreads_its_trials_over_the_models_before_any_script(tmp_path):
    data = sweep_data({"script": SCRIPT, **two()}, tasks=3, turns=2)
    with Simulation(tmp_path, data, limit=4) as run:
        assert scored(run.finish()) == {"script": 0, "a": 2, "b": 2}
        assert {record.stop_reason for record in run.records("pending")} == {"limit"}
        run.start()
        assert scored(run.finish()) == {"script": 2, "a": 3, "b": 3}


def test_a_pilot_retries_a_lost_trial_without_counting_it_twice(tmp_path):
    with Simulation(tmp_path, sweep_data(two(), tasks=5, turns=3), limit=2, workers=1) as run:
        run.pool.lose_worker()
        assert scored(run.finish()) == {"a": 1, "b": 1} and run.health.workers_lost == 1
