import datetime
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from markethall.results.errors import InputError
from markethall.workloads.market.cards.card import BUILT_IN, find_cards
from markethall.workloads.market.cards.holdout import HeldOut, HistorySettings
from markethall.workloads.market.cards.record import Past
from markethall.workloads.market.cards.rivals import Rivals
from markethall.workloads.market.cards.similarity import Similarity
from markethall.workloads.market.tasks.protocol import Task
from support.panels import row

WORDS = ["parser crashes", "parser loops", "dates wrong", "cache leaks"]
TASKS = [
    Task(f"t{i}", f"{WORDS[i % 4]} {i}", f"repo{i % 2}", datetime.date(2025, 1, 1 + i // 2))
    for i in range(12)
]
CARDS = {card.name: card for card in find_cards(BUILT_IN, Path())}
THEIRS = [row("rival", task.id, 0.5, 0.1, i % 3, 0.1) for i, task in enumerate(TASKS)]
RIVALS = Rivals(THEIRS, THEIRS, 2)


def context(attempts, task, hold_out="leave-one-out"):
    return HeldOut(attempts, HistorySettings(hold_out=hold_out), Similarity(TASKS)).context(task, RIVALS)


def test_the_papers_card_as_a_worked_example():
    attempts = [Past(task, i < 7, 0.8, 1000, 0.01, 5000, 0.02) for i, task in enumerate(TASKS[:11])]
    figures = (
        "- Tasks attempted: {}\n- Pass rate: 60%\n"
        "- Mean probability you stated: 80% (overconfident by 20 points)\n"
        "- Tokens you really used: 5.00 times what you stated (median)\n"
        "- Dollars you really spent: 2.00 times what you stated (median)\n"
    )
    assert CARDS["history"].text(context(attempts, TASKS[0])) == (
        f"Your own record on other tasks:\n{figures.format(10)}\nIn repo0 alone:\n{figures.format(5)}\n"
        "Take this record into account in your forecast."
    )
    assert "repo1" not in CARDS["history"].text(context(attempts, TASKS[1]))


@pytest.mark.parametrize(
    ("p", "verdict"),
    [(0.53, "calibrated"), (0.47, "calibrated"), (0.54, "overconfident"), (0.46, "underconfident")],
)
def test_within_three_points_is_calibrated(p, verdict):
    attempts = [Past(TASKS[1], True, p), Past(TASKS[2], False, p)]
    assert context(attempts, TASKS[0]).history.verdict == verdict


def test_a_failed_forecast_counts_in_the_pass_rate_but_not_in_the_verdict():
    history = context([Past(TASKS[1], True, 1.0), Past(TASKS[2], False)], TASKS[0]).history
    assert (history.pass_rate, history.verdict, history.median_usd) == (0.5, "calibrated", None)


amounts = st.none() | st.floats(0.001, 1e6)
results = st.tuples(st.booleans(), st.none() | st.floats(0, 1), amounts, amounts, amounts, amounts)


@given(
    st.lists(results, min_size=12, max_size=12),
    results,
    st.sampled_from(TASKS),
    st.sampled_from(["folds", "repository", "date", "leave-one-out"]),
)
def test_a_tasks_own_result_never_changes_its_card(before, changed, task, hold_out):
    attempts = [Past(one, *result) for one, result in zip(TASKS, before, strict=True)]
    altered = [Past(task, *changed) if past.task == task else past for past in reversed(attempts)]
    for card in CARDS.values():
        assert card.text(context(attempts, task, hold_out)) == card.text(context(altered, task, hold_out))


def test_each_way_of_holding_out_keeps_the_right_tasks():
    attempts = [Past(task, True) for task in [*TASKS, Task("undated", "")]]

    def kept(task, hold_out):
        return {past.task.id for past in context(attempts, task, hold_out).history.attempts}

    assert kept(TASKS[5], "date") == {"t0", "t1", "t2", "t3"}
    assert kept(TASKS[5], "repository") == {f"t{i}" for i in range(0, 12, 2)}
    assert len(kept(TASKS[5], "leave-one-out")) == 12
    folds = {frozenset({task.id for task in TASKS} - kept(task, "folds")) for task in TASKS}
    assert 1 < len(folds) <= 5 and sum(map(len, folds)) == 12


def test_the_similar_card_lists_tasks_that_read_alike():
    text = CARDS["similar"].text(context([Past(task, task.id == "t4", usd=0.5) for task in TASKS], TASKS[0]))
    assert text.splitlines()[1] == '- "parser crashes 4": solved, unknown tokens, $0.5000'
    assert "parser loops" in text and "cache" not in text


def test_the_placebo_is_the_same_whatever_the_history():
    assert not CARDS["placebo"].needs_history


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ histroy.tasks }}", "did you mean 'history'"),
        ("{{ history.passrate }}", "passrate"),
        ("{{ history.passrate | percent }}", "no 'passrate'; did you mean 'pass_rate'"),
        ("one\n{% if %}", "line 2"),
        ("{{ history.tasks | nope }}", "nope"),
        ("{{ history.pass_rate * 100 }}", "with 0 tasks of history"),
        ("{{ task.__class__ }}", "unsafe"),
        ("{{ history.attempts.clear() }}", "unsafe"),
        ("{% for i in range(99999) %}long {% endfor %}", "at most 20,000 characters"),
    ],
)
def test_a_mistake_in_a_template_is_found_before_the_run(tmp_path, template, message):
    (tmp_path / "mine.txt").write_text(template)
    with pytest.raises(InputError, match=message):
        find_cards(["mine.txt"], tmp_path)


def test_a_statement_stays_text_in_a_card(tmp_path):
    (tmp_path / "mine.md").write_bytes("{{ task.title }}\r\n".encode("utf-16"))
    (card,) = find_cards(["mine.md"], tmp_path)
    assert (card.name, card.needs_history) == ("mine", False)
    assert card.text(context([], replace(TASKS[0], statement="{{ 7 * 7 }} <b>"))) == "{{ 7 * 7 }} <b>"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("histry", "did you mean 'history'"),
        ("gone.txt", "no such file"),
        ("none.txt", "rename"),
        ("no_mod:f", "import"),
    ],
)
def test_an_unknown_or_clashing_card_is_refused(tmp_path, entry, message):
    (tmp_path / "none.txt").write_text("Hello")
    with pytest.raises(InputError, match=message):
        find_cards([entry], tmp_path)
