"""The stream of OpenAI's Responses format."""

from markethall.workloads.models.json_values import Json, as_dict
from markethall.workloads.models.streams.base import BrokenStreamError, Stream


class ResponsesStream(Stream):
    """The last event holds the whole response, so the pieces before it need not be joined."""

    def __init__(self) -> None:
        super().__init__()
        self._items: list[Json] = []
        self._response: Json | None = None

    def _add(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_item.added":
                self._generating = True
            case "response.output_item.done":
                self._items.append(as_dict(event.get("item")))
            case "response.completed" | "response.incomplete" | "response.failed":
                self._response = as_dict(event.get("response"))
                self._failure = None  # A failed response repeats the error, with any usage.

    def _whole(self) -> Json | None:
        if self._response is None:
            return None
        if self._generating and self._response.get("error") and not self._response.get("usage"):
            raise BrokenStreamError(f"the stream gave way to an error: {self._response['error']}")
        # Some gateways leave the output out of the last event.
        return self._response | {"output": self._response.get("output") or self._items}
