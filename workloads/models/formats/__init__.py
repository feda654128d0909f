"""The formats that endpoints speak."""

from markethall.workloads.models.formats.anthropic import Anthropic
from markethall.workloads.models.formats.base import Format
from markethall.workloads.models.formats.chat import Chat
from markethall.workloads.models.formats.google import Google
from markethall.workloads.models.formats.responses import Responses
from markethall.workloads.models.providers import ANTHROPIC, COMPATIBLE, GOOGLE, OPENAI, Provider
from markethall.workloads.models.spec import Agent


def format_for(agent: Agent) -> Format:
    """Return the format that the agent's endpoint speaks."""
    formats: dict[Provider, type[Format]] = {
        COMPATIBLE: Chat,
        OPENAI: Responses,
        ANTHROPIC: Anthropic,
        GOOGLE: Google,
    }
    return formats[agent.provider](agent)
