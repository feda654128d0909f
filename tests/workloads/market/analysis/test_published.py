"""Results, prices and predictions in the layouts of their publishers."""

import json

import pytest
from pytest import approx

from markethall.results.errors import InputError
from markethall.workloads.market.panel.prices import prices_for, read_prices
from markethall.workloads.market.panel.source import load_source, load_sources
from markethall.workloads.market.scoring.comparison import compare
from markethall.workloads.market.swe.predictions import read_predictions
from support.needs import shared
from support.sweeps import play, quiz

A, B, C = "acme__lib-1", "acme__lib-2", "acme__lib-3"
DETAILS = {A: {"resolved": True, "cost": 0.25, "api_calls": 7}, B: {"resolved": False, "cost": 0.5}}


@pytest.fixture
def saved(tmp_path):
    def saved(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return saved


def cells(panel):
    return sorted((row.agent, row.task, row.outcome, row.cost_usd) for row in panel)


def board(*results):
    return {"name": "Verified", "results": list(results)}


NORTH = {"name": "north", "folder": "2026_north", "per_instance_details": DETAILS}


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("north/per_instance_details.json", DETAILS),
        ("north/instance_results/swe-bench.json", DETAILS),
        ("north.json", DETAILS),
        ("north.JSON", DETAILS),
        ("leaderboards.json", {"leaderboards": [board(NORTH | {"name": None, "folder": "north"})]}),
        ("info_for_leaderboard.json", {"north": DETAILS}),
        ("leaderboards.json", {"leaderboards": [board(NORTH, {"name": "bare"}), board(NORTH)]}),
    ],
)
def test_each_layout_with_costs_gives_the_same_panel(saved, name, document):
    assert cells(load_source(saved(name, document))) == [("north", A, True, 0.25), ("north", B, False, 0.5)]


def test_two_submissions_of_one_name_are_told_apart_by_folder(saved):
    path = saved("leaderboards.json", {"leaderboards": [board(NORTH, NORTH | {"folder": "2027_north"})]})
    assert {row.agent for row in load_source(path)} == {"2026_north", "2027_north"}


def test_a_harness_error_is_no_failure_and_an_empty_patch_is_one(saved):
    report = {"total_instances": 4, "resolved_ids": [A], "unresolved_ids": [], "empty_patch_ids": [B]}
    panel = load_source(saved("north.run1.json", report | {"error_ids": [C], "incomplete_ids": ["x"]}))
    assert cells(panel) == [("north.run1", A, True, None), ("north.run1", B, False, None)]
    assert panel.attempts["north.run1"].planned == 3


def test_a_list_of_solved_tasks_never_reads_as_a_perfect_score(saved):
    path = saved("all/north/results/results.json", {"no_generation": [], "no_logs": [], "resolved": [A]})
    with pytest.raises(InputError, match=r"not those that failed.*--tasks"):
        load_source(path)
    assert [row.outcome for row in load_source(path, tasks=[A, B, C])] == [True, False, False]
    with pytest.raises(InputError, match="not among the tasks given"):
        load_source(path, tasks=[B, C])
    saved("all/south/results/results.json", {"resolved": [B]})
    panel = load_source(path.parents[2])
    assert [row[2] for row in cells(panel)] == [True, False, False, True] and "too high" in panel.notes[0]


def test_a_folder_prefers_details_passes_over_metadata_and_never_mixes_benchmarks(saved, tmp_path):
    saved("north/results/results.json", {"resolved": [A]})
    saved("north/per_instance_details.json", DETAILS)
    saved("south/metadata.json", {"model": "south", "input_price": 5})
    saved("south/instance_results/swe-bench.json", DETAILS)
    assert len(load_source(saved("west/per_instance_details.JSON", DETAILS).parent)) == 2
    (tmp_path / "west/per_instance_details.JSON").unlink()
    assert [row[3] for row in cells(load_source(tmp_path))] == [0.25, 0.5, 0.25, 0.5]
    saved("south/instance_results/swt-bench.json", DETAILS)
    with pytest.raises(InputError, match="both hold results of south"):
        load_source(tmp_path)
    assert len(load_source(tmp_path / "**" / "swe-bench.json")) == 2


def test_the_published_folders_give_their_published_counts():
    attempts = load_source(shared("outcomes/layouts")).attempts
    counts = {agent: (own.passed, own.scored) for agent, own in attempts.items()}
    assert counts == {"GPT-5.5": (391, 500), "DeepSeek-V3.2-Reasoner": (358, 497)}


def test_a_sweep_takes_a_list_of_solved_tasks_as_its_outcomes(saved, tmp_path):
    saved("timid/results.json", {"resolved": ["q00"]})
    played = play(quiz(tmp_path, 4, ["timid"], outcomes="timid"), tmp_path)
    assert played.summary.data["pooled"]["pass_rate"] == 0.25


def test_sources_are_paired_by_known_as_and_a_stranger_is_refused(saved, tmp_path):
    lines = "".join(f"q0{i},lab:timid-1,{i % 2},0.5\n" for i in range(4))
    theirs = saved("theirs.csv", "task,agent,outcome,p\n" + lines)
    play(quiz(tmp_path, 4, ["timid"], cards=["none", "placebo"]), tmp_path)
    with pytest.raises(InputError, match=r"no agent in common.*--known-as"):
        load_sources([tmp_path / "run", theirs])
    by_flag = compare(load_sources([tmp_path / "run", theirs], known_as={"timid": "lab:timid-1"}))
    play(quiz(tmp_path, 4, ["timid"], cards=["none", "placebo"], known_as={"timid": "lab:timid-1"}), tmp_path)
    by_sweep = compare(load_sources([tmp_path / "run", theirs]))
    assert by_flag.data == by_sweep.data and (by_sweep.data["rows"], len(by_sweep.data["arms"])) == (4, 3)


def test_a_unit_in_a_price_header_is_read(saved):
    table = "model_ref,input_per_1k,output_per_1k,blended_price_per_token\nm,0.005,0.025,0.000015\n"
    assert read_prices(saved("prices.csv", table)) == {"m": approx(15e-6)}


def test_litellms_price_list_is_read_and_matched_to_agents(saved):
    def entry(low, high):
        return {"litellm_provider": "x", "input_cost_per_token": low, "output_cost_per_token": high}

    listed = {"big": entry(1e-6, 3e-6), "gemini/pro": entry(2e-6, 6e-6), "mistyped": entry(0.1, 0.5)}
    path = saved("prices.json", listed | {"painter": {"litellm_provider": "x", "input_cost_per_pixel": 1}})
    found = prices_for(["openai:big", "google:models/pro", "mistyped", "painter"], path)
    assert found == {"openai:big": approx(2e-6), "google:models/pro": approx(4e-6)}


OPENHANDS = {"test_result": {"git_patch": "P"}, "metadata": {"llm_config": {"model": "m"}}}


@pytest.mark.parametrize(
    ("document", "agent"),
    [
        ([{"instance_id": A, "model": "m", "prediction": "P"}], "m"),
        ({"task_id": A, "model_name": "m", "patch": "P"}, "m"),
        ({A: {"model_name_or_path": "m", "model_patch": "P"}}, "m"),
        ({A: "P"}, "unnamed"),
        ({"m": {A: "P"}}, "m"),
        ({"m": [{"instance_id": A, "diff": "P"}]}, "m"),
        ({"predictions": [{"instance_id": A, "model_patch": "P"}]}, "unnamed"),
        ({"instance_id": A, **OPENHANDS}, "m"),
        ([{"instance_id": A, "patch": "GOLD", "test_patch": "T", "prediction": "P"}], "unnamed"),
    ],
)
def test_predictions_are_read_as_other_harnesses_write_them(saved, document, agent):
    (one,) = read_predictions(saved("predictions.json", document))
    assert (one.instance_id, one.agent, one.patch) == (A, agent, b"P")


@pytest.mark.parametrize("more", [{"model_output": "P"}, {"patch": "GOLD", "test_patch": "T"}])
def test_a_gold_patch_is_no_prediction_and_advice_never_names_a_column_in_use(saved, more):
    with pytest.raises(InputError, match="no column named 'model_patch'") as refused:
        read_predictions(saved("p.json", [{"instance_id": A, "model_name_or_path": "m", **more}]))
    assert "rename 'model_name_or_path'" not in str(refused.value)
