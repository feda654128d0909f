"""Cuts a finished body into the events of its format's stream. It shares no code with the client."""

import json

PIECE = 5
"""The characters in one delta: about a token."""


def pieces(text):
    return [text[start : start + PIECE] for start in range(0, len(text), PIECE)]


def framed(format, event):
    """An event as it goes on the wire. Anything that is not an event passes as it is."""
    if not isinstance(event, dict):
        return event
    name = f"event: {event['type']}\n" if "type" in event else ""
    ending = "\r\n\r\n" if format == "google" else "\n\n"
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}{ending}".encode(errors="backslashreplace")


def chat(body, request):
    head = {name: body.get(name) for name in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    choice = body["choices"][0]
    deltas = [{"role": "assistant", "content": ""}]
    for field, value in choice["message"].items():
        if field == "content" and isinstance(value, list):
            deltas += [{field: part["text"] if part["type"] == "text" else [part]} for part in value]
        elif field == "tool_calls":
            for index, call in enumerate(value or ()):
                opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
                deltas.append({field: [opening]})
                deltas += [
                    {field: [{"index": index, "function": {"arguments": piece}}]}
                    for piece in pieces(call["function"].get("arguments") or "")
                ]
        elif field != "role":
            deltas += [
                {field: piece} for piece in (pieces(value) if value and type(value) is str else [value])
            ]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": choice.get("finish_reason")})
    events = [head | {"choices": [one]} for one in choices]
    if request.get("stream_options", {}).get("include_usage"):
        events.append(head | {"choices": [], "usage": body.get("usage")})
    return [*events, b"data: [DONE]\n\n"]


def responses(body, request):
    opening = body | {"status": "in_progress", "output": [], "usage": None, "error": None}
    events = [{"type": f"response.{name}", "response": opening} for name in ("created", "in_progress")]
    for index, item in enumerate(body["output"]):
        at = {"output_index": index, "item_id": item.get("id")}
        empty = {name: type(item[name])() for name in ("content", "arguments", "summary") if item.get(name)}
        events.append({"type": "response.output_item.added", "output_index": index, "item": item | empty})
        if item["type"] == "function_call":
            kind, text = "response.function_call_arguments", item["arguments"]
            events += [at | {"type": f"{kind}.delta", "delta": piece} for piece in pieces(text)]
            events.append(at | {"type": f"{kind}.done", "name": item["name"], "arguments": text})
        for number, part in enumerate(item["content"] if item["type"] == "message" else ()):
            where, text = at | {"content_index": number}, part.get("text", "")
            events.append(where | {"type": "response.content_part.added", "part": part | {"text": ""}})
            said = where | {"logprobs": []}
            events += [
                said | {"type": "response.output_text.delta", "delta": piece} for piece in pieces(text)
            ]
            events.append(said | {"type": "response.output_text.done", "text": text})
            events.append(where | {"type": "response.content_part.done", "part": part})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{body['status']}", "response": body})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def anthropic(body, request):
    usage = body.get("usage") or {}
    opening = body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, block in enumerate(body["content"]):
        empty, deltas = {}, []
        for field in ("text", "thinking"):
            if block["type"] == field:
                empty[field] = ""
                deltas += [{"type": f"{field}_delta", field: piece} for piece in pieces(block[field])]
        if "signature" in block:
            empty["signature"] = ""
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        if block["type"] == "tool_use":
            empty["input"] = {}
            written = ["", *pieces(json.dumps(block["input"]) if block["input"] else "")]
            deltas += [{"type": "input_json_delta", "partial_json": piece} for piece in written]
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    closing = {"delta": {"stop_reason": body["stop_reason"]}}
    closing["usage"] = {"output_tokens": usage.get("output_tokens")}
    return [*events, {"type": "message_delta"} | closing, {"type": "message_stop"}]


def google(body, request):
    if not body.get("candidates"):
        return [body]
    candidate, parts = body["candidates"][0], []
    for part in candidate.get("content", {}).get("parts", ()):
        divisible = part.get("text") and "thoughtSignature" not in part
        parts += [part | {"text": piece} for piece in pieces(part["text"])] if divisible else [part]
    so_far = {"promptTokenCount": body.get("usageMetadata", {}).get("promptTokenCount")}
    events = [
        body | {"candidates": [{"content": {"role": "model", "parts": [part]}}], "usageMetadata": so_far}
        for part in parts[:-1]
    ]
    last = {"content": {"role": "model", "parts": parts[-1:]}} if parts else {}
    return [*events, body | {"candidates": [candidate | last]}]


EVENTS = {"chat": chat, "responses": responses, "anthropic": anthropic, "google": google}
