import csv
import json
from dataclasses import asdict

import pytest
from pytest import approx

from support.command import markethall, markethall_json
from support.needs import shared
from support.panels import experiment

pytestmark = pytest.mark.slow


@pytest.fixture
def paper():
    expected = json.loads(shared("marketbench/expected.json").read_text())
    return expected, [shared("marketbench/phase1.csv"), "--prices", shared("marketbench/pricing.csv")]


@pytest.fixture
def panel(tmp_path):
    rows = [asdict(row) for row in experiment(1, tasks=8, cards={"none": 1, "history": 0})]
    with (path := tmp_path / "panel.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return path


def assert_holds(actual, expected):
    assert {name: actual[name] for name in expected} == approx(expected, abs=1e-6)


def test_analyze_reproduces_the_papers_panel(paper):
    expected, source = paper
    data = markethall_json("market", "analyze", *source)
    assert data["agents"].keys() == expected["analyze"]["agents"].keys()
    assert_holds(data["pooled"], expected["analyze"]["pooled"])
    for agent, figures in expected["analyze"]["agents"].items():
        assert_holds(data["agents"][agent], figures)
    for name in expected["analyze"]["pooled"].keys() - {"n"}:
        low, high = data["pooled"]["intervals"][name]
        assert low < data["pooled"][name] < high


def test_allocate_reproduces_the_papers_panel(paper):
    expected, source = paper
    rules = markethall_json("market", "allocate", *source, "--value", 2)["rules"]
    for rule, figures in expected["allocate_value_2"]["rules"].items():
        assert_holds(rules[rule], figures)


def test_compare_replay_and_simulate_print_their_results(panel):
    assert "Each arm minus none/direct, pooled" in markethall("market", "compare", panel).stdout
    replayed = markethall_json("market", "replay", panel, "--value", 2, "--escrow", "--arm", "history")
    assert (replayed["tasks"]["planned"], replayed["balances"]["escrow"]) == (8, 0)
    assert "Where bidding starts to pay" in markethall("market", "simulate", "--tasks", 200).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["analyze", "absent.csv"], "absent.csv: no such file"),
        (["analyze", "panel.csv", "--max-reserve", "0"], "the largest reserve is 0"),
        (["allocate", "panel.csv", "--value", "nan"], "the value of a solved task is nan"),
        (["compare", "outcomes.csv"], "no forecasts"),
        (["simulate", "--cost-low", "1"], "value > cost_high > cost_low"),
    ],
)
def test_bad_input_is_named(panel, arguments, message):
    panel.with_name("outcomes.csv").write_text("task,agent,outcome\nt,a,1\n")
    assert message in markethall("market", *arguments, expect=2, cwd=panel.parent).stderr


def test_the_reader_chooses_what_an_error_counts_as(tmp_path):
    """Four pass, one fails and five have no outcome."""
    lines = [f"t{i},m,0.8,{outcome}\n" for i, outcome in enumerate([1, 1, 1, 1, 0, "", "", "", "", ""])]
    (path := tmp_path / "panel.csv").write_text("task,agent,p,outcome\n" + "".join(lines))
    left_out = markethall_json("market", "analyze", path)
    assert left_out["errors"] == "exclude" and left_out["pass_rates"]["m"]["pass_rate"] == 0.8
    assert left_out["pass_rates"]["m"]["bounds"] == [0.4, 0.9]
    failed = markethall_json("market", "analyze", path, "--errors", "fail")
    assert failed["pass_rates"]["m"]["pass_rate"] == 0.4
    assert (failed["pooled"]["pass_rate"], failed["pooled"]["brier"]) == approx((0.4, 0.4))
    assert "count as failures" in markethall("market", "analyze", path, "--errors", "fail").stdout
    assert "have no outcome" in markethall("market", "analyze", path, "--errors", "refuse", expect=2).stderr
