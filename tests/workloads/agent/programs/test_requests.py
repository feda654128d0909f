"""What the gateway takes out of a program's request, and what it puts in."""

import json

import pytest

from markethall.results.records import Usage
from markethall.workloads.agent.programs.dialects import dialects_of
from markethall.workloads.agent.programs.dialects.base import RejectedError
from markethall.workloads.agent.programs.requests import read_request
from markethall.workloads.agent.programs.sizes import PromptSizes
from markethall.workloads.models.spec import Agent

MODELS = {"chat": "local", "responses": "openai:gpt-5.5", "anthropic": "anthropic:claude-opus-4-6"}
MODELS["google"] = "google:gemini-3-pro"
HELLO = [{"role": "user", "content": "hello"}]
BODIES = {
    "chat": {"messages": HELLO},
    "responses": {"input": HELLO},
    "anthropic": {"messages": HELLO},
    "google": {"contents": [{"role": "user", "parts": [{"text": "hello"}]}]},
}
SCHEMA = {"type": "object", "properties": {}}
OWN_TOOL = {
    "chat": {"type": "function", "function": {"name": "bash", "parameters": SCHEMA}},
    "responses": {"type": "function", "name": "bash", "parameters": SCHEMA},
    "anthropic": {"name": "bash", "input_schema": SCHEMA},
    "google": {"functionDeclarations": [{"name": "bash", "parameters": SCHEMA}]},
}


def read(format, more, its_headers=None, **settings):
    table = {"model": MODELS[format], "base_url": "http://127.0.0.1:1/v1", "max_tokens": 2000} | settings
    agent = Agent(name="a", **table)
    dialect = dialects_of(agent)[0]
    content = json.dumps(BODIES[format] | more).encode()
    return read_request(dialect, dialect.format_of(agent), "/", its_headers or {}, content)


def sent(request):
    return json.loads(request.encoded(request.max_tokens))


def limit_in(body):
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
    (limit,) = (
        table[name] for table in (body, body.get("generationConfig", {})) for name in names if name in table
    )
    return limit


@pytest.mark.parametrize("format", MODELS)
@pytest.mark.parametrize(
    ("asked", "given"), [(None, 2000), (128_000, 2000), (100, 100), (-1, 2000), ("9", 2000)]
)
def test_the_output_limit_is_set_or_lowered(format, asked, given):
    more = {"max_output_tokens" if format == "responses" else "max_tokens": asked}
    if format == "google":
        more = {"generation_config": {"max_output_tokens": asked}}
    assert limit_in(sent(read(format, more))) == given


@pytest.mark.parametrize("format", ["chat", "responses", "anthropic"])
def test_the_model_is_pinned(format):
    request = read(format, {"model": "a-dearer-one"})
    assert (sent(request)["model"], request.removed) == (MODELS[format].rpartition(":")[2], {"model"})


@pytest.mark.parametrize(
    ("format", "tool", "name"),
    [
        ("chat", {"type": "browser_search"}, "browser_search"),
        ("responses", {"type": "web_search"}, "web_search"),
        ("responses", {"type": "mcp", "server_label": "elsewhere"}, "mcp"),
        ("responses", {"type": "shell", "environment": {"type": "container_auto"}}, "shell"),
        ("anthropic", {"type": "web_search_20250305", "name": "web_search"}, "web_search"),
        ("anthropic", {"type": "code_execution_20250825", "name": "code_execution"}, "code_execution"),
        ("google", {"google_search": {}}, "googleSearch"),
    ],
)
def test_a_tool_that_the_provider_runs_is_removed(format, tool, name):
    request = read(format, {"tools": [tool, OWN_TOOL[format]]})
    assert (sent(request)["tools"], request.removed) == ([OWN_TOOL[format]], {name})
    assert [(one.name, one.parameters) for one in request.dialect.tools(request.body)] == [("bash", SCHEMA)]


def test_a_providers_tool_is_also_removed_from_a_group_and_from_the_choice():
    group = {"type": "namespace", "name": "all", "tools": [{"type": "web_search"}, OWN_TOOL["responses"]]}
    body = sent(read("responses", {"tools": [group], "tool_choice": {"type": "web_search"}}))
    assert "web_search" not in json.dumps(body)
    assert body["tools"][0]["tools"] == [OWN_TOOL["responses"]]


@pytest.mark.parametrize(
    ("format", "more"),
    [
        ("chat", {"n": 8}),
        ("chat", {"web_search_options": {}}),
        ("chat", {"models": ["another"]}),
        ("responses", {"service_tier": "priority"}),
        ("anthropic", {"mcp_servers": [{"name": "elsewhere"}]}),
        ("anthropic", {"speed": "fast"}),
    ],
)
def test_a_field_that_no_reservation_foresees_is_removed(format, more):
    request = read(format, more)
    assert request.removed == set(more) and not set(more) & set(sent(request))


@pytest.mark.parametrize(
    ("format", "more"),
    [
        ("responses", {"previous_response_id": "resp_1"}),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}),
        ("google", {"cached_content": "caches/1"}),
        (
            "chat",
            {"messages": [{"role": "user", "content": [{"image_url": {"url": "http://127.0.0.1:1/a"}}]}]},
        ),
        ("anthropic", {"messages": [{"role": "user", "content": [{"source": {"file_id": "file_1"}}]}]}),
    ],
)
def test_input_that_is_not_inside_the_request_is_refused(format, more):
    with pytest.raises(RejectedError):
        read(format, more)


def test_the_agents_settings_outrank_the_programs_and_betas_add_up():
    ours = {"temperature": 0.25, "headers": {"anthropic-beta": "ours"}}
    theirs = {"anthropic-beta": "theirs", "x-api-key": "token", "cookie": "c"}
    request = read("anthropic", {"temperature": 1, "top_k": 5}, theirs, **ours)
    assert (sent(request)["temperature"], sent(request)["top_k"]) == (0.25, 5)
    assert request.headers == {"anthropic-beta": "theirs,ours"}


def test_a_budget_for_thinking_stays_under_the_lowered_limit():
    body = sent(
        read("anthropic", {"max_tokens": 64_000, "thinking": {"type": "enabled", "budget_tokens": 31_999}})
    )
    assert (body["max_tokens"], body["thinking"]["budget_tokens"]) == (2000, 1999)


@pytest.mark.parametrize(
    ("table", "urls"),
    [
        (
            {"model": "azure:mine", "base_url": "http://127.0.0.1:1"},
            ["http://127.0.0.1:1/openai/v1/responses", "http://127.0.0.1:1/openai/v1/chat/completions"],
        ),
        (
            {"model": "bedrock:anthropic.claude-opus-4-6", "base_url": "http://127.0.0.1:1"},
            ["http://127.0.0.1:1/model/anthropic.claude-opus-4-6/invoke"],
        ),
        (
            {"model": "m", "base_url": "http://127.0.0.1:1/v1?team=a"},
            ["http://127.0.0.1:1/v1/chat/completions?team=a", "http://127.0.0.1:1/v1/responses?team=a"],
        ),
    ],
)
def test_requests_go_where_the_endpoint_serves_their_format(table, urls):
    agent = Agent(name="a", **table)
    assert [dialect.format_of(agent).url for dialect in dialects_of(agent)] == urls


def test_only_what_is_new_in_a_request_is_bounded_by_its_bytes():
    def shape(*texts):
        return read("chat", {"messages": [{"role": "user", "content": text} for text in texts]}).shape

    sizes, old, new = PromptSizes(), "a" * 40_000, "b" * 1000
    assert sizes.bound(shape(old)) > 40_000
    sizes.observe(shape(old), Usage(10_000, output_tokens=50))
    assert 11_050 < sizes.bound(shape(old, new)) < 14_000
    assert sizes.bound(shape("c" * 40_000)) > 40_000
