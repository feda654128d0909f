"""Turns a conversation into the bytes of each request, at a cost that hardly grows with its length."""

import itertools
from collections.abc import Sequence

from markethall.workloads.models.cleaning import compact
from markethall.workloads.models.formats.base import Format
from markethall.workloads.models.json_values import Json, merged
from markethall.workloads.models.messages import Message, Reply, Request


class Encoder:
    """Builds the bodies of one conversation's requests, and encodes each message only once."""

    def __init__(self, api_format: Format) -> None:
        self._format = api_format
        self._fixed: tuple[bytes, list[bytes]] | None = None
        self._encoded: Sequence[Message] = ()
        self._groups: list[list[Message]] = []
        self._chunks: list[bytes] = []

    def body(self, request: Request, *, stream: bool = False) -> bytes:
        """Return the request as the bytes of its JSON."""
        api_format = self._format
        if self._fixed is None:
            preamble = [_inner(items) for items in [api_format.preamble(request)] if items]
            self._fixed = _inner(api_format.fixed(request)), preamble
        self._extend(request.messages)
        chunks = self._chunks.copy()
        for index in api_format.cache_marks(request, len(chunks)):
            chunks[index] = _inner(api_format.marked(self._items(self._groups[index])))
        fixed, preamble = self._fixed
        ours = api_format.settings(request) | (api_format.stream_settings() if stream else {})
        settings = _inner(merged(ours, api_format.agent.extra or {}))
        head = b",".join(filter(None, [settings, fixed, f'"{api_format.history_field}":['.encode()]))
        # The history is most of the body, so it is copied only once.
        items = preamble + chunks
        items[0] = b"{" + head + items[0]
        items[-1] += b"]}"
        return b",".join(items)

    def _extend(self, messages: Sequence[Message]) -> None:
        """A group is a reply, or all that the model is told between two replies."""
        new = messages[len(self._encoded) :]
        if messages[: len(self._encoded)] != self._encoded or (new and not isinstance(new[0], Reply)):
            new, self._groups, self._chunks = messages, [], []
        for _, members in itertools.groupby(new, lambda message: isinstance(message, Reply)):
            self._groups.append(list(members))
            self._chunks.append(_inner(self._items(self._groups[-1])))
        self._encoded = messages

    def _items(self, group: Sequence[Message]) -> list[Json]:
        if isinstance(group[0], Reply):
            return self._format.encode_assistant(group[0])
        return self._format.encode_user([message for message in group if not isinstance(message, Reply)])


def _inner(value: Json | list[Json]) -> bytes:
    """JSON without its outer brackets."""
    return compact(value)[1:-1].encode(errors="replace")
