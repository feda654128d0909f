"""The calls that wait for money or for a rate limit, in the order in which they are served."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

from markethall.cluster.coordinator.queues import Lease, Lineup
from markethall.cluster.workers.protocol import Reserve

_Line = TypeVar("_Line", str, Lineup)


class WaitingCalls:
    """One agent's waiting calls. They share a limiter and a budget, so only the first is ever looked at."""

    def __init__(self) -> None:
        self.requests: dict[Lease, deque[Reserve]] = {}
        self._heap: list[int] = []
        self._in_heap: dict[int, Lease] = {}

    def add(self, lease: Lease, request: Reserve) -> None:
        """Queue a request behind the lease's earlier ones."""
        self.requests.setdefault(lease, deque()).append(request)
        self.line_up(lease)

    def line_up(self, lease: Lease) -> None:
        """Give a lease its place, which it loses while it is not funded."""
        if lease in self.requests and lease.number not in self._in_heap:
            self._in_heap[lease.number] = lease
            heapq.heappush(self._heap, lease.number)

    def first(self) -> Lease | None:
        """Return the oldest funded lease that waits."""
        while self._heap:
            lease = self._in_heap[self._heap[0]]
            if lease.funded and lease in self.requests:
                return lease
            del self._in_heap[heapq.heappop(self._heap)]
        return None

    def take(self, lease: Lease) -> Reserve:
        """Remove the lease's first request."""
        request = self.requests[lease].popleft()
        if not self.requests[lease]:
            del self.requests[lease]
        return request


def serve_oldest_first(
    lines: Iterable[_Line], first: Callable[[_Line], Lease | None], serve: Callable[[Lease], bool]
) -> list[Lease]:
    """Serve several lines together, oldest lease first, and return the leases that were served.

    `first` gives the head of a line. A line stops at the first lease for which `serve` is false.
    """
    served = []
    heads = sorted((lease.number, line) for line in lines if (lease := first(line)))
    while heads:
        _, line = heapq.heappop(heads)
        if (lease := first(line)) and serve(lease):
            served.append(lease)
            if following := first(line):
                heapq.heappush(heads, (following.number, line))
    return served
