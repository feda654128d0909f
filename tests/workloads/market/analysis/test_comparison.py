from dataclasses import replace

import pytest
from pytest import approx

from markethall.workloads.market.scoring.analyze import analyze
from markethall.workloads.market.scoring.comparison import (
    compare,
    detectable_brier,
)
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
    assert all(one["low"] < 0 < one["high"] for one in placebo.values() if one["low"] is not None)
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
    assert {one["value"] for one in summary.data["differences"]} - {None} == {0}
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
    changes = pooled(compare(rows).data["differences"], "lucky/direct")
    assert changes["surplus"]["value"] == approx(2 * tasks_won / 40)
    assert (changes["surplus"]["low"] > 0, changes["gap_closed"]["value"]) == (
        shown,
        approx(1) if shown else None,
    )


def test_the_planned_detectable_effect_falls_with_the_root_of_the_tasks():
    assert detectable_brier(400, 3, 2) == approx(detectable_brier(100, 3, 2) / 2, rel=0.03)
    assert detectable_brier(100, 3, 6) > detectable_brier(100, 3, 2)
    assert detectable_brier(1, 3, 2) is None


def test_ece_enters_no_verdict():
    rows = experiment(1, tasks=150, cards={"none": 2.5, "history": 0})
    summary = compare(rows)
    ece = pooled(summary.data["differences"], "history/direct")["ece"]
    assert ece["value"] < -0.1 and (ece["low"], ece["p_value"]) == (None, None)
    assert "ECE" not in summary.tables[1].rows[0][-1]


def test_an_arm_gains_nothing_by_staying_silent_on_its_failures():
    rows = experiment(1, tasks=40, cards={"none": 0})
    mute = [replace(one, card="mute", p=one.p if one.outcome else None) for one in rows]
    data = compare(rows + mute).data
    assert data["rows"] == len(rows)
    assert pooled(data["differences"], "mute/direct")["brier"]["value"] > 0


def test_few_tasks_give_no_verdict_and_in_sample_baselines_are_shown_on_request():
    rows = experiment(1, tasks=12, cards={"none": 2.5, "history": 0})
    short, long = (compare(rows, everything=everything).tables for everything in (False, True))
    assert short[1].rows[0][-1] == "too few tasks; about 30 needed"
    added = {line[0] for line in long[0].rows} - {line[0] for line in short[0].rows}
    assert added == {"baseline: base_rate", "baseline: leave_one_out"}


@pytest.mark.parametrize("other", [{"outcome": True}, {"outcome": False}, {"cost_usd": 0.001}])
def test_the_same_forecasts_on_other_attempts_close_no_gap(other):
    rows = experiment(1, tasks=150, cards={"none": 2.5, "history": 0})
    elsewhere = changed([one for one in rows if one.card == "none"], card="elsewhere", **other)
    summary = compare(rows + elsewhere)
    for arm, given in (("elsewhere/direct", False), ("history/direct", True)):
        assert (summary.data["arms"][arm]["pooled"]["gap_closed"] is not None) == given
        assert (pooled(summary.data["differences"], arm)["gap_closed"]["value"] is not None) == given
    assert summary.data["on_other_attempts"] == ["elsewhere/direct"]
    assert [line[-1].endswith("(on other attempts)") for line in summary.tables[1].rows] == [True, False]
    assert any("of elsewhere/direct are not those of none/direct" in note for note in summary.notes)


@pytest.mark.parametrize("reference", ["none/direct", "broken/direct"])
def test_an_arm_whose_replies_cannot_be_read_is_not_called_better_than_a_boastful_one(reference):
    rows = experiment(1, tasks=150, cards={"none": 3})
    broken = [replace(one, card="broken", p=None if one.agent == "a0" else one.p) for one in rows]
    _, together, by_agent, _ = compare(rows + broken, reference=reference).tables
    unjudged = "not judged: under 90% of forecasts"
    assert by_agent.rows[0][2].low * by_agent.rows[0][2].high > 0
    assert together.rows[0][-1] == unjudged
    assert [line[-1] for line in by_agent.rows] == [unjudged, "none shown", "none shown"]
