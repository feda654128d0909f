"""What a model costs: the sweep's own price, or else the table that ships with genai-prices."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from markethall.workloads.agent.providers import COMPATIBLE
from markethall.workloads.agent.spec import Agent, Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo


class Tariff:
    """An agent's rates, which may depend on the size of the prompt and on the date."""

    def __init__(self, agent: Agent) -> None:
        self._own = agent.price
        self._listed = None if agent.price or agent.scripted else _look_up(agent)
        self.source = "sweep" if self._own else "genai-prices" if self._listed else ""

    def at(self, prompt_tokens: int) -> Price | None:
        if self._listed is None:
            return self._own
        listed = self._listed.get_prices(datetime.now(UTC))
        rates = {kind: getattr(listed, f"{kind}_mtok") for kind in Price.model_fields}
        return Price(**{kind: _rate(rate, prompt_tokens) for kind, rate in rates.items() if rate is not None})

    def terms(self) -> object:
        """All its rates, whatever the day, as JSON."""
        if self._listed:
            return repr(self._listed.prices)
        return self._own and self._own.model_dump()


def worst_cost(price: Price, prompt_tokens: int, output_tokens: int) -> float:
    dearest = max(price.input, price.cache_read or 0.0, price.cache_write or 0.0)
    return (prompt_tokens * dearest + output_tokens * price.output) / 1e6


def _look_up(agent: Agent) -> "ModelInfo | None":
    """A bare name is priced only at a host that the table knows: elsewhere it could be anything."""
    from genai_prices.data_snapshot import get_snapshot  # Slow to load. It never uses the network unasked.

    provider, url = (None, agent.base_url) if agent.provider is COMPATIBLE else (agent.provider.name, None)
    try:
        _, listed = get_snapshot().find_provider_model(agent.model_name, None, provider, url)
    except LookupError:
        return None
    rates = listed.get_prices(datetime.now(UTC))
    by_token_alone = not any(
        "request" in name or "reasoning" in name for name, rate in vars(rates).items() if rate is not None
    )
    return listed if by_token_alone and None not in (rates.input_mtok, rates.output_mtok) else None


def _rate(listed: Any, prompt_tokens: int) -> float:
    """Once a prompt passes the start of a tier, all the call's tokens are charged at that tier."""
    if not hasattr(listed, "tiers"):
        return float(listed)
    passed = [tier.price for tier in listed.tiers if prompt_tokens > tier.start]
    return float(passed[-1] if passed else listed.base)
