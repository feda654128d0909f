from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.scoreboard.board import Scoreboard, measures_of
from markethall.dashboards.scoreboard.findings import answer, findings
from markethall.dashboards.scoreboard.variations import variations
from markethall.results.summary import Column, Rank, Summary
from markethall.results.variants import contrasts
from support.scoreboards import lab_agents, lab_summary, measure


def test_high_against_low_is_a_paired_interval_over_seeds_and_not_over_pairs():
    agents = lab_agents("abc")
    worth = lab_summary(agents).measures[0]
    (found,) = variations(contrasts(agents), [worth])
    high, low = (
        np.mean([list(worth.by_unit[f"{model}-{level}"].values()) for model in "abc"], axis=0)
        for level in ("high", "low")
    )
    assert found.overall.estimate[1:] == pytest.approx(
        tuple(stats.ttest_rel(high, low).confidence_interval())
    )
    assert stats.ttest_ind(high, low).pvalue > 0.3
    assert (found.overall.verdict, found.overall.units, found.overall.cost_ratio) == ("better", 8, 3)


@pytest.mark.parametrize(
    ("high", "lower_is_better", "said"),
    [
        ([0.60, 0.71, 0.79, 0.90, 0.61, 0.69], False, "Share: Yes. +50 points (95% interval +"),
        ([0.60, 0.71, 0.79, 0.90, 0.61, 0.69], True, "Share: No, it is worse. +50 points"),
        ([0.30, 0.00, 0.50, 0.20, 0.10, 0.20], False, "Share: Not clearly. 0 points"),
        ([0.90], False, "Share: Not known (too few seeds; about 3 needed). +80 points over 1 seed."),
        ([0.60, 0.70, 0.80], False, "Share: Not known (the same gap on every seed). +50 points"),
    ],
)
def test_the_answer_claims_no_more_than_the_interval(high, lower_is_better, said):
    scores = {"a-low": [0.1, 0.2, 0.3, 0.4, 0.1, 0.2], "a-high": high}
    share = measure(scores, column=Column("Share", ".0%"), lower_is_better=lower_is_better)
    (found,) = variations(contrasts(lab_agents("a")), [share])
    assert answer(found).startswith(said)


@pytest.mark.parametrize(("tasks", "said"), [(29, "Not known (too few tasks; about 30 needed)"), (30, "Yes")])
def test_a_verdict_by_task_needs_as_many_tasks_as_every_other(tasks, said):
    passes = {"a-low": [0] * tasks, "a-high": [task % 2 for task in range(tasks)]}
    (found,) = variations(contrasts(lab_agents("a")), [measure(passes, unit="task")])
    assert answer(found).startswith(f"Worth: {said}.")


def test_an_unranked_agent_is_in_no_pair():
    agents = lab_agents("ab")
    worth = lab_summary(agents).measures[0]
    ranks = {name: rank for name, rank in worth.ranks.items() if name != "b-high"}
    (found,) = variations(contrasts(agents), [replace(worth, ranks=ranks)])
    assert list(found.by_pair) == [("a-low", "a-high")]


@pytest.mark.parametrize(
    ("ranks", "scripted", "said"),
    [
        ([(1, 1), (2, 3), (2, 3)], "", "Worth: a did best, with $30. Its lead is too large to be chance."),
        (
            [(1, 2), (1, 2), (3, 3)],
            "",
            "Worth: a did best, with $30. Its lead over b may be chance. "
            "b reached $20 for $2.00 per episode, where the leader costs $9.00.",
        ),
        ([(1, 1), (2, 3), (3, 3)], "a", "Worth: b did best among the models, with $20."),
    ],
)
def test_a_lead_is_called_clear_only_when_the_ranks_say_so(ranks, scripted, said):
    ranked = {name: Rank(*rank) for name, rank in zip("abc", ranks, strict=True)}
    worth = measure({"a": [30], "b": [20], "c": [10]}, ranks=ranked, cost_usd={"a": 9, "b": 2, "c": 1})
    assert findings(Scoreboard(Roster("abc", frozenset(scripted)), [worth])) == [said]


@pytest.mark.parametrize(
    ("second", "said"),
    [
        (30, "Worth: a and b tied for best, with $30."),
        (20, "Worth: a did best, with $30. Its lead is not tested."),
    ],
)
def test_neither_a_tie_nor_an_unranked_lead_is_told_as_a_win(second, said):
    assert findings(Scoreboard(Roster("ab"), [measure({"a": [30], "b": [second]}, ranks={})])) == [said]


def test_two_sections_with_the_same_measure_keep_a_column_each():
    summary = Summary(measures=[measure({"a": [1]})])
    board = Scoreboard(Roster(), measures_of({"calm": summary, "storm": summary}))
    assert list(board.to_data()["agents"]["a"]["measures"]) == ["calm.worth", "storm.worth"]
    assert board.table().columns[1].title == "Worth (calm)"
