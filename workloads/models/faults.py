"""Tell apart the ways in which an endpoint says no, since each calls for something else."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from markethall.results.records import RefusalKind
from markethall.workloads.models import constants

_OVERFLOW = re.compile(
    r"context[ _-](length|window|size|limit)|(prompt|input|request) is too long|prompt too long"
    r"|maximum (prompt|input|model) length|input token count.{0,40}exceeds|too many (input )?tokens"
    r"|reduce the length of the (messages|prompt)|exceeded model token limit|max_new_tokens` must be <="
    r"|input tokens exceed|request_too_large",
    re.IGNORECASE,
)
# Google speaks of quota and billing in its ordinary rate limits too, so those words alone prove nothing.
_NO_QUOTA = re.compile(
    r"insufficient[ _](quota|balance|credits|funds)|credit balance|billing_(hard_limit|not_active)"
    r"|specified (workspace )?API usage limits|quotaId\W+\w*PerDay|credits are depleted"
    r"|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)",
    re.IGNORECASE,
)
_WRONG_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)|incorrect API key", re.IGNORECASE)
_NEVER_FITS = re.compile(r"request too large for", re.IGNORECASE)
"""The request passes the account's allowance for a whole minute. That is no limit of the model's."""
_SHARED_WINDOW_FULL = re.compile(r"context size has been exceeded", re.IGNORECASE)
"""llama.cpp says this when its requests in flight together fill its memory, however short each one is."""
_BLOCKED = re.compile(r'"(\w*policy_violation|(bio|cyber)_policy|invalid_prompt|flagged_input)"')
_RETRY_DELAY = re.compile(r'"retryDelay"\s*:\s*"(\d{1,9}(?:\.\d+)?)s"')

TIMED_OUT_UPSTREAM = (504, 524)
"""A gateway gave up waiting: the model behind it may have finished, and billed."""


def status_of(code: object) -> int:
    """Return the HTTP status meant by the code of an error that came in a body with status 200."""
    if isinstance(code, int):
        return code
    return 429 if code == "rate_limit_exceeded" else 500


def is_overflow(status: int, body: str) -> bool:
    """Say whether the model's own window is full, which may end a trial with a score."""
    if _NEVER_FITS.search(body) or _SHARED_WINDOW_FULL.search(body):
        return False
    return status == 413 or (status in (400, 422, 500) and bool(_OVERFLOW.search(body)))


def is_blocked(body: str) -> bool:
    """Say whether the provider's content policy stopped this one request. It often comes with a 403."""
    return bool(_BLOCKED.search(body))


def classify(status: int, body: str) -> RefusalKind:
    """Name the kind of a refusal, which decides whether to wait, to pause the agent or to give up."""
    if status == 402 or (400 <= status < 500 and _NO_QUOTA.search(body)):
        return "no_quota"
    if is_blocked(body):
        return "bad_request"
    if status in (401, 403) or (status == 400 and _WRONG_KEY.search(body)):
        return "unauthorized"
    if status in (429, 529):
        return "bad_request" if _NEVER_FITS.search(body) else "throttled"
    if is_overflow(status, body) or (300 <= status < 500 and status not in (408, 409, 425)):
        return "bad_request"
    return "unavailable"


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
