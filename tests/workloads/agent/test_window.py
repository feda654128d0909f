"""Conversations that outgrow their window."""

import pytest

from markethall.results.records import Usage
from support.conversation import Adder, count_to, host_at, talk
from support.endpoint import Fault, Says


@pytest.mark.parametrize(
    "fault",
    [
        Fault(400, {"error": {"code": "context_length_exceeded"}}),
        Fault(400, "the request exceeds the available context size, try increasing it"),
        Fault(400, "input length and `max_tokens` exceed context limit: 198157 + 8000 > 200000"),
        Fault(400, "This model's maximum prompt length is 131072 but the request contains 136973 tokens."),
        Fault(400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192."),
        Fault(400, "Input is too long for requested model."),
        Fault(422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096."),
        Fault(413, b"<html>Request Entity Too Large</html>"),
    ],
)
def test_each_wording_of_overflow_is_a_named_ending_and_is_not_resent(serve, fault):
    endpoint = serve(lambda asked: fault if asked.turn == 2 else count_to(9)(asked))
    toolbox = Adder()
    assert talk(host_at(endpoint), toolbox).stop_reason == "context_overflow"
    assert (toolbox.total, len(endpoint.asked)) == (2, 3)


def test_overflow_ends_a_conversation_that_may_not_be_trimmed(serve, format):
    endpoint = serve(count_to(50), window=2000)
    assert talk(host_at(endpoint, format), Adder(padding=1000)).stop_reason == "context_overflow"
    assert endpoint.statuses[400] == 1


def test_a_declared_window_is_never_sent_more_than_it_holds(serve):
    endpoint = serve(count_to(50))
    assert talk(host_at(endpoint, context_window=2000), Adder(padding=1000)).stop_reason == "context_overflow"
    assert 1500 < max(asked.prompt_tokens + asked.max_tokens for asked in endpoint.asked) <= 2000


def test_overflow_of_an_undeclared_window_trims_and_goes_on(serve, format):
    endpoint = serve(count_to(30, reasoning="More."), window=3000)
    ending = talk(host_at(endpoint, format), Adder(padding=1000, recaps=True))
    assert (ending.stop_reason, ending.calls, ending.flags) == ("finished", 31, ("trimmed",))
    assert len({repr(asked.body) for asked in endpoint.asked}) == len(endpoint.asked)


def test_trimming_gives_up_when_nothing_is_left_to_drop(serve):
    endpoint = serve(lambda asked: Fault(413) if len(endpoint.asked) > 12 else count_to(99)(asked))
    assert talk(host_at(endpoint), Adder(padding=1000, recaps=True)).stop_reason == "context_overflow"
    assert 1 < endpoint.statuses[413] < 6


@pytest.mark.slow
def test_trims_are_rare_enough_for_a_prefix_cache_to_serve_most_input(serve, format):
    endpoint = serve(count_to(150, reasoning="More."))
    host = host_at(endpoint, format)
    ending = talk(host, Adder(padding=1000, recaps=True), window=16_000)
    assert (ending.stop_reason, ending.calls, ending.flags) == ("finished", 151, ("trimmed",))
    assert max(asked.prompt_tokens for asked in endpoint.asked) <= 16_000
    assert ending.usage.cache_read_tokens / ending.usage.prompt_tokens > 0.9
    assert {(asked.system, asked.prompt) for asked in endpoint.asked} == {("Be exact.", "Count.")}
    assert max(sum("stand:" in message.text for message in asked.messages) for asked in endpoint.asked) == 1
    assert all(r.usage.total <= held.tokens for r, held in zip(host.receipts, host.reservations, strict=True))


def test_a_retry_after_a_trim_sends_the_same_request(serve):
    class Verbose(Adder):
        def recap(self):
            return f"total {self.total} " + "word " * 400

    def play(faults):
        def script(asked):
            return faults.pop() if faults and "stand:" in asked.last else count_to(4)(asked)

        host = host_at(serve(script), context_window=2000, max_tokens=500)
        talk(host, Verbose(padding=4000))
        return [entry.data for entry in host.journal if entry.kind == "agent.trim"]

    assert play([Fault(500)]) == play([]) != []


@pytest.mark.parametrize("counts", [[300, 600, 600, 600], [300, 600, 900, 500], [300, 301, 302, 303]])
def test_a_server_that_silently_drops_input_is_flagged(serve, format, counts):
    endpoint = serve(lambda asked: Says(calls=[("add", {})], usage=Usage(counts[asked.turn], 0, 0, 9)))
    assert talk(host_at(endpoint, format), Adder(padding=2000), {"calls": 4}).flags == ("input_truncated",)
