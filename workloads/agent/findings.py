"""What a run has shown about its agents' endpoints that makes their results or their bills doubtful."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from markethall.results.store.endpoints import agents_without_cache_hits, flag_counts, preflight_flags
from markethall.results.store.run import Run
from markethall.results.summary import Caution
from markethall.workloads.models import constants
from markethall.workloads.models.formats.anthropic import needs_interleaving
from markethall.workloads.models.providers import ANTHROPIC
from markethall.workloads.models.spec import Agent


class Finding(NamedTuple):
    """What one flag means to a reader of the results."""

    label: str
    """It stands beside the agent's rank."""
    text: str


FINDINGS = {
    "call_in_text": Finding(
        "calls unparsed",
        "Its server left tool calls in the text, which were asked for again. Check its tool parser.",
    ),
    "no_tool_call": Finding("no tool calls", "It called no tool. Check that its server has tool calling on."),
    "input_truncated": Finding(
        "input cut", "Its server seems to drop input. Give the server a larger window, or set context_window."
    ),
    "window_reached": Finding(
        "small window",
        "Its server refused prompts of the size that other agents may be sent. Set context_window.",
    ),
    "reasoning_ignored": Finding(
        "reasoning ignored",
        "Its replies go against its reasoning setting. Its server may need that in extra.",
    ),
    "max_tokens_ignored": Finding(
        "max_tokens ignored",
        "Its server let a reply pass max_tokens, so it may think for longer, and pass a cap.",
    ),
    "reply_cut_early": Finding("replies cut", "Its server cut a reply off well before max_tokens."),
    "refusal": Finding("refusals", "The model, or its provider's filter, refused to answer."),
    "usage_missing": Finding(
        "usage unknown", "Its server gave no usable count of tokens, so calls were charged their worst case."
    ),
    "no_cache_hit": Finding(
        "no cache", "Its server has served no prompt from a cache, so all input costs the full rate."
    ),
    "stream_refused": Finding(
        "", "Its server does not stream as it should, so it is called without streams."
    ),
}
"""By flag, the gravest first. The flags that are not here are the model's own doing."""

_OLD_REQUESTS = (
    "It cannot think after a tool's result, since markethall 0.1 began this folder. Use a new one."
)


def endpoint_findings(run: Run) -> list[Caution]:
    """Return a warning for each sign in a preflight, or in the flags and the calls of the trials since."""
    in_trials, in_preflights = flag_counts(run), preflight_flags(run)
    uncached = agents_without_cache_hits(run, constants.CACHEABLE_TOKENS)
    cautions = []
    for agent, settings in run.agents.items():
        price = settings.get("price")
        could_save = price is None or price.get("cache_read", price["input"]) < price["input"]
        for flag, (label, text) in FINDINGS.items():
            if flag == "no_cache_hit":
                if agent in uncached and could_save and settings.get("prompt_cache", True):
                    cautions.append(Caution(text, agent, label))
            elif count := in_trials.get((agent, flag)):
                trials = "1 trial" if count == 1 else f"{count:,} trials"
                cautions.append(Caution(f"{text} This was seen in {trials}.", agent, label))
            elif label and (agent, flag) in in_preflights:
                cautions.append(Caution(f"{text} This was seen in its preflight.", agent, label))
        if run.facts.first_requests and settings.get("reasoning") and _lacks_interleaving(agent, settings):
            cautions.append(Caution(_OLD_REQUESTS, agent, "thinks once"))
    return cautions


def _lacks_interleaving(name: str, settings: Mapping[str, Any]) -> bool:
    """Say whether a new folder would send this agent the beta that lets it think after a tool's result."""
    agent = Agent(name=name, **settings)
    return agent.provider is ANTHROPIC and needs_interleaving(agent)
