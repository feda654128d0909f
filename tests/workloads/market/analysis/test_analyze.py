import json

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from markethall.results.errors import InputError
from markethall.results.statistics import cluster_bootstrap
from markethall.workloads.market.auctions.reserve_price import Terms, settled_rows
from markethall.workloads.market.panel.frame import Frame
from markethall.workloads.market.scoring.analyze import analyze, arm_scores
from markethall.workloads.market.scoring.training import proper_scores
from support.panels import changed, experiment, row


@pytest.mark.parametrize("outcome", [0, 1])
def test_the_closed_form_is_the_mean_over_reserves(outcome):
    (settled,) = settled_rows([row("a", "t", 0.9, 0.07, outcome, 0.2)], Terms(penalty=2, max_reserve=1.5))
    reserve = (np.arange(150_000) + 0.5) / 100_000
    wins = reserve >= 0.3
    assert settled["bid"] == approx(0.3)
    assert settled["win_rate"] == approx(wins.mean())
    assert settled["cash_profit"] == approx((wins * ((reserve if outcome else -2) - 0.2)).mean())
    assert settled["expected_profit"] == approx((wins * (0.9 * reserve - 0.1 * 2 - 0.07)).mean())
    assert settled["full_information_profit"] == approx(outcome * np.maximum(0, reserve - 0.2).mean())


def test_claiming_certainty_wins_by_the_papers_measure_and_loses_cash():
    honest = experiment(1, agents=1, cards={"none": 0})
    data = analyze(honest + changed(honest, agent="braggart", p=1.0)).data
    braggart = data["agents"]["braggart"]
    assert braggart["realized_profit"] == approx(braggart["oracle_profit"])
    assert braggart["realized_profit"] > data["agents"]["a0"]["realized_profit"]
    assert data["ranking"] == ["a0", "braggart"]


def test_rank_statistics_agree_with_scipy_where_there_are_ties():
    rows = [
        row(r.agent, r.task, round(r.p, 1), round(r.stated_usd, 2), r.outcome, r.cost_usd)
        for r in experiment(2)
    ]
    solved, failed = ([one.p for one in rows if one.outcome is outcome] for outcome in (True, False))
    pooled = analyze(rows).data["pooled"]
    assert pooled["auc"] == approx(stats.mannwhitneyu(solved, failed).statistic / len(solved) / len(failed))
    costs = zip(*((one.stated_usd, one.cost_usd) for one in rows), strict=True)
    assert pooled["cost_rank_correlation"] == approx(stats.spearmanr(*costs).statistic)


def test_with_many_tasks_intervals_are_those_of_a_plain_bootstrap_over_tasks():
    rows = experiment(3, tasks=300, agents=2)
    pooled, tasks = arm_scores(Frame.of(rows), Terms()).pooled, [one.task for one in rows]
    p, y, factor = np.array([(one.p, one.outcome, one.stated_usd / one.cost_usd) for one in rows]).T
    plain = {
        "brier": lambda i: ((p - y)[i] ** 2).mean(),
        "token_ratio": lambda i: np.median(factor[i]),
        "auc": lambda i: (p[i][y[i] == 1][:, None] > p[i][y[i] == 0]).mean(),
    }
    for name, statistic in plain.items():
        expected = cluster_bootstrap(statistic, tasks)
        assert list(getattr(pooled, name)) == approx(
            list(expected), abs=(expected.high - expected.low) / 8
        ), name


def test_a_pass_rates_interval_is_clopper_and_pearsons():
    pooled = arm_scores(
        Frame.of([row("a", f"t{i}", None, None, i < 10, None) for i in range(12)]), Terms()
    ).pooled
    assert pooled.pass_rate[1:] == approx(stats.binomtest(10, 12).proportion_ci(), abs=0.025)


@pytest.mark.parametrize(("boast", "shown"), [(0, False), (0.2, True)])
def test_ece_is_tested_against_what_chance_gives_a_calibrated_forecaster(boast, shown):
    random = np.random.default_rng(0)
    chances = random.uniform(0.1, 0.8, 200)
    rows = [row("a", f"t{i}", p + boast, 0.1, random.random() < p, 0.1) for i, p in enumerate(chances)]
    found = arm_scores(Frame.of(rows), Terms()).agents["a"]
    assert found.ece_if_calibrated.value == approx(0.07, abs=0.015)
    assert (found.ece_p_value.value < 0.05, found.ece.low > 0) == (shown, shown)


def test_the_brier_split_adds_up_when_each_bin_holds_one_probability():
    rows = [row("a", f"t{i}", p, 0.1, i % 3, 0.1) for i, p in enumerate([0.3, 0.6, 0.7, 0.7, 1.0] * 4)]
    data = analyze(rows).data
    pooled = data["pooled"]
    assert pooled["reliability"] - pooled["resolution"] + pooled["uncertainty"] == approx(pooled["brier"])
    assert [(one["bin"], one["n"]) for one in data["reliability"]["pooled"]] == [
        (3, 4),
        (6, 4),
        (7, 8),
        (9, 4),
    ]


def test_ece_and_skill_as_a_worked_example():
    """0.7 shares a bin with 0.79, and 0.69 does not. The pooled pass rate is 1/2, and a's own is 2/3."""
    stated = [("x", 0.69, 1), ("y", 0.7, 1), ("z", 0.79, 0)]
    rows = [row("a", task, p, 0.1, outcome, 0.1) for task, p, outcome in stated]
    rows += [row("b", task, 0.5, 0.1, task == "x", 0.1) for task in "xyz"]
    figures, brier = analyze(rows).data["agents"]["a"], (0.31**2 + 0.3**2 + 0.79**2) / 3
    assert figures["ece"] == approx((0.31 + (0.79 - 0.3)) / 3)
    assert (figures["brier_skill"], figures["brier_skill_own"]) == approx((1 - 4 * brier, 1 - 4.5 * brier))


def test_an_agent_that_lacks_a_third_of_the_tasks_is_not_ranked():
    """`lucky` has no result for the task that both would fail."""
    rows = [row("steady", task, 1, 0.1, task != "hard", 0.1) for task in ("x", "y", "hard")]
    rows += [row("lucky", task, 1, 0.1, 1, 0.2) for task in ("x", "y")]
    summary = analyze(rows)
    assert summary.data["agents"]["lucky"]["cash_profit"] > summary.data["agents"]["steady"]["cash_profit"]
    assert summary.data["ranking"] == ["steady", "lucky"]
    assert list(summary.data["rankings"]["cash_profit"]["ranks"]) == ["steady"]
    assert [warning.agent for warning in summary.warnings] == ["lucky"]


def test_another_arm_or_another_order_changes_no_figure():
    rows = experiment(4, tasks=10)
    both = analyze(changed(rows, card="history", p=0.5) + rows[::-1])
    assert json.dumps(both.data["pooled"]) == json.dumps(analyze(rows).data["pooled"])
    assert both.data["arms"]["history/direct"]["pooled"]["brier"] == 0.25
    with pytest.raises(InputError, match="did you mean 'none/direct'"):
        analyze(rows, arm="none/drect")


def test_a_forecast_that_errored_counts_in_the_pass_rate_alone():
    owed = row("a", "y", None, None, 0, 0.1, forecast_owed=True)
    pooled = analyze([row("a", "x", 0.8, 0.1, 1, 0.1), owed]).data["pooled"]
    assert (pooled["n"], pooled["forecasts"], pooled["pass_rate"], pooled["brier"]) == (
        2,
        1,
        0.5,
        approx(0.04),
    )


def test_training_scores_reward_the_honest_probability():
    def expected(name, p):
        return 0.7 * proper_scores(p, True, 0.1, 0.3)[name] + 0.3 * proper_scores(p, False, 0.1, 0.3)[name]

    stated = [step / 10 for step in range(11)]
    assert min(stated, key=lambda p: expected("brier", p)) == 0.7
    assert max(stated, key=lambda p: expected("log_score", p)) == 0.7
    assert max(stated, key=lambda p: expected("spherical_score", p)) == 0.7
