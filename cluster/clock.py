"""The coordinator's source of time, which tests replace with a simulated one."""

from typing import Protocol


class Clock(Protocol):
    """Two readings of the time, in seconds. The `time` module is the real clock."""

    def monotonic(self) -> float:
        """Return a reading that never goes back, for waits and deadlines."""

    def time(self) -> float:
        """Return the seconds since the epoch, for times that are shown or stored."""
