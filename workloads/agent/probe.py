"""The preflight's model: a client whose calls are watched, and tried in other ways when they fail."""

from dataclasses import dataclass, replace

from markethall.results.records import Usage
from markethall.workloads.agent.flags import goes_against_reasoning
from markethall.workloads.models import constants
from markethall.workloads.models.client import Client
from markethall.workloads.models.messages import CallResult, Reply, Request
from markethall.workloads.models.spec import Agent, Price

FILLER = " the and for but not you all can"
"""What prompts are padded with. Each of its words is four bytes, and one token to any model."""


@dataclass(frozen=True)
class _Answered:
    """A call that brought a reply."""

    reply: Reply
    usage: Usage | None
    streamed: bool
    padded: bool
    on_last_turn: bool


class Probe:
    """A `Model` that passes its calls to a client, and says afterwards what they showed."""

    def __init__(self, client: Client, agent: Agent) -> None:
        self.max_tokens = client.max_tokens
        self.context_window = client.context_window
        self._client, self._agent = client, agent
        self._answered: list[_Answered] = []
        self._on_last_turn = False
        self._overflowed = False
        self._faults_in_a_row = 0

    def prompt_tokens(self, request: Request) -> None:
        return None

    def price(self, prompt_tokens: int) -> Price | None:
        return self._client.price(prompt_tokens)

    def begin_last_turn(self) -> None:
        """Send a tiny `max_tokens` from now on, to see whether the endpoint keeps to it."""
        self._on_last_turn = True
        self.max_tokens = min(self.max_tokens, constants.PREFLIGHT_SHORT_REPLY_TOKENS)

    async def send(self, request: Request) -> CallResult:
        streamed = self._client.streams
        result = await self._client.send(request)
        receipt = result.receipt
        if result.reply is not None:
            padded = any(FILLER in message.text for message in request.messages)
            self._answered.append(
                _Answered(result.reply, receipt.usage, streamed, padded, self._on_last_turn)
            )
            self._faults_in_a_row = 0
            if receipt.usage is None:  # Some servers count only what they do not stream.
                self._client.streams = False
        elif result.overflow is not None:
            self._overflowed = True
        elif receipt.refusal == "bad_request" and self._try_another_way():
            return replace(result, receipt=replace(receipt, refusal="unavailable"))
        elif receipt.refusal in (None, "unavailable") and not self._agent.at_its_maker:
            self._faults_in_a_row += 1
            if self._faults_in_a_row == constants.PREFLIGHT_TRIES - 1:
                self._try_another_way()
        return result

    def _try_another_way(self) -> bool:
        """Give up the tiny `max_tokens`, which no trial sends, or else streams. Say if there was either."""
        if self.max_tokens < self._client.max_tokens:
            self.max_tokens = self._client.max_tokens
            return True
        streamed, self._client.streams = self._client.streams, False
        return streamed

    @property
    def counts_without_streams(self) -> bool:
        """Whether calls were made without a stream, and all of those came with their usage."""
        plain = [call.usage for call in self._answered if not call.streamed]
        return bool(plain) and all(plain)

    def flags(self, words: int) -> set[str]:
        """Return what the calls show together. One of them may have been padded with so many words."""
        reasoned = [call.reply.shows_reasoning for call in self._answered if not call.on_last_turn]
        raised = {
            "stream_refused": self._streams_fail(),
            "window_reached": self._overflowed,
            "input_truncated": self._drops(words),
            "reasoning_ignored": reasoned and goes_against_reasoning(self._agent, any(reasoned)),
            "no_cache_hit": self._misses_its_cache(),
        }
        return {flag for flag, holds in raised.items() if holds}

    def _streams_fail(self) -> bool:
        """Streams are at fault only if going without them mended something."""
        if not self._agent.streams or all(call.streamed for call in self._answered):
            return False
        lacked_usage = any(call.streamed and call.usage is None for call in self._answered)
        return self.counts_without_streams or not lacked_usage

    def _drops(self, words: int) -> bool:
        before = 0
        for call in self._answered:
            if call.usage and call.padded:
                return call.usage.prompt_tokens - before < words * constants.PREFLIGHT_WORDS_COUNTED
            before = call.usage.prompt_tokens if call.usage else 0
        return False

    def _misses_its_cache(self) -> bool:
        usages = [call.usage for call in self._answered if call.usage]
        long_prompts = sum(usage.prompt_tokens >= constants.CACHEABLE_TOKENS for usage in usages)
        price = self.price(0)
        would_save = price is not None and price.cache_read is not None and price.cache_read < price.input
        hit = any(usage.cache_read_tokens for usage in usages)
        return self._agent.prompt_cache and would_save and long_prompts > 1 and not hit
