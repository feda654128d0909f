"""A lab's week from Python: a function as a card, results that draw themselves, and data frames."""

import shutil

import pytest

import markethall
from markethall.results.text import strict_json
from support.command import markethall_json
from support.sweeps import quiz


@pytest.mark.slow
def test_a_card_study_is_planned_run_merged_compared_and_exported(tmp_path):
    def blunt(context):
        return f"Your pass rate on earlier tasks was 30%, before {context.task.id}."

    def half(name):
        sweep = quiz(tmp_path, 6, {f"<{name}>": {"strategy": name}}, cards=["none", blunt])
        sweep["market"]["tasks"] = tmp_path / "questions.csv"
        return sweep

    assert markethall.plan_sweep(half("timid"), tmp_path / "a").data["to_run"] == 18
    result = markethall.run_sweep(half("timid"), tmp_path / "a")
    assert result.complete and "&lt;timid&gt; (scripted)" in result._repr_html_()
    assert markethall.plan_sweep(half("timid"), tmp_path / "a").data["to_run"] == 0

    both = markethall.merge_runs(
        [tmp_path / "a", shutil.copytree(tmp_path / "a", tmp_path / "b")], tmp_path / "both"
    )
    assert both.duplicates == 18 and "count once" in both._repr_html_()
    board = markethall.summarise_run(both.folder).table("Scoreboard").to_pandas()
    trials = markethall.load_run(both.folder)["trials"].to_pandas()
    assert board["Pass rate"][0] == pytest.approx(trials[trials.kind == "attempt"].score.mean())
    assert board["Pass rate low"][0] < board["Pass rate"][0]

    told = [
        line["messages"][1]["content"] for line in markethall.load_transcripts(both.folder, kind="forecast")
    ]
    assert sum("was 30%" in prompt for prompt in told) == 6
    assert (
        markethall.compare_panels(both.folder).data.keys()
        == markethall_json("market", "compare", both.folder).keys()
    )
    by_command = markethall_json("market", "allocate", both.folder, "--value", 2)
    assert strict_json(markethall.allocate_panel(both.folder, 2).data) == by_command
    assert [path.name for path in markethall.export_run(both.folder, tmp_path, "training")] == [
        "training.jsonl"
    ]
    assert "Week 12" in markethall.write_report(both.folder, title="Week 12").read_text()


def test_a_range_gives_seeds_and_a_card_needs_a_name(tmp_path):
    sweep = {"agents": {"idle": {"strategy": "idle"}}, "arena": {"seeds": range(1, 21)}}
    assert markethall.plan_sweep(sweep, tmp_path).data["to_run"] == 20
    with pytest.raises(markethall.InputError, match="as a `def`"):
        markethall.plan_sweep(quiz(tmp_path, cards=[lambda context: ""]), tmp_path)
