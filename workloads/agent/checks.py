"""What is settled about an agent before a cent is spent. Light to import."""

import math
from dataclasses import astuple

from markethall.results.errors import InputError
from markethall.results.records import Usage, digest
from markethall.workloads.agent.keys import secret_variables
from markethall.workloads.models import constants
from markethall.workloads.models.pricing import ModelPrice, worst_cost
from markethall.workloads.models.spec import Agent, Caps, Price

PREFLIGHT_RUNNER = "markethall.workloads.agent.preflight:preflight"


def price_of(agent: Agent) -> Price | None:
    """Return today's rates for a short prompt. Each call is priced at the tier that its prompt reaches."""
    return ModelPrice(agent).at(0)


def identity_under(agent: Agent, caps: Caps, kind: str = "") -> str:
    """Return the agent's part of a trial's id. It holds the prices only where dollars can end the trial."""
    if caps.usd is None:
        return agent.identity(kind)
    return digest([agent.identity(kind), ModelPrice(agent).terms(), agent.prompt_cache])


def check_caps(agent: Agent, caps: Caps) -> None:
    """Refuse caps that cannot be enforced, or under which the model could never be called."""
    if agent.scripted:
        return
    least_prompt = constants.REQUEST_OVERHEAD_TOKENS + constants.TOOLS_OVERHEAD_TOKENS
    if (
        caps.tokens is not None
        and caps.tokens < constants.REQUEST_OVERHEAD_TOKENS + constants.LEAST_REPLY_TOKENS
    ):
        raise InputError(
            f"a cap of {caps.tokens} tokens leaves no room for one call of {agent.name}: raise it"
        )
    if caps.usd is None:
        return
    price = price_of(agent)
    if price is None:
        raise InputError(
            f"agents.{agent.name}: no price is known for {agent.model}, so a dollar cap cannot hold. "
            "Add `price = { input = 1.0, output = 4.0 }` in dollars per million tokens, or drop the cap."
        )
    one_call = worst_cost(price, least_prompt, min(agent.max_tokens, caps.tokens or agent.max_tokens))
    if one_call > caps.usd:
        raise InputError(
            f"agents.{agent.name}: one call may cost ${one_call:.4g} or more, which passes the cap of "
            f"${caps.usd:g}. Raise the cap, or lower max_tokens from {agent.max_tokens}."
        )


def endpoint_of(agent: Agent) -> str:
    """Name the agent's endpoint. Agents with the same one share a provider's rate limit."""
    if agent.scripted:
        return f"scripted {agent.name}"
    place = [agent.base_url or agent.provider.url or agent.provider.name, agent.region, agent.project]
    return " ".join(filter(None, [*place, agent.model_name, *secret_variables(agent)[:1]]))


def guessed_within(calls: int, usage: Usage, caps: Caps, price: Price | None) -> tuple[int, Usage]:
    """Cut a trial's guessed calls and usage down to what its caps allow."""
    guesses = ((caps.tokens, usage.total), (caps.usd, price.cost(usage) if price else 0))
    share = min((cap / guess for cap, guess in guesses if cap and guess > cap), default=None)
    if share is None:
        return calls, usage
    return math.ceil(calls * share), Usage(*(int(count * share) for count in astuple(usage)))
