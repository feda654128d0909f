"""Anthropic's Messages format."""

import re
from collections.abc import Iterable, Sequence

from markethall.results.records import Usage
from markethall.workloads.models import constants
from markethall.workloads.models.formats.base import NO_TEXT, Format, NoReplyError, ToolCallReader
from markethall.workloads.models.json_values import Json, as_count, as_dicts, as_text, merged, without_none
from markethall.workloads.models.messages import Reply, Request, RequestedCall, ToolResult, User
from markethall.workloads.models.providers import ANTHROPIC, BEDROCK, VERTEX
from markethall.workloads.models.spec import Agent
from markethall.workloads.models.streams.anthropic import AnthropicStream

_THINKING = ("thinking", "redacted_thinking")
_TAKES_ONLY_A_BUDGET = re.compile(r"claude-(3|(opus|sonnet|haiku)-4([-.][015]\b|[-@]\d{8}|$))")
"""Later models take an effort, and most of them refuse a budget."""
CACHED = {"cache_control": {"type": "ephemeral"}}
INTERLEAVED_THINKING = "interleaved-thinking-2025-05-14"


def needs_interleaving(agent: Agent) -> bool:
    """Say whether this is a Claude that thinks after a tool's result only when a beta is asked for.

    All other reasoning models do so unasked. Claude 3 cannot, and the clouds refuse the beta for Haiku.
    """
    name = agent.model_name
    if agent.reasoning in (None, "off") or agent.first_requests or "claude-3" in name:
        return False
    if agent.provider in (BEDROCK, VERTEX) and "haiku" in name:
        return False
    return isinstance(agent.reasoning, int) or bool(_TAKES_ONLY_A_BUDGET.search(name))


def marked_groups(groups: int) -> set[int]:
    """Return the three groups of a history that are marked for the cache.

    The opening stays cached when old turns are dropped. The end of the previous request is where this one
    reads from the cache. The end of this request is written for the next one.
    """
    return {0, max(0, groups - 3), groups - 1}


class Anthropic(Format):
    """The Messages format, in which a request must mark what the provider is to cache."""

    name = "anthropic"
    history_field = "messages"
    stream = AnthropicStream
    key_header = "x-api-key"

    def locate(self, base_url: str) -> str:
        return f"{base_url.removesuffix('/messages').removesuffix('/v1')}/v1/messages"

    def own_headers(self) -> dict[str, str]:
        betas = INTERLEAVED_THINKING if needs_interleaving(self.agent) else None
        return without_none({"anthropic-version": "2023-06-01", "anthropic-beta": betas})

    def fixed(self, request: Request) -> Json:
        tools = [
            {"name": t.name, "description": t.description, "input_schema": t.parameters}
            for t in request.tools
        ]
        system = [_text(request.system) | (CACHED if self._caches(request) else {})]
        return without_none({"system": system if request.system.strip() else None, "tools": tools or None})

    def settings(self, request: Request) -> Json:
        agent = self.agent
        fields = {
            "model": agent.model_name,
            "max_tokens": request.max_tokens,
            "temperature": agent.temperature,
        }
        if request.response_schema:
            fields["output_config"] = {"format": {"type": "json_schema", "schema": request.response_schema}}
        return merged(without_none(fields), self._thinking(request.max_tokens))

    def _thinking(self, max_tokens: int) -> Json:
        reasoning = self.agent.reasoning
        if reasoning is None:
            return {}
        if reasoning == "off":
            return {"thinking": {"type": "disabled"}}
        least = ANTHROPIC.least_reasoning_budget or 0
        if isinstance(reasoning, str):
            if not _TAKES_ONLY_A_BUDGET.search(self.agent.model_name):
                effort = "low" if reasoning == "minimal" else reasoning
                return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
            reasoning = max(least, int(self.agent.max_tokens * constants.REASONING_SHARE[reasoning]))
        if max_tokens <= least < self.agent.max_tokens:  # A cap has left no room to think.
            return {}
        return {"thinking": {"type": "enabled", "budget_tokens": min(reasoning, max(least, max_tokens - 1))}}

    @property
    def caches_only_when_asked(self) -> bool:
        return True

    @property
    def asks_for_cache(self) -> bool:
        return self.agent.prompt_cache

    def _caches(self, request: Request) -> bool:
        """Cache only with tools: a write costs extra, and a plain question is seldom followed up."""
        return self.asks_for_cache and bool(request.tools)

    def cache_marks(self, request: Request, groups: int) -> Iterable[int]:
        return marked_groups(groups) if self._caches(request) else ()

    def marked(self, items: list[Json]) -> list[Json]:
        *blocks, last = items[0]["content"]
        return [items[0] | {"content": [*blocks, last | CACHED]}]

    def encode_user(self, messages: Sequence[User | ToolResult]) -> list[Json]:
        blocks = [
            {"type": "tool_result", "tool_use_id": _id(message.call), "content": message.text}
            if isinstance(message, ToolResult)
            else _text(message.text)
            for message in messages
        ]
        return [{"role": "user", "content": blocks}]

    def encode_assistant(self, reply: Reply) -> list[Json]:
        # Newer models bind a thinking block to all that came before it, and refuse it after a trim.
        blocks = None if reply.moved else self.native_items(reply)
        if not blocks:
            blocks = [*([_text(reply.text)] if reply.text.strip() else []), *map(_tool_use, reply.calls)]
        return [{"role": "assistant", "content": blocks or [_text(NO_TEXT)]}]

    def usage(self, raw: Json) -> Usage | None:
        fresh, output = as_count(raw.get("input_tokens")), as_count(raw.get("output_tokens"))
        if fresh is None or output is None:
            return None
        read = as_count(raw.get("cache_read_input_tokens"))
        written = as_count(raw.get("cache_creation_input_tokens"))
        usage = Usage(fresh, read or 0, written or 0, output)
        return usage if usage.prompt_tokens else None

    def reply(self, body: Json, turn: int) -> Reply:
        if not isinstance(body.get("content"), list):
            raise NoReplyError("no content")
        reason = as_text(body.get("stop_reason"))
        given = as_dicts(body["content"])
        calls, words, thoughts, blocks = ToolCallReader(turn), [], [], []
        for block in given:
            if block.get("type") == "tool_use":
                # A call that was cut short arrives as a valid object with some of its arguments missing.
                cut_short = block is given[-1] and self.finish(reason) != "complete"
                call = calls.add(block.get("id"), block.get("name"), block.get("input"), cut_short=cut_short)
                blocks.append(_tool_use(call))
            elif block.get("type") == "text" and as_text(block.get("text")).strip():
                words.append(block["text"])
                blocks.append(_text(block["text"]))
            elif block.get("type") in _THINKING:
                thoughts.append(as_text(block.get("thinking")))
                blocks.append(block)
        while blocks and blocks[-1]["type"] in _THINKING:  # Refused in a history when nothing follows it.
            blocks.pop()
        signed = any(block["type"] in _THINKING for block in blocks)
        reasoning, finish = "\n\n".join(filter(None, thoughts)), self.finish(reason, calls)
        return self.make_reply("".join(words), calls, reasoning, finish, blocks, signed=signed)


def _text(words: str) -> Json:
    return {"type": "text", "text": words}


def _id(call: RequestedCall) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.id)


def _tool_use(call: RequestedCall) -> Json:
    return {"type": "tool_use", "id": _id(call), "name": call.name, "input": call.arguments}
