"""The stream of Google's Gemini API."""

from markethall.workloads.models.json_values import Json, as_dict, as_dicts
from markethall.workloads.models.streams.base import Stream, append_text


class GoogleStream(Stream):
    """Each event is a response with the next parts and the usage so far. A finish reason ends it."""

    def __init__(self) -> None:
        super().__init__()
        self._head: Json = {}
        self._candidate: Json = {}
        self._parts: list[Json] = []

    def _add(self, event: Json) -> None:
        self._head |= event
        candidate = next(iter(as_dicts(event.get("candidates"))), {})
        self._candidate |= candidate
        for part in as_dicts(as_dict(candidate.get("content")).get("parts")):
            self._generating = True
            last = self._parts[-1] if self._parts else {}
            if _is_plain(last) and _is_plain(part) and last.get("thought") == part.get("thought"):
                append_text(last, "text", part["text"])
            elif part != {"text": ""}:
                self._parts.append(part)

    def _whole(self) -> Json | None:
        if not self._candidate.get("finishReason"):
            return self._head if as_dict(self._head.get("promptFeedback")).get("blockReason") else None
        content = {"content": {"role": "model", "parts": self._parts}} if self._parts else {}
        return self._head | {"candidates": [self._candidate | content]}


def _is_plain(part: Json) -> bool:
    """Say whether a part is text with no signature. Google forbids joining a signed part to another."""
    return "text" in part and part.keys() <= {"text", "thought"}
