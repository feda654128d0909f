"""Tell apart the ways in which an endpoint says no, since each calls for something else."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from markethall.results.records import RefusalKind
from markethall.workloads.models import constants
from markethall.workloads.models.dialects import ErrorMeaning, dialects

_RETRY_DELAY = re.compile(r'"retryDelay"\s*:\s*"(\d{1,9}(?:\.\d+)?)s"')
_MAY_BE_OVERFLOW = (400, 413, 422, 500)
_WORTH_ANOTHER_TRY = (408, 409, 413, 424, 425)
"""A 413 is a proxy's limit on bytes, and says nothing of the model or of the agent's settings."""

TIMED_OUT_UPSTREAM = (504, 524)
"""A gateway gave up waiting: the model behind it may have finished, and billed."""


@dataclass(frozen=True)
class Fault:
    """What an endpoint's error means."""

    means: ErrorMeaning
    window: int | None = None
    """The context window that an overflow states."""

    @property
    def refusal(self) -> RefusalKind:
        """Whether the cluster waits, pauses the agent, tries again or gives up."""
        match self.means:
            case "blocked" | "overflow" | "malformed_call":
                return "bad_request"
            case "no_stream" | "user_after_tool":
                return "unavailable"
            case kind:
                return kind


def status_of(code: object) -> int:
    """Return the HTTP status meant by the code of an error that came in a body with status 200."""
    if isinstance(code, int):
        return code
    if isinstance(code, str) and re.fullmatch(r"[45][0-9][0-9]", code):  # Azure writes it as text.
        return int(code)
    return 429 if code == "rate_limit_exceeded" else 500


def read_fault(status: int, body: str, *, asks_to_wait: bool = False) -> Fault:
    """Say what an error means: by the table of dialects, or else by its status."""
    for row in dialects().errors:
        statuses = _MAY_BE_OVERFLOW if row.means == "overflow" else row.statuses
        if (not statuses or status in statuses) and (found := row.says.search(body)):
            window = (found.groupdict().get("window") or "").replace(",", "")[:12]
            return Fault(row.means, int(window or 0) or None)
    if status == 402:
        return Fault("no_quota")
    if status in (401, 403):
        return Fault("unauthorized")
    if status in (429, 529) or (status == 503 and asks_to_wait):
        return Fault("throttled")
    if 300 <= status < 500 and status not in _WORTH_ANOTHER_TRY:
        return Fault("bad_request")
    return Fault("unavailable")


def retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """Return the seconds that the endpoint asks us to wait."""
    readers: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()),
        lambda: float(_RETRY_DELAY.findall(body)[0]),
    )
    for read in readers:
        with suppress(LookupError, ValueError, OverflowError):
            if (seconds := read()) >= 0:
                return min(seconds, constants.RETRY_AFTER_SECONDS)
    return None
