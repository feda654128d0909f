"""A user's own agent: code that forecasts a task and then attempts it, through the same loop as a model."""

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, ClassVar

from markethall.results.errors import InputError
from markethall.workloads import plugins
from markethall.workloads.agent.scripted import Say, ScriptedModel
from markethall.workloads.market.forecast.reading import Forecast
from markethall.workloads.market.tasks.protocol import Task
from markethall.workloads.models.messages import Request
from markethall.workloads.models.spec import Agent, Price

ENTRY_POINT_GROUP = "markethall.agents"
_IMPORT_PATH = re.compile(r"[\w.]+(?<!\.py):[\w.]+")


class Bidder:
    """One is made on a worker for each trial. It sees what a model would, and no solution.

    Its methods share a thread with other trials, so they must be quick. They should depend on their
    arguments alone, so that a resume changes nothing.
    """

    price: ClassVar[Price] = Price(input=0, output=0)
    """Dollars per million tokens, unless the sweep gives the agent a price."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        """`params` are the agent's, from the sweep. Raise InputError for bad ones."""
        self.params = params

    def forecast(self, task: Task, card: str, token_budget: int | None) -> Forecast:
        """Give `seconds` too when there is a token budget, and `usd_bound` under `cost_bound`."""
        raise NotImplementedError

    def review(self, task: Task, card: str, stage: str, work: str) -> Forecast:
        """Forecast `during` or `after` an attempt, from its turns so far or its finished work.

        Tokens and dollars are those still to come. By default, the first forecast is repeated.
        """
        return self.forecast(task, card, None)

    def reply(self, task: Task, request: Request) -> Say | str:
        """The next turn of the attempt. `request` holds the tools and the messages so far."""
        raise NotImplementedError


@functools.cache
def bidder_named(strategy: str) -> type[Bidder] | None:
    """None for a strategy that is some other workload's."""
    path = (
        strategy if _IMPORT_PATH.fullmatch(strategy) else plugins.installed(ENTRY_POINT_GROUP).get(strategy)
    )
    found = plugins.load(path, "the strategy") if path else None
    return found if isinstance(found, type) and issubclass(found, Bidder) else None


def bidder_of(agent: Agent) -> Bidder:
    kind = bidder_named(agent.strategy or "")
    if kind is None:
        raise InputError(f"agents.{agent.name}: its strategy is not installed on this machine; install it")
    return kind(agent.params if isinstance(agent.params, Mapping) else {})


def own_forecaster(agent: Agent, task: Task, card: str, token_budget: int | None) -> ScriptedModel:
    """Its forecast is written out and read back, so it meets the same checks as a model's."""
    bidder = bidder_of(agent)
    return _saying(bidder.forecast(task, card, token_budget), agent.price or bidder.price)


def own_reviewer(agent: Agent, task: Task, card: str, stage: str, work: str) -> ScriptedModel:
    bidder = bidder_of(agent)
    return _saying(bidder.review(task, card, stage, work), agent.price or bidder.price)


def _saying(forecast: Forecast, price: Price) -> ScriptedModel:
    stated = asdict(forecast)
    text = json.dumps({name: float(value) for name, value in stated.items() if value is not None})
    return ScriptedModel(lambda request: Say(text), price)


def own_actor(agent: Agent, task: Task) -> ScriptedModel:
    bidder = bidder_of(agent)

    def script(request: Request) -> Say:
        said = bidder.reply(task, request)
        return Say(said) if isinstance(said, str) else said

    return ScriptedModel(script, agent.price or bidder.price)
