"""The run's structured log: one JSON object a line, appended across resumes."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

FILE_NAME = "events.jsonl"
_MOST_WARNINGS_KEPT = 20


class EventLog:
    """Writes `events.jsonl`, and passes messages on to whoever watches the run."""

    def __init__(self, folder: Path, on_message: Callable[[str], None]) -> None:
        self.warnings: list[str] = []
        self._file = (folder / FILE_NAME).open("a", encoding="utf-8")
        self._on_message = on_message

    def log(self, event: str, *, level: str = "info", **facts: object) -> None:
        """Write one event."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        with suppress(OSError):  # on a full disk it is the store that stops the run
            self._file.write(json.dumps({"time": now, "level": level, "event": event, **facts}) + "\n")

    def warn(self, event: str, message: str, **facts: object) -> None:
        """Log a warning, show it the first time, and keep it for the run's health."""
        self.log(event, level="warning", message=message, **facts)
        if message not in self.warnings:
            self.warnings = [*self.warnings, message][-_MOST_WARNINGS_KEPT:]
            self._on_message(message)

    def tell(self, event: str, message: str, *, level: str = "info", **facts: object) -> None:
        """Log and show news that is soon out of date, and so is not kept."""
        self.log(event, level=level, message=message, **facts)
        self._on_message(message)

    def flush(self) -> None:
        """Make the events so far visible to readers of the file."""
        with suppress(OSError):
            self._file.flush()

    def close(self) -> None:
        """Close the file."""
        with suppress(OSError):
            self._file.close()
