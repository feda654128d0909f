"""A short exchange that shows, before a sweep, whether an endpoint can serve its trials and on what terms.

It has up to three turns. In the first the model gets a real trial's system prompt and tools, and is asked
for a tool call. The second is padded to the size of a real trial's prompts. The third asks for more words
than its `max_tokens` allows, and is left out where the endpoint is the provider's own.
"""

import pkgutil
from collections.abc import Sequence
from dataclasses import replace

from markethall.results.errors import InputError
from markethall.results.records import Outcome, Trial
from markethall.workloads.agent.conversation import fixed_bytes
from markethall.workloads.agent.findings import FINDINGS
from markethall.workloads.agent.loop import converse
from markethall.workloads.agent.notices import notice
from markethall.workloads.agent.probe import FILLER, Probe
from markethall.workloads.agent.toolbox import Observation, Opening, Step, ToolCall, ToolSpec
from markethall.workloads.agent.window import prompt_room
from markethall.workloads.host import Host
from markethall.workloads.models import constants
from markethall.workloads.models.client import connect
from markethall.workloads.models.spec import Agent, Caps

_WORD_BYTES = 4
_PING = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}


async def preflight(trial: Trial, host: Host, /) -> Outcome:
    """Check the agent's endpoint for trials like `trial.inputs["like"]`, with tools if `spec["tools"]`.

    An endpoint that fails raises. What only makes results doubtful is in `details["flags"]`, and in words in
    `details["warnings"]`. `details["stream"]` is false when the endpoint works only without streams.
    """
    agent, like = host.agent, trial.inputs.get("like")
    opening = _opening(like, with_tools=bool(trial.spec.get("tools", True)))
    words = _words_of_padding(agent, like, opening)
    async with connect(agent, host.api_key) as client:
        probe = Probe(client, agent)
        script = _Script(opening.tools, words, probe)
        prompt = notice("preflight_with_tools") if opening.tools else _padded("preflight_plain", words)
        ending = await converse(
            host,
            script,
            system=opening.system,
            prompt=prompt,
            caps=Caps(calls=script.real_turns + (0 if agent.at_its_maker else 1)),
            model=probe,
            tries=constants.PREFLIGHT_TRIES,
        )
    if not ending.calls:
        raise InputError(
            f"agents.{agent.name}: even the first prompt of a trial does not fit its context window. "
            "Serve the model with a larger one."
        )
    flags = {flag for flag in ending.flags if flag in FINDINGS and flag != "refusal"} | probe.flags(words)
    if ending.stop_reason == "context_overflow":
        flags.add("window_reached")
    if probe.counts_without_streams:
        flags.discard("usage_missing")
    if opening.tools and not script.called:
        flags.add("no_tool_call")
    warnings = [f"{agent.name}: {finding.text}" for flag, finding in FINDINGS.items() if flag in flags]
    details = {"flags": sorted(flags), "warnings": warnings}
    return Outcome("passed", 1.0, details | ({"stream": False} if "stream_refused" in flags else {}))


def _opening(like: Trial | None, *, with_tools: bool) -> Opening:
    """Return a real trial's opening, with one more tool, which the model can call without doing harm."""
    real = (
        pkgutil.resolve_name(like.opening)(like)
        if like and like.opening
        else Opening(notice("preflight_system"))
    )
    others = [tool for tool in real.tools if tool.name != "ping"]
    return replace(
        real, tools=[*others, ToolSpec("ping", notice("preflight_tool"), _PING)] if with_tools else []
    )


def _words_of_padding(agent: Agent, like: Trial | None, opening: Opening) -> int:
    """Return how many words bring a prompt to the size of a trial's longest, at a small share of its cost."""
    if like is None or not like.expected_calls:
        return 0
    tokens: float = like.expected_usage.prompt_tokens
    if like.expected_calls > 1:
        tokens = min(2 * tokens / like.expected_calls, tokens * constants.PREFLIGHT_SHARE_OF_TRIAL)
    tokens = min(tokens, opening.most_tokens or tokens)
    if agent.context_window:
        tokens = min(
            tokens, constants.PREFLIGHT_SHARE_OF_ROOM * prompt_room(agent.context_window, agent.max_tokens)
        )
    words = int(tokens - fixed_bytes(opening.system, opening.tools) / constants.BYTES_PER_TOKEN)
    return min(words, constants.PREFLIGHT_MOST_WORDS) if words >= constants.PREFLIGHT_FEWEST_WORDS else 0


def _padded(name: str, words: int) -> str:
    if not words:
        return notice(name)
    filler = FILLER * (words * _WORD_BYTES // len(FILLER))
    return f"{notice('preflight_padding', filler=filler)}\n\n{notice(name)}"


class _Script:
    """A toolbox in which no tool does anything, and which tells the model what to do in each turn."""

    def __init__(self, tools: Sequence[ToolSpec], words: int, probe: Probe) -> None:
        self.tools = tools
        self.real_turns = 2 if tools else 1
        """The turns that have the agent's own `max_tokens`."""
        self.called = False
        self._words = words if tools else 0
        self._probe = probe
        self._turns = 0

    async def execute(self, call: ToolCall) -> Observation:
        self.called = True
        words, self._words = self._words, 0
        return Observation(_padded("preflight_result", words))

    async def on_text(self, text: str) -> Observation:
        words, self._words = self._words, 0
        return Observation(_padded("preflight_plain", words) if words else "")

    async def after_turn(self) -> Observation | None:
        self._turns += 1
        if self._turns != self.real_turns:
            return None
        self._probe.begin_last_turn()
        return Observation(notice("preflight_count"))

    def recap(self) -> None:
        return None

    async def restore(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if step.given is None:
                await self.after_turn()
            elif isinstance(step.given, str):
                await self.on_text(step.given)
            else:
                await self.execute(step.given)
