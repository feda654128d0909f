"""A toolbox and a way to run the agent loop, for the loop's own tests."""

import asyncio

from markethall.workloads.agent.loop import converse
from markethall.workloads.agent.toolbox import Observation, ToolCall, ToolSpec
from markethall.workloads.models.spec import Agent, Caps
from support.endpoint import Says
from support.host import MemoryHost

ADD = ToolSpec("add", "Add to the total.", {"type": "object", "properties": {"n": {"type": "integer"}}})


class Adder:
    """Keeps a total. Any text ends the conversation."""

    def __init__(self, *, padding=0, recaps=False, tools=(ADD,), on_resume=None):
        self.tools = tools
        self.total = 0
        self.executed = []
        self.texts = []
        self.restored = None
        self._padding, self._recaps, self._on_resume = padding, recaps, on_resume

    async def execute(self, call):
        self.executed.append(call)
        self.total += call.arguments.get("n", 0)
        return Observation(
            f"total {self.total} " + "word " * (self._padding // 5), data={"total": self.total}
        )

    async def on_text(self, text):
        self.texts.append(text)
        return Observation("", "finished")

    async def after_turn(self):
        return None

    def recap(self):
        return f"total {self.total}" if self._recaps else None

    async def restore(self, steps):
        self.restored = steps
        self.total = sum(step.given.arguments["n"] for step in steps if isinstance(step.given, ToolCall))
        return self._on_resume


def total_in(asked):
    told = [message.text for message in asked.messages if message.role == "tool" or "stand:" in message.text]
    return int(told[-1].partition("total ")[2].split()[0]) if told else 0


def count_to(target, calls=1, **says):
    """A script that adds one until the total is reached."""
    return lambda asked: (
        Says("done", **says) if total_in(asked) >= target else Says(calls=[("add", {"n": 1})] * calls, **says)
    )


def host_at(endpoint, format="chat", key="test-key", model="m", **settings):
    return MemoryHost(Agent(name="a", **endpoint.agent(model, format, **settings)), api_key=key)


def talk(host, toolbox=None, caps=None, **options):
    caps = Caps(**(caps or {"calls": 1000}))
    return asyncio.run(
        converse(host, toolbox or Adder(), system="Be exact.", prompt="Count.", caps=caps, **options)
    )
