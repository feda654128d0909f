"""The price that each agent is told when it forecasts."""

from collections.abc import Collection

from markethall.workloads.agent.checks import price_of
from markethall.workloads.market import scripted
from markethall.workloads.market.bidders import bidder_of
from markethall.workloads.market.panel.from_run import FORECAST
from markethall.workloads.market.records import forecast_spec
from markethall.workloads.models.spec import Agent, Price
from markethall.workloads.protocol import History


def stated_prices(agents: Collection[Agent], history: History) -> dict[str, Price | None]:
    """A listed price stays as the run first stated it: a change in the table must not buy forecasts again."""
    listed = {agent.identity(FORECAST): agent.name for agent in agents if is_listed(agent)}
    earlier = _stated_earlier(history) if listed else {}
    today = {agent.name: _todays(agent) for agent in agents}
    return today | {name: earlier[identity] for identity, name in listed.items() if identity in earlier}


def is_listed(agent: Agent) -> bool:
    """Return whether the agent's price comes from the public price table."""
    return not agent.scripted and agent.price is None


def _todays(agent: Agent) -> Price | None:
    if scripted.is_built_in(agent):
        return scripted.price_of_scripted(agent)
    return (agent.price or bidder_of(agent).price) if agent.scripted else price_of(agent)


def _stated_earlier(history: History) -> dict[str, Price]:
    """Return the listed prices that started forecasts were told, by the agent's identity."""
    marks = (forecast_spec(record).get("listed_price") for record in history.started(FORECAST))
    return {mark["agent"]: Price(**mark["rates"]) for mark in marks if mark}
