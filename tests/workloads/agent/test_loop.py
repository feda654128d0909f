"""The loop and its journal: turns, resumes and forks."""

import asyncio
from dataclasses import replace

import pytest

from markethall.results.errors import InputError
from markethall.results.records import Entry, Usage
from markethall.workloads.agent.loop import converse
from markethall.workloads.agent.scripted import Say, ScriptedModel
from markethall.workloads.agent.toolbox import Observation, Step, ToolCall
from markethall.workloads.agent.transcript import transcript
from markethall.workloads.models import constants
from markethall.workloads.models.messages import ToolResult
from markethall.workloads.models.spec import Caps, Price
from support.conversation import Adder, count_to, host_at, talk
from support.endpoint import Says
from support.host import MemoryHost


def test_a_conversation_bills_exactly_what_the_endpoint_served(serve, format):
    endpoint = serve(count_to(6, calls=2, reasoning="Add one more."))
    host, toolbox = host_at(endpoint, format), Adder()
    ending = talk(host, toolbox)
    assert (ending.stop_reason, ending.calls, ending.flags) == ("finished", 4, ())
    assert (toolbox.total, toolbox.texts) == (6, ["done"])
    assert ending.usage == endpoint.served().usage
    assert ending.usage.cache_read_tokens > 0
    assert ending.cost_usd == pytest.approx(host.agent.price.cost(ending.usage))
    assert {(r.served_model, r.cost_source) for r in host.receipts} == {("m-001", "sweep")}


def test_a_resume_from_any_point_pays_nothing_twice_and_sends_the_same_bytes(serve, format):
    endpoint = serve(count_to(6, calls=2, reasoning="Go on."), cache=False)
    options = {"context_window": 1200, "max_tokens": 100}
    whole = host_at(endpoint, format, **options)
    ending = talk(whole, Adder(padding=900, recaps=True))
    assert "trimmed" in ending.flags
    bodies = [repr(asked.body) for asked in endpoint.asked]
    for cut in range(len(whole.journal) + 1):
        endpoint.asked.clear()
        host, toolbox = host_at(endpoint, format, **options), Adder(padding=900, recaps=True)
        host.history, host.journal = whole.journal[:cut], whole.journal[:cut]
        before = transcript(host.history)
        assert replace(talk(host, toolbox), seconds=0) == replace(ending, seconds=0)
        assert [repr(asked.body) for asked in endpoint.asked] == bodies[len(before.turns) :]
        assert len(toolbox.executed) == 6 - sum(isinstance(step.given, ToolCall) for step in before.steps)
        assert [entry.kind for entry in host.journal] == [entry.kind for entry in whole.journal]


def test_a_finished_journal_is_restored_and_calls_nobody(serve):
    endpoint = serve(count_to(1))
    host = host_at(endpoint)
    host.note(Entry("workspace", {"not": "ours"}))
    ending = talk(host)
    again, toolbox = host.resumed(), Adder(on_resume="Your processes ended.")
    assert talk(again, toolbox) == ending
    assert (again.journal, again.reservations) == (host.journal, [])
    assert toolbox.restored == [
        Step(ToolCall("add", {"n": 1}), Observation("total 1 ", data={"total": 1})),
        Step(None, None),
        Step("done", Observation("", "finished")),
    ]


def test_word_of_a_resume_comes_once_and_after_the_results_that_were_owed(serve, format):
    endpoint = serve(count_to(2, calls=2, reasoning="Twice."))
    host = host_at(endpoint, format)
    talk(host)
    host.journal = host.journal[:3]
    for kept in (4, None):
        host = host.resumed()
        talk(host, Adder(on_resume="Your processes ended."))
        told = [(message.role, message.text) for message in endpoint.asked[-1].messages[2:]]
        assert told == [("tool", "total 1 "), ("tool", "total 2 "), ("user", "Your processes ended.")]
        host.journal = host.journal[:kept]


def test_a_reply_is_durable_before_it_is_acted_on_and_its_result_is_noted_with_no_pause(serve):
    host, seen = host_at(serve(count_to(1))), []

    class Watchful(Adder):
        async def execute(self, call):
            seen.append(host.journal[-1].kind)
            asyncio.get_running_loop().call_soon(lambda: seen.append(host.journal[2].kind))
            return await super().execute(call)

    talk(host, Watchful())
    assert seen == ["agent.reply", "agent.observation"]


@pytest.mark.parametrize("other", ["chat", "responses", "anthropic", "google"])
def test_another_model_can_go_on_from_a_fork(serve, format, other):
    first = host_at(serve(count_to(3, reasoning="Mine.")), format)
    talk(first)
    fork = first.journal[: transcript(first.journal).turns[2].position]
    fork = [Entry(entry.kind, _renamed(entry.data)) for entry in fork]
    endpoint = serve(count_to(5))
    host = host_at(endpoint, other, model="another")
    toolbox = Adder()
    assert talk(host, toolbox, history=fork).calls == 6
    assert (toolbox.total, len(toolbox.executed)) == (5, 3)
    assert "Mine." not in repr(endpoint.asked[0].body)


def _renamed(data):
    """The endpoint asks for a signature back by the call's id, whichever model made the call."""
    for call in data.get("reply", {}).get("calls", ()):
        call["id"] = call["id"].replace("signed", "call")
    return data


def test_the_transcript_holds_each_reply_with_its_call_and_cost(serve):
    host = host_at(serve(count_to(1, reasoning="One is enough.")))
    talk(host)
    read = transcript(host.journal)
    assert (read.system, read.prompt, read.stop_reason) == ("Be exact.", "Count.", "finished")
    assert [(t.call_id, t.usage, t.cost_usd) for t in read.turns] == [
        (str(number), receipt.usage, receipt.cost_usd) for number, receipt in enumerate(host.receipts, 1)
    ]
    assert read.turns[0].reply.reasoning == "One is enough."
    assert read.turns[0].actions[0].observation.text == "total 1 "


def test_a_journal_of_another_format_is_refused():
    with pytest.raises(InputError, match="format 2"):
        transcript([Entry("agent.opening", {"version": 2, "new": "field"})])


def test_a_scripted_model_pays_through_the_same_protocol():
    asked = []

    def script(request):
        asked.append(request)
        if isinstance(request.messages[-1], ToolResult):
            return Say("done")
        return Say(calls=[ToolCall("add", {"n": 5})], usage=Usage(input_tokens=500_000, output_tokens=1000))

    host, toolbox = MemoryHost(), Adder()
    ending = talk(host, toolbox, model=ScriptedModel(script, Price(input=2, output=10)))
    assert (ending.calls, len(asked), toolbox.total, ending.flags) == (2, 2, 5, ())
    assert (host.receipts[0].cost_usd, host.receipts[0].cost_source) == (1.01, "scripted")
    assert all(r.cost_usd <= held.usd for r, held in zip(host.receipts, host.reservations, strict=True))


def test_a_long_tool_output_keeps_its_head_and_tail(serve):
    endpoint = serve(count_to(1))
    talk(host_at(endpoint), Adder(padding=constants.TOOL_OUTPUT_CHARACTERS + 1000))
    sent = endpoint.asked[-1].last
    assert sent.startswith("total 1") and "[1008 characters left out]" in sent
    assert len(sent) < constants.TOOL_OUTPUT_CHARACTERS + 50


def test_calls_past_the_limit_of_one_reply_are_answered_and_not_run(serve):
    many = Says(calls=[("add", {"n": 1})] * (constants.CALLS_PER_REPLY + 2))
    endpoint = serve(lambda asked: "done" if asked.turn else many)
    toolbox = Adder()
    talk(host_at(endpoint), toolbox)
    assert toolbox.total == constants.CALLS_PER_REPLY
    assert "at most" in endpoint.asked[-1].last


def test_silence_from_the_toolbox_still_makes_a_valid_history(serve, format):
    class Silent(Adder):
        async def execute(self, call):
            return Observation("")

        async def on_text(self, text):
            return Observation(" ")

    endpoint = serve(lambda asked: "Hello." if asked.turn % 2 else Says(calls=[("add", {})]))
    assert talk(host_at(endpoint, format), Silent(), {"calls": 4}).stop_reason == "call_cap"


def test_a_cancelled_call_is_left_unsettled(serve):
    endpoint = serve(count_to(1), latency=30)
    host = host_at(endpoint)

    async def cancel_in_flight():
        task = asyncio.create_task(converse(host, Adder(), system="", prompt="Count.", caps=Caps()))
        while not endpoint.in_flight:
            await asyncio.sleep(0.005)
        task.cancel()
        await asyncio.wait([task], timeout=5)
        return task.cancelled()

    assert asyncio.run(cancel_in_flight())
    assert (len(host.reservations), host.receipts) == (1, [])


@pytest.mark.slow
def test_hundreds_of_conversations_have_calls_in_flight_at_once(serve):
    endpoint = serve(count_to(0), latency=30)

    async def crowd():
        talks = [
            converse(host_at(endpoint), Adder(), system="", prompt="Count.", caps=Caps()) for _ in range(300)
        ]
        tasks = [asyncio.create_task(each) for each in talks]
        async with asyncio.timeout(25):
            while endpoint.in_flight < 300:
                await asyncio.sleep(0.02)
        return tasks

    asyncio.run(crowd())
    assert endpoint.most_in_flight == 300
