"""All that an agent's requests need and that must never be stored: its key, headers and credentials."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

_PACKED = "\n"
"""It starts secrets that are more than a key. No key can hold it."""


@dataclass(frozen=True, repr=False)
class Secrets:
    """One agent's secrets. The coordinator reads them, and they reach each trial packed as its `api_key`."""

    key: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    """The values of `headers_env`, by header."""
    credentials: Mapping[str, str] = field(default_factory=dict)
    """What a cloud's library signs in with, by the library's name for each part."""

    def packed(self) -> str | None:
        """Return them as one text. A key with nothing beside it is just itself."""
        if not self.headers and not self.credentials:
            return self.key
        return _PACKED + json.dumps([self.key, dict(self.headers), dict(self.credentials)])

    @classmethod
    def unpack(cls, packed: str | None) -> Self:
        return cls(*json.loads(packed)) if packed and packed.startswith(_PACKED) else cls(packed)

    def texts(self) -> list[str]:
        """Return each text to scrub. A header such as `Bearer KEY` may be echoed without its first word."""
        last_words = [value.split()[-1] for value in self.headers.values()]
        hidden = [value for name, value in self.credentials.items() if _is_secret(name)]
        return [*filter(None, [self.key]), *self.headers.values(), *last_words, *hidden]


def _is_secret(name: str) -> bool:
    return name.lower().endswith(("key", "key_id", "secret", "token"))
