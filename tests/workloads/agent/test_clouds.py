"""Clouds and gateways: our requests beside those that their makers' libraries send to the same server."""

import asyncio
import json

import pytest

from markethall.results.errors import InputError
from markethall.workloads.agent.checks import price_of
from markethall.workloads.agent.keys import api_key
from markethall.workloads.models.client import connect
from markethall.workloads.models.formats import format_for
from markethall.workloads.models.messages import Reply, Request, RequestedCall, ToolResult, User
from markethall.workloads.models.spec import Agent
from support.cloud import USAGE, Cloud, amazon_frame, amazon_signer, key_and_certificate
from support.conversation import ADD, count_to, talk
from support.endpoint import PRICE, Fault
from support.host import MemoryHost

pytestmark = pytest.mark.usefixtures("only_loopback")
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])

CALL = RequestedCall("call_1", "add", {"n": 1})
REQUEST = Request("Be exact.", (ADD,), (User("Count."), Reply(calls=(CALL,)), ToolResult(CALL, "1")), 4000)
KEY = "a-key-0123456789"
AWS = {
    "AWS_ACCESS_KEY_ID": "AKIDTEST",
    "AWS_SECRET_ACCESS_KEY": KEY,
    "AWS_SESSION_TOKEN": "session-0123456789",
}
BETA = "interleaved-thinking-2025-05-14"
PROOFS = ("authorization", "api-key", "x-api-key", "x-goog-api-key", "x-amz-security-token", "anthropic-beta")


@pytest.fixture
def cloud():
    with Cloud() as started:
        yield started


@pytest.fixture
def send(cloud, monkeypatch):
    """Sends one request as an agent with these settings would, with this environment."""

    def send(model, environment=None, path="", **settings):
        for name, value in ({"LAB_KEY": KEY} | (environment or {})).items():
            monkeypatch.setenv(name, value)
        named_key = {} if "sign_in" in settings else {"api_key_env": "LAB_KEY"}
        agent = Agent(name="a", model=model, base_url=cloud.url + path, price=PRICE, **named_key | settings)

        async def call():
            async with connect(agent, api_key(agent)) as client:
                return await client.send(REQUEST)

        return asyncio.run(call())

    return send


def assert_alike(cloud, result, create, *, unlike=(), **given):
    """Have a maker's library send what we sent, and compare the two requests."""
    assert (result.reply.text, result.reply.calls[0].arguments, result.receipt.usage) == (
        "Zwölf.",
        {"n": 12},
        USAGE,
    )
    ours = cloud.received[-1]
    fields = {name: value for name, value in ours.body.items() if not name.startswith("anthropic_")}
    if version := ours.body.get("anthropic_version"):  # The library would ask for its newest.
        fields["extra_body"] = {"anthropic_version": version}
    answer = create(**fields | given)
    if given.get("stream"):
        assert len(list(answer)) > 3
    theirs = cloud.received[-1]
    assert theirs is not ours and (ours.path, ours.body) == (theirs.path, theirs.body)
    for name in set(PROOFS) - set(unlike):
        assert ours.headers.get(name) == theirs.headers.get(name), name
    return ours, theirs


def streaming(stream):
    return {"stream": True} if stream else {}


@pytest.mark.slow
@both_ways
@pytest.mark.parametrize(
    "model", ["us.anthropic.claude-opus-4-5-20251101-v1:0", "arn:aws:bedrock:x:1:profile/claude"]
)
def test_claude_on_bedrock_is_signed_and_sent_as_anthropics_library_does(cloud, send, stream, model):
    from anthropic import AnthropicBedrock

    result = send(
        f"bedrock:{model}", AWS, region="eu-west-1", sign_in="environment", reasoning=2000, stream=stream
    )
    pair = {
        "aws_access_key": "AKIDTEST",
        "aws_secret_key": KEY,
        "aws_session_token": AWS["AWS_SESSION_TOKEN"],
    }
    client = AnthropicBedrock(base_url=cloud.url, aws_region="eu-west-1", **pair)
    given = {"model": model, "extra_headers": {"anthropic-beta": BETA}, **streaming(stream)}
    for request in assert_alike(cloud, result, client.messages.create, unlike=["authorization"], **given):
        assert amazon_signer(request, KEY) == ("AKIDTEST", "eu-west-1", "bedrock")


@pytest.mark.slow
@both_ways
def test_other_models_on_bedrock_are_sent_as_openais_library_does(cloud, send, stream):
    from openai import OpenAI
    from openai.providers import bedrock

    where = {"base_url": f"{cloud.url}/openai/v1", "region": "us-east-1", "endpoint": "runtime"}
    client = OpenAI(provider=bedrock(api_key=KEY, **where))
    assert_alike(
        cloud, send("bedrock:qwen.qwen3", stream=stream), client.chat.completions.create, **streaming(stream)
    )
    pair = {"access_key_id": "AKIDTEST", "secret_access_key": KEY, "session_token": AWS["AWS_SESSION_TOKEN"]}
    client = OpenAI(provider=bedrock(**pair, **where))
    result = send("bedrock:openai.gpt-5.5", AWS, region="us-east-1", sign_in="environment", stream=stream)
    for request in assert_alike(
        cloud, result, client.responses.create, unlike=["authorization"], **streaming(stream)
    ):
        assert amazon_signer(request, KEY) == ("AKIDTEST", "us-east-1", "bedrock")


@pytest.mark.slow
@both_ways
def test_azure_is_sent_what_openais_and_anthropics_libraries_send(cloud, send, stream):
    from anthropic import AnthropicFoundry
    from openai import AzureOpenAI

    dated = AzureOpenAI(azure_endpoint=cloud.url, api_key=KEY, api_version="2025-04-01")
    result = send("azure:prod", path="?api-version=2025-04-01", stream=stream)
    assert_alike(cloud, result, dated.responses.create, **streaming(stream))
    result = send(
        "azure:prod", path="/openai/deployments/prod/chat/completions?api-version=2025-04-01", stream=stream
    )
    assert_alike(cloud, result, dated.chat.completions.create, **streaming(stream))
    foundry = AnthropicFoundry(base_url=f"{cloud.url}/anthropic", api_key=KEY)
    result = send(
        "azure:claude-sonnet-5-5", stream=stream
    )  # Its library repeats the key under an older name.
    assert_alike(cloud, result, foundry.messages.create, unlike=["api-key"], **streaming(stream))


@pytest.mark.slow
@both_ways
def test_vertex_is_sent_what_anthropics_and_googles_libraries_send(cloud, send, stream):
    from anthropic import AnthropicVertex
    from google import genai
    from google.oauth2.credentials import Credentials

    token, place = "ya29.0123456789", {"project": "lab", "region": "us-east5", "stream": stream}
    result = send("vertex:claude-opus-4-5@20251101", {"LAB_KEY": token}, reasoning="low", **place)
    client = AnthropicVertex(
        base_url=f"{cloud.url}/v1", project_id="lab", region="us-east5", access_token=token
    )
    given = {
        "model": "claude-opus-4-5@20251101",
        "extra_headers": {"anthropic-beta": BETA},
        **streaming(stream),
    }
    assert_alike(cloud, result, client.messages.create, **given)

    def through(**signed_in):
        client = genai.Client(vertexai=True, http_options={"base_url": cloud.url}, **signed_in)

        def create(contents, generationConfig, stream=False, **more):
            call = client.models.generate_content_stream if stream else client.models.generate_content
            config = genai.types.GenerateContentConfig.model_validate(generationConfig | more)
            contents = [genai.types.Content.model_validate_json(json.dumps(one)) for one in contents]
            answer = call(model="gemini-3.8-flash", contents=contents, config=config)
            return [*answer, None, None] if stream else answer

        return create

    result = send("vertex:gemini-3.8-flash", {"LAB_KEY": token}, **place)
    signed_in = through(project="lab", location="us-east5", credentials=Credentials(token))
    assert_alike(cloud, result, signed_in, **streaming(stream))
    assert_alike(
        cloud, send("vertex:gemini-3.8-flash", stream=stream), through(api_key=KEY), **streaming(stream)
    )


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["azure", "vertex"])
def test_a_token_is_fetched_once_and_again_when_it_is_about_to_expire(cloud, send, tmp_path, provider):
    key, certificate = key_and_certificate()
    (pem := tmp_path / "loopback.pem").write_text(key + certificate)
    with Cloud(pem) as authority:
        account = {"type": "service_account", "client_email": "lab@lab.invalid", "private_key": key}
        (tmp_path / "account.json").write_text(json.dumps(account | {"token_uri": f"{authority.url}/token"}))
        environment = {
            "REQUESTS_CA_BUNDLE": str(pem),
            "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "account.json"),
            "AZURE_AUTHORITY_HOST": authority.url,
            "AZURE_TENANT_ID": "tenant",
            "AZURE_CLIENT_ID": "client",
            "AZURE_CLIENT_SECRET": KEY,
        }
        place = {"project": "lab"} if provider == "vertex" else {}
        for authority.token_seconds in (0, 3600, 3600):
            result = send(f"{provider}:m", environment, sign_in="environment", **place)
            assert result.reply, result.receipt.error
    assert [one.headers["authorization"] for one in cloud.received] == [
        f"Bearer issued-token-{n}" for n in (1, 2, 2)
    ]
    cloud.refusal = lambda request: {"message": f"Refused {request.headers['authorization']}"}
    receipt = send(f"{provider}:m", environment, sign_in="environment", **place).receipt
    assert (receipt.refusal, "issued-token" in receipt.error) == ("unauthorized", False)


def test_a_sign_in_that_fails_costs_nothing_and_names_the_cloud(cloud, send, tmp_path):
    (tmp_path / "account.json").write_text(
        json.dumps({"type": "service_account", "private_key": "broken-0123456789"})
    )
    environment = {"GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "account.json")}
    receipt = send("vertex:m", environment, sign_in="environment", project="lab").receipt
    assert (receipt.state, cloud.received) == (
        "refused",
        [],
    ) and "Could not sign in to vertex" in receipt.error
    with pytest.raises(InputError, match="export AWS_ACCESS_KEY_ID"):
        send("bedrock:m", region="us-east-1", sign_in="environment")


@pytest.mark.parametrize(
    ("edit", "ending"),
    [
        (
            lambda frames: [amazon_frame({"message": "Slow."}, "throttlingException")],
            ("refused", "throttled"),
        ),
        (lambda frames: [*frames[:4], amazon_frame({}, "modelStreamErrorException")], ("cut_off", None)),
        (lambda frames: [*frames[:-1], frames[-1][:-9]], ("cut_off", None)),
        (lambda frames: [*frames[:3], frames[3].replace(b"ey", b"ez", 1), *frames[4:]], ("cut_off", None)),
    ],
    ids=["throttled", "gives way", "ends in a frame", "damaged"],
)
def test_a_fault_in_bedrocks_stream_is_no_reply(cloud, send, edit, ending):
    cloud.edit_stream = edit
    result = send("bedrock:anthropic.claude-sonnet-5", stream=True)
    assert (result.reply, (result.receipt.state, result.receipt.refusal)) == (None, ending)


def test_another_programs_request_reaches_bedrock_and_comes_back_as_anthropics_stream(cloud):
    agent = Agent(name="a", model="bedrock:anthropic.claude-sonnet-5", base_url=cloud.url)

    async def relay():
        async with connect(agent, KEY) as client:
            body = json.dumps({"model": "m", "stream": True, "messages": []}).encode()
            return await client.relay(body, stream=True, headers={"Anthropic-Beta": "a, b"})

    result, response = asyncio.run(relay())
    (sent,) = cloud.received
    assert sent.body == {
        "messages": [],
        "anthropic_version": "bedrock-2023-05-31",
        "anthropic_beta": ["a", "b"],
    }
    assert (sent.headers["authorization"], sent.headers.get("anthropic-beta")) == (f"Bearer {KEY}", None)
    assert result.receipt.usage == USAGE and response.raw.startswith(b"event: message_start\ndata: {")


@pytest.mark.parametrize(
    ("model", "settings", "url"),
    [
        (
            "azure:gpt-5.5",
            {"base_url": "https://lab.openai.azure.com/"},
            "lab.openai.azure.com/openai/v1/responses",
        ),
        (
            "bedrock:anthropic.claude-sonnet-5",
            {"region": "eu-west-1"},
            "eu-west-1.amazonaws.com/model/anthropic.",
        ),
        (
            "vertex:claude-sonnet-5",
            {"project": "p"},
            "//aiplatform.googleapis.com/v1/projects/p/locations/global/",
        ),
        (
            "vertex:gemini-3.8-flash",
            {"project": "p", "region": "eu"},
            "//aiplatform.eu.rep.googleapis.com/v1beta1/",
        ),
        ("openrouter:anthropic/claude-sonnet-4.6", {}, "https://openrouter.ai/api/v1/chat/completions"),
    ],
)
def test_a_providers_own_endpoint_is_found_priced_streamed_and_sent_its_usual_key(
    monkeypatch, model, settings, url
):
    agent = Agent(name="a", model=model, **settings)
    monkeypatch.setenv(agent.provider.key_variables[0], KEY)
    assert url in format_for(agent).url
    assert price_of(agent).output > 0 and agent.streams and api_key(agent) == KEY
    elsewhere = agent.model_copy(update={"base_url": "https://openai.azure.com.example"})
    assert not elsewhere.streams and api_key(elsewhere) is None


def test_no_setting_of_a_cloud_or_a_gateway_changes_an_id():
    plain = {"name": "a", "model": "vertex:m", "base_url": "http://127.0.0.1:1/v1"}
    more = {
        "project": "p",
        "region": "eu",
        "sign_in": "environment",
        "base_url": "http://127.0.0.1:1/v1/?v=2",
    }
    more |= {"headers": {"x-team": "a"}, "headers_env": {"x-gate": "GATE"}, "stream": True}
    assert Agent(**plain | more).identity() == Agent(**plain).identity()


def test_headers_and_a_query_reach_a_gateway_and_its_secret_is_kept_nowhere(serve, format, monkeypatch):
    monkeypatch.setenv("GATE", "Bearer gate-0123456789")
    endpoint = serve(count_to(0))
    endpoint.fail(Fault(401, "gate-0123456789 has expired"))
    table = endpoint.agent("m", format, base_url=f"{endpoint.url}?team=a%20b", stream=True)
    agent = Agent(name="a", **table, headers={"X-Team": "a"}, headers_env={"X-Gate": "GATE"})
    host = MemoryHost(agent, api_key=api_key(agent))
    assert talk(host).stop_reason == "finished"
    asked = endpoint.asked[-1]
    assert asked.stream and asked.url.endswith(("team=a%20b", "team=a+b"))
    assert (asked.headers["x-team"], asked.headers["x-gate"]) == ("a", "Bearer gate-0123456789")
    assert "[key] has expired" in host.receipts[0].error and "0123456789" not in repr([host.receipts, agent])


def test_openrouter_is_sent_cache_marks_and_reasoning_for_the_models_that_need_them(cloud, send):
    def sent(model, **settings):
        send(f"openrouter:{model}", **settings)
        return cloud.received[-1]

    claude = sent("anthropic/claude-haiku-4.5", reasoning=2000)
    marked = [one["role"] for one in claude.body["messages"] if "cache_control" in json.dumps(one)]
    assert (marked, claude.body["reasoning"]) == (["user", "tool"], {"max_tokens": 2000})
    assert claude.headers["x-anthropic-beta"] == BETA
    assert b"cache_control" not in sent("anthropic/claude-haiku-4.5", prompt_cache=False).content
    other = sent("openai/gpt-5.5", reasoning="off")
    assert b"cache_control" not in other.content and other.body["reasoning"] == {"effort": "none"}
