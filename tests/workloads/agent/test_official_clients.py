"""The providers' own clients read the test endpoint's streams as we do."""

import asyncio
import json

import pytest

from markethall.results.records import Usage
from markethall.workloads.models.client import connect
from markethall.workloads.models.messages import Request, User
from support.conversation import ADD, host_at
from support.endpoint import Says

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("only_loopback")]

COUNT = [{"role": "user", "content": "Count."}]
COUNT_IN_BLOCKS = [{"role": "user", "content": [{"type": "text", "text": "Count."}]}]
USAGE = Usage(100, 900, 0, 50)
REPLIES = {
    "words": Says("Zwölf € 😀, I think.\n\ndata: no event", usage=USAGE),
    "calls": Says("So.", [("add", {"n": 12, "why": "é\n"}), ("add", {})], "Let me think.", usage=USAGE),
    "cut off": Says("Half of", cut_short=True, usage=USAGE),
}


def by_chat(url):
    from openai import OpenAI
    from openai.lib.streaming.chat import ChatCompletionStreamState

    state, options = ChatCompletionStreamState(), {"stream_options": {"include_usage": True}}
    with OpenAI(base_url=url, api_key="k") as client:
        for chunk in client.chat.completions.create(
            model="m", messages=COUNT, max_tokens=500, stream=True, **options
        ):
            state.handle_chunk(chunk)
    (choice,), usage = state.current_completion_snapshot.choices, state.current_completion_snapshot.usage
    calls = [(c.function.name, json.loads(c.function.arguments)) for c in choice.message.tool_calls or ()]
    counts = usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.completion_tokens
    reasoning = getattr(choice.message, "reasoning_content", "")
    return choice.message.content, calls, reasoning, choice.finish_reason == "length", counts


def by_responses(url):
    """The words and the calls come from the deltas, which we pass over for the last event."""
    from openai import OpenAI

    text, names, arguments = "", {}, {}
    with (
        OpenAI(base_url=url, api_key="k") as client,
        client.responses.stream(model="m", input=COUNT, max_output_tokens=500, store=False) as stream,
    ):
        for event in stream:
            if event.type == "response.output_text.delta":
                text = event.snapshot
            elif event.type == "response.output_item.added" and event.item.type == "function_call":
                names[event.output_index] = event.item.name
            elif event.type == "response.function_call_arguments.delta":
                arguments[event.output_index] = event.snapshot
    response, calls = event.response, [(names[at], json.loads(arguments[at])) for at in names]
    reasoning = "".join(
        part.text for item in response.output if item.type == "reasoning" for part in item.summary
    )
    usage = response.usage
    counts = usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens
    return text, calls, reasoning, response.status == "incomplete", counts


def by_anthropic(url):
    from anthropic import Anthropic

    with (
        Anthropic(base_url=url.removesuffix("/v1"), api_key="k") as client,
        client.messages.stream(model="m", messages=COUNT_IN_BLOCKS, max_tokens=500) as stream,
    ):
        message = stream.get_final_message()
    text = "".join(block.text for block in message.content if block.type == "text")
    calls = [(block.name, block.input) for block in message.content if block.type == "tool_use"]
    reasoning = "".join(block.thinking for block in message.content if block.type == "thinking")
    usage, read = message.usage, message.usage.cache_read_input_tokens
    counts = usage.input_tokens + read, read, usage.output_tokens
    return text, calls, reasoning, message.stop_reason == "max_tokens", counts


def by_google(url):
    from google.genai import Client

    with Client(api_key="k", http_options={"base_url": url.removesuffix("/v1")}) as client:
        config = {"max_output_tokens": 500}
        chunks = list(client.models.generate_content_stream(model="m", contents="Count.", config=config))
    parts = [part for chunk in chunks for part in chunk.parts or ()]
    text = "".join(part.text or "" for part in parts if not part.thought)
    calls = [(call.name, call.args) for chunk in chunks for call in chunk.function_calls or ()]
    usage = chunks[-1].usage_metadata
    output = usage.candidates_token_count + (usage.thoughts_token_count or 0)
    counts = usage.prompt_token_count, usage.cached_content_token_count, output
    is_cut = chunks[-1].candidates[0].finish_reason == "MAX_TOKENS"
    return text, calls, "".join(part.text for part in parts if part.thought), is_cut, counts


CLIENTS = {"chat": by_chat, "responses": by_responses, "anthropic": by_anthropic, "google": by_google}


async def by_us(agent):
    async with connect(agent, "k") as client:
        result = await client.send(Request("Be exact.", (ADD,), (User("Count."),), 500))
    reply, usage = result.reply, result.receipt.usage
    counts = usage.prompt_tokens, usage.cache_read_tokens, usage.output_tokens
    calls = [(call.name, call.arguments) for call in reply.calls]
    return reply.text, calls, reply.reasoning, reply.finish == "length", counts


@pytest.mark.parametrize("says", REPLIES.values(), ids=REPLIES)
def test_words_calls_reasoning_ending_and_counts_are_the_same(serve, format, says):
    endpoint = serve(lambda asked: says)
    ours = asyncio.run(by_us(host_at(endpoint, format, stream=True).agent))
    said = says.text, list(says.calls), says.reasoning, says.cut_short, (1000, 900, 50)
    assert ours == CLIENTS[format](endpoint.url) == said
    assert [asked.stream for asked in endpoint.asked] == [True, True]
