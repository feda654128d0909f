"""Missing data must never help an agent, nor move another's figures."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from markethall.workloads.market.auctions.reserve_price import Terms
from markethall.workloads.market.auctions.settlement import settle
from markethall.workloads.market.panel.frame import in_order
from markethall.workloads.market.panel.gaps import frame_with_gaps, under_policy
from markethall.workloads.market.panel.rows import Panel, load_panel
from markethall.workloads.market.scoring.analyze import analyze, arm_scores
from markethall.workloads.market.scoring.ranks import rankings
from support.panels import paper_panel, row

MUTE = """task,agent,p,stated_usd,outcome,cost_usd
t0,honest,0.95,0.1,1,0.1
t1,honest,0.95,0.1,1,0.1
t2,honest,0.95,0.1,1,0.1
t3,honest,0.05,0.1,0,0.1
t0,mute,0.99,0.1,1,0.1
t1,mute,,,0,0.1
t2,mute,,,0,0.1
t3,mute,,,0,0.1
"""
GEMINI = "google:models/gemini-3-pro-preview"


def test_silence_earns_nothing_and_hides_no_failure(tmp_path):
    (tmp_path / "panel.csv").write_text(MUTE)
    summary = settle(load_panel(tmp_path / "panel.csv"))
    data = summary.data
    assert data["ranking"] == ["honest", "mute"]
    for scores in (data, data["shared"], data["arms"]["none/direct"]):
        honest, mute = scores["agents"].values()
        assert (honest["cash_profit"], mute["cash_profit"]) == approx((0.299, 0.101), abs=5e-4)
        assert (mute["pass_rate"], mute["brier"]) == approx((0.25, (0.01**2 + 3 * 0.25**2) / 4))
    (usual,) = (one for one in data["grid"] if (one["penalty"], one["max_reserve"]) == (2, 1))
    assert usual["agents"]["mute"]["cash_profit"] == approx(0.101, abs=5e-4)
    (auction,) = (table for table in summary.tables if table.key == "auction")
    assert [(line[0], round(line[1].value, 3)) for line in auction.rows[:2]] == [
        ("honest", 0.299),
        ("mute", 0.101),
    ]
    assert [list(measure.values) for measure in summary.measures] == [["honest", "mute"]] * 2


@pytest.mark.slow
def test_erroring_geminis_failures_does_not_lift_it_from_last():
    whole = paper_panel()
    failures = tuple(one for one in whole if one.agent == GEMINI and not one.outcome)
    panel = Panel(tuple(one for one in whole if one not in failures), errored=failures)
    summary = analyze(panel)
    assert (len(failures), summary.data["ranking"][-1]) == (18, GEMINI)
    assert all(GEMINI not in ranking["ranks"] for ranking in summary.data["rankings"].values())
    assert [warning.agent for warning in summary.warnings] == [GEMINI]
    assert analyze(under_policy(panel, "fail")).data == analyze(whole).data


def test_a_blank_cost_is_charged_at_the_agents_mean_and_does_not_hide_a_loss():
    rows = [row("a", "x", 1, 0, 1, 0.1), row("a", "y", 1, 0, 0, None)]
    assert analyze(rows).data["agents"]["a"]["cash_profit"] == approx((0.4 - 2.1) / 2)


def contest(seed):
    """Three agents on 60 tasks, far enough apart that some ranks are clear."""
    random = np.random.default_rng(seed)
    return [
        row(
            f"a{agent}",
            f"t{task:02}",
            random.uniform(boldness, 1),
            0.05,
            random.random() < skill,
            random.uniform(0, 0.3),
        )
        for agent, (skill, boldness) in enumerate(random.uniform(0.2, 1, (3, 2)))
        for task in range(60)
    ]


def figures(rows, errored):
    frame = frame_with_gaps(in_order(rows), Panel((), errored=tuple(errored)))
    own = arm_scores(frame.where(np.isfinite(frame.y)), Terms()).agents
    # Skill is measured against the pass rate of all agents, so by its definition it is not an agent's own.
    others = {name: own[name].model_dump(exclude={"brier_skill"}) for name in ("a1", "a2")}
    for scores in others.values():
        del scores["intervals"]["brier_skill"], scores["brier_skill"]
    worst = {name: one.ranks.get("a0", [np.inf])[-1] for name, one in rankings(frame, Terms()).items()}
    return others, worst


@pytest.mark.slow
@given(
    st.integers(0, 10**6),
    st.lists(st.sampled_from(["blank", "owe", "error", "error unpriced"]), min_size=1, max_size=7),
    st.booleans(),
)
@settings(max_examples=40)
def test_losing_results_never_raises_a_worst_rank_or_moves_another_agent(seed, losses, failures_first):
    rows, errored = contest(seed), []
    rows[-1] = replace(rows[-1], p=None)
    victims = sorted(rows[:60], key=lambda one: (one.outcome == failures_first, -one.p))
    others, worst = figures(rows, errored)
    for victim, loss in zip(victims, losses, strict=False):
        rows.remove(victim)
        if loss in ("blank", "owe"):
            rows.append(replace(victim, p=None, stated_usd=None, forecast_owed=loss == "owe"))
        else:
            errored.append(
                replace(victim, outcome=False, cost_usd=victim.cost_usd if loss == "error" else None)
            )
        others_now, worst_now = figures(rows, errored)
        assert others_now == others
        assert all(worst_now[measure] >= worst[measure] for measure in worst)
        worst = worst_now


def test_an_agent_without_costs_is_told_which_rank_it_lacks():
    summary = analyze([row("a", "x", 1, 0, 1, 0.1), row("b", "x", 1, 0, 1, None)])
    assert "b" in summary.data["rankings"]["pass_rate"]["ranks"]
    assert [warning.text.partition(":")[0] for warning in summary.warnings] == [
        "It is not ranked by cash profit"
    ]


def test_a_lead_that_rests_on_lost_results_says_why_it_does_not_count(tmp_path):
    lines = [f"t{i},plain,{i % 2}\nt{i},lossy,{'' if i % 3 == 0 else 1}\n" for i in range(60)]
    (path := tmp_path / "panel.csv").write_text("task,agent,outcome\n" + "".join(lines))
    (table,) = (one for one in analyze(load_panel(path)).tables if one.columns[-1].title == "Separated")
    assert table.rows[0][-1] == "no: results are missing"
