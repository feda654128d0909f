"""What is bought, and what is not bought again, when a sweep with cards changes or meets faults."""

import pytest

from markethall.results.errors import InputError
from markethall.results.store.run import Run
from support.sweeps import play, quiz, workloads_of

CARDS = ["none", "history"]


def texts(played, card="history", agent="braggart"):
    rows = played.summary.datasets["forecasts"]
    return {row["task"]: row["card_text"] for row in rows if (row["card"], row["agent"]) == (card, agent)}


def attempt_of(*tasks):
    return lambda trial: trial.kind == "attempt" and trial.agent == "braggart" and trial.task in tasks


def test_cards_cross_styles_and_all_arms_share_the_attempts(tmp_path):
    played = play(quiz(tmp_path, 4, cards=["history", "placebo"], styles=["direct", "reflective"]), tmp_path)
    assert len(played.of("attempt")) == 2 * 4
    assert len(played.of("forecast")) == len(played.summary.datasets["auctions"]) == 2 * 4 * 3 * 2
    assert set(played.planned) == {2 * 4 * 7}
    assert any("'none' is added" in note for note in played.summary.notes)


def test_the_exact_card_is_stored_and_leads_the_prompt(tmp_path):
    played = play(quiz(tmp_path, 6, ["braggart"], cards=CARDS), tmp_path)
    with Run(tmp_path / "run") as run:
        for trial in played.of("forecast", card="history"):
            card = run.attachment(trial.id, "card.txt").decode()
            assert card == texts(played)[trial.task] and "Pass rate" in card
            assert run.attachment(trial.id, "prompt.txt").decode().startswith(card)


def test_adding_a_card_buys_its_forecasts_only_and_adding_an_agent_runs_only_that_agent(tmp_path):
    play(quiz(tmp_path, 6, ["braggart"]), tmp_path)
    every = ["none", "history", "pass-rate", "cost", "similar", "placebo"]
    added = play(quiz(tmp_path, 6, ["braggart"], cards=every), tmp_path, order=1)
    assert len(added.ran) == len(added.of("forecast")) == 6 * 5 and not added.of("forecast", card="none")
    joined = play(quiz(tmp_path, 6, ["timid", "braggart"], cards=every), tmp_path, order=2)
    assert {trial.agent for trial in joined.ran} == {"timid"}
    repeated = play(quiz(tmp_path, 6, ["timid", "braggart"], cards=every, repeats=2), tmp_path, order=3)
    assert {trial.repeat for trial in repeated.ran} == {1}


def test_editing_a_template_buys_that_card_again(tmp_path):
    sweep = quiz(tmp_path, 4, ["braggart"], cards=["none", "mine.txt"])
    for words in ("Pass rate", "Your pass rate"):
        (tmp_path / "mine.txt").write_text(words + " {{ history.pass_rate | percent }}")
        played = play(sweep, tmp_path)
    assert len(played.ran) == len(played.of("forecast", card="mine")) == 4


def test_the_order_of_results_changes_no_card(tmp_path):
    sweep = quiz(tmp_path, 8, ["braggart"], cards=["history", "similar"])
    first, second = (play(sweep, tmp_path, out=f"run{order}", order=order) for order in (1, 2))
    assert {trial.id for trial in first.ran} == {trial.id for trial in second.ran}


def test_retrying_an_errored_history_trial_buys_no_forecast_twice(tmp_path):
    sweep = quiz(tmp_path, cards=CARDS)
    first = play(sweep, tmp_path, errs=attempt_of("q03"))
    assert len(first.of("forecast", card="history")) == 24
    second = play(sweep, tmp_path)
    assert [(trial.kind, trial.task) for trial in second.ran] == [("attempt", "q03")]
    assert texts(second) == texts(first)
    assert any("leave out q03" in note for note in second.summary.notes)
    assert not play(sweep, tmp_path).ran


def test_an_error_while_regrading_does_not_unfreeze_a_history(tmp_path):
    sweep = quiz(tmp_path, cards=CARDS)
    play(sweep, tmp_path)
    file = tmp_path / "questions.csv"
    file.write_text(file.read_text().replace("?,6,", "?,6.0,"))
    assert not play(sweep, tmp_path, errs=lambda trial: trial.kind == "attempt").of("forecast")


def test_cards_wait_while_much_of_the_history_has_errored(tmp_path):
    sweep = quiz(tmp_path, cards=CARDS)
    first = play(sweep, tmp_path, errs=attempt_of("q01", "q02", "q03"))
    assert {trial.agent for trial in first.of("forecast", card="history")} == {"timid"}
    assert first.summary.data["coverage"]["braggart"]["forecasts"]["pending"] == 12
    assert any("cards wait" in note for note in first.summary.notes)
    assert texts(play(sweep, tmp_path)) == texts(play(sweep, tmp_path, out="faultless"))


def test_an_earlier_run_as_history_gives_the_same_cards_at_once(tmp_path):
    earlier = play(quiz(tmp_path, cards=CARDS), tmp_path, out="earlier")
    sweep = quiz(tmp_path, cards=["history"], history={"sources": ["earlier"]})
    assert len(workloads_of(sweep, tmp_path)["market"].propose([])) == 2 * 12 * 2
    assert texts(play(sweep, tmp_path)) == texts(earlier)


def test_a_panel_file_as_history_leaves_out_the_task_itself(tmp_path):
    (tmp_path / "old.csv").write_text("task,model,outcome\nq00,old,1\nq01,old,0\nelse,old,0\nq01,other,1\n")
    history = {"sources": ["old.csv"], "hold_out": "leave-one-out"}
    sweep = quiz(tmp_path, 2, ["braggart"], cards=["pass-rate"], history=history)
    with pytest.raises(InputError, match=r"no rows for braggart.*known_as"):
        workloads_of(sweep, tmp_path)
    sweep["market"]["known_as"] = {"braggart": "old"}
    cards = texts(play(sweep, tmp_path), "pass-rate")
    assert "Pass rate: 0%" in cards["q00"] and "Pass rate: 50%" in cards["q01"]


def test_a_source_that_gives_an_agent_nothing_is_never_passed_over_in_silence(tmp_path):
    (tmp_path / "old.csv").write_text("task,model,outcome\nq00,old-1,1\n")
    sweep = quiz(tmp_path, 6, ["braggart"], cards=CARDS, history={"sources": ["this-run", "old.csv"]})
    assert any(
        "no rows for braggart" in note for note in workloads_of(sweep, tmp_path)["market"].plan_notes()
    )
    sweep["market"]["known_as"] = {"braggart": "old-2"}
    with pytest.raises(InputError, match=r"known as 'old-2'.*did you mean 'old-1'"):
        workloads_of(sweep, tmp_path)


def test_a_card_that_fails_on_one_task_leaves_that_forecast_pending(tmp_path):
    (tmp_path / "mine.txt").write_text("{{ 1 // (task.id != 'q01') | int }}")
    played = play(quiz(tmp_path, 3, ["timid"], cards=["mine.txt"]), tmp_path)
    assert played.summary.data["coverage"]["timid"]["forecasts"]["pending"] == 1
    assert any("cannot be written for q01" in note for note in played.summary.notes)
