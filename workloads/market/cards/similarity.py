"""How alike two tasks read: the cosine of their words, with rare words counting most (TF-IDF)."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from markethall.workloads.market.tasks.protocol import Task

_WORD = re.compile(r"[^\W\d_]{3,}")
_DIGITS_KEPT = 9


class Similarity:
    """Reads statements alone, never outcomes."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        self._tasks = sorted(tasks, key=lambda task: task.id)
        self._position = {task.id: i for i, task in enumerate(self._tasks)}
        self._rows: dict[str, NDArray[np.float64]] = {}

    def between(self, task: str, other: str) -> float:
        """From 0 to 1, and 0 for a task whose statement is not known."""
        if task not in self._position or other not in self._position:
            return 0.0
        if task not in self._rows:
            self._rows[task] = self._row(task)
        return float(self._rows[task][self._position[other]])

    def _row(self, task: str) -> NDArray[np.float64]:
        """Rounded, so that no machine's arithmetic breaks a tie in its own way and changes a card."""
        row = np.zeros(len(self._tasks))
        for word, weight in self._vectors[self._position[task]].items():
            holders, weights = self._postings[word]
            row[holders] += weight * weights
        return row.round(_DIGITS_KEPT)

    @cached_property
    def _vectors(self) -> list[dict[str, float]]:
        counts = [Counter(_WORD.findall(task.statement.casefold())) for task in self._tasks]
        spread = Counter(word for count in counts for word in count)
        vectors = []
        for count in counts:
            weights = {
                word: (1 + math.log(times)) * math.log((1 + len(counts)) / spread[word])
                for word, times in count.items()
            }
            length = math.hypot(*weights.values())
            vectors.append({word: weight / length for word, weight in weights.items()})
        return vectors

    @cached_property
    def _postings(self) -> dict[str, tuple[NDArray[np.intp], NDArray[np.float64]]]:
        holders: dict[str, list[int]] = {}
        for i, vector in enumerate(self._vectors):
            for word in vector:
                holders.setdefault(word, []).append(i)
        return {
            word: (np.array(found), np.array([self._vectors[i][word] for i in found]))
            for word, found in holders.items()
        }
