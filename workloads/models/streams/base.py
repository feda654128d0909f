"""Server-sent events, and what the four formats' streams share."""

import codecs
import json
from abc import ABC, abstractmethod

from markethall.workloads.models.faults import read_fault
from markethall.workloads.models.json_values import Json


class BrokenStreamError(Exception):
    """A stream stopped before its reply was whole. The provider may have billed what it had generated."""


class Stream(ABC):
    """One streamed reply. It takes the bytes as they arrive, split anywhere."""

    def __init__(self) -> None:
        self._unended_line = bytearray()
        self._after_return = False
        self._data: list[bytes] = []
        self._damaged = False
        self._failure: Json | None = None
        self._generating = False
        """Output has arrived, so an error from here on does not mean that the call was free."""

    def feed(self, chunk: bytes) -> None:
        """Take in the next bytes of the response's body. Never raises."""
        if not chunk:
            return
        if self._after_return:  # The chunks were split inside a line's ending.
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        for piece in chunk.splitlines(keepends=True):
            self._unended_line += piece
            if piece.endswith((b"\n", b"\r")):
                self._end_line()

    def body(self) -> Json:
        """Return the whole body, once the response has ended.

        An error is returned as the body if it came before any output, or reports the model's own bad call.

        Raises:
            BrokenStreamError: The reply has no end, lost an event, or gave way to an error.
        """
        self._end_line()
        self._end_event()
        if self._failure is not None:
            said = json.dumps(self._failure)
            if self._generating and read_fault(500, said).means != "malformed_call":
                raise BrokenStreamError(f"the stream gave way to an error: {said}")
            return self._failure
        if self._damaged:
            raise BrokenStreamError("the stream held an event that is not a JSON object")
        whole = self._whole()
        if whole is None:
            raise BrokenStreamError("the stream ended before its reply did")
        return whole

    def take(self, data: bytes) -> None:
        """Take in the data of one event, for a stream that is framed in some other way."""
        if data.strip() in (b"", b"[DONE]"):
            return
        try:
            event = json.loads(data.decode(errors="replace"))
        except (ValueError, RecursionError):
            event = None
        if not isinstance(event, dict):
            self._damaged = True
        elif event.get("error"):
            self._failure = self._failure or {"error": event["error"]}
        elif event.get("type") == "error" or event.get("object") == "error":
            self._failure = self._failure or {"error": event}
        else:
            self._add(event)

    def _end_line(self) -> None:
        line = bytes(self._unended_line).removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")
        self._unended_line.clear()
        field, _, value = line.partition(b":")
        if field == b"data":
            self._data.append(value)
        elif field == b"error":  # Older versions of llama.cpp report a failure in a field of their own.
            self._data.append(b'{"error":' + value + b"}")
        elif not line:
            self._end_event()

    def _end_event(self) -> None:
        self.take(b"\n".join(self._data))
        self._data.clear()

    @abstractmethod
    def _add(self, event: Json) -> None:
        """Take in an event that is not an error. It may have any shape."""

    @abstractmethod
    def _whole(self) -> Json | None:
        """Return the body, or None when no event has said that the reply is at its end."""


def append_text(target: Json, field: str, more: object) -> None:
    """Add a piece of text to a field that is being put together. Anything but text is passed over."""
    if isinstance(more, str):
        so_far = target.pop(field, None)
        so_far = so_far if isinstance(so_far, str) else ""
        so_far += more  # With no other reference to it, the string grows in place.
        target[field] = so_far
