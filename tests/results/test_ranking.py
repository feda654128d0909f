import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from markethall.results.ranking import Ranking, separation
from markethall.workloads.arena.analysis.scores import Scores


def ranking_of(worths):
    """A net worth of NaN is an errored episode."""
    values = np.array(list(worths.values()), dtype=float)[:, :, None]
    return Ranking(Scores(list(worths), values).results(np.isnan(values)))


def noisy(mean, seeds, seed=0):
    return np.random.default_rng([seed, mean]).normal(mean, 10_000, seeds).tolist()


def test_two_episodes_of_twelve_earn_no_rank():
    ranking = ranking_of({"patchy": [40_000, 41_000, *[np.nan] * 10], "steady": noisy(205_000, 12)})
    assert (ranking.order, ranking.ranks) == (["steady", "patchy"], {"steady": (1, 1)})


def test_one_error_leaves_a_large_lead_clear_and_opens_a_small_one():
    worths = {"top": noisy(205_000, 30), "near": noisy(190_000, 30), "far": noisy(80_000, 30)}
    assert ranking_of(worths).ranks == {"top": (1, 1), "near": (2, 2), "far": (3, 3)}
    worths["top"][0] = np.nan
    assert ranking_of(worths).ranks == {"top": (1, 2), "near": (1, 2), "far": (3, 3)}


def test_two_seeds_give_no_interval_and_say_how_many_would():
    (pair,) = ranking_of({"a": [200_000, 300_000], "b": [74_000, 60_000]}).pairs(all_up_to=2)
    assert pair.difference == (183_000, None, None)
    assert separation(pair.winner, pair.needed, "seed") == "too few seeds; about 4 needed"


def test_with_many_agents_only_neighbours_are_listed_but_all_are_compared():
    ranking = ranking_of({f"a{i}": noisy(100_000 * (i + 1), 12) for i in range(5)})
    assert len(ranking.pairs(all_up_to=4)) == 4 and ranking.ranks["a2"] == (3, 3)


def test_losing_a_windfall_does_not_make_a_lead_clear_that_was_not():
    """Student's test alone finds no lead while the windfall is in, and finds one once it is lost."""
    worths = {"a": [10**8, *noisy(200_000, 29)], "b": noisy(80_000, 30)}
    assert ranking_of(worths).ranks["a"] == (1, 1)
    worths["a"][0] = np.nan
    assert ranking_of(worths).ranks["a"] == (1, 1)


@given(
    st.integers(0, 10**6),
    st.lists(st.integers(0, 29), min_size=1, max_size=4, unique=True),
    st.floats(0.1, 2),
)
@settings(max_examples=150)
def test_erroring_episodes_never_raises_a_worst_rank(seed, places, skew):
    random = np.random.default_rng(seed)
    worths = dict(
        zip("abcd", np.exp(random.normal(11, 1, (4, 1)) + random.normal(0, skew, (4, 30))), strict=True)
    )
    worths["b"][seed % 30] = np.nan
    by_size, worst = np.argsort(worths["a"]), ranking_of(worths).ranks["a"].worst
    for place in places:
        worths["a"][by_size[place - 2]] = np.nan
        rank = ranking_of(worths).ranks.get("a")
        assert rank is None or rank.worst >= worst
        worst = rank.worst if rank else np.inf
