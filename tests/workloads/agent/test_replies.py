"""Replies of every shape, sound or not."""

import copy
import json
import random

import pytest

from markethall.results.records import Usage
from markethall.workloads.agent.journal import Replied, to_entry, to_event
from markethall.workloads.agent.toolbox import ToolCall
from markethall.workloads.agent.transcript import transcript
from markethall.workloads.models import constants
from markethall.workloads.models.encoder import Encoder
from markethall.workloads.models.formats import format_for
from markethall.workloads.models.messages import Request, ToolResult, User
from markethall.workloads.models.pricing import ModelPrice
from markethall.workloads.models.reading import ResponseReader
from markethall.workloads.models.spec import Agent
from markethall.workloads.models.transport import Response
from support.conversation import Adder, host_at, talk
from support.endpoint import FORMATS, PRICE, Asked, Message, Says


def then_done(first):
    return lambda asked: "done" if asked.turn else first


def chat_message(message, finish="stop"):
    choices = [{"message": {"role": "assistant"} | message, "finish_reason": finish}]
    return then_done(Says("replaced", edit=lambda body: body | {"choices": choices}))


def function(arguments, name="add", **fields):
    return {"function": {"name": name, "arguments": arguments}} | fields


def test_arguments_that_end_mid_string_are_logged_and_never_run(serve, format):
    endpoint = serve(then_done(Says(calls=[("add", '{"n": 1, "note": "unfini')], reasoning="Hm.")))
    host, toolbox = host_at(endpoint, format), Adder()
    ending = talk(host, toolbox)
    assert (ending.stop_reason, toolbox.executed) == ("finished", [])
    assert "malformed_reply" in ending.flags
    assert "was not run" in endpoint.asked[-1].last
    assert format == "anthropic" or "unfini" in transcript(host.journal).turns[0].reply.calls[0].raw
    assert not any(isinstance(step.given, ToolCall) for step in transcript(host.journal).steps)


# Anthropic's format holds a broken call only when the reply has used up `max_tokens`.
@pytest.mark.parametrize(
    "says", [Says(calls=[("add", "{")], usage=Usage(200, 0, 0, 8000)), Says(), Says(" \n")]
)
def test_repeats_of_an_unusable_reply_are_capped(serve, format, says):
    toolbox = Adder()
    ending = talk(host_at(serve(lambda asked: says), format), toolbox)
    assert (ending.stop_reason, ending.calls) == ("malformed_replies", constants.MALFORMED_REPLIES_IN_A_ROW)
    assert toolbox.executed == toolbox.texts == []


def test_a_reply_spent_wholly_on_reasoning_is_billed_and_is_not_the_end(serve, format):
    endpoint = serve(then_done(Says(reasoning="Hm. " * 500)))
    toolbox = Adder()
    ending = talk(host_at(endpoint, format, max_tokens=100), toolbox)
    assert (ending.calls, toolbox.texts, ending.usage) == (2, ["done"], endpoint.served().usage)
    assert "limit on tokens" in endpoint.asked[-1].last


def test_sound_calls_run_beside_a_broken_one(serve):
    toolbox = Adder()
    talk(
        host_at(serve(then_done(Says(calls=[("add", {"n": 1}), ("add", "[1"), ("add", {"n": 2})])))), toolbox
    )
    assert toolbox.total == 3


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"tool_calls": [function({"n": 2}, id="a")]}, [{"n": 2}]),
        ({"tool_calls": [function(json.dumps('{"n": 2}'), id="a")]}, [{"n": 2}]),
        ({"tool_calls": [function("", id="a"), function(None, id="b")]}, [{}, {}]),
        ({"tool_calls": [function('{"n": 2}'), function('{"n": 3}', id="")]}, [{"n": 2}, {"n": 3}]),
        ({"tool_calls": [function('{"n": 2}', id="a"), function('{"n": 3}', id="a")]}, [{"n": 2}, {"n": 3}]),
        ({"tool_calls": [function('{"n": 2}', name="functions.add<|call|>", id="a")]}, [{"n": 2}]),
        ({"content": [{"type": "text", "text": "So."}], "tool_calls": [function('{"n": 2}')]}, [{"n": 2}]),
        ({"function_call": {"name": "add", "arguments": '{"n": 2}'}}, [{"n": 2}]),
        ({"tool_calls": [function('{"n": NaN}'), function('{"n": 1e999}'), function("[1]")]}, []),
        ({"tool_calls": [function("[" * 100_000), function("{}", name=None)]}, []),
    ],
)
def test_each_dialect_of_a_tool_call_survives_a_second_turn(serve, message, expected):
    toolbox = Adder()
    assert talk(host_at(serve(chat_message(message))), toolbox).stop_reason == "finished"
    assert [call.arguments for call in toolbox.executed] == expected


def test_a_call_cut_off_before_its_arguments_is_not_run_with_none(serve):
    toolbox = Adder()
    talk(host_at(serve(chat_message({"tool_calls": [function("")]}, "length"))), toolbox)
    assert toolbox.executed == []


def test_reasoning_left_in_the_text_is_not_taken_for_the_answer(serve):
    host, toolbox = host_at(serve(chat_message({"content": "<think>Maybe 1.</think>\n2"}))), Adder()
    talk(host, toolbox)
    assert (toolbox.texts, transcript(host.journal).turns[0].reply.reasoning) == (["2"], "Maybe 1.")


def test_signatures_that_gateways_add_go_back_unchanged(serve):
    signature, details = (
        {"google": {"thought_signature": "abc"}},
        [{"type": "reasoning.encrypted", "data": "x"}],
    )
    endpoint = serve(
        chat_message({"tool_calls": [function("{}", extra_content=signature)], "reasoning_details": details})
    )
    talk(host_at(endpoint))
    sent = endpoint.asked[-1].body["messages"][2]
    assert (sent["tool_calls"][0]["extra_content"], sent["reasoning_details"]) == (signature, details)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_goes_back_under_the_name_that_it_came_with(serve, field):
    endpoint = serve(chat_message({"tool_calls": [function("{}")], field: "First add."}))
    talk(host_at(endpoint))
    sent = endpoint.asked[-1].body["messages"][2]
    assert {name: sent[name] for name in sent if "reasoning" in name} == {field: "First add."}


def test_redacted_thinking_goes_back_unchanged(serve):
    redacted = {"type": "redacted_thinking", "data": "opaque"}
    endpoint = serve(
        then_done(Says(calls=[("add", {})], edit=lambda body: body["content"].insert(0, redacted)))
    )
    talk(host_at(endpoint, "anthropic"))
    assert endpoint.asked[-1].body["messages"][1]["content"][0] == redacted


def test_lone_surrogates_and_nuls_are_replaced(serve, format):
    odd = "a\ud800b\0c"
    first = Says(odd, [("add", {"n": 1, odd: [odd]})], reasoning=odd, version=odd)
    host, toolbox = host_at(serve(lambda asked: odd if asked.turn else first), format), Adder()
    talk(host, toolbox)
    clean = "a\ufffdb\ufffdc"
    assert (toolbox.texts, toolbox.executed[0].arguments) == ([clean], {"n": 1, clean: [clean]})
    assert json.dumps([entry.data for entry in host.journal], ensure_ascii=False).encode()
    assert host.receipts[0].served_model == f"m-{clean}"


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1.5,
    10**400,
    float("nan"),
    "",
    " ",
    "\ud800\0",
    "{",
    [],
    [None],
    [[]],
    {},
    {"type": []},
]


def damage(body, chance):
    """Replace or remove one value, anywhere in the body."""
    places, stack = [], [body]
    while stack:
        node = stack.pop()
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            places.append((node, key))
            stack += [node[key]] if isinstance(node[key], dict | list) else []
    node, key = chance.choice(places)
    if chance.random() < 0.2:
        del node[key]
    else:
        node[key] = copy.deepcopy(chance.choice(ODD_VALUES))


@pytest.mark.slow
def test_no_damage_to_a_body_breaks_the_reader_the_journal_or_the_next_request(format):
    agent = Agent(name="a", model=FORMATS[format].prefix + "m", base_url="http://127.0.0.1:1", price=PRICE)
    reader, chance = ResponseReader(format_for(agent), ModelPrice(agent), None), random.Random(0)
    asked = Asked(
        format, "m", "", {}, [Message("user", "Hi.")], 100, {"include": ["reasoning.encrypted_content"]}, {}
    )
    sound = FORMATS[format].write(asked, Says("So.", [("add", {"n": 1})] * 2, "Hm."), Usage(5, 4, 0, 9))
    replies = 0
    for _ in range(1500):
        body = copy.deepcopy(sound)
        for _ in range(chance.randint(1, 2)):
            damage(body, chance)
        answer = reader.read(Response(chance.choice([200] * 9 + [400]), {}, json.dumps(body).encode()), 1)
        json.dumps(answer.receipt.raw_usage, allow_nan=False)
        usage = answer.receipt.usage
        assert usage is None or min(usage.input_tokens, usage.output_tokens) >= 0
        if reply := answer.reply:
            replies += 1
            entry = to_entry(Replied("1", reply, usage, None, 0, 0.0))
            entry.data.update(
                json.loads(json.dumps(entry.data, allow_nan=False, ensure_ascii=False).encode())
            )
            assert to_event(entry).reply == reply
            told = [ToolResult(call, "ok") for call in reply.calls] or [User("More.")]
            assert json.loads(
                Encoder(format_for(agent)).body(Request("", (), (User("Hi."), reply, *told), 100))
            )
    assert replies > 500
