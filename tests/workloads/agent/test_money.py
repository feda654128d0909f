"""Usage, prices, reservations and caps."""

import asyncio

import genai_prices
import pytest

from markethall.results.errors import InfrastructureError
from markethall.results.records import Usage
from markethall.workloads.agent.toolbox import Observation
from markethall.workloads.models.pricing import ModelPrice
from markethall.workloads.models.spec import Agent
from support.conversation import Adder, count_to, host_at, talk
from support.endpoint import Says

A_DOLLAR = {"price": {"input": 0, "output": 1000}, "max_tokens": 1000}
FULL_REPLY = Usage(input_tokens=50, output_tokens=1000)


def forever(asked):
    return Says(calls=[("add", {"n": 1})])


def without(*fields):
    return lambda body: {key: value for key, value in body.items() if key not in fields}


def receipt_for(serve, format, usage):
    field = "usageMetadata" if format == "google" else "usage"
    host = host_at(serve(lambda asked: Says("done", edit=lambda body: body | {field: usage})), format)
    talk(host)
    assert host.receipts[0].raw_usage == usage
    return host.receipts[0]


def test_malformed_calls_are_billed_and_stop_at_the_dollar_cap(serve, format):
    endpoint = serve(lambda asked: Says(calls=[("add", '{"n": ')], usage=FULL_REPLY))
    host = host_at(endpoint, format, **A_DOLLAR)
    ending = talk(host, caps={"usd": 2.5})
    assert (ending.stop_reason, ending.cost_usd, endpoint.served().calls) == ("cost_cap", 2.0, 2)
    assert [receipt.cost_usd for receipt in host.receipts] == [1.0, 1.0]


def test_billed_bodies_with_no_reply_stop_at_the_dollar_cap_across_leases_and_get_no_score(serve, format):
    gutted = without("choices", "output", "content", "candidates")
    endpoint = serve(lambda asked: Says("lost", usage=FULL_REPLY, edit=gutted))
    first = host_at(endpoint, format, **A_DOLLAR)
    with pytest.raises(InfrastructureError, match="unusable"):
        talk(first, caps={"usd": 2.5})
    with pytest.raises(InfrastructureError, match="unusable"):
        talk(first.resumed(), caps={"usd": 2.5})
    assert [(r.state, r.cost_usd) for r in first.receipts] == [("answered", 1.0)] * endpoint.served().calls
    assert endpoint.served().calls == 2


@pytest.mark.parametrize("total", [115, None])
@pytest.mark.parametrize("output", [5, 105])
def test_reasoning_is_billed_once_whether_reported_inside_or_beside_the_output(serve, output, total):
    details = {"reasoning_tokens": 100}
    shapes = {
        "chat": {"prompt_tokens": 10, "completion_tokens": output, "completion_tokens_details": details},
        "responses": {"input_tokens": 10, "output_tokens": output, "output_tokens_details": details},
    }
    for format, usage in shapes.items():
        assert receipt_for(serve, format, usage | {"total_tokens": total}).usage == Usage(10, 0, 0, 105)


@pytest.mark.parametrize(("spoken", "total"), [(5, 115), (105, 115), (5, None)])
def test_googles_thoughts_are_billed_once(serve, spoken, total):
    usage = {"promptTokenCount": 10, "candidatesTokenCount": spoken, "thoughtsTokenCount": 100}
    assert receipt_for(serve, "google", usage | {"totalTokenCount": total}).usage == Usage(10, 0, 0, 105)


@pytest.mark.parametrize(
    ("format", "usage"),
    [
        (
            "chat",
            {"prompt_tokens": 1000, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 900}},
        ),
        ("chat", {"prompt_tokens": 1000, "completion_tokens": 5, "prompt_cache_hit_tokens": 900}),
        ("chat", {"prompt_tokens": 100, "completion_tokens": 5, "cache_read_input_tokens": 900}),
        ("chat", {"prompt_tokens": 100, "completion_tokens": 5, "cached_tokens": 900, "total_tokens": 1005}),
        (
            "responses",
            {"input_tokens": 1000, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 900}},
        ),
        ("anthropic", {"input_tokens": 100, "output_tokens": 5, "cache_read_input_tokens": 900}),
        ("google", {"promptTokenCount": 1000, "candidatesTokenCount": 5, "cachedContentTokenCount": 900}),
    ],
)
def test_cached_tokens_cost_the_same_however_they_are_reported(serve, format, usage):
    receipt = receipt_for(serve, format, usage)
    assert receipt.usage == Usage(100, 900, 0, 5)
    assert receipt.cost_usd == pytest.approx((100 * 1.0 + 900 * 0.1 + 5 * 4.0) / 1e6)


def test_a_small_cached_count_beside_the_prompt_shows_in_the_total(serve):
    usage = {
        "prompt_tokens": 900,
        "completion_tokens": 5,
        "cache_read_input_tokens": 100,
        "total_tokens": 1005,
    }
    assert receipt_for(serve, "chat", usage).usage == Usage(900, 100, 0, 5)


def test_tokens_that_count_as_both_written_and_read_are_counted_once(serve):
    cache = {"cached_tokens": 900, "cache_write_tokens": 900}
    usage = {"prompt_tokens": 1000, "completion_tokens": 5, "prompt_tokens_details": cache}
    assert receipt_for(serve, "chat", usage).usage == Usage(100, 0, 900, 5)


def test_the_endpoints_own_cost_is_kept_beside_ours(serve):
    receipt = receipt_for(serve, "chat", {"prompt_tokens": 1000, "completion_tokens": 500, "cost": 0.25})
    assert (receipt.cost_usd, receipt.cost_source, receipt.reported_cost_usd) == (0.003, "sweep", 0.25)


@pytest.mark.parametrize("prompt", [150_000, 250_000])
@pytest.mark.parametrize(
    ("format", "provider", "model"),
    [
        ("anthropic", "anthropic", "claude-sonnet-4-5"),
        ("responses", "openai", "gpt-5"),
        ("google", "google", "gemini-3-pro-preview"),
    ],
)
def test_listed_prices_follow_their_tiers(serve, format, provider, model, prompt):
    written = 20_000 if format == "anthropic" else 0
    usage = Usage(prompt - 100_000 - written, 100_000, written, 700)
    host = host_at(serve(lambda asked: Says("done", usage=usage)), format, model=model, price=None)
    theirs = genai_prices.Usage(
        input_tokens=prompt, cache_read_tokens=100_000, cache_write_tokens=written, output_tokens=700
    )
    expected = genai_prices.calc_price(theirs, model, provider_id=provider).total_price
    assert talk(host).cost_usd == pytest.approx(float(expected))
    assert host.receipts[0].cost_source == "genai-prices"


def test_listed_terms_hold_the_rates_of_tokens_and_nothing_else():
    def terms(model):
        return ModelPrice(Agent(name="a", model=model)).terms()

    (only,) = terms("anthropic:claude-sonnet-4-5")
    assert set(only) == {"input", "output", "cache_read", "cache_write"}
    assert only["output"] == [(-1, 15.0), (200_000, 22.5)]
    assert len(terms("openai:o3")) == 2  # Its rates were cut once.
    assert len(terms("google:models/gemini-3-flash-preview")) == 1  # Only its price for searches changed.


def test_missing_usage_is_unknown_and_is_charged_its_reservation(serve, format):
    endpoint = serve(lambda asked: Says(calls=[("add", {})], edit=without("usage", "usageMetadata")))
    host = host_at(endpoint, format, **A_DOLLAR)
    ending = talk(host, caps={"usd": 3.5})
    assert (ending.stop_reason, ending.calls, ending.cost_usd) == ("cost_cap", 3, None)
    assert "usage_missing" in ending.flags
    assert {(r.state, r.usage, r.cost_usd) for r in host.receipts} == {("answered", None, None)}


def test_usage_filled_with_zeros_is_unknown(serve):
    assert (
        receipt_for(serve, "chat", {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}).usage
        is None
    )


def test_an_unpriced_model_has_tokens_and_no_cost(serve):
    host = host_at(serve(count_to(1)), price=None)
    ending = talk(host)
    assert ending.usage.total > 0
    assert (ending.cost_usd, host.reservations[0].usd, host.receipts[0].cost_usd) == (None, None, None)


def test_a_free_model_that_never_finishes_meets_each_other_cap(serve, format):
    free = {"price": {"input": 0, "output": 0}}
    by_calls = talk(host_at(serve(forever), format, **free), caps={"usd": 1, "calls": 3})
    assert (by_calls.stop_reason, by_calls.calls) == ("call_cap", 3)
    by_tokens = talk(host_at(serve(forever), format, **free), caps={"usd": 1, "tokens": 5000})
    assert by_tokens.stop_reason == "token_cap" and 4000 < by_tokens.usage.total <= 5000
    by_time = talk(host_at(serve(forever, latency=0.02), format, **free), caps={"usd": 1, "seconds": 0.05})
    assert by_time.stop_reason == "time_cap" and by_time.calls <= 3


def test_a_model_that_fills_every_reply_cannot_pass_the_token_cap(serve, format):
    class Patient(Adder):
        async def on_text(self, text):
            return Observation("And then?")

    endpoint = serve(lambda asked: "word " * 9000)
    ending = talk(host_at(endpoint, format, max_tokens=2000), Patient(), {"tokens": 1500})
    assert (ending.stop_reason, ending.calls) == ("token_cap", 1)
    assert 0 < endpoint.served().total <= 1500


def test_the_time_cap_stops_between_the_calls_of_one_reply_and_ignores_queueing(serve):
    class Slow(Adder):
        async def execute(self, call):
            await asyncio.sleep(0.3)
            return await super().execute(call)

    host, toolbox = host_at(serve(count_to(9, calls=9))), Slow()
    reserve = host.reserve
    host.reserve = lambda reservation: _after(0.3, reserve(reservation))
    assert talk(host, toolbox, {"seconds": 0.3}).stop_reason == "time_cap"
    assert toolbox.total == 1


async def _after(seconds, awaitable):
    await asyncio.sleep(seconds)
    return await awaitable


def test_a_reservation_is_an_upper_bound_and_soon_a_tight_one(serve, format):
    endpoint = serve(count_to(30, reasoning="Think. " * 20))
    host = host_at(endpoint, format, max_tokens=200)
    talk(host, Adder(padding=1000))
    for receipt, reserved in zip(host.receipts, host.reservations, strict=True):
        assert receipt.usage.prompt_tokens + 200 <= reserved.tokens
        assert receipt.cost_usd <= reserved.usd
    assert host.reservations[-1].tokens < 1.2 * host.receipts[-1].usage.total


@pytest.mark.parametrize("size", [1000, 250_000], ids=["short", "past the dearer tier"])
def test_a_reservation_covers_the_dearest_call_that_could_be_billed(serve, size):
    def dearest(asked):
        return Says(calls=[("add", {})], usage=Usage(0, 0, size + 500 * asked.turn, 100))

    host = host_at(serve(dearest), "anthropic", model="claude-sonnet-4-5", price=None, max_tokens=100)
    talk(host, Adder(padding=500), {"calls": 2})
    assert host.receipts[1].cost_usd <= host.reservations[1].usd < 1.1 * host.receipts[1].cost_usd


def test_a_reservation_holds_when_every_byte_is_a_token(serve):
    class Wide(Adder):
        async def execute(self, call):
            return Observation("\N{GRINNING FACE}" * 2000)

    def bytewise(asked):
        size = sum(len(message.text.encode()) + 10 for message in asked.messages)
        return Says(calls=[("add", {})], usage=Usage(500 + size, 0, 0, 100))

    ending = talk(host_at(serve(bytewise), max_tokens=100), Wide(), {"calls": 4})
    assert (ending.calls, ending.flags) == (4, ())


def test_a_server_that_ignores_max_tokens_is_flagged(serve):
    endpoint = serve(lambda asked: Says("done", usage=Usage(50, 0, 0, 90_000)))
    assert talk(host_at(endpoint)).flags == ("max_tokens_ignored", "over_reservation")
