import contextlib
import gzip
import itertools
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markethall.results.errors import InputError
from markethall.workloads.agent.transcript import transcript
from markethall.workloads.arena.play.autopilot import play
from markethall.workloads.arena.play.episode import Episode, load_scenario
from markethall.workloads.arena.play.recording import ATTACHMENT, Recording
from support.endpoint import Endpoint, Says
from support.host import Killed
from support.shops import CORNER, corner, corner_episode, daily_actions, follower, in_turn, one_trial

pytestmark = pytest.mark.slow

END = ("end_round", {})
LOOK = ("get_state", {})
ODD_CALLS = [
    ("end_round", {"now": True}),
    ("end_round", {"now": None}),
    ("borrow", {"amount": 1000}),
    ("borrow", '{"amount": NaN}'),
    ("borrow", '{"amount": 1'),
    ("write_note", {"title": "a\0", "text": "\n|"}),
    ("read_notes", {}),
    ("get_supplier_catalog", {"limit": 5000}),
    ("run_command", {"command": "ls"}),
]
REPLIES = st.just("Hm.") | st.lists(st.sampled_from([END, LOOK, *ODD_CALLS]), min_size=1, max_size=5)


def told(host):
    steps = transcript(host.journal).steps
    return [step.observation.text for step in steps if step.observation]


def test_killed_on_day_twenty_it_ends_at_the_same_cent_and_pays_for_no_day_twice():
    direct = corner_episode()
    with Endpoint(follower(direct)) as endpoint:
        trial, host = one_trial(endpoint.agent("m"), die_at_call=21)
        with pytest.raises(Killed):
            host.run(trial)
        assert transcript(host.journal).steps[-2].observation.data["day"] == 20
        outcome = host.resumed().run(trial)
    assert (outcome.stop_reason, outcome.score) == ("completed", direct.net_worth_cents / 100)
    assert outcome.details["skills"]["skus_sold"] > 0
    assert endpoint.served().calls == 31


def test_a_journal_that_does_not_replay_is_refused_before_any_call():
    with Endpoint(in_turn([LOOK])) as endpoint:
        trial, host = one_trial(endpoint.agent("m"), die_at_call=3, days=3)
        with pytest.raises(Killed):
            host.run(trial)
        with pytest.raises(InputError, match="did not replay"):
            host.resumed().run(replace(trial, spec={**trial.spec, "seed": 2}))
    assert endpoint.served().calls == 2


def test_a_chatty_model_sees_every_day_and_calls_over_the_cap_are_not_run():
    with Endpoint(lambda asked: Says(calls=[LOOK] * 3)) as endpoint:
        trial, host = one_trial(endpoint.agent("m"), die_at_call=4, days=3, limits={"calls_per_day": 4})
        with pytest.raises(Killed):
            host.run(trial)
        host = host.resumed()
        outcome = host.run(trial)
    assert (outcome.stop_reason, outcome.score) == ("completed", 79_400)
    assert (outcome.details["days_cut_short"], outcome.details["tool_calls"]) == (4, 4 * (4 + 1))
    assert sum("Not run" in text for text in told(host)) == 4 * 2


@pytest.mark.parametrize(
    ("limits", "reason"),
    [({}, "stopped_calling_tools"), ({"calls": 1}, "call_cap")],
    ids=["silent", "capped"],
)
def test_an_early_stop_is_scored_on_what_the_shop_then_does(limits, reason):
    setup = daily_actions(corner_episode(days=8))[0]
    alone = Episode(load_scenario(days=8), 1)
    for call in setup:
        alone.call(*call)
    alone.finish()
    with Endpoint(lambda asked: "I am done." if asked.turn else Says(calls=setup)) as endpoint:
        trial, host = one_trial(endpoint.agent("m"), days=8, limits=limits)
        outcome = host.run(trial)
    assert alone.facts.orders > 0
    assert (outcome.stop_reason, outcome.score) == (reason, alone.net_worth_cents / 100)


def test_two_thousand_calls_fit_a_64k_window_and_notes_outlast_the_trims():
    replies = itertools.count()

    def reader(asked):
        number = next(replies)
        if number == 0:
            return Says(calls=[("write_note", {"title": "plan", "text": "sell kettles"})])
        pages = [("get_supplier_catalog", {"offset": 25 * page}) for page in range(22)]
        return Says(calls=pages if number % 3 else [*pages, END])

    with Endpoint(reader, window=64_000 - 8_000) as endpoint:
        trial, host = one_trial(endpoint.agent("m"))
        outcome = host.run(trial)
    assert outcome.stop_reason == "completed"
    assert outcome.details["tool_calls"] > 2000
    assert set(endpoint.statuses) == {200}
    assert any("sell kettles" in message.text for message in endpoint.asked[-1].messages)
    assert len({(asked.system, asked.prompt, str(asked.tools)) for asked in endpoint.asked}) == 1


def test_the_model_is_told_neither_seed_nor_scenario():
    with Endpoint(in_turn([LOOK])) as endpoint:
        trial, host = one_trial(endpoint.agent("m"), days=1, seeds=[987654321], scenario="trade-war")
        host.run(trial)
    sent = str(endpoint.asked[-1].body)
    assert "$79,800" in sent
    assert "987654321" not in sent and "trade-war" not in sent


def test_a_hybrid_leaves_the_rest_to_its_strategy_across_a_kill():
    direct = corner_episode(days=6)
    buys = [[call for call in day if call[0] == "buy_supplier"] for day in daily_actions(direct)]
    meddling = ("delist", {"skus": ["ELE-1"]})
    with Endpoint(in_turn(*([*day, meddling, END] for day in buys))) as endpoint:
        table = endpoint.agent("m", strategy=CORNER, decides=["sourcing"])
        trial, host = one_trial(table, die_at_call=4, days=6)
        with pytest.raises(Killed):
            host.run(trial)
        outcome = host.resumed().run(trial)
    assert outcome.score == direct.net_worth_cents / 100
    assert "Your partner decides pricing" in "".join(told(host))
    assert {"buy_supplier", "get_listings"} <= set(endpoint.asked[0].tools)
    assert "list_product_on" not in endpoint.asked[0].tools
    assert outcome.details["tool_calls"] == sum(map(len, buys)) + 2 * 7


def test_a_hybrids_strategy_plays_on_when_the_model_stops():
    with Endpoint(in_turn([LOOK])) as endpoint:
        table = endpoint.agent("m", strategy=CORNER, decides=["advertising"])
        trial, host = one_trial(table, days=4, limits={"calls": 2})
        outcome = host.run(trial)
    assert outcome.stop_reason == "call_cap"
    assert outcome.score == play(corner(), 1, load_scenario(days=4)).net_worth_cents / 100


@settings(max_examples=8)
@given(replies=st.lists(REPLIES, max_size=10), kill=st.integers(1, 3))
def test_whatever_a_model_does_a_resume_shows_it_the_same_and_scores_the_same(replies, kill):
    with Endpoint(in_turn(*replies)) as endpoint:
        section = {"days": 3, "limits": {"calls_per_day": 3}}
        trial, whole = one_trial(endpoint.agent("m"), **section)
        _, broken = one_trial(endpoint.agent("m"), die_at_call=kill, **section)
        expected = whole.run(trial)
        with contextlib.suppress(Killed):
            broken.run(trial)
        broken = broken.resumed()
        assert broken.run(trial) == expected
    assert told(broken) == told(whole)
    recording = Recording.from_json(gzip.decompress(broken.attachments[ATTACHMENT]), "it")
    assert recording.replay().net_worth_cents / 100 == expected.score
