"""Our requests, and the test endpoint's replies, against the types of the providers' own SDKs."""

import json
import pkgutil
import types
import typing
from collections.abc import Iterable, Sequence

import pytest
import typing_extensions

from markethall.workloads.models.encoder import Encoder
from markethall.workloads.models.formats import format_for
from markethall.workloads.models.messages import Request, User
from markethall.workloads.models.spec import Agent
from support.conversation import Adder, count_to, host_at, talk
from support.endpoint import Says

REQUESTS = {
    "chat": "openai.types.chat.completion_create_params:CompletionCreateParamsNonStreaming",
    "responses": "openai.types.responses.response_create_params:ResponseCreateParamsNonStreaming",
    "anthropic": "anthropic.types.message_create_params:MessageCreateParamsNonStreaming",
}
REPLIES = {
    "chat": "openai.types.chat:ChatCompletion",
    "responses": "openai.types.responses:Response",
    "anthropic": "anthropic.types:Message",
    "google": "google.genai.types:GenerateContentResponse",
}
SCHEMA = {"type": "object", "properties": {"p": {"type": "number"}}, "additionalProperties": False}


def conforms(value, kind):
    """Stricter than the SDKs' own checks: a key that the type does not name fails."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is object:
        return True
    if origin in (typing.Required, typing.Annotated):
        return conforms(value, parts[0])
    if origin in (typing.Union, types.UnionType):
        return any(conforms(value, part) for part in parts)
    if origin is typing.Literal:
        return value in parts
    if origin in (list, Iterable, Sequence):
        return isinstance(value, list) and all(conforms(item, parts[0]) for item in value)
    if typing_extensions.is_typeddict(kind):
        hints = typing.get_type_hints(kind, include_extras=True)
        required = {name for name, hint in hints.items() if typing.get_origin(hint) is typing.Required}
        known = isinstance(value, dict) and required <= set(value) <= set(hints)
        return known and all(conforms(item, hints[name]) for name, item in value.items())
    return isinstance(value, origin or kind)


def check_request(format, body):
    if format != "google":
        assert conforms(body, pkgutil.resolve_name(REQUESTS[format])), body
        assert not conforms(body | {"max_tokenz": 1}, pkgutil.resolve_name(REQUESTS[format]))
        return
    from google.genai import types as google

    kinds = {"contents": google.Content, "systemInstruction": google.Content, "tools": google.Tool}
    for name, value in body.items():
        kind = (kinds | {"generationConfig": google.GenerationConfig})[name]
        for item in value if isinstance(value, list) else [value]:
            kind.model_validate_json(json.dumps(item))


@pytest.mark.slow
def test_requests_and_replies_fit_the_providers_sdk(serve, format):
    replies = []
    reasoning = "" if format == "chat" else "Hm."  # Reasoning in a chat history is other servers' extension.
    script = count_to(2, calls=2, reasoning=reasoning, edit=replies.append)
    endpoint = serve(lambda asked: script(asked) if asked.turn else Says("So.", [("add", {})]))
    talk(host_at(endpoint, format, reasoning="low"), Adder())
    talk(host_at(endpoint, format, reasoning="off"), Adder(tools=()), response_schema=SCHEMA)
    for asked in endpoint.asked:
        check_request(format, asked.body)
    defaults = (
        {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []} if format == "responses" else {}
    )
    assert len(replies) == 4
    for reply in replies:
        pkgutil.resolve_name(REPLIES[format]).model_validate_json(json.dumps(reply | defaults))


def body_for(model, max_tokens=8000, **settings):
    agent = Agent(name="a", model=model, **{"base_url": "http://127.0.0.1:1"} | settings)
    return json.loads(Encoder(format_for(agent)).body(Request("", (), (User("Hi."),), max_tokens)))


def test_reasoning_is_asked_for_as_each_model_takes_it():
    assert body_for("local", reasoning="high")["reasoning_effort"] == "high"
    assert body_for("openai:gpt-5.1", reasoning="off")["reasoning"] == {"effort": "none"}
    assert not {"reasoning", "include"} & set(body_for("openai:gpt-4.1", reasoning="off"))
    for older in ("claude-sonnet-4-5-20250929", "claude-sonnet-4-20250514", "claude-3-7-sonnet-latest"):
        assert body_for(f"anthropic:{older}", reasoning="medium")["thinking"]["budget_tokens"] == 4000
    newer = body_for("anthropic:claude-opus-4-7", reasoning="medium")
    assert (newer["thinking"], newer["output_config"]) == ({"type": "adaptive"}, {"effort": "medium"})
    for model, asked in {
        "gemini-2.5-pro": {"thinkingBudget": 1600},
        "gemini-3-pro": {"thinkingLevel": "LOW"},
    }.items():
        config = body_for(f"google:{model}", reasoning="low")["generationConfig"]
        assert config["thinkingConfig"] == {"includeThoughts": True} | asked
    most = body_for("google:gemini-4", reasoning="max")["generationConfig"]["thinkingConfig"]
    assert most["thinkingLevel"] == "XHIGH"


def test_a_thinking_budget_shrinks_with_a_clamped_reply():
    assert body_for("anthropic:c", max_tokens=3000, reasoning=4000)["thinking"]["budget_tokens"] == 2999
    assert "thinking" not in body_for("anthropic:c", max_tokens=1000, reasoning=4000)


def test_extra_settings_are_merged_into_ours():
    body = body_for("google:g", temperature=0, extra={"generationConfig": {"topK": 5}, "safetySettings": []})
    assert body["generationConfig"] == {"maxOutputTokens": 8000, "temperature": 0, "topK": 5}
    assert body["safetySettings"] == []


def test_openais_own_chat_endpoint_gets_the_newer_name_for_max_tokens():
    assert body_for("gpt-5", base_url="https://api.openai.com/v1")["max_completion_tokens"] == 8000


def test_anthropics_cache_can_be_turned_off(serve):
    endpoint = serve(count_to(2))
    usage = talk(host_at(endpoint, "anthropic", prompt_cache=False)).usage
    assert usage.prompt_tokens == usage.input_tokens
