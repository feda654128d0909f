"""The price that each agent is told when it forecasts."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from markethall.workloads.agent.checks import price_of
from markethall.workloads.market import scripted
from markethall.workloads.market.bidders import bidder_of
from markethall.workloads.market.panel.from_run import started_with
from markethall.workloads.models.spec import Agent, Price

_LISTED = "listed_price"
"""The key, in a forecast's spec, of the price table's rates as its prompt states them."""


def stated_prices(agents: Collection[Agent], out: Path) -> dict[str, Price | None]:
    """A listed price stays as the run first stated it: a change in the table must not buy forecasts again."""
    listed = {agent.identity(): agent.name for agent in agents if _is_listed(agent)}
    earlier = _stated_earlier(out) if listed else {}
    today = {agent.name: _todays(agent) for agent in agents}
    return today | {name: earlier[identity] for identity, name in listed.items() if identity in earlier}


def price_for_spec(agent: Agent, identity: str, price: Price | None) -> dict[str, Any]:
    if price is None or not _is_listed(agent):
        return {}
    return {_LISTED: {"agent": identity, "rates": price.model_dump(exclude_none=True)}}


def _is_listed(agent: Agent) -> bool:
    return not agent.scripted and agent.price is None


def _todays(agent: Agent) -> Price | None:
    if scripted.needs_crib(agent):
        return scripted.price_of_scripted(agent)
    return (agent.price or bidder_of(agent).price) if agent.scripted else price_of(agent)


def _stated_earlier(out: Path) -> dict[str, Price]:
    """By the agent's identity, from forecasts that have been started."""
    marks = {mark["agent"]: mark["rates"] for mark in started_with(out, _LISTED)}
    return {identity: Price(**rates) for identity, rates in marks.items()}
