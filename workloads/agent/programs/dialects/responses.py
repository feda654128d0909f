"""Agent programs' requests in OpenAI's Responses format."""

import re
from typing import Any

from markethall.workloads.agent.programs.dialects.base import (
    Dialect,
    RejectedError,
    Said,
    words_of,
)
from markethall.workloads.models.cleaning import compact
from markethall.workloads.models.formats.responses import Responses
from markethall.workloads.models.json_values import Json, as_dict, as_text


class ResponsesDialect(Dialect):
    """The Responses format, in which tools may also come in groups, and inside the conversation."""

    name = "responses"
    format = Responses
    path = re.compile(r"/responses$")
    limit_fields = ("max_output_tokens",)
    least_limit = 16
    fields = frozenset(
        {
            *("model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "text"),
            *("stream", "stream_options", "store", "include", "truncation", "user", "metadata", "reasoning"),
            *("temperature", "top_p", "top_logprobs", "prompt_cache_key", "client_metadata", *limit_fields),
        }
    )

    def confine(self, body: Json) -> set[str]:
        removed = super().confine(body)
        for item in self.history(body):
            if "tools" in item:
                item["tools"] = self.local_tools(item["tools"], removed)
            if "id" in item and not {"type", "role"} & set(item):
                raise RejectedError("an item must be inside the request, not given by its id")
        return removed

    def local_tools(self, tools: Any, removed: set[str]) -> list[Json]:
        kept = super().local_tools(tools, removed)
        for group in kept:
            if "tools" in group:
                group["tools"] = self.local_tools(group["tools"], removed)
        return kept

    def is_local(self, tool: Json) -> bool:
        match tool.get("type"):
            case "function" | "custom" | "namespace" | "local_shell" | "apply_patch":
                return True
            case "shell":
                return bool(as_dict(tool.get("environment")).get("type", "local") == "local")
            case "tool_search":
                return tool.get("execution") == "client"
        return False

    def read(self, body: Json) -> Said:
        said = Said([as_text(body.get("instructions"))], [as_text(body.get("input"))])
        for item in self.history(body):
            if as_text(item.get("type")).endswith("_output"):
                output = item.get("output", item.get("tools"))
                said.results[as_text(item.get("call_id"))] = words_of(output) or compact(output)
            elif item.get("role") in ("system", "developer"):
                said.system.append(words_of(item.get("content")))
            elif item.get("role") == "user":
                said.texts.append(words_of(item.get("content")))
        return said
