"""A tiny task in SWE-bench's row format, and a scripted agent that types given commands."""

import asyncio
import difflib
import json
import sys

from markethall.workloads.agent.scripted import Say, ScriptedModel
from markethall.workloads.agent.toolbox import ToolCall
from markethall.workloads.market.swe.attempt import attempt_trial
from markethall.workloads.market.swe.grading import grade_patch
from markethall.workloads.market.swe.loading import tasks_from_rows
from markethall.workloads.market.swe.settings import SweSettings
from markethall.workloads.market.swe.workspace import TaskEnvironment
from markethall.workloads.models.messages import Reply
from markethall.workloads.models.spec import Agent, Caps, Price
from support.host import MemoryHost

LOCAL = SweSettings(backend="local")
DOCKER = SweSettings(pull=False)

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
FIX = "sed -i 's/a - b/a + b/' calc.py"
OLD_TESTS = """import unittest

from calc import add


class Sums(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(add(1, 0), 1)
"""
HIDDEN_TESTS = OLD_TESTS + "\n    def test_two(self):\n        self.assertEqual(add(1, 1), 2)\n"
FILES = {"calc.py": BUGGY, "tests/__init__.py": "", "tests/test_calc.py": OLD_TESTS}

UNITTEST = {
    "command": "python3 -m unittest discover -v -s tests -t .",
    "log_parser": "parse_log_django",
    "FAIL_TO_PASS": ["test_two (tests.test_calc.Sums.test_two)"],
    "PASS_TO_PASS": ["test_zero (tests.test_calc.Sums.test_zero)"],
}
PYTEST = {
    "command": f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -rA tests",
    "log_parser": "parse_log_pytest",
    "FAIL_TO_PASS": ["tests/test_calc.py::Sums::test_two"],
    "PASS_TO_PASS": ["tests/test_calc.py::Sums::test_zero"],
}


def diff(path, before, after):
    header = f"diff --git a/{path} b/{path}\n" + ("new file mode 100644\n" if before is None else "")
    old = "/dev/null" if before is None else f"a/{path}"
    lines = (before or "").splitlines(keepends=True), after.splitlines(keepends=True)
    return header + "".join(difflib.unified_diff(*lines, old, f"b/{path}"))


GOLD = diff("calc.py", BUGGY, FIXED)


def row(runner=UNITTEST, *, reset="", **changes):
    """By default its script resets no test file, as in the real rows whose reset fails."""
    made = {
        "instance_id": "tiny__calc-1",
        "repo": "tiny/calc",
        "problem_statement": "add subtracts.",
        "files": FILES,
        "patch": GOLD,
        "test_patch": diff("tests/test_calc.py", OLD_TESTS, HIDDEN_TESTS),
        "eval_type": "pass_and_fail",
        **runner,
        **changes,
    }
    made["eval_script"] = (
        f"#!/bin/bash\nset -uxo pipefail\n{reset}\ngit apply -v - <<'EOF_1'\n{made['test_patch']}\nEOF_1\n"
        f": '>>>>> Start Test Output'\n{made.pop('command')}\n: '>>>>> End Test Output'\n"
    )
    return made


def task(runner=UNITTEST, **changes):
    return tasks_from_rows([row(runner, **changes)])[0]


def graded(task, patch, settings=LOCAL):
    """As a patch from elsewhere is."""
    return asyncio.run(grade_patch(TaskEnvironment(task, settings, {}), patch.encode(), exact=False))


def typist_model(task, agent, repeat):
    def script(request):
        turn = sum(isinstance(message, Reply) for message in request.messages)
        steps = agent.params["steps"]
        if turn >= len(steps):
            return Say(calls=[ToolCall("submit", {})])
        if isinstance(steps[turn], str):
            return Say(calls=[ToolCall("bash", {"command": steps[turn]})])
        return Say(steps[turn].get("text", ""), [ToolCall(*call) for call in steps[turn].get("calls", ())])

    return ScriptedModel(script, Price(input=1, output=1))


def typist_trial(task, *steps, settings=LOCAL, digest="local", caps=None):
    """A trial whose agent runs each step as a command and then submits, and a host for it."""
    agent = Agent(name="typist", strategy="typist", params={"steps": list(steps)})
    trial = attempt_trial(task, agent, settings, caps or Caps(), digest, 0, f"{__name__}:typist_model")
    return trial, MemoryHost(agent)


def attempted(task, *steps, **options):
    trial, host = typist_trial(task, *steps, **options)
    return host.run(trial), host


def told(host):
    """All that the journal holds, as text."""
    return json.dumps([entry.data for entry in host.journal], ensure_ascii=False)
