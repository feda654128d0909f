"""The metered call by itself, with many calls open at once, and the journal's bytes."""

import asyncio
import json

import pytest

from markethall.results.errors import InputError
from markethall.results.records import Entry, Receipt, Usage
from markethall.workloads.agent.journal import Observed, Opened, Replied, to_entry, to_event
from markethall.workloads.models.messages import Native, Reply, RequestedCall
from markethall.workloads.models.metering import CapReachedError, Meter, Spend
from markethall.workloads.models.spec import Caps, Price
from support.host import MemoryHost

PRICE = Price(input=0, output=1000)


@pytest.mark.parametrize(
    ("caps", "stop_reason", "calls"),
    [({"usd": 1.05}, "cost_cap", 8), ({"tokens": 1100}, "token_cap", 10), ({"calls": 5}, "call_cap", 5)],
)
def test_calls_at_once_use_a_cap_as_fully_as_calls_in_turn_and_never_pass_it(caps, stop_reason, calls):
    host = MemoryHost()
    meter = Meter(host, Caps(**caps), lambda _: PRICE, Spend())

    async def call_until_stopped():
        try:
            while True:
                async with meter.reserve(10, 300) as call:
                    await asyncio.sleep(0)
                    usage = Usage(10, output_tokens=min(100, call.max_tokens))
                    await call.settle(Receipt("answered", usage, PRICE.cost(usage)), Entry("reply", {}))
        except CapReachedError as cap:
            return cap.stop_reason

    async def crowd():
        return await asyncio.gather(*(call_until_stopped() for _ in range(32)))

    assert set(asyncio.run(crowd())) == {stop_reason}
    assert meter.spend.calls == len(host.receipts) == calls


def test_a_call_that_is_left_unsettled_is_charged_its_reservation():
    meter = Meter(MemoryHost(), Caps(), lambda _: PRICE, Spend())

    async def abandon():
        async with meter.reserve(10, 300):
            pass

    asyncio.run(abandon())
    assert (meter.spend.calls, meter.spend.charged_usd) == (0, 0.3)


CALL = RequestedCall("c", "add", {"n": 1})
FORMAT_1 = [
    (Opened("S", "P", 1), '{"system": "S", "prompt": "P", "version": 1}'),
    (Observed("turn", None), '{"to": "turn", "text": null}'),
    (Observed("call", "ok", data={"a": [None]}), '{"to": "call", "text": "ok", "data": {"a": [null]}}'),
    (
        Replied("1", Reply(), None, None, 9, 0.0),
        '{"call_id": "1", "reply": {}, "usage": null, "cost_usd": null, "charged_tokens": 9, '
        '"charged_usd": 0.0}',
    ),
    (
        Replied("1", Reply("", (CALL,), native=Native("m", [{}])), Usage(3), 0.5, 3, 0.5, flags=("refusal",)),
        '{"call_id": "1", "reply": {"calls": [{"id": "c", "name": "add", "arguments": {"n": 1}}], '
        '"native": {"model": "m", "items": [{}]}}, "usage": {"input_tokens": 3, "cache_read_tokens": 0, '
        '"cache_write_tokens": 0, "output_tokens": 0}, "cost_usd": 0.5, "charged_tokens": 3, '
        '"charged_usd": 0.5, "flags": ["refusal"]}',
    ),
]


@pytest.mark.parametrize(("event", "stored"), FORMAT_1)
def test_events_are_stored_in_format_1(event, stored):
    entry = to_entry(event)
    assert json.dumps(entry.data) == stored
    assert to_event(Entry(entry.kind, json.loads(stored))) == event


def test_a_damaged_entry_is_named():
    with pytest.raises(InputError, match="damaged"):
        to_event(Entry("agent.trim", {"kept_turns": "many", "text": ""}))
