"""Groups of trials that wait for each other as they run, and so are started, funded and scored as one."""

import heapq
import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from markethall.cluster.coordinator.queues import Lineup, TrialQueue, lineup_of
from markethall.results.records import Trial

HELD = "held"
"""The stop reason of a trial that stays pending because another member of its group had a fault."""


def by_group(trials: Iterable[Trial]) -> Iterator[list[Trial]]:
    """Yield each trial that has no group alone, and then the members of each group together."""
    groups: defaultdict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.group:
            groups[trial.group].append(trial)
        else:
            yield [trial]
    yield from groups.values()


@dataclass(frozen=True, eq=False)
class WaitingGroup:
    """A group that has yet to start. Each member also counts as waiting in its agent's queue."""

    place: int
    """The group with the lowest place starts first."""
    trials: Sequence[Trial]
    queues: Sequence[TrialQueue]
    """The queue of each trial."""

    @property
    def is_retry(self) -> bool:
        return self.trials[0].id in self.queues[0].retrying


class WaitingGroups:
    """The waiting groups, in one line for each lineup, so that an agent in trouble holds up no other."""

    def __init__(self) -> None:
        self._lines: dict[Lineup, deque[WaitingGroup]] = {}
        self._places = itertools.count(1)

    def add(self, trials: Sequence[Trial], queues: Sequence[TrialQueue], *, first: bool) -> None:
        """Put a group behind all the others, or with `first` ahead of them."""
        line = self._lines.setdefault(lineup_of(trials), deque())
        if first:
            line.appendleft(WaitingGroup(-next(self._places), trials, queues))
        else:
            line.append(WaitingGroup(next(self._places), trials, queues))

    def heads(self) -> list[WaitingGroup]:
        """Return the first group of each line."""
        return [line[0] for line in self._lines.values()]

    def __iter__(self) -> Iterator[WaitingGroup]:
        return itertools.chain.from_iterable(self._lines.values())

    def serve(self, start: Callable[[WaitingGroup], bool]) -> None:
        """Offer the groups to `start` in order of place. A line stops at the first that it turns down."""
        heads = sorted((line[0].place, lineup) for lineup, line in self._lines.items())
        while heads:
            _, lineup = heapq.heappop(heads)
            line = self._lines[lineup]
            if not start(line[0]):
                continue
            line.popleft()
            if line:
                heapq.heappush(heads, (line[0].place, lineup))
            else:
                del self._lines[lineup]
