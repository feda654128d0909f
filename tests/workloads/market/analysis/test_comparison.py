from collections import Counter

import pytest
from pytest import approx

from markethall.workloads.market.auctions.reserve_price import Terms
from markethall.workloads.market.scoring.analyze import analyze
from markethall.workloads.market.scoring.comparison import (
    compare,
    detectable_brier,
    differences,
    paired_frames,
)
from markethall.workloads.market.scoring.measures import Measures
from support.panels import changed, experiment, paper_panel, row


def pooled(records, arm):
    return {one["metric"]: one for one in records if one["agent"] is None and one["arm"] == arm}


def test_the_papers_baselines():
    baselines = compare(paper_panel()).data["baselines"]
    assert round(baselines["base_rate"]["pooled"]["brier"], 4) == 0.1657
    assert round(baselines["leave_one_out"]["pooled"]["brier"], 4) == 0.1689


def test_a_card_that_helps_is_found_and_a_placebo_is_not():
    rows = experiment(1, tasks=150, cards={"none": 2.5, "history": 0, "placebo": 2.5})
    summary = compare(rows)
    helped, placebo = (
        pooled(summary.data["differences"], f"{card}/direct") for card in ("history", "placebo")
    )
    assert helped["brier"]["high"] < 0 < helped["cash_profit"]["low"]
    assert all(one["low"] < 0 < one["high"] for one in placebo.values())
    assert helped["brier"]["low"] < helped["brier"]["uncorrected"][0]
    assert [line[-1].startswith("better: Brier") for line in summary.tables[1].rows] == [True, False]


def test_levels_are_those_of_analyze_and_differences_subtract_them():
    rows = experiment(2, tasks=20, cards={"none": 1, "history": 0})
    data, arms = compare(rows).data, analyze(rows).data["arms"]
    for metric in ("brier", "ece", "cash_profit"):
        with_card, without = (arms[f"{card}/direct"] for card in ("history", "none"))
        assert data["arms"]["history/direct"]["agents"]["a1"][metric] == approx(
            with_card["agents"]["a1"][metric]
        )
        change = pooled(data["differences"], "history/direct")[metric]["value"]
        assert change == approx(with_card["pooled"][metric] - without["pooled"][metric])


def test_arms_are_paired_on_the_rows_that_all_have():
    rows = experiment(3, tasks=10)
    summary = compare(rows + changed(rows[3:], card="copy"))
    assert {one["value"] for one in summary.data["differences"]} == {0}
    assert "Arms are compared on the 27 of 30 rows with a forecast in every arm." in summary.notes


@pytest.mark.parametrize(("tasks_won", "shown"), [(2, False), (20, True)])
def test_closing_the_whole_gap_is_shown_only_if_it_rests_on_enough_tasks(tasks_won, shown):
    rows = [
        one
        for card, boast in (("none", 0.9), ("lucky", 0.1))
        for task in range(40)
        for one in (
            row("sound", f"t{task}", 0.8, 0.1, True, 0.1, card=card),
            row("loud", f"t{task}", boast, 0.1, task >= tasks_won, 0.1, card=card),
        )
    ]
    closed = pooled(compare(rows).data["differences"], "lucky/direct")["gap_closed"]
    assert [closed["value"], closed["high"]] == approx([1, 1])
    assert (closed["low"] > 0) is shown


def test_the_planned_detectable_effect_falls_with_the_root_of_the_tasks():
    assert detectable_brier(400, 3, 2) == approx(detectable_brier(100, 3, 2) / 2, rel=0.03)
    assert detectable_brier(100, 3, 6) > detectable_brier(100, 3, 2)
    assert detectable_brier(1, 3, 2) is None


@pytest.mark.slow
def test_intervals_cover_zero_in_null_experiments_with_correlated_agents():
    covered = Counter()
    for seed in range(1000):
        frames, _ = paired_frames(experiment(seed, cards={"none": 0.5, "placebo": 0.5}))
        measures = {arm: Measures.of(one, Terms(), 2) for arm, one in frames.items()}
        records = [one.to_data() for one in differences(frames, measures)]
        for metric, one in pooled(records, "placebo/direct").items():
            covered[metric] += one["uncorrected"][0] <= 0 <= one["uncorrected"][1]
        for family, is_pooled in (("all pooled", True), ("all by agent", False)):
            covered[family] += all(
                r["low"] <= 0 <= r["high"] for r in records if (r["agent"] is None) == is_pooled
            )
    assert {name: count for name, count in covered.items() if not 930 <= count <= 970} == {}, covered
