"""The format of Google's Gemini API."""

from collections.abc import Sequence
from urllib.parse import quote

from markethall.results.records import Usage
from markethall.workloads.models import constants
from markethall.workloads.models.dialects import dialects
from markethall.workloads.models.formats.base import NO_TEXT, Format, NoReplyError, ToolCallReader, reconcile
from markethall.workloads.models.json_values import Json, as_count, as_dict, as_dicts, as_text, without_none
from markethall.workloads.models.messages import Reply, Request, RequestedCall, ToolResult, User
from markethall.workloads.models.streams.google import GoogleStream

_TAKES_ONLY_A_BUDGET = "gemini-2"
_LARGEST_BUDGET = 24576
_UNSIGNED = "skip_thought_signature_validator"
"""Google's documented signature for a call that came without one, or from another model."""


class Google(Format):
    """The `generateContent` format, in which the URL names the model."""

    name = "google"
    history_field = "contents"
    stream = GoogleStream
    key_header = "x-goog-api-key"
    usage_field = "usageMetadata"
    model_field = "modelVersion"

    def locate(self, base_url: str) -> str:
        root = base_url if base_url.endswith(("/v1", "/v1beta", "/v1alpha")) else f"{base_url}/v1beta"
        return (
            f"{root}/models/{quote(self.agent.model_name.removeprefix('models/'), safe='')}:generateContent"
        )

    def locate_stream(self, base_url: str) -> str:
        return self.locate(base_url).removesuffix(":generateContent") + ":streamGenerateContent?alt=sse"

    def stream_settings(self) -> Json:
        return {}

    def fixed(self, request: Request) -> Json:
        tools = [
            {"name": t.name, "description": t.description, "parametersJsonSchema": t.parameters}
            for t in request.tools
        ]
        return without_none(
            {
                "systemInstruction": {"parts": [{"text": request.system}]} if request.system else None,
                "tools": [{"functionDeclarations": tools}] if tools else None,
            }
        )

    def settings(self, request: Request) -> Json:
        config = {
            "maxOutputTokens": request.max_tokens,
            "temperature": self.agent.temperature,
            "thinkingConfig": self._thinking(),
            "responseMimeType": "application/json" if request.response_schema else None,
            "responseJsonSchema": request.response_schema,
        }
        return {"generationConfig": without_none(config)}

    def _thinking(self) -> Json | None:
        reasoning = self.agent.reasoning
        if reasoning is None:
            return None
        if reasoning == "off":
            return {"thinkingBudget": 0}
        if isinstance(reasoning, str):
            if not self.agent.model_name.removeprefix("models/").startswith(_TAKES_ONLY_A_BUDGET):
                return {
                    "includeThoughts": True,
                    "thinkingLevel": "XHIGH" if reasoning == "max" else reasoning.upper(),
                }
            reasoning = min(
                _LARGEST_BUDGET, int(self.agent.max_tokens * constants.REASONING_SHARE[reasoning])
            )
        return {"includeThoughts": True, "thinkingBudget": reasoning}

    def encode_user(self, messages: Sequence[User | ToolResult]) -> list[Json]:
        results = [
            {"functionResponse": {"id": m.call.id, "name": m.call.name, "response": {"output": m.text}}}
            for m in messages
            if isinstance(m, ToolResult)
        ]
        words = [{"text": message.text} for message in messages if isinstance(message, User)]
        return [{"role": "user", "parts": parts} for parts in (results, words) if parts]

    def encode_assistant(self, reply: Reply) -> list[Json]:
        parts = self.native_items(reply)
        if not parts:
            calls = [_function_call(call) for call in reply.calls]
            if calls:
                calls[0]["thoughtSignature"] = _UNSIGNED
            parts = [*([{"text": reply.text}] if reply.text.strip() else []), *calls]
        return [{"role": "model", "parts": parts or [{"text": NO_TEXT}]}]

    def usage(self, raw: Json) -> Usage | None:
        prompt = as_count(raw.get("promptTokenCount")) or 0
        spoken = as_count(raw.get("candidatesTokenCount")) or 0
        thought = self.reasoning_tokens(raw)
        return reconcile(
            prompt,
            spoken,
            read=as_count(raw.get("cachedContentTokenCount")) or 0,
            written=0,
            reasoning=thought,
            total=as_count(raw.get("totalTokenCount")) or prompt + spoken + thought,
        )

    def reasoning_tokens(self, raw: Json) -> int:
        return as_count(raw.get("thoughtsTokenCount")) or 0

    def reply(self, body: Json, turn: int) -> Reply:
        candidates = as_dicts(body.get("candidates"))
        if not candidates:
            if as_dict(body.get("promptFeedback")).get("blockReason"):
                return Reply(finish="refusal")
            raise NoReplyError("no candidates")
        reason = as_text(candidates[0].get("finishReason"))
        finish = self.finish(reason)

        calls, words, thoughts, parts = ToolCallReader(turn), [], [], []
        for part in as_dicts(as_dict(candidates[0].get("content")).get("parts")):
            signature = without_none({"thoughtSignature": as_text(part.get("thoughtSignature")) or None})
            if isinstance(given := part.get("functionCall"), dict):
                call = calls.add(given.get("id"), given.get("name"), given.get("args"))
                parts.append(_function_call(call) | signature)
            elif part.get("thought"):
                thoughts.append(as_text(part.get("text")))
                parts += [{"text": thoughts[-1], "thought": True} | signature] if signature else []
            elif as_text(part.get("text")) or signature:
                words.append(as_text(part.get("text")))
                parts.append({"text": words[-1]} | signature)
        if not calls.read and dialects().finish(self.name, reason) == "malformed_call":
            calls.add_unreadable(as_text(candidates[0].get("finishMessage")) or reason)
            parts = []
        content = "".join(words)
        signed = bool(calls.read or content.strip()) and any("thoughtSignature" in part for part in parts)
        return self.make_reply(
            content, calls, "\n\n".join(thoughts), finish, parts if signed else [], signed=signed
        )


def _function_call(call: RequestedCall) -> Json:
    return {"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}}
