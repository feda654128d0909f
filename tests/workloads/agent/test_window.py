"""Conversations that outgrow their window."""

import pytest

from markethall.results.errors import InfrastructureError
from markethall.results.records import Usage
from markethall.workloads.models import constants
from support.conversation import Adder, count_to, host_at, talk
from support.endpoint import Fault, Says


@pytest.mark.parametrize(
    "words",
    [
        "the request exceeds the available context size (2000 tokens), try increasing it",
        "input length and `max_tokens` exceed context limit: 2157 + 8000 > 2000",
        "This model's maximum prompt length is 2000 but the request contains 2973 tokens.",
        "The decoder prompt (length 2600) is longer than the maximum model length of 2000.",
        "Prompt contains 2600 tokens, too large for model with 2000 maximum context length",
    ],
)
def test_a_prompt_that_passes_the_stated_window_is_a_named_ending_and_is_not_resent(serve, words):
    endpoint = serve(lambda asked: Fault(400, words) if asked.turn == 2 else count_to(9)(asked))
    toolbox = Adder(padding=5000)
    assert talk(host_at(endpoint), toolbox).stop_reason == "context_overflow"
    assert (toolbox.total, len(endpoint.asked)) == (2, 3)


UNSTATED = Fault(400, {"error": {"code": "context_length_exceeded"}})


@pytest.mark.parametrize(
    ("fault", "settings", "doubt"),
    [
        (Fault(413, b"<html>Request Entity Too Large</html>"), {}, "HTTP 413"),
        (Fault(500, "CUDA out of memory; try a smaller context size"), {}, "out of memory"),
        (UNSTATED, {}, "set the agent's context_window"),
        (UNSTATED, {"context_window": 100_000}, "fit a window of 100,000"),
        (UNSTATED, {"model": "gpt-4o"}, "fit a window of 128,000"),
        (Fault(400, "Range of input length should be [1, 30720]"), {}, "fit a window of 30,720"),
    ],
)
def test_an_overflow_that_the_prompt_cannot_explain_gets_no_score_and_no_trim(serve, fault, settings, doubt):
    endpoint = serve(lambda asked: fault if asked.turn == 3 else count_to(9)(asked))
    host = host_at(endpoint, **settings)
    with pytest.raises(InfrastructureError, match=doubt):
        talk(host, Adder(padding=1000, recaps=True))
    assert endpoint.statuses[fault.status] == constants.TRIES
    assert not {"agent.trim", "agent.ending"} & {entry.kind for entry in host.journal}


@pytest.mark.parametrize("settings", [{"context_window": 12_000}, {"model": "gpt-4"}])
def test_an_overflow_that_states_no_window_counts_near_a_known_one(serve, settings):
    endpoint = serve(lambda asked: UNSTATED if asked.prompt_tokens > 8000 else count_to(99)(asked))
    assert talk(host_at(endpoint, **settings), Adder(padding=5000)).stop_reason == "context_overflow"


@pytest.mark.parametrize("recaps", [False, True])
def test_a_prompt_that_fits_alone_is_sent_again_with_less_room_for_its_reply(serve, recaps):
    def counts_the_reply_too(asked):
        if asked.prompt_tokens + asked.max_tokens > 8192:
            return Fault(400, "This model's maximum context length is 8192 tokens.")
        return count_to(5)(asked)

    ending = talk(host_at(serve(counts_the_reply_too)), Adder(padding=2000, recaps=recaps))
    assert (ending.stop_reason, ending.calls, ending.flags) == ("finished", 6, ())


def test_overflow_ends_a_conversation_that_may_not_be_trimmed(serve, format):
    endpoint = serve(count_to(50), window=2000)
    assert talk(host_at(endpoint, format), Adder(padding=1000)).stop_reason == "context_overflow"
    assert len({repr(asked.body) for asked in endpoint.asked}) == len(endpoint.asked)


def test_a_declared_window_is_never_sent_more_than_it_holds(serve):
    endpoint = serve(count_to(50))
    assert talk(host_at(endpoint, context_window=2000), Adder(padding=1000)).stop_reason == "context_overflow"
    assert 1500 < max(asked.prompt_tokens + asked.max_tokens for asked in endpoint.asked) <= 2000


def test_overflow_of_an_undeclared_window_trims_and_goes_on(serve, format):
    endpoint = serve(count_to(30, reasoning="More."), window=3000)
    ending = talk(host_at(endpoint, format), Adder(padding=1000, recaps=True))
    assert (ending.stop_reason, ending.calls, ending.flags) == ("finished", 31, ("trimmed", "window_reached"))
    assert len({repr(asked.body) for asked in endpoint.asked}) == len(endpoint.asked)


def test_trimming_gives_up_when_nothing_is_left_to_drop(serve):
    tiny = Fault(400, "prompt is too long: 90 tokens > 40 maximum")
    endpoint = serve(lambda asked: tiny if len(endpoint.asked) > 12 else count_to(99)(asked))
    assert talk(host_at(endpoint), Adder(padding=1000, recaps=True)).stop_reason == "context_overflow"
    assert 0 < endpoint.statuses[400] < 6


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
