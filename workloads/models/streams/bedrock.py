"""Amazon's binary framing of a stream, turned into the server-sent events that it wraps.

A frame is its own length and its headers' length, a checksum of those, the headers, the payload, and a
checksum of all. The numbers take four bytes each. We read it here, so an API key needs no library.
"""

import base64
import json
import re
import struct
import zlib

from markethall.workloads.models.json_values import as_dict
from markethall.workloads.models.streams.base import BrokenStreamError

CONTENT_TYPE = "application/vnd.amazon.eventstream"

_PRELUDE = struct.Struct(">III")
_EXCEPTION = re.compile(rb"[a-zA-Z]+Exception")


class AmazonFrames:
    """Takes a stream's bytes as they arrive, split anywhere."""

    def __init__(self) -> None:
        self._waiting = bytearray()

    def events(self, chunk: bytes) -> bytes:
        """Return the events of all the frames that these bytes complete.

        Raises:
            BrokenStreamError: A frame is damaged.
        """
        self._waiting += chunk
        events = []
        while len(self._waiting) >= _PRELUDE.size:
            length, headers_length, checksum = _PRELUDE.unpack_from(self._waiting)
            if checksum != zlib.crc32(self._waiting[:8]) or length < _PRELUDE.size + headers_length + 4:
                raise BrokenStreamError("a frame of the stream is damaged")
            if len(self._waiting) < length:
                break
            frame = bytes(self._waiting[:length])
            del self._waiting[:length]
            if int.from_bytes(frame[-4:]) != zlib.crc32(frame[:-4]):
                raise BrokenStreamError("a frame of the stream is damaged")
            payload_start = _PRELUDE.size + headers_length
            events.append(_event(frame[_PRELUDE.size : payload_start], frame[payload_start:-4]))
        return b"".join(events)


def _event(headers: bytes, payload: bytes) -> bytes:
    try:
        wrapped = as_dict(json.loads(payload))
        if "bytes" in wrapped:
            event = as_dict(json.loads(base64.b64decode(wrapped["bytes"])))
        else:
            kind = b"".join(_EXCEPTION.findall(headers)).decode()
            event = {"type": "error", "error": {"type": kind, "message": wrapped.get("message")}}
    except (ValueError, TypeError, RecursionError):
        raise BrokenStreamError("a frame of the stream holds no event") from None
    return f"event: {event.get('type')}\ndata: {json.dumps(event)}\n\n".encode(errors="replace")
