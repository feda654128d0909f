"""The run's structured log: one JSON object a line, appended across resumes."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

FILE_NAME = "events.jsonl"
_MOST_WARNINGS_KEPT = 20


class EventLog:
    def __init__(self, folder: Path, on_message: Callable[[str], None]) -> None:
        self.warnings: list[str] = []
        self._file = (folder / FILE_NAME).open("a", encoding="utf-8")
        self._on_message = on_message

    def log(self, event: str, *, level: str = "info", **facts: object) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        with suppress(OSError):  # on a full disk it is the store that stops the run
            self._file.write(json.dumps({"time": now, "level": level, "event": event, **facts}) + "\n")

    def warn(self, event: str, message: str, **facts: object) -> None:
        """Log it, and tell whoever is watching."""
        self.log(event, level="warning", message=message, **facts)
        if message not in self.warnings:
            self.warnings = [*self.warnings, message][-_MOST_WARNINGS_KEPT:]
            self._on_message(message)

    def tell(self, event: str, message: str, **facts: object) -> None:
        """The same for news that is soon out of date."""
        self.log(event, level="info", message=message, **facts)
        self._on_message(message)

    def flush(self) -> None:
        with suppress(OSError):
            self._file.flush()

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()
