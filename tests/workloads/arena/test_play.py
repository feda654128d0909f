import json
import re
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from markethall.cli import app
from markethall.results.errors import InputError
from markethall.workloads.arena.interfaces.by_hand import answer
from markethall.workloads.arena.play.episode import Episode, load_scenario
from markethall.workloads.arena.play.recording import Recording
from support.needs import ROOT
from support.shops import CORNER, EXAMPLE, corner_episode, daily_actions


def arena(*arguments, stdin=""):
    done = CliRunner().invoke(app, ["arena", *map(str, arguments), "--json"], stdin, catch_exceptions=False)
    return json.loads(done.stdout)


def test_doing_nothing_ends_at_74000():
    assert arena("play", "--strategy", "idle", "--seed", 5)["net_worth"] == 74_000


def test_the_run_off_figure_is_not_called_a_settlement_which_the_score_already_has():
    printed = CliRunner().invoke(app, ["arena", "play", "--strategy", "idle", "--days", "1"]).stdout
    assert "After run-off" in printed and "settle" not in printed


def test_a_users_strategy_plays_from_its_folder_and_its_saved_game_is_explained(tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLE)
    played = arena("play", "--strategy", CORNER, "--set", "products=4", "--days", 5, "--save", tmp_path / "g")
    assert played["net_worth"] == corner_episode(days=5).net_worth_cents / 100
    assert arena("explain", tmp_path / "g")["attribution"] == played["attribution"]


def test_a_game_by_hand_lasts_between_commands(tmp_path):
    direct, game = corner_episode(days=2), ("play", "--by-hand", tmp_path / "game.json")
    assert arena(*game, "--days", 2)["day"] == 0
    for calls in daily_actions(direct):
        lines = [f"{tool} {json.dumps(arguments)}" for tool, arguments in calls]
        state = arena(*game, stdin="\n".join([*lines, "", "no_such_tool", "end_round", "quit", "end_round"]))
    assert (state["done"], state["net_worth"]) == (True, direct.net_worth_cents / 100)
    with pytest.raises(InputError, match="another world"):
        arena(*game, "--seed", 2)


def test_a_file_that_is_no_game_is_left_alone(tmp_path):
    (tmp_path / "notes.json").write_text("[1]")
    with pytest.raises(InputError, match="not a recorded episode"):
        arena("play", "--by-hand", tmp_path / "notes.json")
    assert (tmp_path / "notes.json").read_text() == "[1]"


def test_saving_never_replaces_a_file_and_a_saved_game_takes_no_choice_of_episode(tmp_path):
    game = tmp_path / "game.json"
    arena("play", "--by-hand", game, "--days", 2, stdin="end_round")
    kept = game.read_bytes()
    for command, reason in [
        (("play", "--strategy", "idle", "--save", game), "give --save a new file"),
        (("explain", game, "--seed", 9), "holds one game"),
        (("fork", game, "--day", 1), "only an episode in a run folder"),
    ]:
        with pytest.raises(InputError, match=reason):
            arena(*command)
    assert game.read_bytes() == kept


def test_a_users_strategy_imports_a_module_beside_it(tmp_path, monkeypatch):
    (tmp_path / "loan_size.py").write_text("DOLLARS = 100")
    (tmp_path / "borrower.py").write_text(
        "import loan_size, markethall\n"
        "class Borrower(markethall.Strategy):\n"
        "    def play_day(self, shop):\n"
        "        shop.call('borrow', amount=loan_size.DOLLARS)\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    assert arena("play", "--strategy", "borrower:Borrower", "--days", 1)["attribution"]["finance"] < 0


def test_pairs_are_read_as_json_or_as_words():
    episode = Episode(load_scenario(days=1), 1)
    answer(episode, "write_note title=2nd  text='buy # low'")
    answer(episode, 'get_products skus=["ELE-1", "ELE-2"] limit=1')
    assert [call.arguments for call in episode.calls] == [
        {"title": "2nd", "text": "buy # low"},
        {"skus": ["ELE-1", "ELE-2"], "limit": 1},
    ]


@pytest.fixture(scope="module")
def open_shop():
    return Episode(load_scenario(days=1), 1)


@given(text=st.text(st.sampled_from(" =\"'[]{},:\\a1-\n\0é"), max_size=30))
def test_any_line_gets_an_answer(open_shop, text):
    assert answer(open_shop, f"get_products {text}").keys() & {"error", "rows"}


def test_a_recording_that_does_not_replay_is_refused():
    recording = Recording.of(corner_episode(days=2), 1)
    with pytest.raises(InputError, match="did not replay"):
        replace(recording, closes=[*recording.closes[:-1], recording.closes[-1] + 1]).replay()
    with pytest.raises(InputError, match="rules version 99"):
        Recording.from_json(recording.to_json().replace('"rules_version":2', '"rules_version":99'), "it")


def test_the_python_in_the_manual_runs(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "arena.md").read_text(), re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out.splitlines()[-1] == "5 -200.0"
