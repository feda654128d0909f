"""The formats that endpoints speak."""

from markethall.workloads.agent.providers import ANTHROPIC, COMPATIBLE, GOOGLE, OPENAI, Provider
from markethall.workloads.agent.spec import Agent
from markethall.workloads.agent.wire.anthropic import Anthropic
from markethall.workloads.agent.wire.base import Wire
from markethall.workloads.agent.wire.chat import Chat
from markethall.workloads.agent.wire.google import Google
from markethall.workloads.agent.wire.responses import Responses


def wire_for(agent: Agent) -> Wire:
    wires: dict[Provider, type[Wire]] = {
        COMPATIBLE: Chat,
        OPENAI: Responses,
        ANTHROPIC: Anthropic,
        GOOGLE: Google,
    }
    return wires[agent.provider](agent)
