"""A streamed reply is the reply that would have come unstreamed, and a broken one is no reply."""

import asyncio
import json

import pytest

from markethall.results.errors import InfrastructureError
from markethall.workloads.models import constants
from markethall.workloads.models.client import connect
from markethall.workloads.models.dialects import dialects
from markethall.workloads.models.encoder import Encoder
from markethall.workloads.models.formats import format_for
from markethall.workloads.models.messages import Request, User
from markethall.workloads.models.spec import Agent
from markethall.workloads.models.streams.base import BrokenStreamError
from markethall.workloads.models.streams.chat import ChatStream
from support.conversation import ADD, count_to, host_at, talk
from support.endpoint import Says

SAYS = Says("Zwölf\u2028€ 😀, I think.", [("add", {"n": 12, "why": "é\n"}), ("add", {})], "Let me think.")
REQUEST = Request("Be exact.", (ADD,), (User("Count."),), 500)


def relayed(endpoint, format, stream):
    async def relay():
        agent = host_at(endpoint, format).agent
        async with connect(agent, None) as client:
            return await client.relay(Encoder(format_for(agent)).body(REQUEST, stream=stream), stream=stream)

    return asyncio.run(relay())


def assembled(stream, chunks):
    for chunk in chunks:
        stream.feed(chunk)
    return stream.body()


def test_streams_are_asked_of_hosted_providers_and_never_change_an_id():
    hosted = Agent(name="a", model="openai:gpt-5")
    assert hosted.streams and not Agent(name="a", model="m", base_url="http://127.0.0.1:1").streams
    assert (
        Agent(name="a", model="openai:gpt-5", stream=False, silence_timeout=1).identity() == hosted.identity()
    )


def test_a_stream_split_anywhere_gives_the_unstreamed_body(serve, format):
    endpoint = serve(lambda asked: SAYS, cache=False)
    (plain, whole), (streamed, response) = (relayed(endpoint, format, stream) for stream in (False, True))
    assert (streamed.reply, streamed.receipt.usage) == (plain.reply, plain.receipt.usage)
    assert len(streamed.reply.calls) == 2 and response.raw.count(b"data:") > 5
    new_stream, raw = format_for(host_at(endpoint, format).agent).stream, response.raw
    for ending in (b"\n", b"\r\n", b"\r"):
        sent = b"\xef\xbb\xbf: still here\n\n" + raw.replace(b"\r\n", b"\n").replace(b"\n", ending)
        bytewise = [sent[at : at + 1] for at in range(len(sent))]
        assert assembled(new_stream(), bytewise) == json.loads(whole.raw)


def test_no_beginning_of_a_stream_passes_for_another_reply_or_bill(serve, format):
    endpoint = serve(lambda asked: SAYS)
    result, response = relayed(endpoint, format, True)
    api_format, broken = format_for(host_at(endpoint, format).agent), 0
    for length in range(0, len(response.raw), 61):
        try:
            body = assembled(api_format.stream(), [response.raw[:length]])
        except BrokenStreamError:
            broken += 1
            continue
        assert api_format.reply(body, 0) == result.reply
        assert api_format.usage(body.get(api_format.usage_field) or {}) in (None, result.receipt.usage)
    assert broken > 10


def test_a_plain_answer_to_a_request_for_a_stream_is_accepted(serve, format):
    endpoint = serve(count_to(1))
    endpoint.streams = False
    ending = talk(host_at(endpoint, format, stream=True))
    assert (ending.stop_reason, ending.usage) == ("finished", endpoint.served().usage)
    assert all(asked.stream for asked in endpoint.asked)


@pytest.mark.parametrize("server", ["uvicorn", *(row.example for row in dialects().hang_ups)])
def test_a_streams_connection_is_kept_only_once_its_server_is_known_to_keep_it(serve, server):
    endpoint = serve(count_to(2))
    endpoint.stream_headers = {"server": server}
    talk(host_at(endpoint, stream=True))
    closed = [asked.headers.get("connection") == "close" for asked in endpoint.asked]
    assert closed == ([True, False, False] if server == "uvicorn" else [True] * 3)


BREAKS = {
    "hangs up": lambda events: [*events[:4], None],
    "ends early": lambda events: [*events[:4], b"data: [DONE]\n\n"],
    "gives way to an error": lambda events: [*events[:4], {"error": {"code": 529, "message": "Overloaded"}}],
    "loses an event": lambda events: [*events[:4], b'data: {"cho\n\n', *events[5:]],
}


@pytest.mark.parametrize("how", BREAKS)
def test_a_stream_that_breaks_is_a_cut_off_call_and_nothing_in_it_is_acted_on(serve, format, how):
    scripts = iter([count_to(1, reasoning="Let me think it through.", edit_stream=BREAKS[how])])
    host = host_at(serve(lambda asked: next(scripts, count_to(1))(asked)), format, stream=True)
    ending = talk(host)
    assert [receipt.state for receipt in host.receipts] == ["cut_off", "answered", "answered"]
    assert (ending.stop_reason, ending.calls, ending.flags) == ("finished", 2, ())


def test_an_error_before_any_output_is_a_refusal(serve, format):
    slow_down = [{"error": {"code": 429, "message": "Slow down."}}]
    scripts = iter([count_to(0, edit_stream=lambda events: slow_down)])
    host = host_at(serve(lambda asked: next(scripts, count_to(0))(asked)), format, stream=True)
    talk(host)
    assert [(r.state, r.refusal) for r in host.receipts] == [("refused", "throttled"), ("answered", None)]


@pytest.mark.parametrize(
    ("waits", "limits", "named"),
    [
        ([30], {"silence_timeout": 0.05}, "agent's silence_timeout"),
        ([0.01, b": still here\n\n"] * 3000, {"timeout": 0.3}, "agent's timeout"),
    ],
)
def test_silence_and_the_whole_call_are_both_limited(serve, waits, limits, named):
    endpoint = serve(count_to(0, edit_stream=lambda events: [events[0], *waits, *events[1:]]))
    host = host_at(endpoint, stream=True, **limits)
    with pytest.raises(InfrastructureError, match=named):
        talk(host)
    assert [receipt.state for receipt in host.receipts].count("cut_off") == constants.CUT_OFF_TRIES


def test_a_key_that_is_echoed_in_pieces_is_scrubbed(serve, format):
    key = "sk-canary-0123456789abcdef"
    host = host_at(serve(lambda asked: f"It is {key}."), format, key=key, stream=True)
    talk(host)
    assert "It is [key]." in repr(host.journal)


def chat_message(*deltas):
    choices = [*({"delta": delta} for delta in deltas), {"finish_reason": "stop"}]
    events = [f"data: {json.dumps({'choices': [choice]})}\n\n".encode() for choice in choices]
    return assembled(ChatStream(), events)["choices"][0]["message"]


def piece(arguments, name=None, **fields):
    return {"tool_calls": [fields | {"function": {"name": name, "arguments": arguments}}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [piece("{", "a", index=0), piece("{", "b", index=1), piece("}", index=0), piece("}", index=1)],
        [piece("{}", "a", index=0, id="1"), piece("{}", "b", index=0, id="2")],
        [piece("{}", "a", id=""), piece("{}", "b", id="")],
        [piece("{", "a", index=0, id="1"), piece("}", "a", index=0, id="1"), piece("{}", "b", index=1)],
        [piece("{", "a", index=0, id="1"), piece("}", index=0, id="9"), piece("{}", "b", index=1)],
    ],
    ids=["interleaved", "one index", "no index", "name repeated", "id changes"],
)
def test_tool_calls_are_told_apart_however_a_server_numbers_them(deltas):
    functions = [call["function"] for call in chat_message(*deltas)["tool_calls"]]
    assert functions == [{"name": "a", "arguments": "{}"}, {"name": "b", "arguments": "{}"}]


def test_reasoning_that_is_streamed_as_parts_is_joined():
    def thinking(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    message = chat_message({"content": [thinking("H")]}, {"content": [thinking("m.")]}, {"content": "42"})
    assert message["content"] == [thinking("Hm."), {"type": "text", "text": "42"}]
    block = {"type": "reasoning.text", "index": 0}
    details = [block | {"text": "H"}, block | {"text": "m."}, block | {"signature": "s"}]
    message = chat_message(*({"reasoning_details": [detail]} for detail in details))
    assert message["reasoning_details"] == [block | {"text": "Hm.", "signature": "s"}]
