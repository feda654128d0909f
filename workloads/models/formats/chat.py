"""OpenAI's Chat Completions format, in the dialects of the servers that imitate it."""

import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import urlsplit

from markethall.results.records import Usage
from markethall.workloads.models.cleaning import compact
from markethall.workloads.models.dialects import dialects
from markethall.workloads.models.formats.base import NO_TEXT, Format, NoReplyError, ToolCallReader, reconcile
from markethall.workloads.models.json_values import Json, as_count, as_dict, as_dicts, as_text, without_none
from markethall.workloads.models.messages import Reply, Request, RequestedCall, ToolResult, User
from markethall.workloads.models.providers import AZURE
from markethall.workloads.models.spec import Agent
from markethall.workloads.models.streams.chat import ChatStream

_MISTRAL = re.compile(r"(mi[sx]|minis|magis|devs|codes|pix)tral", re.IGNORECASE)


class Chat(Format):
    """The Chat Completions format, which most servers of open models speak."""

    name = "chat"
    history_field = "messages"
    stream = ChatStream

    def __init__(self, agent: Agent, base_url: str | None = None) -> None:
        super().__init__(agent, base_url)
        self.user_may_follow_tool = agent.first_requests or not _MISTRAL.search(agent.model_name)
        """Where it may not, as in Mistral's templates, the user's words end the last tool result."""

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
        host = urlsplit(self.url).hostname or ""
        renamed = agent.provider is AZURE or host.endswith((".openai.com", ".azure.com"))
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
        if words and items and not self.user_may_follow_tool:
            items[-1]["content"] += f"\n\n{words}"
        elif words:
            items.append({"role": "user", "content": words})
        return items

    def encode_assistant(self, reply: Reply) -> list[Json]:
        return self.native_items(reply) or [_message(reply.text, [_tool_call(call) for call in reply.calls])]

    def usage(self, raw: Json) -> Usage | None:
        return reconcile(
            as_count(raw.get("prompt_tokens")),
            as_count(raw.get("completion_tokens")),
            read=_first_count(raw, (row.read for row in dialects().usage)),
            written=_first_count(raw, (row.written for row in dialects().usage)),
            reasoning=self.reasoning_tokens(raw),
            total=as_count(raw.get("total_tokens")),
        )

    def reasoning_tokens(self, raw: Json) -> int:
        return _first_count(raw, (row.reasoning for row in dialects().usage))

    def reply(self, body: Json, turn: int) -> Reply:
        choice = next(iter(as_dicts(body.get("choices"))), {})
        message, reason = choice.get("message"), as_text(choice.get("finish_reason"))
        if choice.get("error"):
            raise NoReplyError("a failed generation")
        if not isinstance(message, dict):
            raise NoReplyError("no message")

        calls, sent_back = ToolCallReader(turn), []
        given = _given_calls(message)
        for item in given:
            function = as_dict(item.get("function"))
            arguments = function.get("arguments")
            cut_short = item is given[-1] and not _is_closed(arguments) and self.finish(reason) == "length"
            call = calls.add(item.get("id"), function.get("name"), arguments, cut_short=cut_short)
            sent_back.append(_tool_call(call) | without_none({"extra_content": item.get("extra_content")}))
        if not given and dialects().finish(self.name, reason) == "malformed_call":
            calls.add_unreadable(reason)
            return Reply(calls=tuple(calls.read))
        finish = "refusal" if as_text(message.get("refusal")) else self.finish(reason, calls)

        content = _text(message.get("content")) or as_text(message.get("refusal"))
        kept = _reasoning_fields(message, has_calls=bool(given))
        reasoning = next(filter(None, map(as_text, kept.values())), "")
        parts = as_dicts(message.get("content"))
        if thinking := "".join(_text(part.get("thinking")) for part in parts):  # Mistral's form of reasoning.
            reasoning = thinking
            kept |= {"content": parts} if not self.agent.first_requests and (given or content.strip()) else {}
        signed = bool(kept) or any("extra_content" in item for item in sent_back)
        items = [_message(content, sent_back) | kept]
        return self.make_reply(content, calls, reasoning, finish, items, signed=signed)


def _first_count(usage: Json, paths: Iterable[str]) -> int:
    """Return the first count above zero that one of the dotted paths leads to."""
    for path in filter(None, paths):
        table, _, name = path.rpartition(".")
        if count := as_count((as_dict(usage.get(table)) if table else usage).get(name)):
            return count
    return 0


def _given_calls(message: Json) -> list[Json]:
    """Some servers, such as Snowflake, fill the place of a call with empty fields when there is none."""
    given = as_dicts(message.get("tool_calls")) or [{"function": message.get("function_call")}]
    return [item for item in given if any(as_dict(item.get("function")).values())]


def _reasoning_fields(message: Json, *, has_calls: bool) -> Json:
    """Return the fields of a message that its server wants back."""
    kept = {}
    for row in dialects().reasoning_fields:
        value = message.get(row.field)
        if value or (value == "" and row.even_if_empty and has_calls):
            kept[row.field] = value
    return kept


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


def _text(content: Any) -> str:
    return as_text(content) or "".join(as_text(part.get("text")) for part in as_dicts(content))
