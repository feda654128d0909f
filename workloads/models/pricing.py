"""What a model costs: the sweep's own price, or else the table that ships with genai-prices."""

import itertools
import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from markethall.workloads.models.providers import ANTHROPIC, COMPATIBLE, GOOGLE
from markethall.workloads.models.spec import Agent, Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_RETIRED_CLAUDES = re.compile(r"claude-(v1|[23]|sonnet-4-[05]|sonnet-4-\d{8}|opus-4-[015]|opus-4-\d{8})\b")
"""Anthropic's SDK has dropped these or marks them as deprecated, and the price table does not say so."""


class ModelPrice:
    """An agent's rates, which may depend on the size of the prompt and on the date."""

    def __init__(self, agent: Agent) -> None:
        self._own = agent.price
        self._listed = None if agent.price or agent.scripted else _look_up(agent)
        self.source = "sweep" if self._own else "genai-prices" if self._listed else ""
        self.deprecated = bool(self._listed and self._listed.deprecated) or _is_retired(agent)

    def at(self, prompt_tokens: int) -> Price | None:
        """Return today's rates for a prompt of this size, or None when the model has no price."""
        if self._listed is None:
            return self._own
        rates = _token_rates(self._listed.get_prices(datetime.now(UTC)))
        return Price(**{kind: _rate(rate, prompt_tokens) for kind, rate in rates.items()})

    def terms(self) -> object:
        """Return all its rates for tokens, whatever the day, as JSON. They may be part of a trial's id."""
        if self._listed is None:
            return self._own and self._own.model_dump()
        listed = self._listed.prices
        periods = [period.prices for period in listed] if isinstance(listed, list) else [listed]
        terms = [{kind: _steps(rate) for kind, rate in _token_rates(period).items()} for period in periods]
        return [rates for rates, _ in itertools.groupby(terms)]


def worst_cost(price: Price, prompt_tokens: int, output_tokens: int) -> float:
    """Return the most that a call can cost, whatever the cache does."""
    dearest = max(price.input, price.cache_read or 0.0, price.cache_write or 0.0)
    return (prompt_tokens * dearest + output_tokens * price.output) / 1e6


def listed_window(agent: Agent) -> int | None:
    """Return the context window that the price table gives for a model of this name, at any host."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, listed = get_snapshot().find_provider_model(
            agent.model_name, None, agent.provider.price_list, None
        )
    except LookupError:
        return None
    return listed.context_window


def _is_retired(agent: Agent) -> bool:
    return (
        agent.provider is ANTHROPIC and not agent.base_url and bool(_RETIRED_CLAUDES.match(agent.model_name))
    )


def _look_up(agent: Agent) -> "ModelInfo | None":
    """A bare name is priced only at a host that the table knows: elsewhere it could be anything."""
    from genai_prices.data_snapshot import get_snapshot  # Slow to load. It never uses the network unasked.

    provider, url = agent.provider.price_list, agent.base_url if agent.provider is COMPATIBLE else None
    name = agent.model_name.removeprefix("models/") if agent.provider is GOOGLE else agent.model_name
    try:
        _, listed = get_snapshot().find_provider_model(name, None, provider, url)
    except LookupError:
        return None
    rates = listed.get_prices(datetime.now(UTC))
    by_token_alone = not any(
        "request" in name or "reasoning" in name for name, rate in vars(rates).items() if rate is not None
    )
    return listed if by_token_alone and None not in (rates.input_mtok, rates.output_mtok) else None


def _token_rates(listed: Any) -> dict[str, Any]:
    rates = {kind: getattr(listed, f"{kind}_mtok") for kind in Price.model_fields}
    return {kind: rate for kind, rate in rates.items() if rate is not None}


def _steps(listed: Any) -> list[tuple[int, float]]:
    """Each rate, after the size of prompt above which it holds."""
    if not hasattr(listed, "tiers"):
        return [(-1, float(listed))]
    return [(-1, float(listed.base)), *((tier.start, float(tier.price)) for tier in listed.tiers)]


def _rate(listed: Any, prompt_tokens: int) -> float:
    """Once a prompt passes the start of a tier, all the call's tokens are charged at that tier."""
    return [rate for start, rate in _steps(listed) if prompt_tokens > start][-1]
