"""One scripted player, served in every dialect of the table, gets one score and one bill, or no score."""

import json
from dataclasses import replace

import pytest

from markethall.results.errors import InfrastructureError, InputError
from markethall.results.records import Usage
from markethall.workloads.agent.transcript import transcript
from markethall.workloads.models import constants
from markethall.workloads.models.dialects import dialects
from markethall.workloads.models.markup import split_reasoning
from support.conversation import Adder, host_at, talk, total_in
from support.endpoint import Endpoint, Fault, Says

TABLE = dialects()
EACH_CALL = Usage(100, 900, 0, 50)
SCORE = ("finished", 2, ["42"])
BILL = pytest.approx(3 * (100 * 1.0 + 900 * 0.1 + 50 * 4.0) / 1e6)
DRAFT = "Perhaps 48. No, less."

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])]


def rows(table):
    return pytest.mark.parametrize("row", table, ids=lambda row: row.servers[0])


def player(asked):
    """Adds one twice, and then answers."""
    return (
        Says("42", usage=EACH_CALL)
        if total_in(asked) >= 2
        else Says("", [("add", {"n": 1})], usage=EACH_CALL)
    )


def edited(edit):
    return lambda asked: replace(player(asked), edit=edit)


def once(first):
    """The player, whose second call is answered by `first` instead."""
    scripts = iter([player, first])
    return lambda asked: next(scripts, player)(asked)


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint(player) as served:
        yield served


@pytest.fixture
def play(endpoint, stream, monkeypatch):
    """Plays a script, and returns its score and its bill."""
    monkeypatch.setattr(constants, "REFUSALS", 3)

    def play(script, format="chat", **settings):
        endpoint.scripts, toolbox = script, Adder()
        play.host = host_at(endpoint, format, stream=stream, max_tokens=50, **settings)
        ending = talk(play.host, toolbox, {"calls": 20})

        return (ending.stop_reason, toolbox.total, toolbox.texts), ending.cost_usd

    return play


def message_of(body):
    return body["choices"][0]["message"]


def test_every_format(play, format):
    assert play(player, format) == (SCORE, BILL)
    assert play(lambda asked: replace(player(asked), reasoning=DRAFT), format) == (SCORE, BILL)


@rows(TABLE.usage)
def test_every_convention_of_usage(play, row):
    assert play(edited(lambda body: body | {"usage": row.example})) == (SCORE, BILL)
    assert {receipt.usage for receipt in play.host.receipts} == {EACH_CALL}


@rows(TABLE.reasoning_fields)
def test_every_field_of_reasoning_goes_back(play, endpoint, row):
    for value in [row.example, *([""] if row.even_if_empty else [])]:
        given = {row.field: value}
        assert play(edited(lambda body, given=given: message_of(body).update(given))) == (SCORE, BILL)
        sent = [one for one in endpoint.asked[-1].body["messages"] if one["role"] == "assistant"]
        assert [one[row.field] for one in sent] == [value, value]


@rows(TABLE.reasoning_tags)
@pytest.mark.parametrize("opened", [True, False], ids=["opened", "opened by the template"])
def test_every_tag_of_reasoning(play, row, opened, format):
    def thinks_aloud(asked):
        says = player(asked)
        return replace(says, text=f"{row.tags[0] if opened else ''}{DRAFT}{row.tags[1]}\n{says.text}")

    assert play(thinks_aloud, format) == (SCORE, BILL)
    assert {turn.reply.reasoning for turn in transcript(play.host.journal).turns} == {DRAFT}
    assert split_reasoning(f"{row.tags[0]}{DRAFT}") == (DRAFT, "")


def test_reasoning_as_parts_of_the_content_is_kept(play, endpoint):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]}

    def as_parts(body):
        text = message_of(body)["content"]
        message_of(body)["content"] = [thinking, *([{"type": "text", "text": text}] if text else [])]

    assert play(edited(as_parts)) == (SCORE, BILL)
    assert endpoint.asked[-1].body["messages"][2]["content"] == [thinking]
    assert transcript(play.host.journal).turns[-1].reply.reasoning == DRAFT


def test_a_call_needs_a_name(play):
    def pad(body):
        message_of(body)["function_call"] = {"name": "", "arguments": ""}

    assert play(edited(pad)) == (SCORE, BILL)


def fault_of(row):
    status, said = row.example
    return Fault(status, said.encode() if said.startswith("{") else said)


@rows([row for row in TABLE.errors if row.means != "malformed_call"])
def test_every_error_gives_that_score_or_none(play, row):
    fault = fault_of(row)
    if row.means in ("blocked", "bad_request"):
        with pytest.raises(InputError):
            play(once(lambda asked: fault))
    else:
        assert play(once(lambda asked: fault)) == (SCORE, BILL)
    meant = {"blocked": "bad_request", "overflow": "bad_request"}.get(row.means, row.means)
    expected = "unavailable" if meant in ("no_stream", "user_after_tool") else meant
    assert (play.host.receipts[1].state, play.host.receipts[1].refusal) == ("refused", expected)
    with pytest.raises((InputError, InfrastructureError)):
        play(lambda asked: fault if asked.turn else player(asked))


@rows([row for row in TABLE.errors if row.means == "overflow"])
def test_every_overflow_is_the_models_own_once_its_prompt_fills_the_window(endpoint, row, stream):
    def fills_3000(asked):
        return fault_of(row) if asked.prompt_tokens > 3000 else Says(calls=[("add", {"n": 1})])

    endpoint.scripts = fills_3000
    known = {} if "(?P<window>" in row.says.pattern else {"context_window": 5000}
    host = host_at(endpoint, stream=stream, max_tokens=50, **known)
    toolbox = Adder(padding=5000)
    assert (talk(host, toolbox).stop_reason, toolbox.total) == ("context_overflow", 3)
    trimmed = talk(host.__class__(host.agent), Adder(padding=5000, recaps=True), {"calls": 8})
    assert (trimmed.stop_reason, "trimmed" in trimmed.flags) == ("call_cap", True)


@rows([row for row in TABLE.errors if row.means == "malformed_call"])
def test_a_bad_call_that_comes_as_an_error_is_the_models_malformed_reply(play, endpoint, row):
    broken = Says(calls=[("add", '{"n": ')], usage=EACH_CALL)

    def gives_way(events):
        return [*events[:2], {"error": json.loads(row.example[1]).get("error") or row.example[1]}]

    told = set()
    for slip in (broken, fault_of(row), replace(broken, edit_stream=gives_way)):
        turns = iter([slip])
        assert play(lambda asked, turns=turns: next(turns, None) or player(_without_slip(asked)))[0] == SCORE
        told.add(endpoint.asked[-1].messages[2].text)
    assert len(told) == 1 and "was not run" in told.pop()
    assert play(lambda asked: fault_of(row))[0] == ("malformed_replies", 0, [])


def _without_slip(asked):
    return replace(asked, messages=[one for one in asked.messages if "was not run" not in one.text])


def finishing(format, reason):
    """Return an edit that gives a body this finish reason."""

    def edit(body):
        if format == "chat":
            body["choices"][0]["finish_reason"] = reason
        elif format == "anthropic":
            body["stop_reason"] = reason
        elif format == "google":
            body["candidates"][0]["finishReason"] = reason
        else:
            body |= {"status": "incomplete", "incomplete_details": {"reason": reason}}

    return edit


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        pytest.param(row, reason, id=f"{row.format}-{reason}")
        for row in TABLE.finishes
        for reason in row.reasons
    ],
)
def test_every_finish_reason(play, row, reason):
    def ends_so(asked):
        return Says("Half", usage=EACH_CALL, edit=finishing(row.format, reason))

    if row.means in ("fault", "calls"):
        assert play(once(ends_so), row.format) == (SCORE, BILL)
        with pytest.raises(InfrastructureError):
            play(ends_so, row.format)
        return
    play(ends_so, row.format)
    reply = transcript(play.host.journal).turns[0].reply
    assert ("malformed_call" if reply.calls and reply.calls[0].problem else reply.finish) == row.means


@rows(TABLE.calls_in_text)
def test_a_call_left_in_the_text_is_the_servers_fault(play, row):
    def unparsed(asked):
        return Says(row.example, usage=EACH_CALL)

    assert play(once(unparsed)) == (SCORE, BILL)
    assert [entry.data["flag"] for entry in play.host.journal if "flag" in entry.data] == ["call_in_text"]
    with pytest.raises(InfrastructureError, match="tool parser"):
        play(unparsed)
    no_such_tool = row.example.replace("add", "subtract")
    assert play(lambda asked: no_such_tool)[0] == ("finished", 0, [no_such_tool])


def test_an_empty_body_with_no_sign_of_the_model_is_a_fault(play, format):
    def hollow(asked):
        return Says(usage=Usage())

    assert play(once(hollow), format) == (SCORE, BILL)
    with pytest.raises(InfrastructureError, match="empty reply"):
        play(hollow, format)
