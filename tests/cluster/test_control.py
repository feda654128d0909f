"""An operator's orders, on the real coordinator with a simulated clock."""

from collections import Counter

import pytest

from markethall.cluster.coordinator.control import ControlOrder
from markethall.results.errors import InputError
from markethall.results.settings import parse_settings
from support.simulation import Simulation, model, sweep_data


def running(run):
    return Counter(lease.trial.agent for lease in run.coordinator.leases.values())


def test_a_run_whose_agents_are_all_paused_buys_nothing_and_waits(tmp_path):
    agents = {name: model(name, concurrency=2) for name in "ab"}
    with Simulation(tmp_path, sweep_data(agents, tasks=6, turns=5)) as run:
        run.wait(0.5)
        assert (
            run.order(pause_all=True)[0] == "a is paused. Its running trials (2) stop before their next call."
        )
        run.wait(3)
        bought = run.endpoints.bought.total()
        run.wait(5)
        assert run.endpoints.bought.total() == bought and run.coordinator.has_work and not running(run)
        assert run.order(pause=["a"])[0].startswith("a was already paused")
        assert run.order(resume_all=True) == ["a goes on.", "b goes on."]
        assert run.order(resume=["a"]) == ["a was not paused."]
        assert run.finish().scored == 12
        run.check_results()


def test_concurrency_can_be_raised_and_lowered(tmp_path):
    agents = {name: model(name, concurrency=2) for name in "ab"}
    with Simulation(tmp_path, sweep_data(agents, tasks=60, turns=3)) as run:
        assert run.order(agent="a", concurrency=6) == ["The concurrency of a is now 6 (it was 2)."]
        run.wait(1)
        assert running(run) == {"a": 6, "b": 2} and run.health.agents["a"].calls_allowed == 6
        run.order(concurrency=1)
        run.wait(20)
        assert running(run) == {"a": 1, "b": 1} and run.health.agents["a"].calls_allowed == 1


def test_a_rate_can_be_set_and_lifted_for_all_who_share_an_endpoint(tmp_path):
    with Simulation(tmp_path, sweep_data({"a": model("m"), "b": model("m")}, tasks=10, turns=10)) as run:
        told = run.order(agent="a", requests_per_minute=120)
        assert told == ["The endpoint of a, b now has 120 requests a minute (it had no rate limit)."]
        run.wait(10)
        assert 18 <= run.endpoints.bought.total() <= 22
        run.order(requests_per_minute=0)
        run.wait(10)
        assert run.endpoints.bought.total() > 100


@pytest.mark.parametrize("order", [{}, {"agent": "a", "stop": True}, {"concurrency": 0}])
def test_an_empty_or_impossible_order_is_refused(order):
    with pytest.raises(InputError, match=r"give --usd|greater than 0"):
        parse_settings(ControlOrder, order, "control")
