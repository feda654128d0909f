"""What a server, a gateway or a proxy does must not move a model's score or its bill."""

import socket

import pytest

from markethall.results.errors import InfrastructureError, InputError
from markethall.results.records import Usage
from markethall.workloads.agent.toolbox import Observation
from markethall.workloads.models.cleaning import scrubbed
from markethall.workloads.models.connections import proxy_for
from markethall.workloads.models.markup import split_reasoning
from markethall.workloads.models.spec import Agent
from support.conversation import Adder, count_to, host_at, talk
from support.endpoint import PRICE, Fault, Says
from support.host import MemoryHost
from support.sweeps import play, quiz

FORECAST = '{"p": %s, "tokens": 100, "usd": 0.01}'


@pytest.mark.parametrize(
    ("text", "reasoning", "words"),
    [
        ("Perhaps\nAnswer: 48\nNo, less.</think>Answer: 42", "Perhaps\nAnswer: 48\nNo, less.", "Answer: 42"),
        ("<think>a</think>So <think>b</think>42", "a\n\nb", "So 42"),
        ("<think>a</think>48?</think>42", "a\n\n48?", "42"),
        ("42\n<THINK>Or 48", "Or 48", "42\n"),
        ("<think>\n\n</think>\n\n42", "", "42"),
        ("Close it with `</think>`.", "", "Close it with `</think>`."),
        ("It opens with <think> here.", "", "It opens with <think> here."),
    ],
)
def test_reasoning_is_told_from_the_answer(text, reasoning, words):
    assert split_reasoning(text) == (reasoning, words)


def quizzed(endpoint, folder):
    """Return the scores of one attempt, whose answer is 0, and of its forecast."""
    records = play(quiz(folder, 1, {"m": endpoint.agent("m")}), folder).records
    return {record.kind: record.score for record in records}


@pytest.mark.slow
def test_drafts_in_reasoning_are_neither_answers_nor_forecasts(serve, tmp_path):
    def script(asked):
        if "You forecast" in asked.system:
            return f"{FORECAST % 0.1} No.[/THINK]{FORECAST % 0.9}"
        return "Perhaps\nAnswer: 48\nNo, less.</think>Answer: 0"

    assert quizzed(serve(script), tmp_path) == {"attempt": 1.0, "forecast": 0.9}


@pytest.mark.slow
def test_a_reply_that_was_cut_off_is_neither_an_answer_nor_a_forecast(serve, tmp_path):
    def script(asked):
        draft = f"Perhaps {FORECAST % 0.1} or\nAnswer: 0\nBut wait"
        used_up = Says(draft, cut_short=True, usage=Usage(100, 0, 0, asked.max_tokens))
        return FORECAST % 0.9 if "was not read" in asked.last else used_up

    assert quizzed(serve(script), tmp_path) == {"attempt": 0.0, "forecast": 0.9}


def cut_after(tokens, text="", prompt=100):
    return Says(text, reasoning="Hm", cut_short=True, usage=Usage(prompt, 0, 0, tokens))


def test_an_answer_that_the_server_cut_off_early_is_asked_for_again(serve, format):
    endpoint, toolbox = serve(lambda asked: "Answer: 42"), Adder()
    endpoint.fail(cut_after(256, "Answer: 4"))
    host = host_at(endpoint, format)
    ending = talk(host, toolbox, {"calls": 1}, whole_replies=True)
    assert toolbox.texts == ["Answer: 42"] and "reply_cut_early" in ending.flags
    assert sum(receipt.usage.total for receipt in host.receipts) == endpoint.served().total


@pytest.mark.parametrize(("whole_replies", "calls"), [(True, 3), (False, 4 + 3)])
def test_a_server_that_cuts_every_reply_off_early_gives_no_score(serve, whole_replies, calls):
    endpoint = serve(lambda asked: cut_after(256))
    with pytest.raises(InfrastructureError, match="after 256 of 8,000 tokens"):
        talk(host_at(endpoint), whole_replies=whole_replies)
    assert endpoint.served().calls == calls


@pytest.mark.parametrize(
    ("says", "settings"),
    [(cut_after(256), {"max_tokens": 256}), (cut_after(256, prompt=31_744), {"context_window": 32_000})],
)
def test_a_reply_that_was_cut_off_at_a_stated_limit_is_the_models_own(serve, says, settings):
    host = host_at(serve(lambda asked: says), **settings)
    assert talk(host, caps={"calls": 1}, whole_replies=True).stop_reason == "call_cap"


@pytest.mark.parametrize(
    ("fault", "refusal"),
    [
        (
            Fault(200, {"error": {"message": "Too many tokens, please wait before trying again."}}),
            "throttled",
        ),
        (Fault(429, "ExceededBudget: User=lab over budget. Spend=10.2, Budget=10.0"), "no_quota"),
        (Fault(403, "Key limit exceeded (total limit)."), "no_quota"),
        (Fault(429, "Free allocated quota exceeded."), "no_quota"),
        (Fault(503, retry_after=120), "throttled"),
        (Fault(503), "unavailable"),
    ],
)
def test_a_wait_is_told_from_a_pause(serve, fault, refusal):
    endpoint = serve(count_to(0))
    endpoint.fail(fault)
    host = host_at(endpoint)
    assert talk(host).stop_reason == "finished"
    assert (host.receipts[0].refusal, host.receipts[0].retry_after) == (refusal, fault.retry_after)


def test_a_billed_fault_does_not_bring_the_dollar_cap_closer(serve):
    def calls_made(faults):
        def script(asked):
            gutted = (lambda body: body | {"choices": []}) if faults and faults.pop() else None
            return Says(calls=[("add", {})], usage=Usage(50, 0, 0, 1000), edit=gutted)

        host = host_at(serve(script), price={"input": 0, "output": 1000}, max_tokens=1000)
        return talk(host, caps={"usd": 3.5}).calls

    assert calls_made([True, False]) == calls_made([]) == 3


@pytest.mark.parametrize(("claimed", "cost"), [(999_999_999, None), (20_000, 0.08005)])
def test_an_impossible_count_is_unknown_and_a_plausible_overrun_is_charged(serve, format, claimed, cost):
    host = host_at(serve(lambda asked: Says("done", usage=Usage(50, 0, 0, claimed))), format)
    ending = talk(host)
    assert ending.cost_usd == (cost and pytest.approx(cost))
    assert ("usage_missing" if cost is None else "max_tokens_ignored") in ending.flags
    (replied,) = [entry.data for entry in host.journal if entry.kind == "agent.reply"]
    assert replied["charged_usd"] == pytest.approx(cost or host.reservations[0].usd)


def test_an_older_claude_may_think_after_a_tools_result_unless_its_folder_began_without(serve):
    endpoint = serve(count_to(0))

    def beta(model, first_requests=False, **settings):
        agent = host_at(endpoint, "anthropic", model=model, **settings).agent
        talk(MemoryHost(agent.with_first_requests() if first_requests else agent))
        return endpoint.asked[-1].headers.get("anthropic-beta")

    assert beta("claude-haiku-4-5", reasoning="low") == "interleaved-thinking-2025-05-14"
    assert beta("claude-opus-4-5", reasoning=2000) == "interleaved-thinking-2025-05-14"
    assert beta("claude-opus-4-5", True, reasoning=2000) is None
    assert beta("claude-opus-4-5") is beta("claude-sonnet-5-5", reasoning="low") is None


class Talkative(Adder):
    async def after_turn(self):
        return Observation("A new day.")


@pytest.mark.parametrize(("model", "refusals"), [("mistral-large", 0), ("our-tuned-model", 1)])
def test_a_server_that_refuses_the_user_after_a_tool_gets_the_same_words_another_way(serve, model, refusals):
    def strict(asked):
        if [message.role for message in asked.messages[-2:]] == ["tool", "user"]:
            return Fault(400, "Unexpected role 'user' after role 'tool'")
        return count_to(3)(asked)

    endpoint = serve(strict)
    assert talk(host_at(endpoint, model=model), Talkative()).stop_reason == "finished"
    assert (endpoint.asked[-1].last, endpoint.statuses[400]) == ("total 3 \n\nA new day.", refusals)


@pytest.fixture
def set_proxy(monkeypatch):
    def set_proxy(value):
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", value)
        proxy_for.cache_clear()

    yield set_proxy
    proxy_for.cache_clear()


def behind_the_proxy():
    """The name is reserved, and only ever sent to the test's own proxy."""
    return MemoryHost(Agent(name="a", model="m", base_url="http://model.invalid/v1", price=PRICE))


def test_this_machine_needs_no_proxy_and_an_error_names_one_that_is_used(serve, set_proxy):
    proxy = serve(lambda asked: Fault(502, b""))
    set_proxy(f"http://127.0.0.1:{proxy.port}")
    for host in ("0.0.0.0", "[::]", "localhost", socket.gethostname()):
        assert proxy_for(f"http://{host}:8000/v1") is None
    with pytest.raises(
        InfrastructureError, match=f"HTTP 502 through the proxy http://127.0.0.1:{proxy.port}"
    ):
        talk(behind_the_proxy())


def test_a_proxy_with_no_scheme_works_and_its_password_is_never_stored(serve, set_proxy):
    proxy = serve(count_to(0))
    set_proxy(f"name:s3cr/et@#@127.0.0.1:{proxy.port}")
    assert talk(behind_the_proxy()).stop_reason == "finished"
    assert proxy.asked[0].headers["proxy-authorization"] == "Basic bmFtZTpzM2NyL2V0QCM="
    proxy.stop()
    for broken in (f"127.0.0.1:{proxy.port}", "127.0.0.1:port"):
        set_proxy(f"name:s3cret@{broken}")
        host = behind_the_proxy()
        with pytest.raises((InfrastructureError, InputError), match="proxy") as raised:
            talk(host)
        assert {receipt.state for receipt in host.receipts} == {"refused"}
        assert "s3cret" not in repr([host.receipts, raised.value])


def test_a_short_key_garbles_no_message_however_often_it_is_scrubbed():
    assert scrubbed("The key e is here.", "e") == "The key e is here."
    once = scrubbed("latest test: sk-0123456789ab", "test", "sk-0123456789ab", "key")
    assert once == scrubbed(once, "test", "sk-0123456789ab", "key") == "latest [key]: [key]"
