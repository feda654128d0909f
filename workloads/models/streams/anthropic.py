"""The stream of Anthropic's Messages format."""

import json
from contextlib import suppress

from markethall.workloads.models.json_values import Json, as_count, as_dict, as_dicts, without_none
from markethall.workloads.models.streams.base import Stream, append_text


class AnthropicStream(Stream):
    """The message opens with the input's usage, grows block by block, and closes with the output's."""

    def __init__(self) -> None:
        super().__init__()
        self._message: Json = {}
        self._blocks: dict[int | None, Json] = {}
        self._stopped = False

    def _add(self, event: Json) -> None:
        index = as_count(event.get("index"))
        match event.get("type"):
            case "message_start":
                self._message = as_dict(event.get("message"))
                # The opening's count of output is a placeholder, and must never be billed as the real one.
                self._message["usage"] = as_dict(self._message.get("usage")) | {"output_tokens": None}
            case "content_block_start":
                self._generating = True
                self._blocks[index] = as_dict(event.get("content_block"))
            case "content_block_delta" if index in self._blocks:
                _extend(self._blocks[index], as_dict(event.get("delta")))
            case "content_block_delta":
                self._damaged = True
            case "message_delta":
                self._message |= as_dict(event.get("delta"))
                # Its counts are totals so far. Some gateways repeat those of the input as zeros.
                counts = without_none(as_dict(event.get("usage")))
                if not counts.get("input_tokens"):
                    counts = {name: count for name, count in counts.items() if count or "input" not in name}
                self._message["usage"] = as_dict(self._message.get("usage")) | counts
            case "message_stop":
                self._stopped = True

    def _whole(self) -> Json | None:
        if not self._stopped or not self._message.get("stop_reason"):
            return None
        return self._message | {"content": [_closed(block) for block in self._blocks.values()]}


def _extend(block: Json, delta: Json) -> None:
    for field, value in delta.items():
        if field == "citation":
            block["citations"] = [*as_dicts(block.get("citations")), value]
        elif field != "type":
            append_text(block, field, value)


def _closed(block: Json) -> Json:
    """Give a tool call its input. Arguments that were cut short stay as the text that arrived."""
    if written := block.pop("partial_json", None):
        block["input"] = written
        with suppress(ValueError, TypeError, RecursionError):
            block["input"] = json.loads(written)
    return block
