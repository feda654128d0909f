"""An agent's settings, and what is checked before anything is spent."""

import datetime
import subprocess
import sys

import pytest

from markethall.results.errors import InputError
from markethall.results.settings import parse_settings
from markethall.workloads.agent import checks
from markethall.workloads.agent.keys import api_key
from markethall.workloads.models.formats import format_for
from markethall.workloads.models.spec import Agent, Caps, Price

LOCAL = "http://127.0.0.1:8000/v1"
SONNET = "anthropic:claude-sonnet-4-5"


def agent(model="ours", **settings):
    defaults = {"base_url": LOCAL} if model == "ours" else {}
    return parse_settings(Agent, {"name": "a", "model": model} | defaults | settings, "agents.a")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"api_key_env": "sk-secret-123"}, "never the key itself"),
        ({"api_key_env": "gsk_secret0123456789abcdefgh"}, "never the key itself"),
        ({"base_url": "http://user:secret@127.0.0.1/v1"}, "no password"),
        ({"base_url": "http://127.0.0.1/v1?key=secret"}, "no password or key"),
        ({"headers": {"X-Api-Key": "secret"}}, "put X-Api-Key in headers_env"),
        ({"headers": {"x-team": "a\r\nb: secret"}}, "on one line"),
        ({"headers": {"Content-Length": "1"}}, "set by markethall"),
        ({"headers_env": {"x-gate": "sk-secret-123"}}, "never the key itself"),
        ({"sign_in": "default"}, "only for azure:"),
        ({"region": "us-east-1"}, "only for bedrock:"),
        ({"model": "azure:gpt-5"}, "base_url of its resource"),
        ({"model": "bedrock:m"}, "give its region"),
        ({"model": "bedrock:m", "region": "a.example/secret"}, "region"),
        ({"model": "vertex:claude-sonnet-5"}, "Google Cloud project"),
        ({"base_url": "127.0.0.1:8000"}, "give a URL"),
        ({"base_url": "http://127.0.0.1:port"}, "give a URL"),
        ({"base_url": "http://a..b/v1"}, "give a URL"),
        ({"model": "antropic:claude"}, "did you mean 'anthropic'"),
        ({"model": "gpt-5"}, "base_url"),
        ({"model": "openai:"}, "needs a name"),
        ({"reasoning": 2000}, "as an effort"),
        ({"model": SONNET, "reasoning": 8000}, "less than max_tokens"),
        ({"model": SONNET, "reasoning": 100}, "at least 1024"),
        ({"extra": {"n": 4}}, "cannot set n"),
        ({"extra": {"api_key": "secret"}}, "cannot set api_key"),
        ({"extra": {"generationConfig": {"maxOutputTokens": 9}}}, "cannot set maxOutputTokens"),
        ({"extra": {"service_tier": "priority"}}, "give the agent its price"),
        ({"extra": {"day": datetime.date(2020, 1, 1)}}, "may hold only"),
    ],
)
def test_a_bad_setting_is_refused_with_the_fix_and_without_its_secret(settings, message):
    with pytest.raises(InputError, match=message) as raised:
        agent(**settings)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("model", "base_url", "url"),
    [
        ("llama3:8b", LOCAL + "/", f"{LOCAL}/chat/completions"),
        ("llama3:8b", LOCAL + "/chat/completions", f"{LOCAL}/chat/completions"),
        ("openai:gpt-5", None, "https://api.openai.com/v1/responses"),
        (SONNET, None, "https://api.anthropic.com/v1/messages"),
        (SONNET, LOCAL, f"{LOCAL}/messages"),
        ("google:g", None, "https://generativelanguage.googleapis.com/v1beta/models/g:generateContent"),
    ],
)
def test_the_name_chooses_the_format(model, base_url, url):
    assert format_for(agent(model, base_url=base_url)).url == url


def test_a_colon_in_a_local_name_is_kept():
    assert agent("llama3:8b", base_url=LOCAL).model_name == "llama3:8b"


def test_a_providers_key_goes_only_to_the_provider(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", " theirs\n")
    monkeypatch.setenv("LAB_KEY", "ours")
    assert api_key(agent(SONNET)) == "theirs"
    assert api_key(agent(SONNET, base_url=LOCAL)) is None
    assert api_key(agent(SONNET, base_url=LOCAL, api_key_env="LAB_KEY")) == "ours"


@pytest.mark.parametrize(("value", "message"), [("", "export LAB_KEY="), ("two\nlines", "LAB_KEY holds")])
def test_a_missing_or_mangled_key_names_its_variable(monkeypatch, value, message):
    monkeypatch.setenv("LAB_KEY", value)
    with pytest.raises(InputError, match=message):
        api_key(agent(api_key_env="LAB_KEY"))


def test_prices_come_from_the_sweep_then_the_table_and_are_never_guessed():
    assert checks.price_of(agent(SONNET)) == Price(input=3, output=15, cache_read=0.3, cache_write=3.75)
    assert checks.price_of(agent(SONNET, price={"input": 1, "output": 2})) == Price(input=1, output=2)
    assert checks.price_of(agent("deepseek-chat", base_url="https://api.deepseek.com/v1")).output > 0
    assert checks.price_of(agent("gpt-5", base_url=LOCAL)) is None
    assert checks.price_of(agent("anthropic:unheard-of")) is None


def test_caps_that_cannot_hold_or_allow_no_call_are_refused():
    checks.check_caps(agent(), Caps(calls=5, tokens=9000))
    checks.check_caps(agent(SONNET), Caps(usd=0.2))
    with pytest.raises(InputError, match="no price is known"):
        checks.check_caps(agent(), Caps(usd=1))
    with pytest.raises(InputError, match="lower max_tokens"):
        checks.check_caps(agent(SONNET), Caps(usd=0.1))
    with pytest.raises(InputError, match="no room"):
        checks.check_caps(agent(), Caps(tokens=50))


def test_identity_holds_what_can_change_a_result_and_nothing_else():
    def identity(caps=None, **settings):
        return checks.identity_under(agent(**{"price": {"input": 1, "output": 2}} | settings), caps or Caps())

    dearer = {"price": {"input": 1, "output": 3}}
    assert identity() == identity(concurrency=2, timeout=5, api_key_env="K", prompt_cache=False, **dearer)
    assert identity(Caps(usd=1)) != identity(Caps(usd=1), **dearer)
    assert (
        len({identity(), identity(temperature=0), identity(reasoning="low"), identity(extra={"top_p": 1})})
        == 4
    )


def test_agents_share_a_limiter_only_with_the_same_url_model_and_key():
    assert checks.endpoint_of(agent()) == checks.endpoint_of(agent(temperature=1))
    others = [agent(), agent(api_key_env="K"), agent("b", base_url=LOCAL), agent(base_url=LOCAL + "2")]
    assert len(set(map(checks.endpoint_of, others))) == 4


@pytest.mark.slow
def test_the_checks_and_the_loop_load_no_heavy_library():
    code = (
        "import sys, markethall.workloads.agent.checks, markethall.workloads.agent.loop; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"aiohttp", "genai_prices"} & set(loaded.split())
