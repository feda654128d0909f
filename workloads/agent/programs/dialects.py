"""What the gateway knows of each format's requests: what to take out, and where the conversation is.

A request keeps only the fields and tools that are listed here. Any other might call a second model, run a
tool at the provider, or be billed in a way that no reservation foresees.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from markethall.workloads.models.cleaning import clean_json, clean_text, compact
from markethall.workloads.models.formats import format_for
from markethall.workloads.models.formats.anthropic import Anthropic
from markethall.workloads.models.formats.base import Format
from markethall.workloads.models.formats.chat import Chat
from markethall.workloads.models.formats.google import Google
from markethall.workloads.models.formats.responses import Responses
from markethall.workloads.models.json_values import Json, as_dict, as_dicts, as_text
from markethall.workloads.models.messages import ToolSpec
from markethall.workloads.models.spec import Agent

_HELD_BY_THE_PROVIDER = ("previous_response_id", "conversation", "prompt", "cachedContent", "background")
_LEAST_THINKING_BUDGET = 1024


class RejectedError(Exception):
    """The gateway will not send a request. The message is for the program's author."""


@dataclass
class Said:
    """All that a request says to the model, apart from the model's own earlier replies."""

    system: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    results: dict[str, str] = field(default_factory=dict)
    """By the id of the tool call."""


class Dialect(ABC):
    """The requests of one format, as agent programs write them."""

    name: str
    format: type[Format]
    path: re.Pattern[str]
    """Matches the end of the path that such requests are posted to."""
    fields: frozenset[str]
    limit_fields: tuple[str, ...]
    least_limit = 1
    url_variable = "OPENAI_BASE_URL"
    url_suffix = "/v1"
    key_variable = "OPENAI_API_KEY"

    def format_of(self, agent: Agent) -> Format:
        """Return this format as the agent's endpoint serves it. A cloud has addresses of its own."""
        own = format_for(agent)
        if isinstance(own, self.format):
            return own
        return self.format(agent, re.sub(r"/(chat/completions|responses)(\?.*)?$", "", own.url))

    def confine(self, body: Json) -> set[str]:
        """Take out of a request all that may not be sent, and return the names of what went."""
        if held := [name for name in _HELD_BY_THE_PROVIDER if body.get(name)]:
            raise RejectedError(f"{held[0]} cannot be metered: send the whole conversation with each request")
        removed = {name for name, value in body.items() if name not in self.fields and value is not None}
        for name in set(body) - self.fields:
            del body[name]
        if "tools" in body:
            body["tools"] = self.local_tools(body["tools"], removed)
        choice = body.get("tool_choice")
        if not body.get("tools"):
            body.pop("tools", None)
        if (removed and not {"tools", "functions"} & set(body)) or removed & set(_texts_in(choice)):
            body.pop("tool_choice", None)
        return removed

    def local_tools(self, tools: Any, removed: set[str]) -> list[Json]:
        """Return the tools that the program runs itself, and add the others' names to `removed`."""
        kept = []
        for tool in as_dicts(tools):
            if self.is_local(tool):
                kept.append(tool)
            else:
                removed.add(as_text(tool.get("name")) or as_text(tool.get("type")) or "a tool")
        return kept

    @abstractmethod
    def is_local(self, tool: Json) -> bool:
        """Say whether the program, and not the provider, runs this tool."""

    def take_limit(self, body: Json) -> Any:
        """Remove the request's own limit on output, and return it."""
        limits = [body.pop(name, None) for name in self.limit_fields]
        return next(filter(None, limits), None)

    def give_way(self, body: Json, agent: Agent, max_tokens: int) -> None:
        """Change the request's settings for reasoning where they clash with the agent's or its limit."""
        if agent.reasoning is not None:
            body.pop("thinking", None)

    def wants_stream(self, body: Json, path: str) -> bool:
        return bool(body.get("stream"))

    def history(self, body: Json) -> list[Json]:
        """Return the items of the conversation."""
        return as_dicts(body.get(self.format.history_field))

    def count_media(self, body: Json) -> int:
        """Count the pictures and files in a request. Raises RejectedError for one that is given by address.

        The provider would fetch it, which has no known price and is a way out of the sandbox.
        """
        count = 0
        for part in _parts(self.history(body)):
            source = as_dict(part.get("source"))
            addresses = [part[name] for name in part if name.endswith("_url") and part[name]]
            inline = all(as_text(as_dict(one).get("url") or one).startswith("data:") for one in addresses)
            stored = any(one.get("file_id") for one in (part, source, as_dict(part.get("file"))))
            referred = part.get("type") == "item_reference" or "fileData" in part or "file_data" in part
            if not inline or stored or source.get("url") or (referred and part.get("type") != "input_file"):
                raise RejectedError("a picture, file or item must be inside the request, not at an address")
            if addresses or source or {"inlineData", "inline_data", "file", "file_data"} & set(part):
                count += 1
        return count

    @abstractmethod
    def read(self, body: Json) -> Said:
        """Return what the request says, for the journal."""

    def tools(self, body: Json) -> tuple[ToolSpec, ...]:
        """Return the tools that the request offers, for the journal."""
        return tuple(_tool_specs(as_dicts(body.get("tools"))))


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
            role, text = message.get("role"), _words(message.get("content"))
            if role == "tool":
                said.results[as_text(message.get("tool_call_id"))] = text
            elif role in ("system", "developer"):
                said.system.append(text)
            elif role != "assistant":
                said.texts.append(text)
        return said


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
                said.results[as_text(item.get("call_id"))] = _words(output) or compact(output)
            elif item.get("role") in ("system", "developer"):
                said.system.append(_words(item.get("content")))
            elif item.get("role") == "user":
                said.texts.append(_words(item.get("content")))
        return said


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
        marked = [body, *as_dicts(body.get("system")), *body.get("tools", ()), *_parts(self.history(body))]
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
        said = Said([_words(body.get("system"))])
        for message in self.history(body):
            if message.get("role") == "assistant":
                continue
            content = message.get("content")
            said.texts.append(as_text(content))
            for block in as_dicts(content):
                if block.get("type") == "tool_result":
                    said.results[as_text(block.get("tool_use_id"))] = _words(block.get("content"))
                else:
                    said.texts.append(as_text(block.get("text")))
        return said


class GoogleDialect(Dialect):
    """The `generateContent` format, which takes each name in two spellings."""

    name = "google"
    format = Google
    path = re.compile(r":(generateContent|streamGenerateContent)$")
    limit_fields = ("maxOutputTokens",)
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    url_suffix = ""
    key_variable = "GEMINI_API_KEY"
    fields = frozenset(
        {"contents", "systemInstruction", "tools", "toolConfig", "safetySettings", "generationConfig"}
    )
    _settings = frozenset(
        {
            *("temperature", "topP", "topK", "seed", "stopSequences", "presencePenalty", "frequencyPenalty"),
            *("responseMimeType", "responseSchema", "responseJsonSchema", "responseLogprobs", "logprobs"),
            *("thinkingConfig", *limit_fields),
        }
    )

    def confine(self, body: Json) -> set[str]:
        for name in list(body):
            body[_camel(name)] = body.pop(name)
        removed = super().confine(body)
        config = {_camel(name): value for name, value in as_dict(body.get("generationConfig")).items()}
        body["generationConfig"] = {name: config[name] for name in config if name in self._settings}
        return removed | (set(config) - self._settings)

    def local_tools(self, tools: Any, removed: set[str]) -> list[Json]:
        """One entry may hold tools of several kinds."""
        singles = [{_camel(kind): one} for tool in as_dicts(tools) for kind, one in tool.items()]
        removed.update(kind for tool in singles if not self.is_local(tool) for kind in tool)
        return [tool for tool in singles if self.is_local(tool)]

    def is_local(self, tool: Json) -> bool:
        return "functionDeclarations" in tool

    def take_limit(self, body: Json) -> Any:
        return super().take_limit(body["generationConfig"])

    def give_way(self, body: Json, agent: Agent, max_tokens: int) -> None:
        if agent.reasoning is not None:
            body["generationConfig"] = body["generationConfig"] | {"thinkingConfig": {}}

    def wants_stream(self, body: Json, path: str) -> bool:
        return path.endswith(":streamGenerateContent")

    def history(self, body: Json) -> list[Json]:
        return _objects(body.get("contents"))

    def read(self, body: Json) -> Said:
        said = Said([_words(as_dict(body.get("systemInstruction")).get("parts"))])
        for message in self.history(body):
            for part in () if message.get("role") == "model" else _objects(message.get("parts")):
                result = as_dict(part.get("functionResponse") or part.get("function_response"))
                if result.get("id"):
                    said.results[as_text(result["id"])] = compact(result.get("response"))
                else:
                    said.texts.append(compact(result) if result else as_text(part.get("text")))
        return said


DIALECTS = (ChatDialect(), ResponsesDialect(), AnthropicDialect(), GoogleDialect())


def dialects_of(agent: Agent) -> list[Dialect]:
    """Return the dialects that the agent's endpoint takes, its own first.

    A server of one of OpenAI's two formats usually has the other too.
    """
    own = next(dialect for dialect in DIALECTS if isinstance(format_for(agent), dialect.format))
    return [own, *(one for one in DIALECTS if one is not own and one.url_variable == own.url_variable)]


def _objects(value: Any) -> list[Json]:
    """Return the objects in a list. One object stands for a list of one."""
    return [value] if isinstance(value, dict) else as_dicts(value)


def _parts(items: list[Json]) -> Iterator[Json]:
    """Yield each item, and every block of content inside it. A tool call's arguments are not entered."""
    for item in items:
        yield item
        for name in ("content", "parts", "output", "source"):
            yield from _parts(_objects(item.get(name)))
        for name in ("functionResponse", "function_response"):
            yield from _parts(_objects(as_dict(item.get(name)).get("parts")))


def _tool_specs(tools: list[Json]) -> Iterator[ToolSpec]:
    """Read the tools of any format. Some wrap each tool, and some put them in groups."""
    for tool in tools:
        if inner := tool.get("function") or tool.get("functionDeclarations") or tool.get("tools"):
            yield from _tool_specs(_objects(inner))
            continue
        schema = tool.get("parameters") or tool.get("input_schema") or tool.get("parametersJsonSchema")
        name = as_text(tool.get("name")) or as_text(tool.get("type"))
        yield ToolSpec(
            clean_text(name), clean_text(as_text(tool.get("description"))), clean_json(as_dict(schema))
        )


def _words(content: Any) -> str:
    """Return the text of content that is a string or a list of blocks."""
    return as_text(content) or "\n".join(
        filter(None, (as_text(one.get("text")) for one in as_dicts(content)))
    )


def _texts_in(choice: Any) -> list[str]:
    return [value for value in as_dict(choice).values() if isinstance(value, str)]


def _camel(name: str) -> str:
    return re.sub(r"_(\w)", lambda match: match[1].upper(), name)
