from hypothesis import given
from hypothesis import strategies as st

from markethall.cluster.spend.rate_limits import RateLimiter
from markethall.results.records import Receipt, Usage

ANSWERED = Receipt("answered", Usage(10, 0, 0, 0))


def throttled(retry_after=None):
    return Receipt("refused", refusal="throttled", retry_after=retry_after)


@given(st.integers(1, 300), st.integers(500, 20_000), st.randoms(use_true_random=True))
def test_no_minute_holds_more_requests_or_tokens_than_allowed(requests, tokens, random):
    limiter, calls = RateLimiter(50, requests, tokens), []
    for now in (tick / 4 for tick in range(600)):
        while limiter.admits(500, now):
            used = random.randint(1, 500)
            limiter.close(limiter.open(500, now), Receipt("answered", Usage(used)), now)
            calls.append((now, used))
    assert len(calls) >= 2 * min(requests, tokens // 500)
    for start, _ in calls[::7]:
        minute = [used for at, used in calls if start <= at < start + 60]
        assert len(minute) <= requests and sum(minute) <= tokens


def test_a_burst_of_refusals_halves_concurrency_once_and_answers_restore_it():
    limiter = RateLimiter(16, None, None)
    tickets = [limiter.open(1, 0.0) for _ in range(16)]
    assert not limiter.admits(1, 0.0)
    for ticket in tickets:
        limiter.close(ticket, throttled(retry_after=10), 1.0)
    assert limiter.allowed == 8
    assert not limiter.admits(1, 10.9) and limiter.admits(1, 12.1)
    for _ in range(200):
        limiter.close(limiter.open(1, 13.0), ANSWERED, 13.0)
    assert (limiter.allowed, limiter.throttled_for(13.0)) == (16, 0)


def test_without_a_hint_the_wait_doubles():
    limiter, now, waits = RateLimiter(1, None, None), 0.0, []
    for _ in range(8):
        limiter.close(limiter.open(1, now), throttled(), now)
        waits.append(limiter.blocked_until - now)
        now = limiter.blocked_until
    assert all(
        least <= wait <= 1.1 * least for least, wait in zip([1, 2, 4, 8, 16, 32, 60, 60], waits, strict=True)
    )
    assert limiter.throttled_for(now) == now


def test_a_call_larger_than_the_whole_allowance_goes_alone():
    limiter = RateLimiter(4, None, 100)
    assert limiter.admits(500, 0.0)
    limiter.open(500, 0.0)
    assert not limiter.admits(1, 59.0) and limiter.admits(1, 60.0)
