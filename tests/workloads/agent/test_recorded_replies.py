"""Real replies of hosted providers, read by us, and by genai-prices and the providers' SDKs."""

import json
from collections import Counter

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from markethall.workloads.models.formats import format_for
from markethall.workloads.models.pricing import ModelPrice
from markethall.workloads.models.reading import ResponseReader
from markethall.workloads.models.spec import Agent
from markethall.workloads.models.transport import Response
from support.endpoint import FORMATS, PRICE
from support.needs import shared

pytestmark = pytest.mark.slow

EXTRACTORS = {
    "chat": ("openai", "chat"),
    "responses": ("openai", "responses"),
    "anthropic": ("anthropic", "default"),
    "google": ("google", "default"),
}


@pytest.fixture(scope="module")
def recorded():
    lines = shared("provider-replies/responses.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


def read(row, price=PRICE):
    model = FORMATS[row["format"]].prefix + (row["model"] or "m")
    agent = Agent(name="a", model=model, base_url=f"https://{row['host']}/v1", price=price)
    response = Response(row["status"], row["headers"], json.dumps(row["body"]).encode())
    return ResponseReader(format_for(agent), ModelPrice(agent), None).read(response, 1)


def their_usage(row):
    """Return the counts that genai-prices extracts, with three corrections."""
    name, flavor = EXTRACTORS[row["format"]]
    provider = next(one for one in get_snapshot().providers if one.id == name)
    _, usage = provider.extract_usage({"model": "m", "modelVersion": "m"} | row["body"], api_flavor=flavor)
    raw = row["body"].get("usage", {})
    counts = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    if (row["format"], row["host"]) == ("chat", "generativelanguage.googleapis.com"):
        # Gemini's billed thoughts show only in the total.
        return genai_prices.Usage(**counts | {"output_tokens": raw["total_tokens"] - usage.input_tokens})
    if raw.get("num_cached_tokens"):  # Mistral's name for them.
        return genai_prices.Usage(**counts, cache_read_tokens=raw["num_cached_tokens"])
    if usage.cache_write_tokens and usage.cache_write_tokens == usage.cache_read_tokens:
        # The same tokens are counted as written and as read, and our counts never overlap.
        return genai_prices.Usage(**counts, cache_write_tokens=usage.cache_write_tokens)
    return usage


def their_reading(row):
    """Return the text and the names of the calls, by the types of the format's own SDK."""
    body = row["body"]
    if row["format"] == "google":
        from google.genai.types import GenerateContentResponse

        response = GenerateContentResponse.model_validate_json(
            json.dumps({"candidates": body.get("candidates")})
        )
        return response.text or "", [call.name for call in response.function_calls or ()]
    if row["format"] == "anthropic":
        from anthropic.types import Message

        blocks = Message.construct(**body).content
        return "".join(b.text for b in blocks if b.type == "text"), [
            b.name for b in blocks if b.type == "tool_use"
        ]
    if row["format"] == "responses":
        from openai.types.responses import Response

        response = Response.construct(**body)
        return response.output_text, [item.name for item in response.output if item.type == "function_call"]
    from openai.types.chat import ChatCompletion

    message = ChatCompletion.construct(**body).choices[0].message
    text = message.content or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    if text.startswith("<think>"):
        text = text.partition("</think>")[2]
    return text, [call.function.name for call in message.tool_calls or ()]


def test_every_reply_has_the_words_and_the_calls_that_its_sdk_finds(recorded):
    answered = [row for row in recorded if row["status"] == 200]
    assert (len(recorded), len(answered)) == (347, 329)
    for row in answered:
        reply, (text, names) = read(row).reply, their_reading(row)
        assert "".join(reply.text.split()) == "".join(text.split()), row["source"]
        assert [(call.name, call.problem) for call in reply.calls] == [(name, "") for name in names], row[
            "source"
        ]
        if row["host"] == "api.mistral.ai" and "thinking" in json.dumps(row["body"]["choices"]):
            assert reply.reasoning and reply.native


def test_every_reply_has_the_counts_that_an_independent_extractor_finds(recorded):
    for row in (row for row in recorded if row["status"] == 200):
        ours = read(row).receipt.usage
        if ours is None:  # Vertex AI blocked the prompt, and counted nothing.
            with pytest.raises(ValueError, match="No usage"):
                their_usage(row)
            continue
        theirs = their_usage(row)
        counts = [
            theirs.input_tokens,
            theirs.cache_read_tokens,
            theirs.cache_write_tokens,
            theirs.output_tokens,
        ]
        assert [ours.prompt_tokens, ours.cache_read_tokens, ours.cache_write_tokens, ours.output_tokens] == [
            count or 0 for count in counts
        ], row["source"]


def test_every_listed_model_is_billed_what_the_price_table_asks(recorded):
    priced = 0
    for row in (row for row in recorded if row["status"] == 200):
        receipt = read(row, price=None).receipt
        if receipt.cost_usd is not None:
            provider = {"provider_id": EXTRACTORS[row["format"]][0]}
            where = {"provider_api_url": f"https://{row['host']}/v1"} if row["format"] == "chat" else provider
            bill = genai_prices.calc_price(their_usage(row), row["model"].removeprefix("models/"), **where)
            assert receipt.cost_usd == pytest.approx(float(bill.total_price)), row["source"]
            priced += 1
    assert priced > 200


def test_every_error_is_blamed_on_the_right_party(recorded):
    results = [(row["status"], read(row)) for row in recorded if row["status"] != 200]
    blamed = Counter(
        (status, result.receipt.refusal or result.reply.calls[0].name) for status, result in results
    )
    assert blamed == {
        (400, "bad_request"): 8,
        (404, "bad_request"): 5,
        (429, "throttled"): 3,
        (400, "unreadable"): 2,
    }
