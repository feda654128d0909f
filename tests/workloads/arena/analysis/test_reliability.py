import numpy as np
import pytest

from markethall.results.ranking import Ranking
from markethall.workloads.arena.analysis.reliability import (
    intraclass,
    reliability,
    split_half,
    variance_split,
)
from markethall.workloads.arena.analysis.scores import Scores

# Shrout and Fleiss (1979), Psychological Bulletin 86(2), table 2: six targets, four ratings each.
RATINGS = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])


def test_icc_agrees_with_the_worked_example_of_shrout_and_fleiss():
    single, mean = intraclass(RATINGS.astype(float))
    assert single == pytest.approx((0.17, -0.13, 0.72), abs=0.005)
    assert mean == pytest.approx((0.44, -0.88, 0.91), abs=0.005)


def test_consistency_sets_aside_the_ease_of_each_world():
    found = reliability(Scores("abcdef", RATINGS[:, :, None] * 1.0))
    assert list(found.icc_3_1) == pytest.approx([0.71, 0.34, 0.95], abs=0.006)
    assert list(found.icc_3_k) == pytest.approx([0.91, 0.68, 0.99], abs=0.006)
    assert found.leading == (found.icc_3_1, found.icc_3_k)
    assert found.icc_1_1 == (pytest.approx(0.17, abs=0.005), None, None)


def test_variance_split_recovers_known_components():
    draw = np.random.default_rng(1).normal
    values = draw(0, 4, (200, 1, 1)) + draw(0, 2, (1, 200, 1)) + draw(0, 1, (200, 200, 1))
    values = values + draw(0, 2, (200, 200, 3))
    values[::3, ::2, 0] = np.nan
    split = variance_split(values)
    assert (split.agent, split.world) == pytest.approx((16 / 25, 4 / 25), abs=0.05)
    assert split.interaction / split.repeat == pytest.approx(1 / 4, abs=0.02)


def test_one_world_cannot_tell_the_worlds_share():
    split = variance_split(np.array([[[1.0, 3.0]], [[11.0, 13.0]]]))
    assert (split.world, split.interaction) == (None, None)
    assert (split.agent, split.repeat) == pytest.approx((49 / 51, 2 / 51))


def test_split_half_is_one_for_a_steady_order_and_minus_one_for_a_reversed_one():
    assert split_half(np.array([[1.0, 2], [3, 4], [5, 6]])) == pytest.approx(1)
    assert split_half(np.array([[1.0, 6], [3, 4], [5, 2]])) == pytest.approx(-1)


def test_nothing_scored_gives_no_figures():
    found = reliability(Scores(["a", "b", "c"], np.full((3, 2, 2), np.nan)))
    assert (found.icc_1_1.value, found.split_half, found.variance.agent) == (None, None, None)


def test_repeats_of_a_seed_do_not_narrow_the_interval():
    once = np.array([[[10.0], [20.0], [60.0]]])
    assert Scores(["a"], once.repeat(10, axis=2)).mean("a") == pytest.approx(Scores(["a"], once).mean("a"))


def test_pairing_separates_a_small_steady_lead_and_ties_the_rest():
    generator = np.random.default_rng(0)
    worlds = generator.normal(100, 50, (12, 1))
    noise = generator.normal(0, 1, (12, 1))
    scores = Scores(["a", "b", "c"], np.stack([worlds + 5, worlds + noise - noise.mean(), worlds]))
    assert Ranking(scores.results()).ranks == {"a": (1, 1), "b": (2, 3), "c": (2, 3)}


def test_share_of_profit_uses_only_shared_seeds():
    scores = Scores(["a"], np.array([[[90.0], [100.0], [np.nan]]]))
    assert scores.share_of_profit("a", np.array([120.0, 160.0, 900.0]), 80) == (0.25, None, None)
    assert scores.share_of_profit("a", np.array([70.0, 80.0, 900.0]), 80).value is None


def test_copies_of_an_episode_do_not_raise_the_icc():
    once, tenfold = (reliability(Scores("abcdef", RATINGS[:, :, None].repeat(n, 2) * 1.0)) for n in (1, 10))
    assert (once.k, tenfold.k) == (4, 40)
    assert tenfold.icc_1_1 == pytest.approx(once.icc_1_1)
    assert tenfold.icc_1_k == pytest.approx(once.icc_1_k)


def test_repeats_of_the_only_seed_are_the_ratings():
    found = reliability(Scores("abcdef", RATINGS[:, None, :] * 1.0))
    assert (found.k, found.icc_1_1.value, found.icc_1_k.value) == pytest.approx((4, 0.17, 0.44), abs=0.005)


def test_icc_recovers_known_components_from_seeds_with_repeats():
    draw = np.random.default_rng(2).normal
    values = draw(0, 1, (1500, 1, 1)) + draw(0, 1, (1500, 3, 1)) + draw(0, 2, (1500, 3, 4))
    found = reliability(Scores(list(map(str, range(1500))), values))
    assert found.icc_1_1.value == pytest.approx(1 / (1 + 1 + 4), abs=0.03)
    assert found.icc_1_k.value == pytest.approx(1 / (1 + 1 / 3 + 4 / 12), abs=0.05)


def test_an_agent_that_missed_the_hard_worlds_ranks_behind_one_that_beat_it():
    lucky, better = [100, 110, 120, np.nan, np.nan], [110, 121, 129, 20, 30]
    ranking = Ranking(Scores(["lucky", "better"], np.array([lucky, better])[:, :, None]).results())
    assert (ranking.order, ranking.ranks) == (["better", "lucky"], {"better": (1, 1)})
