"""Whatever the order of events and faults, scores are right, caps hold, and the run comes to an end."""

import pytest

from support.simulation import FAULTS, Simulation, model, sweep_data


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 6))])
def test_random_faults_change_no_score_and_pass_no_cap(tmp_path, seed):
    """The work costs 96 cents. Half of the runs have less, until the cap is raised at the end."""
    agents = {
        "a": model("a", concurrency=6),
        "b": model("b", concurrency=3, requests_per_minute=300),
        "c": model("c", usd=0.1 if seed % 4 == 1 else 5),
        "script": {"strategy": "any"},
    }
    cluster = {"retries": 1000, "preflight": True}
    data = sweep_data(agents, usd=0.5 if seed % 2 else 10, cluster=cluster, tasks=20, turns=8, guess=seed < 4)
    with Simulation(tmp_path, data, seed=seed) as run:
        for _ in range(20):
            run.wait(run.random.uniform(0, 1.5))
            run.disturb(run.random.choice(FAULTS))
            run.check_money()
        health = run.finish()
        run.check_money()
        assert (health.errored, health.reserved_usd) == (0, 0)
        assert health.cost_usd == pytest.approx(run.charged().total())
        assert health.stopped_by == ("budget" if seed % 2 else None)

        data["limits"]["usd"], agents["c"]["usd"] = 10, 5
        run.start()
        assert run.finish().scored == 80
        run.check_money()
        run.check_results()


@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 6))])
def test_random_faults_and_a_short_budget_never_split_or_deadlock_a_group(tmp_path, seed):
    """Groups run beside lone trials. The work costs 72 cents, and half of the runs have less at first."""
    agents = {
        "a": model("a", concurrency=6),
        "b": model("b", concurrency=2, requests_per_minute=300),
        "c": model("c", usd=0.05 if seed % 4 == 1 else 5),
        "script": {"strategy": "any"},
    }
    groups = [["a", "b", "c"], ["b", "b", "b"], ["script", "a", "c"], ["a", "script"], ["script", "script"]]
    work = {"tasks": 5, "turns": 6, "guess": seed < 4, "groups": groups, "alone": True}
    data = sweep_data(
        agents, usd=0.3 if seed % 2 else 10, cluster={"retries": 1000, "preflight": True}, **work
    )
    with Simulation(tmp_path, data, seed=seed) as run:
        for _ in range(15):
            run.wait(run.random.uniform(0, 2))
            run.disturb(run.random.choice(FAULTS))
            run.check_money()
            run.check_groups()
        health = run.finish()
        run.check_money()
        run.check_groups()
        assert (health.errored, health.reserved_usd) == (0, 0)
        assert health.stopped_by == ("budget" if seed % 2 else None)

        data["limits"]["usd"], agents["c"]["usd"] = 10, 5
        run.start()
        assert run.finish().scored == 85
        run.check_money()
        run.check_results()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_a_thousand_faults_a_hundred_to_a_run(tmp_path, seed):
    """Every fault meets running work. Whenever the money runs out, the cap is raised by a little."""
    agents = {"a": model("a", concurrency=6), "b": model("b", concurrency=3), "script": {"strategy": "any"}}
    work = {"tasks": 12, "turns": 10, "groups": [["a", "b", "script"], ["a", "a"]], "alone": True}
    data = sweep_data(agents, usd=0.2, cluster={"retries": 1000, "preflight": True}, **work)
    with Simulation(tmp_path, data, seed=seed) as run:
        for _ in range(100):
            run.wait(run.random.uniform(0, 0.8))
            while not run.coordinator.leases:
                assert run.health.pending, "the work ran out before the faults did"
                data["limits"]["usd"] += 0.1
                run.start()
            run.disturb(run.random.choice(FAULTS))
            run.check_money()
            run.check_groups()
        data["limits"]["usd"] = 10
        run.start()
        health = run.finish()
        assert (health.scored, health.errored, health.reserved_usd) == (96, 0, 0)
        assert health.cost_usd == pytest.approx(run.charged().total())
        run.check_money()
        run.check_results()
