"""Signals to stop are counted, not raised, so that they never land in the middle of a commit."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupts:
    """The number of times that the run has been asked to stop, by Ctrl-C, SIGTERM or a closed terminal."""

    def __init__(self) -> None:
        self.count = 0

    @contextmanager
    def counted(self) -> Iterator[None]:
        """Count the signals within this block. Only the main thread can, so elsewhere it does nothing."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        handlers = {signal.SIGINT: self._count, signal.SIGTERM: self._count}
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup, the run is meant to go on.
            handlers[signal.SIGHUP] = self._hang_up
        before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _count(self, *_: object) -> None:
        self.count += 1

    def _hang_up(self, *_: object) -> None:
        """A closing terminal and its shell may each send this, and that is no order to stop at once."""
        self.count = max(self.count, 1)
