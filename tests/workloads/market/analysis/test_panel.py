import json

import pytest
from pytest import approx

from markethall.results.errors import InputError
from markethall.workloads.market.panel.prices import read_prices
from markethall.workloads.market.panel.rows import load_panel
from markethall.workloads.market.panel.source import load_sources
from markethall.workloads.market.scoring.analyze import analyze

HEAD = "task_id,model,p_success,estimated_tokens,outcome,actual_cost_usd\n"


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="panel.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return saved


def test_the_authors_json_lines_load_and_their_forecast_tokens_are_not_the_attempts(saved):
    record = {"task_id": "psf__requests-2317", "model_ref": "m", "strategy": "anchored", "p_success": 0.62}
    record |= {"estimated_tokens_total": 3200, "outcome": 1, "external_cost": 0.25, "input_tokens": 900}
    (row,) = load_panel(saved(json.dumps(record)), saved("model,input,output\nm,1,9\n", "prices.csv"))
    assert (row.repo, row.style, row.p, row.cost_usd) == ("psf/requests", "anchored", 0.62, 0.25)
    assert (row.stated_cost, row.counted_tokens) == (approx(0.016), None)


def test_stated_dollars_come_before_tokens_at_the_panels_own_price(saved):
    (row,) = load_panel(
        saved("task,agent,outcome,stated_tokens,stated_usd,blended_price\nt,m,1,1000,0.5,1e-5\n")
    )
    assert (row.stated_cost, row.blended_cost) == (0.5, approx(0.01))


def test_with_no_price_file_known_models_are_looked_up_and_the_rest_are_named(saved):
    panel = load_panel(
        saved(HEAD + "t,anthropic:claude-sonnet-4-5-20250929,1,1000,1,1\nt,in-house,1,1000,1,1\n")
    )
    assert [row.stated_cost for row in panel] == [approx(0.009), None]
    assert "No price is known for in-house" in panel.notes[1]


def test_a_price_file_that_lacks_a_model_is_refused(saved):
    with pytest.raises(InputError, match="no price for b"):
        load_panel(saved(HEAD + "t,b,1,1000,1,1\n"), saved("model,input,output\na,1,2\n", "prices.csv"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model,blended_price\na,9\n", "not believable"),
        ("model,input,output\na,0.000003,0.000015\n", "look like prices per token"),
        ("model,input,output,unit\na,0.003,0.015,per_1k_tokens\n", "per million tokens; convert"),
        ("model,blended_price,input,output\na,0.00002,3,15\n", "not the mean"),
        ("model,input\na,3\n", "no price"),
    ],
)
def test_prices_in_the_wrong_unit_are_refused(saved, text, message):
    with pytest.raises(InputError, match=f"row 2: .*{message}"):
        read_prices(saved(text))


def test_rows_with_no_outcome_are_not_failures_and_their_reach_is_reported(saved):
    lines = [f"t{i},m,0.8,,{outcome},0.1\n" for i, outcome in enumerate([1, 1, 1, 1, 0, "", "", "", "", ""])]
    summary = analyze(load_panel(saved(HEAD + "".join(lines))))
    assert (summary.data["pooled"]["n"], summary.data["pooled"]["pass_rate"]) == (5, 0.8)
    assert "passed 4 of 5; over all 10 its pass rate lies between 40.0% and 90.0%" in summary.notes[0]


def test_one_agent_under_two_spellings_is_refused(saved):
    with pytest.raises(InputError, match="row 3: agent 'GPT' is 'gpt' in row 2"):
        load_panel(saved("task,agent,outcome\na,gpt,1\nb,GPT,1\n"))


def test_a_misspelt_column_is_pointed_out(saved):
    (note,) = load_panel(saved("task,agent,outcome,p_sucess,comment\na,m,1,0.5,fine\n")).notes
    assert "'p_sucess' is not read; did you mean 'p_success'?" in note


def test_sources_whose_arms_collide_become_separate_arms(saved):
    paths = [saved("task,agent,outcome,p\na,m,1,0.5\n", name) for name in ("before.csv", "after.csv")]
    assert [row.card for row in load_sources(paths)] == ["1:before:none", "2:after:none"]


def test_a_price_table_may_carry_its_unit_in_its_headers(saved):
    table = "Model;Input ($/1M tokens);Output price (USD per MTok)\nm;1,25;10\n"
    assert read_prices(saved(table)) == {"m": approx(5.625e-6)}
    assert read_prices(saved(table.replace("1M", "1K"))) == {"m": approx(630e-6)}
    with pytest.raises(InputError, match=r"no price.*not read: 'Input "):
        read_prices(saved(table.replace("1M", "10K")))


def test_unread_columns_are_named_when_a_figure_has_none(saved):
    (note,) = load_panel(saved("task,agent,outcome,Confidence,stated_usd,cost\nt,m,1,0.5,1,1\n")).notes
    assert note.endswith("gives no p. Rename a column if it is one of those not read: 'Confidence'.")
