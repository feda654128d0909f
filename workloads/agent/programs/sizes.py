"""The most tokens that a program's request can hold.

No token is shorter than a byte, but a bound of one token for each byte is about four times too high, and
would stop a program well short of its cap. So what an earlier request also held is counted as the endpoint
counted it then, as in our own loop, and only the rest by its bytes.
"""

import re
from collections import Counter, deque
from dataclasses import dataclass

from markethall.results.records import Usage
from markethall.workloads.models import constants
from markethall.workloads.models.cleaning import compact
from markethall.workloads.models.json_values import Json

MEDIA_TOKENS = 8000
"""Added for each picture or file, since a few bytes can hold a large picture."""
_REMEMBERED = 16
_CACHE_MARK = re.compile(rb',?"cache_control":\{[^{}]*\}')
"""A program moves these from one request to the next, and they are no part of the prompt."""


@dataclass(frozen=True)
class Shape:
    """A request as the pieces that a later one may repeat: each message, tool and setting."""

    pieces: Counter[tuple[int, int]]
    """The hash and the bytes of each."""
    media: int

    @property
    def bytes(self) -> int:
        return _bytes(self.pieces)

    @classmethod
    def of(cls, body: Json, media: int) -> "Shape":
        lists = (value if isinstance(value, list) else [value] for value in body.values())
        texts = (compact(piece).encode(errors="replace") for pieces in lists for piece in pieces)
        plain = (_CACHE_MARK.sub(b"", text) if b'"cache_control"' in text else text for text in texts)
        return cls(Counter((hash(text), len(text)) for text in plain), media)


class PromptSizes:
    """Remembers what the endpoint counted in a trial's latest requests."""

    def __init__(self) -> None:
        self._counted: deque[tuple[Shape, int]] = deque(maxlen=_REMEMBERED)

    def bound(self, shape: Shape) -> int:
        """Return no fewer tokens than the endpoint will count."""
        overhead = constants.REQUEST_OVERHEAD_TOKENS + constants.TOOLS_OVERHEAD_TOKENS
        bounds = [overhead + _most_tokens(shape.pieces) + shape.media * MEDIA_TOKENS]
        for earlier, tokens in self._counted:
            # Only a request that carries on from the earlier one is sure to hold its pictures.
            new_media = shape.media if earlier.pieces - shape.pieces else shape.media - earlier.media
            bounds.append(
                overhead + tokens + _most_tokens(shape.pieces - earlier.pieces) + new_media * MEDIA_TOKENS
            )
        return min(bounds)

    def observe(self, shape: Shape, usage: Usage | None) -> None:
        """Take in a call's usage. Its output counts too, since hidden reasoning may be input next time."""
        # A count that is too low to be true, as from a server that cuts its input, bounds nothing.
        if usage and usage.prompt_tokens * constants.MOST_BYTES_PER_TOKEN >= shape.bytes:
            self._counted.append((shape, usage.total))


def _bytes(pieces: Counter[tuple[int, int]]) -> int:
    return sum(size * count for (_, size), count in pieces.items())


def _most_tokens(pieces: Counter[tuple[int, int]]) -> int:
    return _bytes(pieces) + pieces.total() * constants.ITEM_OVERHEAD_TOKENS
