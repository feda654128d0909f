"""What the gateway knows of each format's requests: what to take out, and where the conversation is.

A request keeps only the fields and tools that are listed here. Any other might call a second model, run a
tool at the provider, or be billed in a way that no reservation foresees.
"""

from markethall.workloads.agent.programs.dialects.anthropic import AnthropicDialect
from markethall.workloads.agent.programs.dialects.base import Dialect
from markethall.workloads.agent.programs.dialects.chat import ChatDialect
from markethall.workloads.agent.programs.dialects.google import GoogleDialect
from markethall.workloads.agent.programs.dialects.responses import ResponsesDialect
from markethall.workloads.models.formats import format_for
from markethall.workloads.models.spec import Agent

DIALECTS = (ChatDialect(), ResponsesDialect(), AnthropicDialect(), GoogleDialect())


def dialects_of(agent: Agent) -> list[Dialect]:
    """Return the dialects that the agent's endpoint takes, its own first.

    A server of one of OpenAI's two formats usually has the other too.
    """
    own = next(dialect for dialect in DIALECTS if isinstance(format_for(agent), dialect.format))
    return [own, *(one for one in DIALECTS if one is not own and one.url_variable == own.url_variable)]
