"""Against a real model behind a server that we did not write. docs/models.md says how to run these."""

import json
import os

import pytest

from markethall.results.records import Usage
from markethall.results.store.run import Run
from markethall.workloads.agent.journal import Observed, Opened, Replied, to_entry
from markethall.workloads.agent.toolbox import Observation
from markethall.workloads.models.messages import Reply, RequestedCall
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


def real_host():
    price = {"input": 1, "output": 4}
    agent = Agent(name="real", model=MODEL, base_url=URL, max_tokens=48, temperature=0, price=price)
    return MemoryHost(agent, api_key=None)


def test_a_reply_is_held_to_its_schema_and_billed_within_its_reservation():
    schema = {"type": "object", "properties": {"sure": {"type": "boolean"}}, "required": ["sure"]}
    host, toolbox = real_host(), Adder(tools=())
    talk(host, toolbox, {"calls": 1}, response_schema=schema | {"additionalProperties": False})
    assert json.loads(toolbox.texts[0])["sure"] in (True, False)
    (receipt,), (reserved,) = host.receipts, host.reservations
    assert receipt.usage.total == receipt.raw_usage["total_tokens"] <= reserved.tokens
    assert 0 < receipt.cost_usd <= reserved.usd and receipt.served_model


def test_the_model_calls_a_tool_and_the_server_takes_the_call_back():
    class Insistent(Adder):
        async def after_turn(self):
            return Observation("Now add 7.")

    # The smallest models call a tool only once they have seen a call.
    example = Replied("0", Reply(calls=(RequestedCall("example00", "add", {"n": 2}),)), None, None, 0, 0.0)
    opened = Opened("Call a tool in every reply.", "Add 2.", version=1)
    history = [
        to_entry(e) for e in (opened, example, Observed("call", "total 2"), Observed("turn", "Now add 5."))
    ]
    host, toolbox = real_host(), Insistent()
    ending = talk(host, toolbox, {"calls": 3}, history=history)
    assert toolbox.executed[0].name == "add"
    assert [receipt.state for receipt in host.receipts] == ["answered"] * 2
    assert not {"input_truncated", "over_reservation"} & set(ending.flags)
    assert host.receipts[1].usage.prompt_tokens > host.receipts[0].usage.prompt_tokens


def test_a_prompt_past_the_servers_window_is_an_overflow():
    host = real_host()
    history = [to_entry(Opened("", "7 " * 300_000, version=1))]
    ending = talk(host, Adder(tools=()), history=history)
    assert (ending.stop_reason, ending.usage) == ("context_overflow", Usage())
    assert [receipt.state for receipt in host.receipts] == ["refused"]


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
