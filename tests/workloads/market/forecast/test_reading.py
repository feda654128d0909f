import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markethall.workloads.market.forecast.asking import Unreadable
from markethall.workloads.market.forecast.reading import Forecast, read_forecast

WANTED = ["p", "tokens", "usd"]


@pytest.mark.parametrize(
    "reply",
    [
        '{"p": 0.7, "tokens": 12000, "usd": 0.25}',
        'Here it is.\n```json\n{\n  "p": 0.7,\n  "tokens": 12000,\n  "usd": 0.25\n}\n```\nGood luck!',
        "{'p': .7, 'tokens': 12_000, 'usd': 0.25,}",
        '{"p": "70%", "tokens": "12,000", "usd": "$0.25"}',
        '{"p":0.7,"tokens":1.2e4,"usd":0.25}',
        '{"p_success": 0.7, "estimated_tokens_total": 12000, "estimated_cost_usd": 0.25}',
        '{"forecast": {"p": 0.7, "tokens": 12000, "usd": 0.25}}',
        '{"p": 0.7, "tokens": 12000, "usd": 0.25, "breakdown": {"cached": 9000}}',
        '{"why": "the code has {braces}, p: 0.1", "p": 0.7, "tokens": 12000, "usd": 0.25}',
        'At first {"p": 0.5, "tokens": 1, "usd": 1}, but finally {"p": 0.7, "tokens": 12000, "usd": 0.25}',
        '<think>{"p": 0.1, "tokens": 5, "usd": 9}</think>p: 0.7\ntokens: 12k\nusd: 0.25',
        "- **Probability:** 70%\n- **Tokens:** ~12,000 tokens\n- **Cost:** $0.25",
        '{\n"p": 0.7, // fairly sure\n"tokens": 12000,\n"usd": 0.25 // mostly cached\n}',
        'It calls `f(p=3)` and {"tokens": 4}.\n{"p": 0.7, "tokens": 12000, "usd": 0.25}',
    ],
)
def test_a_forecast_is_read_however_it_is_written(reply):
    forecast = read_forecast(reply, WANTED)
    assert (forecast.p, forecast.tokens, forecast.usd) == pytest.approx((0.7, 12000, 0.25))


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ("I cannot know that.", "no p and no tokens and no usd"),
        ('{"p": 0.7, "tokens": 12000}', "no usd"),
        ('{"p": 70, "tokens": 12000, "usd": 1}', "between 0 and 1"),
        ('{"p": -0.1, "tokens": 12000, "usd": 1}', "p must be one plain number"),
        ('{"p": NaN, "tokens": 12000, "usd": 1}', "p must be one plain number"),
        ('{"p": true, "tokens": 12000, "usd": 1}', "p must be one plain number"),
        ('{"p": "0.6-0.8", "tokens": 12000, "usd": 1}', "p must be one plain number"),
        ('{"p": 0,7, "tokens": 12000, "usd": 1}', "p must be one plain number"),
        ('{"p": 0.7, "tokens": 40 * 3000, "usd": 1}', "tokens must be one plain number"),
        ('{"p": 0.7, "tokens": 12, 000, "usd": 1}', "tokens must be one plain number"),
        ('{"p": 0.7, "tokens": 0, "usd": 1}', "at least 1"),
        ('{"p": 0.7, "tokens": 1e999, "usd": 1}', "too large"),
        ('{"p": 0.7, "tokens": 100, "usd": "25 cents"}', "usd must be one plain number"),
        ('{"p": 0.7, "p": 0.2, "tokens": 12000, "usd": 1}', "more than one p"),
        ('{"p": 0.2, "tokens": 5, "usd": 1} or rather {"p": 0.7, "usd": 1, "tokens": 12', "cut off"),
    ],
)
def test_a_doubtful_forecast_is_refused_and_not_guessed(reply, problem):
    with pytest.raises(Unreadable, match=problem):
        read_forecast(reply, WANTED)


@given(st.floats(0, 1), st.integers(1, 10**10), st.floats(0, 1e6), st.text("abc .,:\n", max_size=40))
def test_plain_json_is_read_exactly(p, tokens, usd, chatter):
    reply = chatter + json.dumps({"p": abs(p), "tokens": tokens, "usd": abs(usd)}) + chatter
    assert read_forecast(reply, WANTED) == Forecast(p, tokens, usd)


PIECES = [
    '"p":',
    '"tokens":',
    '"usd":',
    "{",
    "}",
    ",",
    "\n",
    '"',
    "\\",
    "0.5",
    "1e400",
    "9" * 90,
    "-",
    "%",
    "k",
    "٣",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join))
def test_any_reply_gives_a_sound_forecast_or_a_refusal(reply):
    try:
        forecast = read_forecast(reply, WANTED)
    except Unreadable as problem:
        assert str(problem)
    else:
        assert 0 <= forecast.p <= 1 and 1 <= forecast.tokens <= 1e12 and 0 <= forecast.usd <= 1e12


@pytest.mark.slow
@pytest.mark.parametrize("piece", ["{", "{}", '"', "\\", " ", "\n", ",", "p:", '{"p":', "1,", "</think"])
def test_a_huge_repetitive_reply_does_not_hang(piece):
    started = time.process_time()
    with pytest.raises(Unreadable):
        read_forecast(piece * 10**6, WANTED)
    assert time.process_time() - started < 20
