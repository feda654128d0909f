"""Against a real model behind a server that we did not write. docs/models.md says how to run these."""

import asyncio
import json
import os

import pytest

from markethall.results.records import Trial, Usage
from markethall.results.store.run import Run
from markethall.workloads.agent.checks import PREFLIGHT_RUNNER
from markethall.workloads.agent.journal import Observed, Opened, Replied, to_entry
from markethall.workloads.agent.toolbox import Observation
from markethall.workloads.models.client import connect
from markethall.workloads.models.encoder import Encoder
from markethall.workloads.models.formats import format_for
from markethall.workloads.models.messages import Reply, Request, RequestedCall, User
from markethall.workloads.models.spec import Agent
from support.command import markethall
from support.conversation import Adder, talk
from support.host import MemoryHost
from support.images import python_image

URL = os.environ.get("MARKETHALL_REAL_MODEL_URL")
MODEL = os.environ.get("MARKETHALL_REAL_MODEL", "local")

pytestmark = [
    pytest.mark.real_model,
    pytest.mark.slow,
    pytest.mark.timeout(1800),
    pytest.mark.skipif(not URL, reason="set MARKETHALL_REAL_MODEL_URL to an OpenAI-compatible server"),
]


both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def real_host(stream, prefix=""):
    settings = {"max_tokens": 48, "temperature": 0, "price": {"input": 1, "output": 4}, "stream": stream}
    agent = Agent(name="real", model=prefix + MODEL, base_url=URL, **settings)
    return MemoryHost(agent, api_key=None)


@pytest.mark.parametrize("prefix", ["", "openai:", "anthropic:"], ids=["chat", "responses", "anthropic"])
def test_a_stream_brings_the_words_and_the_counts_of_the_plain_reply(prefix):
    async def ask(stream):
        agent = real_host(stream, prefix).agent
        request = Request("Be brief.", (), (User("Name three fruits."),), 16)
        async with connect(agent, None) as client:
            return await client.relay(Encoder(format_for(agent)).body(request, stream=stream), stream=stream)

    asyncio.run(ask(False))  # A prompt that is already cached may be computed a little differently.
    (plain, _), (streamed, response) = asyncio.run(ask(False)), asyncio.run(ask(True))
    assert response.raw.count(b"data:") > 3 and streamed.reply.text
    assert (streamed.reply, streamed.receipt.usage) == (plain.reply, plain.receipt.usage)
    assert streamed.receipt.usage.output_tokens


@both_ways
def test_a_reply_is_held_to_its_schema_and_billed_within_its_reservation(stream):
    schema = {"type": "object", "properties": {"sure": {"type": "boolean"}}, "required": ["sure"]}
    host, toolbox = real_host(stream), Adder(tools=())
    talk(host, toolbox, {"calls": 1}, response_schema=schema | {"additionalProperties": False})
    assert json.loads(toolbox.texts[0])["sure"] in (True, False)
    (receipt,), (reserved,) = host.receipts, host.reservations
    assert receipt.usage.total == receipt.raw_usage["total_tokens"] <= reserved.tokens
    assert 0 < receipt.cost_usd <= reserved.usd and receipt.served_model


@both_ways
def test_the_model_calls_a_tool_and_the_server_takes_the_call_back(stream):
    class Insistent(Adder):
        async def after_turn(self):
            return Observation("Now add 7.")

    # The smallest models call a tool only once they have seen a call.
    example = Replied("0", Reply(calls=(RequestedCall("example00", "add", {"n": 2}),)), None, None, 0, 0.0)
    opened = Opened("Call a tool in every reply.", "Add 2.", version=1)
    history = [
        to_entry(e) for e in (opened, example, Observed("call", "total 2"), Observed("turn", "Now add 5."))
    ]
    host, toolbox = real_host(stream), Insistent()
    ending = talk(host, toolbox, {"calls": 3}, history=history)
    assert toolbox.executed[0].name == "add"
    assert [receipt.state for receipt in host.receipts] == ["answered"] * 2
    assert not {"input_truncated", "over_reservation"} & set(ending.flags)
    assert host.receipts[1].usage.prompt_tokens > host.receipts[0].usage.prompt_tokens


@both_ways
def test_a_prompt_past_the_servers_window_is_an_overflow(stream):
    host = real_host(stream)
    history = [to_entry(Opened("", "7 " * 300_000, version=1))]
    ending = talk(host, Adder(tools=()), history=history)
    assert (ending.stop_reason, ending.usage) == ("context_overflow", Usage())
    assert [receipt.state for receipt in host.receipts] == ["refused"]


def test_the_preflight_passes_and_finds_only_that_a_setting_is_ignored():
    """The smallest models cannot reason, and their server says nothing when they are asked to."""
    host = MemoryHost(real_host(True).agent.model_copy(update={"reasoning": "high"}), api_key=None)
    details = host.run(Trial("preflight", "real", "", PREFLIGHT_RUNNER, {"tools": False})).details
    assert set(details["flags"]) <= {"reasoning_ignored"} and len(host.receipts) == 2
    assert host.receipts[1].usage.output_tokens <= 32


@pytest.mark.docker
def test_a_sweep_forecasts_attempts_and_grades(tmp_path):
    sweep = tmp_path / "sweep.toml"
    sweep.write_text(f"""
        [agents.real]
        model = {json.dumps(MODEL)}
        base_url = {json.dumps(URL)}
        max_tokens = 64
        temperature = 0
        json_replies = true
        concurrency = 1
        price = {{ input = 1, output = 4 }}

        [market]
        tasks = "builtin"
        ids = ["builtin__tally-11"]
        limits = {{ calls = 2, usd = 1 }}
        sandbox = {{ image = "{python_image()}", pull = false }}
    """)
    markethall("run", sweep, "--out", tmp_path / "run", timeout=1700)
    run = Run(tmp_path / "run")
    for kind in ("forecast", "attempt"):
        (trial,) = run.trials(kind=kind)
        assert (trial.status, trial.calls > 0, trial.usage.output_tokens > 0) == ("scored", True, True)
        assert trial.cost_usd == pytest.approx(
            (trial.usage.prompt_tokens + 4 * trial.usage.output_tokens) / 1e6
        )
