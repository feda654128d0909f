import json

import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from markethall.workloads.market.auctions.settlement import settle
from markethall.workloads.market.live.summary import replay
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.scoring.comparison import compare
from support.panels import chances, changed, dollars, experiment

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ROWS = experiment(1, tasks=4, agents=2)


def check_presentable(summary):
    json.dumps([summary.data, summary.datasets], allow_nan=False)
    for table in summary.tables:
        for line in table.rows:
            assert "nan" not in [column.text(cell) for column, cell in zip(table.columns, line, strict=True)]


def test_a_settlement_has_each_table_and_one_auction_row_per_forecast():
    rows = experiment(2, tasks=6, cards={"none": 1, "history": 0})
    summary = settle(changed(rows, token_budget=1000) + changed(rows, token_budget=8000, scripted=True))
    titles = " ".join(table.title for table in summary.tables)
    assert all(word in titles for word in ("Calibration", "Auction", "Allocation", "Each arm", "schedules"))
    assert summary.data["pooled"]["n"] == 18
    assert summary.tables[0].rows[0][0] == "a0 (scripted)"
    assert pyarrow.Table.from_pylist(summary.datasets["auctions"]).num_rows == 72
    market = [
        one for one in summary.datasets["allocations"] if (one["rule"], one["card"]) == ("market", "none")
    ]
    assert sum(one["surplus"] for one in market) == approx(
        summary.data["allocation"]["rules"]["market"]["surplus"]
    )


@pytest.mark.parametrize(
    ("rows", "unknown"),
    [
        ([], ["pass_rate", "brier", "cash_profit"]),
        (changed(ROWS, outcome=True), ["brier_skill", "auc"]),
        (changed(ROWS, cost_usd=0.0), ["token_ratio", "cost_rank_correlation"]),
        (changed(ROWS, cost_usd=None), ["token_ratio", "cash_profit", "full_information_profit"]),
        (changed(ROWS, stated_usd=None), ["token_ratio", "win_rate", "cash_profit"]),
        (changed(ROWS, p=None), ["brier", "ece", "win_rate"]),
    ],
    ids=["empty", "all solved", "free", "unknown cost", "no stated cost", "outcomes only"],
)
def test_what_a_panel_cannot_say_is_null(rows, unknown):
    summary = settle(rows)
    check_presentable(summary)
    assert [summary.data["pooled"][name] for name in unknown] == [None] * len(unknown)


def test_one_task_has_figures_but_no_interval_and_no_history():
    data = settle(ROWS[:2]).data
    assert data["pooled"]["brier"] > 0
    assert set(data["pooled"]["intervals"].values()) == {None}
    assert data["allocation"]["rules"]["router"]["surplus"] is None
    assert data["allocation"]["rules"]["market"]["intervals"]["surplus"] is None


def test_all_solved_is_not_certainty():
    assert settle(changed(ROWS, outcome=True)).data["pooled"]["intervals"]["pass_rate"] == approx(
        [0.4, 1], abs=0.03
    )


def test_a_hopeless_forecast_has_no_bid_and_never_wins():
    summary = settle(changed(ROWS, p=0.0, stated_usd=0.0), penalty=0)
    assert {(one["bid"], one["win_rate"], one["cash_profit"]) for one in summary.datasets["auctions"]} == {
        (None, 0, 0)
    }


ragged_rows = st.builds(
    PanelRow,
    agent=st.sampled_from("ab"),
    task=st.sampled_from("xyz"),
    outcome=st.booleans(),
    card=st.sampled_from(["none", "history"]),
    token_budget=st.sampled_from([None, None, 100]),
    repeat=st.sampled_from([0, 0, 3]),
    p=chances | st.none(),
    stated_usd=dollars | st.none(),
    cost_usd=dollars | st.none(),
)


@pytest.mark.slow
@given(
    st.lists(
        ragged_rows, max_size=24, unique_by=lambda r: (r.agent, r.task, r.card, r.token_budget, r.repeat)
    )
)
@settings(max_examples=30)
def test_a_half_finished_run_always_settles(rows):
    for summary in (settle(rows), compare(rows), replay(rows, 2)):
        check_presentable(summary)
