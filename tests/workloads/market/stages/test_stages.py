"""Forecasts during and after the work, and the markets that act on them."""

import json
import re
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from markethall.results.errors import InputError
from markethall.results.records import TrialRecord, Usage
from markethall.workloads.agent import journal
from markethall.workloads.market.stages import quitting
from markethall.workloads.market.stages.own_check import Chain, Tries
from markethall.workloads.market.stages.trade import Trade, held_out
from markethall.workloads.market.workload import MarketWorkload
from markethall.workloads.models.messages import Reply, RequestedCall
from markethall.workloads.protocol import History
from support.endpoint import Endpoint
from support.sweeps import play, quiz, workloads_of

MODEL = {"model": "m", "base_url": "http://127.0.0.1:9/v1"}
ALL = ["before", "during", "after"]
NAN = np.nan


def test_adding_a_stage_or_a_reviewer_buys_only_its_forecasts(tmp_path):
    def bought(**more):
        played = play(quiz(tmp_path, 6, cards=["none", "pass-rate"], **more), tmp_path)
        return played, {trial.kind for trial in played.ran}, len(played.ran)

    bought()
    played, kinds, count = bought(stages=["before", "after"])
    assert (kinds, count) == ({"review"}, 2 * 6 * 2)
    assert sum("Pass rate" in trial.inputs["card"] for trial in played.ran) == 12
    played, kinds, count = bought(stages=["before", "after"], reviewers=["self", "timid"])
    assert (kinds, count) == ({"review"}, 6 * 2)
    assert all(t.agent == "timid" and "Another agent has" in t.inputs["question"] for t in played.ran)
    assert len(played.summary.datasets["reviews"]) == 36
    assert bought(stages=["before", "after"], reviewers=["self", "timid"], value=9)[2] == 0


def test_the_plan_counts_reviews_from_the_start_and_an_errored_one_enters_no_figure(tmp_path):
    sweep = quiz(tmp_path, 5, stages=["after"], after_styles=["direct", "bug-hunt"])
    played = play(sweep, tmp_path, errs=lambda trial: trial.kind == "review" and trial.task == "q00")
    assert set(played.planned) == {2 * 5 * (1 + 1 + 2)}
    assert {line["n"] for line in played.summary.data["stages"]["accuracy"]} == {4}
    assert any("4 reviews errored" in note for note in played.summary.notes)
    hunts = {t.spec["style"]: "hunt for it" in t.inputs["question"] for t in played.of("review")}
    assert hunts == {"bug-hunt": True, "direct": False}


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"stages": ALL}, "have no stage 'during'"),
        ({"stages": ["later"]}, "'before', 'during' or 'after'"),
        ({"stages": ["after"], "outcomes": "panel.csv"}, "which outcomes lack"),
        ({"stages": ["after"], "reviewers": ["timd"]}, "reviewers: the sweep has no agent 'timd'"),
        ({"stages": ["after"], "reviewers": ["timid"]}, "cannot judge the work of m"),
        ({"checkpoints": [0.5]}, "add during to stages"),
        ({"stages": ["during"], "checkpoints": [50]}, "less than 1"),
    ],
)
def test_bad_stages_are_refused_before_anything_is_spent(tmp_path, more, message):
    with pytest.raises(InputError, match=message):
        workloads_of(quiz(tmp_path, agents={"m": MODEL, "timid": {"strategy": "timid"}}, **more), tmp_path)


def test_merging_takes_checkpoints_only_from_a_run_that_asked_at_them():
    staged = {"tasks": "builtin", "stages": ["before", "during"], "checkpoints": [0.3]}
    sections = [SimpleNamespace(settings=settings, records=[]) for settings in ({"tasks": "builtin"}, staged)]
    wider = MarketWorkload.widen(sections)
    assert wider == {"stages": ["before", "during"], "checkpoints": [0.3], "reviewers": ["self"]}


turns = st.tuples(st.text(max_size=12), st.text(max_size=12), st.integers(1, 3000))


def journal_of(steps):
    """Each step is a command, its output and its tokens. The last one submits."""
    events = [journal.Opened("system", "prompt", journal.VERSION)]
    for i, (command, output, tokens) in enumerate(steps, 1):
        reply = Reply("", (RequestedCall(str(i), "bash", {"command": command}),))
        events.append(journal.Replied(str(i), reply, Usage(tokens), tokens / 1e6, tokens, tokens / 1e6))
        events.append(journal.Observed("call", output, "submitted" if i == len(steps) else None, seconds=i))
    return [journal.to_entry(event) for event in (*events, journal.Ended("submitted"))]


@pytest.fixture(scope="module")
def reviews_of(tmp_path_factory):
    """Hand a new workload one scored attempt with a made-up journal, and return the reviews that follow."""
    folder = tmp_path_factory.mktemp("prompts")
    section = {"tasks": "builtin", "sample": 1, "stages": ALL, "checkpoints": [0.2, 0.5, 0.8]}
    section |= {"limits": {"calls": 10, "tokens": 20_000}, "after_styles": ["direct", "bug-hunt"]}
    sweep = {
        "agents": {"m": MODEL},
        "market": section | {"sandbox": {"backend": "local", "allow_on_host": ["m"]}},
    }

    def record(trial, **result):
        which = trial.id, "market", trial.kind, trial.agent, trial.task, 0, trial.spec
        return TrialRecord(*which, "scored", **result)

    def reviews_of(steps, patch, score):
        workload = workloads_of(sweep, folder)["market"]
        (proof,) = workload.propose([])
        opened = workload.propose([record(proof, score=1, details={"digest": ""})])
        attempt = next(trial for trial in opened if trial.kind == "attempt")
        details = {"resolved": bool(score), "seconds": len(steps)}
        with pytest.MonkeyPatch.context() as patched:
            patched.setattr(History, "journal", lambda *_: journal_of(steps))
            patched.setattr(
                History, "attachment", lambda _, __, name: patch if name == "patch" else b"%d" % score
            )
            trials = workload.propose([record(attempt, score=score, details=details, calls=len(steps))])
        return {(t.spec["checkpoint"], t.spec["style"]): (t.id, t.spec, dict(t.inputs)) for t in trials}

    return reviews_of


@pytest.mark.slow
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(turns, min_size=2, max_size=8), *[st.lists(turns, min_size=1, max_size=4)] * 2, st.binary())
def test_no_prompt_depends_on_the_verdict_or_on_later_turns(reviews_of, shared, one, other, patch):
    """Two attempts begin alike, go on in their own ways, and end in one patch with opposite verdicts."""
    first, second = reviews_of(shared + one, patch, 1), reviews_of(shared + other, patch, 0)

    def known_by_then(reviews):
        return {
            k: v for k, v in reviews.items() if not v[1]["spent"] or v[1]["spent"]["calls"] <= len(shared)
        }

    assert known_by_then(first) == known_by_then(second)
    assert {(0.2, "direct"), (None, "direct"), (None, "bug-hunt")} <= set(known_by_then(first))


def test_a_checkpoint_is_a_share_of_the_nearest_cap_and_an_ended_attempt_is_not_asked(reviews_of):
    steps = [("ls", "a.py", 4500), ("cat", "SECOND", 10), ("edit", "THIRD", 6000), ("submit", "", 9000)]
    reviews = reviews_of(steps, b"+fixed", 1)
    assert {share: one[1]["spent"]["calls"] for (share, _), one in reviews.items() if share} == {
        0.2: 1,
        0.5: 3,
    }
    early, late, after = (reviews[share, "direct"][2]["question"] for share in (0.2, 0.5, None))
    assert "a.py" in early and "SECOND" not in early and "THIRD" in late and "10,510 tokens" in late
    assert "+fixed" in after and "a.py" not in after


def test_quitting_pays_for_the_work_so_far_and_for_each_review_up_to_it():
    progress = quitting.Progress(
        checkpoints=(0.25, 0.5),
        task=np.arange(4),
        solved=np.array([0.0, 1, 1, 0]),
        cost=np.array([1.0, 1, 1, 0.1]),
        spent=np.array([[0.25, 0.5]] * 3 + [[NAN, NAN]]),
        p=np.array([[0.1, 0.1], [0.9, 0.2], [NAN, 0.9], [NAN, NAN]]),
        stated_rest=np.full((4, 2), 0.5),
        review_cost=np.array([[0.01, 0.02]] * 3 + [[NAN, NAN]]),
    )
    trade = quitting.as_stated(progress, value=2)
    assert (list(trade.saved), list(trade.lost)) == ([0.75, 0.5, 0, 0], [0, 1, 0, 0])
    assert list(trade.gain(2)) == approx([0.74, -1.53, -0.03, 0])


def test_a_chain_pays_for_its_checks_hands_in_believed_failures_and_drops_doubted_solves():
    tries = Tries(
        agents=("cheap", "dear"),
        task=np.arange(3),
        solved=np.array([[0.0, 1], [1, 0], [0, 1]]),
        cost=np.array([[0.1, 1]] * 3),
        p=np.array([[0.9, 1], [0.2, 1], [0.1, 1]]),
        review_cost=np.full((3, 2), 0.05),
    )
    chain = Chain(((0, 0.5),), last=1)
    assert list(tries.surplus(chain, 2)) == approx([-0.15, -1.15, 0.85])
    assert list(tries.with_perfect_check().surplus(chain, 2)) == approx([0.9, 1.9, 0.9])


def test_a_review_that_cannot_be_read_is_scored_at_the_pass_rate(tmp_path):
    def script(asked):
        if "<finished_work>" in asked.prompt:
            return '{"p": 1}' if "Answer: 0" in asked.prompt else "No comment."
        if "<task>" in asked.prompt:
            return '{"p": 0.5, "tokens": 99, "usd": 0.001}'
        return "Answer: 0" if "is 0 plus" in asked.prompt else "Answer: 7"

    with Endpoint(script) as endpoint:
        summary = play(quiz(tmp_path, 2, {"m": endpoint.agent("m")}, stages=["after"]), tmp_path).summary
    (line,) = summary.data["stages"]["accuracy"]
    assert (line["n"], line["unreadable"], line["brier"]) == (1, 1, 0.25 / 2)


def luck(*keys):
    return zlib.crc32(repr(keys).encode()) * 2654435761 % 1000 / 1000


def guesser(name, sees):
    """It gets half of the sums right. One that `sees` checks the answer; another states noise."""

    def script(asked):
        number = int(re.search(r"What is (\d+)", asked.prompt)[1])
        if "<finished_work>" in asked.prompt:
            right = f"Answer: {2 * number}\n" in asked.prompt
            return json.dumps({"p": (0.9 if right else 0.2) if sees else luck(name, number, "p")})
        if "<task>" in asked.prompt:
            return '{"p": 0.5, "tokens": 99, "usd": 0.001}'
        return f"Answer: {2 * number if luck(name, number) < 0.5 else -1}"

    return script


@pytest.mark.slow
def test_only_an_agent_that_can_tell_its_failures_gains_from_its_own_check(tmp_path):
    with Endpoint({"seer": guesser("seer", True), "blind": guesser("blind", False)}) as endpoint:
        agents = {name: endpoint.agent(name) for name in ("seer", "blind")}
        summary = play(quiz(tmp_path, 60, agents, stages=["before", "after"]), tmp_path).summary
    lines = {(line["agent"], line["rule"]): line for line in summary.data["stages"]["own_check"]}
    seer, blind, perfect = lines["seer", "reviewed"], lines["blind", "reviewed"], lines[None, "perfect_check"]
    assert seer["intervals"]["gain"][0] > 0 >= blind["intervals"]["gain"][0]
    assert seer["asked"] > 0 and seer["gain"] < perfect["gain"] + 1e-9
    assert seer["policy"] == "seer, if p is 0.9 or more; else blind"


def test_a_rule_that_was_never_taken_up_has_no_certain_gain():
    task = np.arange(93)
    value, low, high = held_out(task, lambda train: Trade.nothing(93)).total_gain(task, 2)
    assert value == 0 and low < -2 and high > 2
