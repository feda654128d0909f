"""What follows when an endpoint refuses, breaks or sends nonsense."""

import threading
import time
from email.utils import formatdate

import pytest

from markethall.results.errors import InfrastructureError, InputError
from markethall.workloads.models import constants
from support.conversation import Adder, count_to, host_at, talk
from support.endpoint import Fault, Says

CANARY = "sk-canary/0123456789abcdef"
GOOGLE_LIMIT = "You exceeded your current quota, please check your plan and billing details."

FAILED_RESPONSE = {
    "error": {"code": "server_error"},
    "instructions": "Mind your context window.",
    "output": [],
}


def google_limit(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "34s"}]
    return {"error": {"code": 429, "message": GOOGLE_LIMIT, "details": details}}


def endings(host):
    return [(receipt.state, receipt.refusal) for receipt in host.receipts]


@pytest.mark.parametrize(
    ("fault", "refusal", "wait"),
    [
        (Fault(429, retry_after=120), "throttled", 120),
        (Fault(200, {"error": {"code": "429"}}), "throttled", None),
        (Fault(200, {"error": {"code": "401"}}), "unauthorized", None),
        (Fault(429, headers={"retry-after-ms": "1500"}, retry_after=2), "throttled", 1.5),
        (Fault(429, headers={"Retry-After": "nan"}), "throttled", None),
        (Fault(429, headers={"Retry-After": formatdate(0, usegmt=True)}), "throttled", 0),
        (Fault(429, google_limit("GenerateRequestsPerMinutePerProject")), "throttled", 34),
        (Fault(429, google_limit("GenerateRequestsPerDayPerProject")), "no_quota", 34),
        (Fault(429, {"error": {"code": "insufficient_quota"}}), "no_quota", None),
        (Fault(400, "Your credit balance is too low to access the API."), "no_quota", None),
        (Fault(429, {"error": {"code": "project_spend_limit_exceeded"}}), "no_quota", None),
        (Fault(429, {"error": {"code": "organization_usage_limit_exceeded"}}), "no_quota", None),
        (Fault(429, {"error": {"code": "credit_balance_exhausted"}}), "no_quota", None),
        (
            Fault(429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}),
            "no_quota",
            None,
        ),
        (Fault(402), "no_quota", None),
        (Fault(401), "unauthorized", None),
        (Fault(400, "API key not valid. Please pass a valid API key."), "unauthorized", None),
        (Fault(529), "throttled", None),
        (Fault(200, {"error": {"code": 429, "message": "Slow down."}}), "throttled", None),
        (Fault(200, {"status": "failed", "error": {"code": "rate_limit_exceeded"}}), "throttled", None),
    ],
)
def test_the_cluster_is_told_of_each_refusal_and_does_the_waiting(serve, fault, refusal, wait):
    endpoint = serve(count_to(0))
    endpoint.fail(fault, times=constants.TRIES + 1)
    host = host_at(endpoint)
    assert talk(host).calls == 1
    assert endings(host) == [("refused", refusal)] * (constants.TRIES + 1) + [("answered", None)]
    assert host.receipts[0].retry_after == wait


@pytest.mark.parametrize(
    ("fault", "state"),
    [
        (Fault(500), "refused"),
        (Fault(502, b"<html>Bad gateway</html>"), "refused"),
        (Fault(200, {"error": {"message": "Upstream failed."}}), "refused"),
        (Fault(500, "Context size has been exceeded."), "refused"),
        (Fault(200, FAILED_RESPONSE), "refused"),
        (Fault(200, {"choices": [], "candidates": []}), "answered"),
        (Fault(200, b'{"choices": [{"mess'), "answered"),
        (Fault(504), "cut_off"),
        (Fault(hang_up=True), "cut_off"),
    ],
)
def test_a_providers_fault_is_tried_again_and_changes_nothing(serve, format, fault, state):
    endpoint = serve(count_to(1))
    endpoint.fail(fault, times=2)
    host = host_at(endpoint, format)
    ending = talk(host, caps={"calls": 2})
    assert (ending.stop_reason, ending.flags, ending.usage) == ("finished", (), endpoint.served().usage)
    assert [receipt.state for receipt in host.receipts] == [state, state, "answered", "answered"]
    assert len(host.reservations) == len(endpoint.asked) == 4


def test_tries_are_bounded_and_end_in_an_error_not_a_score(serve, format):
    endpoint = serve(lambda asked: Fault(503, "Down for repair."))
    host = host_at(endpoint, format)
    with pytest.raises(InfrastructureError, match="HTTP 503: Down for repair"):
        talk(host)
    assert len(endpoint.asked) == constants.TRIES
    assert [entry.kind for entry in host.journal] == ["agent.opening"]


def test_tries_start_afresh_after_each_reply(serve):
    seen = []

    def flaky(asked):
        seen.append(asked)
        return Fault(500) if len(seen) % constants.TRIES else count_to(2)(asked)

    assert talk(host_at(serve(flaky))).stop_reason == "finished"


@pytest.mark.parametrize(
    "fault",
    [
        Fault(400, "temperature is not supported"),
        Fault(404),
        Fault(413, "Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 9000"),
        Fault(403, {"error": {"code": "misalignment_policy_violation"}}),
        Fault(403, {"error": {"code": 403, "metadata": {"flagged_input": "kill the process"}}}),
        Fault(200, {"status": "failed", "error": {"code": "invalid_prompt"}}),
        Fault(307, headers={"Location": "/v1/chat/completions"}),
    ],
)
def test_a_request_that_is_wrong_is_not_sent_again(serve, fault):
    endpoint = serve(lambda asked: fault)
    host = host_at(endpoint)
    with pytest.raises(InputError, match=f"HTTP {fault.status}"):
        talk(host)
    assert (endings(host), len(endpoint.asked)) == ([("refused", "bad_request")], 1)


def test_a_reply_that_a_policy_blocked_is_billed_and_not_asked_for_again(serve):
    blocked = {"status": "failed", "error": {"code": "bio_policy", "message": "Blocked."}}
    endpoint = serve(lambda asked: Says("done", edit=lambda body: body | blocked))
    host = host_at(endpoint, "responses")
    with pytest.raises(InputError, match="Blocked"):
        talk(host)
    assert [(r.state, r.usage) for r in host.receipts] == [("answered", endpoint.served().usage)]


@pytest.mark.parametrize(
    ("format", "ending"),
    [
        ("google", {"candidates": [{"finishReason": "OTHER"}]}),
        ("google", {"candidates": [{"finishReason": "PUP_LIMITED_DISABLED"}]}),
        ("google", {"candidates": [{"finishReason": "MISSING_THOUGHT_SIGNATURE"}]}),
        ("anthropic", {"stop_reason": "schema_enforcement_failed"}),
        ("chat", {"choices": [{"message": {}, "finish_reason": "error"}]}),
    ],
)
def test_a_generation_that_the_provider_broke_off_is_an_error_not_the_models_empty_turn(
    serve, format, ending
):
    endpoint = serve(lambda asked: Says("done", edit=lambda body: body | ending))
    with pytest.raises(InfrastructureError, match="no reply"):
        talk(host_at(endpoint, format))
    assert len(endpoint.asked) == constants.TRIES


def test_a_timeout_is_cut_off_and_names_the_setting(serve):
    host = host_at(serve(count_to(0), latency=30), timeout=0.1)
    with pytest.raises(InfrastructureError):
        talk(host)
    cut_off = [receipt for receipt in host.receipts if receipt.state == "cut_off"]
    assert len(cut_off) == constants.CUT_OFF_TRIES and "timeout" in cut_off[0].error


def test_a_restart_of_the_endpoint_cuts_off_one_call_and_the_rest_cost_nothing(serve, monkeypatch):
    monkeypatch.setattr(constants, "FIRST_BACKOFF_SECONDS", 0.05)
    endpoint = serve(count_to(0), latency=30)
    host = host_at(endpoint)

    def restart():
        deadline = time.monotonic() + 20
        while not endpoint.in_flight and time.monotonic() < deadline:
            time.sleep(0.005)
        endpoint.stop()
        while len(host.receipts) < 2 and time.monotonic() < deadline:
            time.sleep(0.005)
        endpoint.latency = 0
        endpoint.start()

    thread = threading.Thread(target=restart)
    thread.start()
    ending = talk(host)
    thread.join()
    first, *between, _ = endings(host)
    assert (ending.calls, first, set(between)) == (1, ("cut_off", None), {("refused", "unavailable")})
    assert endpoint.served().calls == 2


def test_a_reply_past_the_size_limit_is_not_read(serve, monkeypatch):
    monkeypatch.setattr(constants, "REPLY_BYTES", 1000)
    with pytest.raises(InfrastructureError, match="limit of 1000 bytes"):
        talk(host_at(serve(lambda asked: "word " * 1000)))


def test_a_key_that_the_endpoint_echoes_is_kept_nowhere(serve, format):
    endpoint = serve(lambda asked: Says(f"Your key is {CANARY}.", version=CANARY), key=CANARY)
    endpoint.fail(Fault(401, f"Incorrect API key provided: {CANARY}"))
    endpoint.fail(Fault(500, ("x" * (constants.ERROR_CHARACTERS - 25) + CANARY).encode()))
    endpoint.fail(Fault(200, CANARY.replace("/", "\\/").encode()))
    host = host_at(endpoint, format, key=CANARY)
    talk(host)
    endpoint.fail(Fault(400, f"Bad request from {CANARY}"))
    with pytest.raises(InputError) as raised:
        talk(host_at(endpoint, format, key=CANARY))
    kept = repr([host.receipts, host.journal, raised.value, raised.value.__context__])
    assert "canary" not in kept and "provided: [key]" in kept


def test_no_key_of_the_environment_goes_to_a_custom_url(serve, format, monkeypatch):
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(variable, CANARY)
    endpoint = serve(count_to(0))
    talk(host_at(endpoint, format, key=None), Adder())
    assert not {"authorization", "x-api-key", "x-goog-api-key"} & set(
        map(str.lower, endpoint.asked[0].headers)
    )


@pytest.mark.parametrize("key", [None, CANARY])
def test_a_refusal_says_when_no_key_was_sent(serve, key):
    endpoint = serve(lambda asked: "done")
    endpoint.fail(Fault(401))
    host = host_at(endpoint, key=key)
    talk(host)
    assert ("no key was sent" in host.receipts[0].error) == (key is None)


def test_a_redirect_is_named_without_its_query(serve):
    moved = Fault(308, headers={"Location": "http://127.0.0.1:9/v2?ticket=1"})
    with pytest.raises(InputError, match=r"a redirect to http://127\.0\.0\.1:9/v2, which is not followed"):
        talk(host_at(serve(lambda asked: moved)))
