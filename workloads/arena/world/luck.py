"""Randomness keyed by seed, purpose, entity and day: no action shifts later luck, and nothing re-rolls."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

Key = str | int


class Luck:
    """The source of every random draw. The same key always gives the same draw."""

    def __init__(self, seed: int, world_key: str = "") -> None:
        self._seed = seed
        self._secret = blake2b(world_key.encode()).digest() if world_key else b""

    def _bits(self, key: tuple[Key, ...]) -> int:
        text = "/".join(map(str, (self._seed, *key)))
        return int.from_bytes(blake2b(text.encode(), digest_size=8, key=self._secret).digest())

    def stream(self, *key: Key) -> np.random.Generator:
        """For whole arrays."""
        return np.random.Generator(np.random.PCG64(self._bits(key)))

    def chance(self, *key: Key) -> float:
        """Uniform on [0, 1)."""
        return (self._bits(key) >> 11) / (1 << 53)

    def between(self, bounds: tuple[float, float], *key: Key) -> float:
        return bounds[0] + (bounds[1] - bounds[0]) * self.chance(*key)

    def whole(self, bounds: tuple[int, int], *key: Key) -> int:
        """Both bounds can come up."""
        return bounds[0] + self._bits(key) % (bounds[1] - bounds[0] + 1)

    def pick(self, weights: Sequence[float], *key: Key) -> int:
        """An index, with chances in proportion to the weights."""
        left = self.chance(*key) * sum(weights)
        for index, weight in enumerate(weights):
            left -= weight
            if left < 0:
                return index
        return len(weights) - 1
