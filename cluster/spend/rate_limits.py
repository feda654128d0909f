"""One endpoint's share of the whole cluster's calls."""

import random
from collections import deque
from dataclasses import dataclass

from markethall.results.records import Receipt

WINDOW_SECONDS = 60.0
_PACING_SLACK_SECONDS = 0.25
"""Calls are spaced evenly over the minute, give or take the coordinator's tick."""
_LONGEST_BACKOFF_SECONDS = 60.0
_JITTER = 0.1


@dataclass(eq=False)
class Ticket:
    """One call's place in its limiter's window."""

    opened_at: float
    tokens: int


class RateLimiter:
    """Keeps the calls to one endpoint within its stated rates.

    Concurrency halves when the endpoint throttles, and then creeps back.
    """

    def __init__(
        self, concurrency: int, requests_per_minute: int | None, tokens_per_minute: int | None
    ) -> None:
        self.allowed = float(concurrency)
        self.in_flight = 0
        self.blocked_until = 0.0
        self.throttled_since: float | None = None
        """Since when the endpoint has answered nothing but "slow down"."""
        self._concurrency = concurrency
        self._requests_per_minute = requests_per_minute
        self._tokens_per_minute = tokens_per_minute
        self._window: deque[Ticket] = deque()
        self._window_tokens = 0
        self._next_call_at = 0.0
        self._slowed_at = -1.0
        self._backoff = 1.0

    def change_concurrency(self, *, by: int) -> None:
        """Raise or lower the most calls at once. After throttling, a rise still has to be crept up to."""
        was_at_full_speed = self.allowed >= self._concurrency
        self._concurrency += by
        self.allowed = self._concurrency if was_at_full_speed else min(self.allowed, self._concurrency)

    def set_rates(self, requests_per_minute: int | None, tokens_per_minute: int | None) -> None:
        """Change the rates from the next call on. None leaves a rate as it is, and 0 lifts it."""
        if requests_per_minute is not None:
            self._requests_per_minute, self._next_call_at = requests_per_minute, 0.0
        if tokens_per_minute is not None:
            self._tokens_per_minute = tokens_per_minute

    def rates(self) -> str:
        """Return the rate limits in words."""
        limits = {"requests": self._requests_per_minute, "tokens": self._tokens_per_minute}
        stated = " and ".join(f"{limit:,} {what}" for what, limit in limits.items() if limit)
        return f"{stated} a minute" if stated else "no rate limit"

    def admits(self, tokens: int, now: float) -> bool:
        """Whether a call of at most so many tokens may start now."""
        while self._window and self._window[0].opened_at <= now - WINDOW_SECONDS:
            self._window_tokens -= self._window.popleft().tokens
        if now < max(self.blocked_until, self._next_call_at) or self.in_flight >= int(self.allowed):
            return False
        if self._requests_per_minute and len(self._window) >= self._requests_per_minute:
            return False
        # A call larger than the whole allowance goes alone: the endpoint will say whether it can be served.
        limit = self._tokens_per_minute
        return not limit or not self._window_tokens or self._window_tokens + tokens <= limit

    def open(self, tokens: int, now: float) -> Ticket:
        """Count a call that starts now."""
        self.in_flight += 1
        self._window.append(Ticket(now, tokens))
        self._window_tokens += tokens
        if self._requests_per_minute:
            start = max(self._next_call_at, now - _PACING_SLACK_SECONDS)
            self._next_call_at = start + WINDOW_SECONDS / self._requests_per_minute
        return self._window[-1]

    def close(self, ticket: Ticket, receipt: Receipt, now: float) -> None:
        """Count a call's end, with the tokens that it really used, and slow down if it was throttled."""
        self.in_flight -= 1
        used = receipt.usage.total if receipt.usage else ticket.tokens
        if receipt.state == "refused":
            used = 0
        if self._window and ticket.opened_at >= self._window[0].opened_at:
            self._window_tokens += used - ticket.tokens
            ticket.tokens = used
        if receipt.refusal == "throttled":
            self._slow_down(ticket, receipt.retry_after, now)
        elif receipt.state == "answered":
            self.allowed = min(self._concurrency, self.allowed + 1 / self.allowed)
            self.throttled_since, self._backoff = None, 1.0

    def throttled_for(self, now: float) -> float:
        """Return how long the present spell of throttling has lasted, with the wait that is still to come."""
        return 0.0 if self.throttled_since is None else max(now, self.blocked_until) - self.throttled_since

    def clear_throttling(self) -> None:
        """End the present spell of throttling, so that the next call goes at once."""
        self.throttled_since, self.blocked_until = None, 0.0

    def _slow_down(self, ticket: Ticket, retry_after: float | None, now: float) -> None:
        if self.throttled_since is None:
            self.throttled_since = now
        wait = self._backoff if retry_after is None else max(retry_after, _PACING_SLACK_SECONDS)
        self.blocked_until = max(self.blocked_until, now + wait * (1 + _JITTER * random.random()))
        if ticket.opened_at > self._slowed_at:  # calls sent before the last halving say nothing new
            self.allowed = max(1.0, min(self.allowed, self.in_flight + 1) / 2)
            self._slowed_at = now
            self._backoff = min(_LONGEST_BACKOFF_SECONDS, self._backoff * 2)
