"""OpenAI's Responses format: the one in which its reasoning models keep their reasoning across tool calls."""

from collections.abc import Sequence

from markethall.results.records import Usage, digest
from markethall.workloads.models.cleaning import compact
from markethall.workloads.models.formats.base import NO_TEXT, Format, NoReplyError, ToolCallReader, reconcile
from markethall.workloads.models.json_values import Json, as_count, as_dict, as_dicts, as_text, without_none
from markethall.workloads.models.messages import Finish, Reply, Request, RequestedCall, ToolResult, User
from markethall.workloads.models.streams.responses import ResponsesStream

_WITHOUT_REASONING = ("gpt-3", "gpt-4", "chatgpt-")
"""These refuse a request for encrypted reasoning."""


class Responses(Format):
    """The Responses format, used with nothing stored at the provider."""

    name = "responses"
    history_field = "input"
    stream = ResponsesStream

    def locate(self, base_url: str) -> str:
        return f"{base_url.removesuffix('/responses')}/responses"

    def fixed(self, request: Request) -> Json:
        # Left out, `strict` is on, and makes every optional parameter required.
        tools = [
            {
                "type": "function",
                "name": t.name,
                "description": t.description,
                "parameters": t.parameters,
                "strict": False,
            }
            for t in request.tools
        ]
        return without_none({"instructions": request.system or None, "tools": tools or None})

    def settings(self, request: Request) -> Json:
        agent, schema = self.agent, request.response_schema
        effort = "none" if agent.reasoning == "off" else agent.reasoning
        reasons = not agent.model_name.removeprefix("ft:").startswith(_WITHOUT_REASONING)
        text_format = {"type": "json_schema", "name": "reply", "schema": schema, "strict": False}
        return without_none(
            {
                "model": agent.model_name,
                "max_output_tokens": request.max_tokens,
                "temperature": agent.temperature,
                "reasoning": {"effort": effort} if effort and (reasons or effort != "none") else None,
                "store": False,  # The journal is the only record, so reasoning must come back to us.
                "include": ["reasoning.encrypted_content"] if reasons else None,
                "prompt_cache_key": digest(request.messages[0].text) if agent.prompt_cache else None,
                "text": {"format": text_format} if schema else None,
            }
        )

    @property
    def asks_for_cache(self) -> bool:
        """The cache key is only a hint, which a gateway is free to drop."""
        return self.agent.prompt_cache and self.agent.at_its_maker

    def encode_user(self, messages: Sequence[User | ToolResult]) -> list[Json]:
        return [
            {"type": "function_call_output", "call_id": message.call.id, "output": message.text}
            if isinstance(message, ToolResult)
            else {"role": "user", "content": message.text}
            for message in messages
        ]

    def encode_assistant(self, reply: Reply) -> list[Json]:
        words = reply.text if reply.text.strip() or reply.calls else NO_TEXT
        spoken = [{"role": "assistant", "content": words}] if words else []
        return self.native_items(reply) or [*spoken, *map(_function_call, reply.calls)]

    def usage(self, raw: Json) -> Usage | None:
        details = as_dict(raw.get("input_tokens_details"))
        return reconcile(
            as_count(raw.get("input_tokens")),
            as_count(raw.get("output_tokens")),
            read=as_count(details.get("cached_tokens")) or 0,
            written=as_count(details.get("cache_write_tokens")) or 0,
            reasoning=self.reasoning_tokens(raw),
            total=as_count(raw.get("total_tokens")),
        )

    def reasoning_tokens(self, raw: Json) -> int:
        return as_count(as_dict(raw.get("output_tokens_details")).get("reasoning_tokens")) or 0

    def reply(self, body: Json, turn: int) -> Reply:
        status = body.get("status") or "completed"
        if status not in ("completed", "incomplete") or not isinstance(body.get("output"), list):
            raise NoReplyError("no output")
        finish: Finish = "complete"
        if status == "incomplete":
            reason = as_text(as_dict(body.get("incomplete_details")).get("reason"))
            finish = self.finish(reason or "max_output_tokens")
            if finish == "complete":
                raise NoReplyError(f"a reply that is incomplete for the reason {reason}")

        calls, words, thoughts, items = ToolCallReader(turn), [], [], []
        for item in as_dicts(body["output"]):
            parts = as_dicts(item.get("content"))
            if item.get("type") == "function_call":
                cut_short = item.get("status") == "incomplete"
                call = calls.add(
                    item.get("call_id"), item.get("name"), item.get("arguments"), cut_short=cut_short
                )
                items.append(_function_call(call) | without_none({"id": item.get("id")}))
            elif item.get("type") == "message":
                words.append(
                    "".join(as_text(part.get("text")) or as_text(part.get("refusal")) for part in parts)
                )
                finish = "refusal" if any(part.get("type") == "refusal" for part in parts) else finish
                items.append(without_none(item))
            elif item.get("type") == "reasoning":
                thoughts += [as_text(part.get("text")) for part in [*as_dicts(item.get("summary")), *parts]]
                if item.get("encrypted_content") or parts:
                    items.append(without_none(item | {"status": None}))
        while items and items[-1]["type"] == "reasoning":  # Refused in a history when nothing follows it.
            items.pop()
        signed = any(item["type"] == "reasoning" or "phase" in item for item in items)
        return self.make_reply("\n\n".join(words), calls, "\n\n".join(thoughts), finish, items, signed=signed)


def _function_call(call: RequestedCall) -> Json:
    return {
        "type": "function_call",
        "call_id": call.id,
        "name": call.name,
        "arguments": compact(call.arguments),
    }
