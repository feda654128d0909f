"""Exported conversations, checked against what the endpoint was sent and by the formats' own readers."""

import json
import shutil

import atif
import pytest

from markethall.conversations.reading import Choice
from markethall.exports import export, message_lines
from markethall.results.errors import InputError
from markethall.results.records import digest
from markethall.results.store.run import Run
from support.command import markethall, markethall_json
from support.endpoint import Endpoint, Says
from support.needs import ROOT
from support.sweeps import play, quiz

RELEASED = ROOT / "tests/fixtures/release-0.1.0/finished"


def script(asked):
    if not asked.tools:
        return '{"p": 0.8, "tokens": 100, "usd": 0.01}\nAnswer: 0'
    if asked.turn == 0 and len(asked.messages[0].text) % 2:
        return Says("Thinking aloud, in \u65e5\u672c\u8a9e.")
    calls = [("get_state", {}), ("write_note", "{not json"), ("end_round", {})]
    return Says("So. " * 2000, calls=calls, reasoning="Wait and see.")


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """An episode that is trimmed, and two questions of which the model gets the first right."""
    folder = tmp_path_factory.mktemp("played")
    with Endpoint(script) as endpoint:
        sweep = quiz(
            folder, 2, {"m": endpoint.agent("m", vary={"reasoning": ["low"]})}, stages=["before", "after"]
        )
        sweep["arena"] = {"days": 12, "reference": False, "limits": {"context_tokens": 20_000}}
        play(sweep, folder)
    with Run(folder / "run") as run:
        yield run, [asked.body for asked in endpoint.asked if asked.tools]


def as_sent(message):
    """An exported message in the layout of the request, which has arguments as text."""
    calls = [
        (call["id"], call["function"]["name"], json.loads(given) if isinstance(given, str) else given)
        for call in message.get("tool_calls", ())
        for given in [call["function"]["arguments"]]
    ]
    return message["role"], message["content"], calls, message.get("tool_call_id")


def test_each_reply_follows_exactly_what_the_endpoint_was_sent(played):
    run, requests = played
    lines = list(message_lines(run, Choice(kinds=["episode"], split_at_trims=True)))
    prompts = [
        line["messages"][:index]
        for line in lines
        for index, message in enumerate(line["messages"])
        if message["role"] == "assistant" and "weight" not in message
    ]
    assert len(lines) > 1 and any("weight" in message for message in lines[1]["messages"])
    assert [[*map(as_sent, prompt)] for prompt in prompts] == [
        [*map(as_sent, r["messages"])] for r in requests
    ]
    assert all(line["tools"] == requests[0]["tools"] for line in lines)


def test_a_whole_episode_has_every_reply_once_and_marks_its_trims(played):
    run, requests = played
    (line,) = message_lines(run, Choice(kinds=["episode"]))
    replies = [message for message in line["messages"] if message["role"] == "assistant"]
    assert len(replies) == len(requests) and line["messages"][-1] == replies[-1]
    assert replies[-1]["reasoning_content"] == "Wait and see."
    assert (line["reward"], line["varied"]) == (run.trial(line["trial_id"]).score, {"reasoning": "low"})
    assert line["trims"] and all(
        "dropped" in line["messages"][t["message"]]["content"] for t in line["trims"]
    )


def test_filters_and_a_forecasts_reward(played):
    def found(**choice):
        return sorted(
            (line["kind"], round(line["reward"], 6)) for line in message_lines(played[0], Choice(**choice))
        )

    assert [kind for kind, _ in found()] == ["attempt", "attempt", "episode"]
    assert found(min_score=1, max_score=1) == [("attempt", 1)]
    assert found(kinds=["forecast"]) == [("forecast", -0.64), ("forecast", 0.96)]
    assert found(kinds=["review"]) == [("review", -0.64), ("review", 0.96)]
    with pytest.raises(InputError, match="no agent 'm-lo'; did you mean 'm-low'"):
        found(agents=["m-lo"])


def test_the_atif_package_accepts_every_file_and_a_narrower_export_leaves_no_others(played, tmp_path):
    run = played[0]
    files = list(
        export(run, tmp_path, frozenset({"atif"}), None, Choice(kinds=["episode", "attempt", "forecast"]))
    )
    assert len(files) == 5
    for path in files:
        read = atif.Trajectory.model_validate_json(path.read_text())
        record, metrics = run.trial(path.stem), [step.metrics for step in read.steps if step.metrics]
        assert sum(one.prompt_tokens for one in metrics) == record.usage.prompt_tokens
        assert sum(one.cost_usd for one in metrics) == pytest.approx(read.final_metrics.total_cost_usd)
        assert all(
            len(step.observation.results) == len(step.tool_calls) for step in read.steps if step.tool_calls
        )
    kept = list(export(run, tmp_path, frozenset({"atif"}), None, Choice(kinds=["episode"])))
    assert list((tmp_path / "atif").iterdir()) == kept


def test_a_folder_of_the_first_release_exports_with_the_tools_that_its_models_saw(tmp_path):
    with Run(shutil.copytree(RELEASED, tmp_path / "run")) as run:
        lines = list(message_lines(run, Choice()))
        episodes = [line for line in lines if line["kind"] == "episode"]
        assert len(episodes) == 2
        for line in episodes:
            shown = [line["messages"][0]["content"], [tool["function"] for tool in line["tools"]]]
            assert digest(shown) == run.trial(line["trial_id"]).spec["prompt"]
    tools = {line["task"]: [tool["function"]["name"] for tool in line["tools"]] for line in lines}
    assert (tools["builtin__slate-3"], tools["q1"]) == (["bash", "submit"], [])


@pytest.mark.slow
def test_the_commands_list_show_and_export_trials(played, tmp_path):
    folder = played[0].folder
    listed = markethall_json("trials", folder, "--kind", "attempt", "--sort", "-score")
    assert [trial["score"] for trial in listed["trials"]] == [1, 0]
    assert "1 of 7 trials are listed" in markethall("trials", folder, "--limit", 1).stdout
    assert "did you mean 'm-low'" in markethall("trials", folder, "--agent", "m-lw", expect=2).stderr
    episode = played[0].trials(kind="episode")[0].trial_id[:8]
    assert "turns are left out" in markethall("trials", folder, episode).stdout
    assert markethall("trials", folder, episode, "--full").stdout.count("calls   end_round") == 13

    only = ("--out", tmp_path, "--kind", "attempt", "--min-score", 1)
    assert (
        "atif (1 files)"
        in markethall("export", folder, "--format", "messages", "--format", "atif", *only).stdout
    )
    assert json.loads((tmp_path / "messages.jsonl").read_text())["task"] == "q00"
    assert "--format messages" in markethall("export", folder, *only, expect=2).stderr
