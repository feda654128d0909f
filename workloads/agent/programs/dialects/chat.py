"""Agent programs' requests in the Chat Completions format."""

import re

from markethall.workloads.agent.programs.dialects.base import (
    Dialect,
    Said,
    words_of,
)
from markethall.workloads.models.formats.chat import Chat
from markethall.workloads.models.json_values import Json, as_text


class ChatDialect(Dialect):
    """Chat Completions, with the sampling settings of the servers that imitate it."""

    name = "chat"
    format = Chat
    path = re.compile(r"/chat/completions$")
    limit_fields = ("max_completion_tokens", "max_tokens")
    fields = frozenset(
        {
            *("model", "messages", "tools", "tool_choice", "parallel_tool_calls", "response_format"),
            *("functions", "function_call", "stream", "stream_options", "stop", "seed", "user", "metadata"),
            *("temperature", "top_p", "top_k", "min_p", "logprobs", "top_logprobs", "logit_bias", "store"),
            *("frequency_penalty", "presence_penalty", "repetition_penalty", "chat_template_kwargs"),
            *("reasoning_effort", "reasoning", "thinking", "verbosity", "prompt_cache_key", *limit_fields),
        }
    )

    def is_local(self, tool: Json) -> bool:
        return tool.get("type", "function") in ("function", "custom")

    def read(self, body: Json) -> Said:
        said = Said()
        for message in self.history(body):
            role, text = message.get("role"), words_of(message.get("content"))
            if role == "tool":
                said.results[as_text(message.get("tool_call_id"))] = text
            elif role in ("system", "developer"):
                said.system.append(text)
            elif role != "assistant":
                said.texts.append(text)
        return said
