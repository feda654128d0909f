"""The stream of the Chat Completions format."""

from markethall.workloads.models.json_values import Json, as_dict, as_dicts, as_text, without_none
from markethall.workloads.models.streams.base import Stream, append_text


class ChatStream(Stream):
    """Each chunk adds to the message. A finish reason ends it, and usage follows."""

    def __init__(self) -> None:
        super().__init__()
        self._head: Json = {}
        self._choice: Json = {}
        self._message: Json = {"role": "assistant", "content": None}
        self._parts: list[Json] = []
        self._details: list[Json] = []
        self._calls: list[Json] = []
        self._call_at: dict[int | None, Json] = {}

    def _add(self, event: Json) -> None:
        choice = next(iter(as_dicts(event.get("choices"))), {})
        # Groq and Moonshot keep the usage in places of their own.
        usage = event.get("usage") or as_dict(event.get("x_groq")).get("usage") or choice.get("usage")
        if usage:
            self._head["usage"] = usage
        for field in ("id", "created", "model"):
            if event.get(field):  # Azure opens with a chunk in which these are empty.
                self._head[field] = event[field]
        for field in ("finish_reason", "error"):
            if choice.get(field):
                self._choice[field] = choice[field]
        for field, value in as_dict(choice.get("delta")).items():
            if field != "role" and value is not None:
                self._generating = self._generating or bool(value)
                self._add_field(field, value)

    def _add_field(self, field: str, value: object) -> None:
        if field == "tool_calls":
            for piece in as_dicts(value):
                self._add_call(piece)
        elif field == "function_call":
            self._message[field] = as_dict(self._message.get(field))
            _add_function(self._message[field], as_dict(value))
        elif field == "reasoning_details":
            for piece in as_dicts(value):
                self._add_detail(piece)
        elif field == "content" and isinstance(value, list):
            self._close_text()
            for part in as_dicts(value):
                self._add_part(part)
        elif isinstance(value, str):
            append_text(self._message, field, value)
        elif value:
            self._message[field] = value

    def _add_call(self, piece: Json) -> None:
        """Some servers give every call the same index, or none. A new id then begins the next call."""
        index = piece["index"] if isinstance(piece.get("index"), int) else None
        call, function = self._call_at.get(index), as_dict(piece.get("function"))
        if call is None or _begins_another(call, piece):
            call = self._call_at[index] = {"id": piece.get("id"), "type": "function", "function": {}}
            self._calls.append(call)
        call["id"] = call["id"] or piece.get("id")
        call |= without_none({"extra_content": piece.get("extra_content")})
        _add_function(call["function"], function)

    def _add_detail(self, piece: Json) -> None:
        """OpenRouter streams a block of reasoning in pieces, with its signature in the last one."""
        last = self._details[-1] if self._details else {}
        same = all(last.get(field) == piece.get(field) for field in ("type", "index"))
        if not last or not same or "data" in piece or last.get("signature"):
            self._details.append(dict(piece))
            return
        for field, value in piece.items():
            if field in ("text", "summary"):
                append_text(last, field, value)
            elif value:
                last[field] = value

    def _add_part(self, part: Json) -> None:
        """Mistral streams its reasoning as parts of the content, and the answer after it as plain text."""
        last = self._parts[-1] if self._parts else {}
        if part.get("type") == last.get("type") == "thinking":
            thoughts = [*as_dicts(last.get("thinking")), *as_dicts(part.get("thinking"))]
            joined = "".join(as_text(thought.get("text")) for thought in thoughts)
            last |= without_none(part) | {"thinking": [{"type": "text", "text": joined}]}
        else:
            self._parts.append(dict(part))

    def _close_text(self) -> None:
        if self._message["content"]:
            self._parts.append({"type": "text", "text": self._message["content"]})
        self._message["content"] = None

    def _whole(self) -> Json | None:
        # `[DONE]` proves nothing: a proxy also sends it when the stream behind it has broken.
        if not self._choice:
            return None
        if self._parts:
            self._close_text()
        lists = {"content": self._parts, "tool_calls": self._calls, "reasoning_details": self._details}
        message = self._message | {field: items for field, items in lists.items() if items}
        message["content"] = message["content"] or None
        choice = {"index": 0, "message": message} | self._choice
        return self._head | {"object": "chat.completion", "choices": [choice]}


def _begins_another(call: Json, piece: Json) -> bool:
    """Say whether a piece that came under this call's index is the start of the next call."""
    function = as_dict(piece.get("function"))
    if not function.get("name") or not call["function"].get("name"):
        return False
    if piece.get("id") and call["id"] and piece["id"] != call["id"]:
        return True
    so_far, more = as_text(call["function"].get("arguments")), as_text(function.get("arguments"))
    return not isinstance(piece.get("index"), int) and so_far.endswith("}") and more.startswith("{")


def _add_function(function: Json, piece: Json) -> None:
    if piece.get("name") != function.get("name"):  # Some servers repeat the name in every piece.
        append_text(function, "name", piece.get("name"))
    if isinstance(piece.get("arguments"), dict):
        function["arguments"] = piece["arguments"]
    elif piece.get("arguments") or "arguments" not in function:
        append_text(function, "arguments", piece.get("arguments"))
