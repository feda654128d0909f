"""Agent programs for tests: short scripts of our own, and scripted models that can drive the real ones."""

import json
import textwrap

from markethall.results.records import Usage
from markethall.workloads.agent.programs.program import program_of
from markethall.workloads.market.swe.attempt import attempt_trial
from markethall.workloads.market.swe.settings import SweSettings
from markethall.workloads.models.spec import Agent, Caps
from support import swe
from support.counting import adder
from support.endpoint import Says
from support.host import MemoryHost
from support.images import python_image
from support.needs import ROOT

EXAMPLE = {"command": ["python3", "{files}/run.py"], "files": str(ROOT / "examples/own-agent/agent")}
KEY = "sk-canary-5d41402abc4b2a76"

PRELUDE = """
import json, os, re, sys, time, urllib.error, urllib.request

def post(url, body, key=None, timeout=None):
    key = key or os.environ.get("OPENAI_API_KEY") or os.environ.get("ANTHROPIC_API_KEY")
    headers = {"Content-Type": "application/json", "Accept": "application/json"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    request.add_header("Authorization", f"Bearer {key}")
    try:
        with urllib.request.urlopen(request, timeout=timeout) as response:
            return response.status, response.read().decode(), str(response.headers)
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode(), str(error.headers)

def ask(text="hello", key=None, timeout=None, **more):
    body = {"model": os.environ["MARKETHALL_MODEL"], "messages": [{"role": "user", "content": text}], **more}
    return post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, key, timeout)

def shop(name, **arguments):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": dict(name=name, arguments=arguments)}
    _, body, _ = post(os.environ["MARKETHALL_MCP_URL"], call)
    return json.loads(body)["result"]["content"][0]["text"]
"""


def python(code):
    """The settings of an agent whose program is this Python, which can `ask`, `post` and call the `shop`."""
    return {"command": ["python3", "-u", "-c", PRELUDE + textwrap.dedent(code)]}


def container():
    """The `sandbox` table of a section whose agents are programs."""
    return {"image": python_image(), "pull": False}


def attempt(table, *, settings=None, task=None, die_at_call=None, **caps):
    """The attempt of an agent with a program, and a host for it."""
    agent, settings = Agent(name="a", **table), settings or SweSettings(**container())
    program = program_of(agent, ROOT)
    trial = attempt_trial(task or swe.task(), agent, settings, Caps(**caps), "", 0, None, program)
    return trial, MemoryHost(agent, api_key=KEY, die_at_call=die_at_call)


def assert_ledger_matches(host, endpoint):
    assert endpoint.invalid == []
    answered = [receipt for receipt in host.receipts if receipt.state == "answered"]
    assert len(answered) == endpoint.served().calls
    assert sum((receipt.usage for receipt in answered), Usage()) == endpoint.served().usage


def printed(host):
    return host.attachments["program_output"].decode()


def coder(*commands):
    """A model that runs the commands through whichever shell tool it is offered, and then stops."""

    def script(asked):
        if "ping" in asked.tools:
            return adder(asked)
        if not asked.tools:
            return json.dumps({"p": 0.8, "tokens": 9000, "usd": 0.01})
        steps = list(commands)
        if "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" in asked.prompt:
            steps.append("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
        if asked.turn >= len(steps):
            return Says(calls=[("submit", {})]) if "submit" in asked.tools else "It is fixed."
        tool = next(name for name in ("exec_command", "Bash", "bash") if name in asked.tools)
        arguments = {"cmd" if tool == "exec_command" else "command": steps[asked.turn]}
        return Says(calls=[(tool, arguments)])

    return script


def shopkeeper(*replies):
    """A model that makes these lists of calls to the shop, one in each reply, and then ends day after day.

    It names the tools as its program does. Codex makes it search for them first.
    """

    def script(asked):
        if "ping" in asked.tools:
            return adder(asked)
        searches = "tool_search" in asked.tools
        if searches and asked.turn == 0:
            return Says(calls=[("tool_search", {})], edit=_as_search)
        turn = asked.turn - 1 if searches else asked.turn
        calls = replies[turn] if turn < len(replies) else [("end_round", {})]
        if searches:
            return Says(calls=calls, edit=_in_namespace)
        prefix = "" if "end_round" in asked.tools else "mcp__shop__"
        return Says(calls=[(prefix + name, arguments) for name, arguments in calls])

    return script


def _as_search(body):
    search = {"type": "tool_search_call", "execution": "client", "arguments": {"query": "end_round shop"}}
    body["output"] = [{"call_id": item["call_id"], "status": "completed"} | search for item in body["output"]]


def _in_namespace(body):
    for item in body["output"]:
        item["namespace"] = "mcp__shop"
