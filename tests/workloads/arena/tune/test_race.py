"""The racing search, fed scores from a known function with known noise."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from markethall.workloads.arena.studies.tune.noise import Noise
from markethall.workloads.arena.studies.tune.settings import TuneSettings
from markethall.workloads.arena.studies.tune.workload import TuneWorkload
from support.search import search
from support.shops import CORNER, corner, setup_of

RACE = {"strategy": CORNER, "candidates": 30}


def noisy(height, spread=1_000):
    """Any change of parameters draws new luck, as in the arena. Only the price level matters."""

    def score(params, seed):
        luck = random.Random(f"{sorted(params.items())} {seed}").gauss(0, spread)
        return 100_000 - height * (params["price_level"] - 1.2) ** 2 + 5_000 * (seed % 7) + luck

    return score


@pytest.mark.slow
def test_it_gains_through_noise_on_few_seeds_and_credits_the_parameter_that_matters(tmp_path):
    workload, summary, records = search(tmp_path, RACE, noisy(400_000))
    _, again, same = search(tmp_path, RACE, noisy(400_000), order=1)
    assert (again.data, same.keys()) == (summary.data, records.keys())
    assert summary.data["params"]["price_level"] == pytest.approx(1.2, abs=0.06)
    assert summary.data["importances"]["price_level"] > 0.9
    assert [row["state"] for row in summary.data["history"]].count("average") == 1
    trained = Counter(record.spec["strategy"] for record in records.values() if record.spec["seed"] < 100_000)
    assert Counter(trained.values()).most_common(1)[0][0] == 2 and max(trained.values()) > 2
    assert workload.upcoming()[0].count == 0


@pytest.mark.slow
def test_where_nothing_can_be_gained_it_gives_no_importances(tmp_path):
    _, summary, _ = search(tmp_path, RACE, noisy(0))
    assert summary.data["importances"] == {}


def test_more_noise_calls_for_more_seeds_unless_they_are_given():
    settings = TuneSettings(strategy=CORNER, seeds=4)
    quiet, loud = (Noise(500_000, spread).size(settings) for spread in (15_000, 30_000))
    # Student's test at 80% power needs 20 pairs for a gain of 2/3 of the spread, and 73 for 1/3.
    assert (quiet.test_seeds, loud.test_seeds, loud.seeds) == (20, 73, 4)


def test_a_dry_run_measures_the_noise_and_says_what_it_could_detect():
    setup = replace(setup_of(RACE | {"days": 2}, {}), dry_run=True)
    (note,) = TuneWorkload(setup).plan_notes()
    assert "test seeds can detect a gain of about $" in note


def test_a_search_under_rules_1_asks_what_it_always_did():
    first = next(iter(TuneWorkload(setup_of(RACE | {"rules": 1}, {})).propose([])))
    fixed = TuneSettings(strategy=CORNER).under(1)
    assert (fixed.race, fixed.sampler, first.spec["strategy"]) == (False, "tpe", corner().digest)


def test_defaults_that_raise_do_not_end_the_race(tmp_path):
    def score(params, seed):
        return None if params == corner().params else noisy(400_000)(params, seed)

    _, summary, _ = search(tmp_path, RACE | {"candidates": 5, "seeds": 2}, score)
    assert summary.data["winner"] > 0
