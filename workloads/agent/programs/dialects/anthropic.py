"""Agent programs' requests in Anthropic's format."""

import re

from markethall.workloads.agent.programs.dialects.base import (
    Dialect,
    Said,
    parts_of,
    words_of,
)
from markethall.workloads.models.formats.anthropic import Anthropic
from markethall.workloads.models.json_values import Json, as_dict, as_dicts, as_text
from markethall.workloads.models.spec import Agent

_LEAST_THINKING_BUDGET = 1024


class AnthropicDialect(Dialect):
    """The Messages format."""

    name = "anthropic"
    format = Anthropic
    path = re.compile(r"/messages$")
    limit_fields = ("max_tokens",)
    url_variable = "ANTHROPIC_BASE_URL"
    url_suffix = ""
    key_variable = "ANTHROPIC_API_KEY"
    fields = frozenset(
        {
            *("model", "messages", "system", "tools", "tool_choice", "stream", "stop_sequences", "metadata"),
            *("temperature", "top_p", "top_k", "thinking", "output_config", "output_format", "cache_control"),
            *("context_management", *limit_fields),
        }
    )

    def confine(self, body: Json) -> set[str]:
        removed = super().confine(body)
        if management := as_dict(body.get("context_management")):
            # Clearing old turns is free. Compaction is a second call, which the reported usage leaves out.
            edits = as_dicts(management.get("edits"))
            management["edits"] = [edit for edit in edits if as_text(edit.get("type")).startswith("clear_")]
            removed |= {as_text(edit.get("type")) for edit in edits if edit not in management["edits"]}
        marked = [body, *as_dicts(body.get("system")), *body.get("tools", ()), *parts_of(self.history(body))]
        for part in marked:
            # A cache that lasts an hour has a higher price than the one that is reserved and charged.
            if as_dict(part.get("cache_control")).pop("ttl", "5m") != "5m":
                removed.add("cache_control.ttl")
        return removed

    def is_local(self, tool: Json) -> bool:
        kind = as_text(tool.get("type") or "custom")
        return kind == "custom" or bool(re.fullmatch(r"(bash|text_editor|computer|memory)_\d+", kind))

    def give_way(self, body: Json, agent: Agent, max_tokens: int) -> None:
        thinking = as_dict(body.get("thinking"))
        budget = thinking.get("budget_tokens")
        if agent.reasoning is not None or (budget and max_tokens <= _LEAST_THINKING_BUDGET):
            body.pop("thinking", None)
            if agent.reasoning == "off" or agent.reasoning is None:
                body.pop("context_management", None)  # The provider refuses to clear thinking that is off.
        elif isinstance(budget, int):
            body["thinking"] = thinking | {"budget_tokens": min(budget, max_tokens - 1)}

    def read(self, body: Json) -> Said:
        said = Said([words_of(body.get("system"))])
        for message in self.history(body):
            if message.get("role") == "assistant":
                continue
            content = message.get("content")
            said.texts.append(as_text(content))
            for block in as_dicts(content):
                if block.get("type") == "tool_result":
                    said.results[as_text(block.get("tool_use_id"))] = words_of(block.get("content"))
                else:
                    said.texts.append(as_text(block.get("text")))
        return said
