from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from markethall.pilots import read_pilot
from markethall.results.errors import InputError
from markethall.results.power import Pilot, plan_study
from markethall.results.statistics import difference
from markethall.results.summary import Column
from support.command import markethall, markethall_json
from support.sweeps import play, quiz


def pilot_of(scores, usd=1.5):
    by_unit = {f"a{i}": {str(seed): one for seed, one in enumerate(own)} for i, own in enumerate(scores)}
    return Pilot("net_worth", Column("Net worth", "$,.0f"), "seed", by_unit, usd)


def test_a_study_of_the_planned_size_shows_the_difference_four_times_in_five():
    random = np.random.default_rng(0)

    def worths(seeds):
        return random.normal(100_000, 50_000, seeds) + random.normal(0, 10_000, (3, seeds))

    plan = plan_study(pilot_of(worths(400)), 8000).data
    seeds = plan["likely"]["units"]
    studies = (worths(seeds) for _ in range(1000))
    shown = [difference(one[0] + 8000 - one[1], comparisons=3).estimate.low > 0 for one in studies]
    assert np.mean(shown) == approx(0.8, abs=0.06)
    assert plan["likely"]["usd"] == 1.5 * seeds < plan["cautious"]["usd"]


@pytest.mark.parametrize(
    ("scores", "wanted", "message"),
    [
        ([[1], [2]], 1, "run a larger pilot"),
        ([[1, 2], [2, 3]], 1, "never vary"),
        ([[1, 3], [2, 3]], 0, "above zero"),
    ],
)
def test_a_pilot_that_cannot_say_is_refused(scores, wanted, message):
    with pytest.raises(InputError, match=message):
        plan_study(pilot_of(scores), wanted)


@pytest.mark.parametrize("measure", ["pass_rate", "brier"])
def test_points_are_not_taken_for_a_fraction(measure):
    with pytest.raises(InputError, match="for five points"):
        plan_study(replace(pilot_of([[0, 1, 1], [1, 1, 0]]), measure=measure), 5)


@pytest.mark.slow
def test_a_run_is_a_pilot_for_its_agents_or_its_arms(tmp_path):
    play(quiz(tmp_path, 8, cards=["none", "history"]), tmp_path)
    agents = read_pilot(tmp_path / "run", None, "cash_profit", [], False)
    arms = read_pilot(tmp_path / "run", None, None, ["timid"], True)
    assert (list(agents.by_unit), agents.unit) == (["braggart", "timid"], "task")
    assert (sorted(arms.by_unit), arms.measure) == (["history/direct", "none/direct"], "brier")


@pytest.mark.slow
def test_the_command_prices_a_panels_tasks(tmp_path):
    lines = [
        f"t{i},{agent},{int(i % every > 0)},0.25\n"
        for agent, every in (("a", 2), ("b", 3))
        for i in range(12)
    ]
    (path := tmp_path / "panel.csv").write_text("task,agent,outcome,cost_usd\n" + "".join(lines))
    plan = markethall_json("power", path, "--difference", 0.1)
    assert (plan["measure"], plan["likely"]["units"], plan["likely"]["usd"]) == ("pass_rate", 407, 203.5)
    assert (
        "has no 'brier'"
        in markethall("power", path, "--difference", 1, "--measure", "brier", expect=2).stderr
    )
