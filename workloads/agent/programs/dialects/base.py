"""What all dialects share: confining a request to what can be metered, and reading its parts."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from markethall.workloads.models.cleaning import clean_json, clean_text
from markethall.workloads.models.formats import format_for
from markethall.workloads.models.formats.base import Format
from markethall.workloads.models.json_values import Json, as_dict, as_dicts, as_text
from markethall.workloads.models.messages import ToolSpec
from markethall.workloads.models.spec import Agent

_HELD_BY_THE_PROVIDER = ("previous_response_id", "conversation", "prompt", "cachedContent", "background")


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
        for part in parts_of(self.history(body)):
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


def objects_in(value: Any) -> list[Json]:
    """Return the objects in a list. One object stands for a list of one."""
    return [value] if isinstance(value, dict) else as_dicts(value)


def parts_of(items: list[Json]) -> Iterator[Json]:
    """Yield each item, and every block of content inside it. A tool call's arguments are not entered."""
    for item in items:
        yield item
        for name in ("content", "parts", "output", "source"):
            yield from parts_of(objects_in(item.get(name)))
        for name in ("functionResponse", "function_response"):
            yield from parts_of(objects_in(as_dict(item.get(name)).get("parts")))


def _tool_specs(tools: list[Json]) -> Iterator[ToolSpec]:
    """Read the tools of any format. Some wrap each tool, and some put them in groups."""
    for tool in tools:
        if inner := tool.get("function") or tool.get("functionDeclarations") or tool.get("tools"):
            yield from _tool_specs(objects_in(inner))
            continue
        schema = tool.get("parameters") or tool.get("input_schema") or tool.get("parametersJsonSchema")
        name = as_text(tool.get("name")) or as_text(tool.get("type"))
        yield ToolSpec(
            clean_text(name), clean_text(as_text(tool.get("description"))), clean_json(as_dict(schema))
        )


def words_of(content: Any) -> str:
    """Return the text of content that is a string or a list of blocks."""
    return as_text(content) or "\n".join(
        filter(None, (as_text(one.get("text")) for one in as_dicts(content)))
    )


def _texts_in(choice: Any) -> list[str]:
    return [value for value in as_dict(choice).values() if isinstance(value, str)]
