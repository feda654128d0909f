"""OpenAI's Chat Completions format, in the dialects of the servers that imitate it."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from markethall.results.records import Usage
from markethall.workloads.models.cleaning import compact
from markethall.workloads.models.formats.base import (
    NO_TEXT,
    Format,
    Json,
    NoReplyError,
    ToolCallReader,
    count,
    reconcile,
    stated,
    table,
    tables,
    text,
)
from markethall.workloads.models.messages import Finish, Reply, Request, RequestedCall, ToolResult, User

_FINISHES: dict[str, Finish] = {"length": "length", "model_length": "length", "content_filter": "refusal"}
_PROVIDER_FAULTS = ("error", "abort", "insufficient_system_resource")
_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details")
"""Servers that send these want them back."""


class Chat(Format):
    history_field = "messages"

    def locate(self, base_url: str) -> str:
        return f"{base_url}/chat/completions"

    def fixed(self, request: Request) -> Json:
        tools = [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
            }
            for t in request.tools
        ]
        return {"tools": tools} if tools else {}

    def preamble(self, request: Request) -> list[Json]:
        return [{"role": "system", "content": request.system}] if request.system else []

    def settings(self, request: Request) -> Json:
        agent, schema = self.agent, request.response_schema
        # OpenAI's reasoning models refuse the old name, and many other servers ignore the new one.
        renamed = (urlsplit(self.url).hostname or "").endswith((".openai.com", ".azure.com"))
        response_format = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        return stated(
            {
                "model": agent.model_name,
                "max_completion_tokens" if renamed else "max_tokens": request.max_tokens,
                "temperature": agent.temperature,
                "reasoning_effort": "none" if agent.reasoning == "off" else agent.reasoning,
                "response_format": response_format if schema else None,
            }
        )

    def told(self, messages: Sequence[User | ToolResult]) -> list[Json]:
        items = [
            {"role": "tool", "tool_call_id": m.call.id, "content": m.text}
            for m in messages
            if isinstance(m, ToolResult)
        ]
        # One message, since many chat templates refuse two from the user in a row.
        words = "\n\n".join(message.text for message in messages if isinstance(message, User))
        return [*items, {"role": "user", "content": words}] if words else items

    def said(self, reply: Reply) -> list[Json]:
        return self.own_items(reply) or [_message(reply.text, [_tool_call(call) for call in reply.calls])]

    def usage(self, raw: Json) -> Usage | None:
        details = table(raw.get("prompt_tokens_details"))
        read = _first(details.get("cached_tokens"), *map(raw.get, _OTHER_NAMES_FOR_CACHE_READS))
        written = _first(details.get("cache_write_tokens"), raw.get("cache_creation_input_tokens"))
        reasoning = table(raw.get("completion_tokens_details")).get("reasoning_tokens")
        return reconcile(
            count(raw.get("prompt_tokens")),
            count(raw.get("completion_tokens")),
            read=read,
            written=written,
            reasoning=_first(reasoning, raw.get("reasoning_tokens")),
            total=count(raw.get("total_tokens")),
        )

    def reply(self, body: Json, turn: int) -> Reply:
        choice = next(iter(tables(body.get("choices"))), {})
        message, reason = choice.get("message"), text(choice.get("finish_reason"))
        if reason in _PROVIDER_FAULTS or choice.get("error"):
            raise NoReplyError("a failed generation")
        if not isinstance(message, dict):
            raise NoReplyError("no message")
        finish = "refusal" if text(message.get("refusal")) else _FINISHES.get(reason, "complete")

        calls, sent_back = ToolCallReader(turn), []
        given = tables(message.get("tool_calls"))
        if not given and table(message.get("function_call")):
            given = [{"function": message["function_call"]}]
        for item in given:
            function = table(item.get("function"))
            arguments = function.get("arguments")
            cut_short = finish == "length" and item is given[-1] and not _is_closed(arguments)
            call = calls.add(item.get("id"), function.get("name"), arguments, cut_short=cut_short)
            sent_back.append(_tool_call(call) | stated({"extra_content": item.get("extra_content")}))

        content = _content(message.get("content")) or text(message.get("refusal"))
        thought, words = _split_thinking(content)
        kept = {field: message[field] for field in _REASONING_FIELDS if message.get(field)}
        signed = kept or thought or any("extra_content" in item for item in sent_back)
        reasoning = text(message.get("reasoning_content")) or text(message.get("reasoning")) or thought
        items = [_message(content, sent_back) | kept] if signed else None
        return self.assemble(words, calls, reasoning, finish, items)


_OTHER_NAMES_FOR_CACHE_READS = ("prompt_cache_hit_tokens", "cache_read_input_tokens", "cached_tokens")


def _first(*counts: Any) -> int:
    return next(filter(None, map(count, counts)), 0)


def _is_closed(arguments: Any) -> bool:
    return isinstance(arguments, str) and arguments.rstrip().endswith("}")


def _tool_call(call: RequestedCall) -> Json:
    return {
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": compact(call.arguments)},
    }


def _message(content: str, calls: list[Json]) -> Json:
    if calls:
        return {"role": "assistant", "content": content or None, "tool_calls": calls}
    return {"role": "assistant", "content": content if content.strip() else NO_TEXT}


def _content(content: Any) -> str:
    return text(content) or "".join(text(part.get("text")) for part in tables(content))


def _split_thinking(content: str) -> tuple[str, str]:
    """A server without a reasoning parser leaves the reasoning at the head of the text."""
    if not content.lstrip().startswith("<think>"):
        return "", content
    thought, _, words = content.lstrip().removeprefix("<think>").partition("</think>")
    return thought.strip(), words.lstrip()
