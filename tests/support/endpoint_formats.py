"""The server's side of the four wire formats. It shares no code with the client that it tests."""

import json

from support.endpoint_script import Asked, Message, require


def words(content):
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part["text"] for part in content if part.get("type") != "thinking")


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def strict_loads(text):
    return json.loads(text, parse_constant=lambda name: require(False, f"{name} is not JSON"))


class Chat:
    prefix, path, key_header = "", "/chat/completions", "authorization"
    overflow = "This model's maximum context length is {window} tokens. However, you requested {sent} tokens."

    def error(self, status, message):
        return {"error": {"message": message, "type": "error", "code": None}}

    def read(self, body, path, headers):
        system, messages = "", []
        for item in body["messages"]:
            if item["role"] in ("system", "developer"):
                system += words(item["content"])
                continue
            message = Message(item["role"], words(item.get("content")))
            message.ids = [item["tool_call_id"]] if item["role"] == "tool" else []
            for call in item.get("tool_calls") or ():
                message.calls.append((call["function"]["name"], strict_loads(call["function"]["arguments"])))
                message.ids.append(call["id"])
                require(
                    not call["id"].startswith("signed") or item.get("reasoning_content"), "reasoning was lost"
                )
            messages.append(message)
        require(body.get("tools") != [], "tools must not be empty")
        tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", ())}
        limit = body.get("max_tokens", body.get("max_completion_tokens", 4096))
        return Asked("chat", body["model"], system, tools, messages, limit, body, headers).check()

    def write(self, asked, says, usage):
        message = {"role": "assistant", "content": says.text or None}
        if says.reasoning:
            message["reasoning_content"] = says.reasoning
        if says.calls:
            message["tool_calls"] = [
                {
                    "id": asked.call_id(says, i),
                    "type": "function",
                    "function": {"name": name, "arguments": as_text(given)},
                }
                for i, (name, given) in enumerate(says.calls)
            ]
        finish = "length" if says.cut_short else "tool_calls" if says.calls else "stop"
        cache = {"cached_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens}
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": f"{asked.model}-{says.version}",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": usage.prompt_tokens,
                "completion_tokens": usage.output_tokens,
                "total_tokens": usage.total,
                "prompt_tokens_details": cache,
                "completion_tokens_details": {"reasoning_tokens": says.thought_tokens(usage)},
            },
        }


class Responses(Chat):
    prefix, path = "openai:", "/responses"
    overflow = "Input tokens exceed the configured limit of {window} tokens. You sent {sent}."

    def read(self, body, path, headers):
        instructions, messages = body.get("instructions", ""), []
        for item, following in zip(body["input"], [*body["input"][1:], {"role": "user"}], strict=True):
            kind = item.get("type", "message")
            if kind.endswith("_output"):
                output = words(item["output"]) if "output" in item else json.dumps(item["tools"])
                messages.append(Message("tool", output, ids=[item["call_id"]]))
                continue
            if item.get("role") in ("system", "developer"):
                instructions += words(item["content"])
                continue
            if item.get("role") == "user":
                messages.append(Message("user", words(item["content"])))
                continue
            if messages[-1].role != "assistant":
                messages.append(Message("assistant"))
            if kind == "reasoning":
                require(following.get("id"), "a reasoning item came without its required following item")
                messages[-1].signature = item["encrypted_content"]
            elif kind == "function_call":
                messages[-1].calls.append((item["name"], strict_loads(item["arguments"])))
                messages[-1].ids.append(item["call_id"])
            elif kind in ("custom_tool_call", "tool_search_call"):
                messages[-1].calls.append((item.get("name", "tool_search"), {"input": item.get("input")}))
                messages[-1].ids.append(item["call_id"])
            else:
                messages[-1].text += words(item["content"])
        require(body["max_output_tokens"] >= 16, "max_output_tokens must be at least 16")
        tools = {tool.get("name", tool["type"]): tool.get("parameters") for tool in body.get("tools", ())}
        system, limit = instructions, body["max_output_tokens"]
        return (
            Asked("responses", body["model"], system, tools, messages, limit, body, headers)
            .check()
            .check_signatures()
        )

    def write(self, asked, says, usage):
        output, status = [], "incomplete" if says.cut_short else "completed"
        if says.reasoning:
            summary = [{"type": "summary_text", "text": says.reasoning}]
            secret = (
                asked.signature if "reasoning.encrypted_content" in asked.body.get("include", ()) else None
            )
            output.append(
                {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": secret}
            )
        if says.text:
            content = [{"type": "output_text", "text": says.text, "annotations": []}]
            output.append(
                {"type": "message", "id": "msg_1", "role": "assistant", "status": status, "content": content}
            )
        for i, (name, given) in enumerate(says.calls):
            call = {"type": "function_call", "id": f"fc_{i}", "call_id": asked.call_id(says, i), "name": name}
            output.append(
                call
                | {"arguments": as_text(given), "status": status if i == len(says.calls) - 1 else "completed"}
            )
        cache = {"cached_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens}
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "model": f"{asked.model}-{says.version}",
            "status": status,
            "error": None,
            "output": output,
            "incomplete_details": {"reason": "max_output_tokens"} if says.cut_short else None,
            "usage": {
                "input_tokens": usage.prompt_tokens,
                "output_tokens": usage.output_tokens,
                "total_tokens": usage.total,
                "input_tokens_details": cache,
                "output_tokens_details": {"reasoning_tokens": says.thought_tokens(usage)},
            },
        }


class Anthropic:
    prefix, path, key_header = "anthropic:", "/v1/messages", "x-api-key"
    overflow = "prompt is too long: {sent} tokens > {window} maximum"

    def error(self, status, message):
        return {"type": "error", "error": {"type": "api_error", "message": message}}

    def read(self, body, path, headers):
        require("anthropic-version" in headers, "anthropic-version is required")
        messages = [message for item in body["messages"] for message in self._messages(item)]
        tools = {tool["name"]: tool["input_schema"] for tool in body.get("tools", ())}
        system = body.get("system", [])
        marks = [0] if any("cache_control" in block for block in system) else []
        marks += [i for i, message in enumerate(messages, 1) if message.marked]
        require(len(marks) <= 4, "at most 4 blocks may have cache_control")
        if budget := body.get("thinking", {}).get("budget_tokens"):
            require(
                1024 <= budget < body["max_tokens"], "budget_tokens must be from 1024 to below max_tokens"
            )
        asked = Asked(
            "anthropic",
            body["model"],
            words(system),
            tools,
            messages,
            body["max_tokens"],
            body,
            headers,
            marks,
        )
        for i, message in enumerate(messages):
            require(
                message.signature in (None, f"sig_{asked.prefixes[i][0]}"),
                "thinking is bound to another history",
            )
        return asked.check().check_signatures(
            since=max(i for i, m in enumerate(messages) if m.role == "user")
        )

    def _messages(self, item):
        blocks = item["content"]
        if isinstance(blocks, str):
            blocks = [{"type": "text", "text": blocks}]
        require(blocks and blocks[-1]["type"] != "thinking", "a message is empty, or ends in thinking")
        require(all(b["text"].strip() for b in blocks if b["type"] == "text"), "a text block is blank")
        if item["role"] != "assistant":
            return [
                Message("tool", words(b["content"]), ids=[b["tool_use_id"]], marked="cache_control" in b)
                if b["type"] == "tool_result"
                else Message("user", b["text"], marked="cache_control" in b)
                for b in blocks
            ]
        uses = [block for block in blocks if block["type"] == "tool_use"]
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        calls = [(use["name"], use["input"]) for use in uses]
        return [Message("assistant", text, calls, [use["id"] for use in uses], blocks[0].get("signature"))]

    def write(self, asked, says, usage):
        content = (
            [{"type": "thinking", "thinking": says.reasoning, "signature": asked.signature}]
            if says.reasoning
            else []
        )
        content += [{"type": "text", "text": says.text}] if says.text else []
        broken = any(isinstance(given, str) for _, given in says.calls)
        for i, (name, given) in enumerate(says.calls):
            arguments = {} if isinstance(given, str) else given
            content.append(
                {"type": "tool_use", "id": asked.call_id(says, i), "name": name, "input": arguments}
            )
        return {
            "id": f"msg_{asked.prefixes[-1][0]}",  # Claude Code joins replies that have one id.
            "type": "message",
            "role": "assistant",
            "model": f"{asked.model}-{says.version}",
            "content": content,
            "stop_reason": "max_tokens"
            if says.cut_short or broken
            else "tool_use"
            if says.calls
            else "end_turn",
            "usage": {
                "input_tokens": usage.input_tokens,
                "cache_read_input_tokens": usage.cache_read_tokens,
                "cache_creation_input_tokens": usage.cache_write_tokens,
                "output_tokens": usage.output_tokens,
            },
        }


class Google:
    prefix, path, key_header = "google:", ":generateContent", "x-goog-api-key"
    overflow = "The input token count ({sent}) exceeds the maximum number of tokens allowed ({window})."

    def error(self, status, message):
        return {"error": {"code": status, "message": message, "status": "ERROR"}}

    def read(self, body, path, headers):
        messages = [message for item in body["contents"] for message in self._messages(item)]
        declared = [tool for group in body.get("tools", ()) for tool in group["functionDeclarations"]]
        tools = {tool["name"]: tool["parametersJsonSchema"] for tool in declared}
        model = path.rpartition("/models/")[2].removesuffix(self.path)
        system = words(body.get("systemInstruction", {}).get("parts"))
        limit = body["generationConfig"]["maxOutputTokens"]
        return (
            Asked("google", model, system, tools, messages, limit, body, headers).check().check_signatures()
        )

    def _messages(self, item):
        parts = item["parts"]
        require(parts, "parts must not be empty")
        if item["role"] == "user":
            return [
                Message("tool", result["response"]["output"], ids=[result["id"]])
                if (result := part.get("functionResponse"))
                else Message("user", part["text"])
                for part in parts
            ]
        calling = [part for part in parts if "functionCall" in part]
        message = Message(
            "assistant", "".join(part.get("text", "") for part in parts if not part.get("thought"))
        )
        message.calls = [(part["functionCall"]["name"], part["functionCall"]["args"]) for part in calling]
        message.ids = [part["functionCall"]["id"] for part in calling]
        message.signature = calling[0]["thoughtSignature"] if calling else None
        return [message]

    def write(self, asked, says, usage):
        parts = [{"text": says.text}] if says.text else []
        for i, (name, given) in enumerate(says.calls):
            parts.append({"functionCall": {"id": asked.call_id(says, i), "name": name, "args": given}})
        if says.reasoning and parts:
            parts[-len(says.calls) or -1]["thoughtSignature"] = asked.signature
        parts = [{"text": says.reasoning, "thought": True}, *parts] if says.reasoning else parts
        candidate = {
            "content": {"role": "model", "parts": parts},
            "finishReason": "MAX_TOKENS" if says.cut_short else "STOP",
        }
        if broken := [given for _, given in says.calls if isinstance(given, str)]:
            candidate = {
                "finishReason": "MALFORMED_FUNCTION_CALL",
                "finishMessage": f"Malformed function call: {broken[0]}",
            }
        return {
            "candidates": [candidate],
            "modelVersion": f"{asked.model}-{says.version}",
            "usageMetadata": {
                "promptTokenCount": usage.prompt_tokens,
                "cachedContentTokenCount": usage.cache_read_tokens,
                "candidatesTokenCount": usage.output_tokens - says.thought_tokens(usage),
                "thoughtsTokenCount": says.thought_tokens(usage),
                "totalTokenCount": usage.total,
            },
        }


FORMATS = {"chat": Chat(), "responses": Responses(), "anthropic": Anthropic(), "google": Google()}
