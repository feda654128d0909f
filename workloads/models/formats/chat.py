"""OpenAI's Chat Completions format, in the dialects of the servers that imitate it."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from markethall.results.records import Usage
from markethall.workloads.models.cleaning import compact
from markethall.workloads.models.formats.base import NO_TEXT, Format, NoReplyError, ToolCallReader, reconcile
from markethall.workloads.models.json_values import Json, as_count, as_dict, as_dicts, as_text, without_none
from markethall.workloads.models.messages import Finish, Reply, Request, RequestedCall, ToolResult, User
from markethall.workloads.models.streams.chat import ChatStream

_FINISHES: dict[str, Finish] = {"length": "length", "model_length": "length", "content_filter": "refusal"}
_PROVIDER_FAULTS = ("error", "abort", "insufficient_system_resource")
_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details")
"""Servers that send these want them back."""


class Chat(Format):
    """The Chat Completions format, which most servers of open models speak."""

    history_field = "messages"
    stream = ChatStream

    def locate(self, base_url: str) -> str:
        return f"{base_url}/chat/completions"

    def stream_settings(self) -> Json:
        return {"stream": True, "stream_options": {"include_usage": True}}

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
        return without_none(
            {
                "model": agent.model_name,
                "max_completion_tokens" if renamed else "max_tokens": request.max_tokens,
                "temperature": agent.temperature,
                "reasoning_effort": "none" if agent.reasoning == "off" else agent.reasoning,
                "response_format": response_format if schema else None,
            }
        )

    def encode_user(self, messages: Sequence[User | ToolResult]) -> list[Json]:
        items = [
            {"role": "tool", "tool_call_id": m.call.id, "content": m.text}
            for m in messages
            if isinstance(m, ToolResult)
        ]
        # One message, since many chat templates refuse two from the user in a row.
        words = "\n\n".join(message.text for message in messages if isinstance(message, User))
        return [*items, {"role": "user", "content": words}] if words else items

    def encode_assistant(self, reply: Reply) -> list[Json]:
        return self.native_items(reply) or [_message(reply.text, [_tool_call(call) for call in reply.calls])]

    def usage(self, raw: Json) -> Usage | None:
        details = as_dict(raw.get("prompt_tokens_details"))
        read = _first(details.get("cached_tokens"), *map(raw.get, _OTHER_NAMES_FOR_CACHE_READS))
        written = _first(details.get("cache_write_tokens"), raw.get("cache_creation_input_tokens"))
        reasoning = as_dict(raw.get("completion_tokens_details")).get("reasoning_tokens")
        return reconcile(
            as_count(raw.get("prompt_tokens")),
            as_count(raw.get("completion_tokens")),
            read=read,
            written=written,
            reasoning=_first(reasoning, raw.get("reasoning_tokens")),
            total=as_count(raw.get("total_tokens")),
        )

    def reply(self, body: Json, turn: int) -> Reply:
        choice = next(iter(as_dicts(body.get("choices"))), {})
        message, reason = choice.get("message"), as_text(choice.get("finish_reason"))
        if reason in _PROVIDER_FAULTS or choice.get("error"):
            raise NoReplyError("a failed generation")
        if not isinstance(message, dict):
            raise NoReplyError("no message")
        finish = "refusal" if as_text(message.get("refusal")) else _FINISHES.get(reason, "complete")

        calls, sent_back = ToolCallReader(turn), []
        given = as_dicts(message.get("tool_calls"))
        if not given and as_dict(message.get("function_call")):
            given = [{"function": message["function_call"]}]
        for item in given:
            function = as_dict(item.get("function"))
            arguments = function.get("arguments")
            cut_short = finish == "length" and item is given[-1] and not _is_closed(arguments)
            call = calls.add(item.get("id"), function.get("name"), arguments, cut_short=cut_short)
            sent_back.append(_tool_call(call) | without_none({"extra_content": item.get("extra_content")}))

        content = _content(message.get("content")) or as_text(message.get("refusal"))
        thought, words = _split_thinking(content)
        kept = {field: message[field] for field in _REASONING_FIELDS if message.get(field)}
        signed = kept or thought or any("extra_content" in item for item in sent_back)
        reasoning = as_text(message.get("reasoning_content")) or as_text(message.get("reasoning")) or thought
        items = [_message(content, sent_back) | kept] if signed else None
        return self.make_reply(words, calls, reasoning, finish, items)


_OTHER_NAMES_FOR_CACHE_READS = ("prompt_cache_hit_tokens", "cache_read_input_tokens", "cached_tokens")


def _first(*counts: Any) -> int:
    return next(filter(None, map(as_count, counts)), 0)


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
    return as_text(content) or "".join(as_text(part.get("text")) for part in as_dicts(content))


def _split_thinking(content: str) -> tuple[str, str]:
    """A server without a reasoning parser leaves the reasoning at the head of the text."""
    if not content.lstrip().startswith("<think>"):
        return "", content
    thought, _, words = content.lstrip().removeprefix("<think>").partition("</think>")
    return thought.strip(), words.lstrip()
