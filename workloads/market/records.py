"""The shapes of what forecasts and attempts keep in a trial's spec, inputs and details.

A spec is hashed into the trial's id, so a key that is added later must be absent wherever it has its default.
"""

from typing import Any, NotRequired, TypedDict, cast

from markethall.results.records import Trial, TrialRecord
from markethall.workloads.market.tasks.protocol import Task


class ListedPrice(TypedDict):
    """The price table's rates as a forecast's prompt stated them, and the identity of their agent."""

    agent: str
    rates: dict[str, Any]


class FrozenHistory(TypedDict):
    """A digest of what a card's history was made from, and the errored tasks that were left out of it."""

    basis: str
    without: list[str]


class ForecastSpec(TypedDict):
    """All that can change a forecast, apart from the agent's settings."""

    version: int
    card: str
    style: str
    card_digest: str
    question: str
    """A digest of the prompt without its card."""
    wanted: list[str]
    """The keys that the reply must state."""
    token_budget: int | None
    repo: str
    blended_price: float | None
    price: dict[str, Any] | None
    """The price that the sweep gives the agent."""
    scripted: bool
    listed_price: NotRequired[ListedPrice]
    frozen_history: NotRequired[FrozenHistory]


class ForecastInputs(TypedDict):
    """What a worker needs to ask for a forecast. Only a built-in bidder has a `part` and its `turns`."""

    system: str
    card: str
    question: str
    task: Task
    part: NotRequired[dict[str, Any]]
    turns: NotRequired[int]


class ForecastDetails(TypedDict, total=False):
    """What a forecast stated or, if it could not be read, the `problem`."""

    p: float
    tokens: float
    usd: float | None
    seconds: float | None
    usd_bound: float
    problem: str
    flags: list[str]


def forecast_spec(forecast: Trial | TrialRecord) -> ForecastSpec:
    return cast(ForecastSpec, forecast.spec)


def forecast_details(forecast: TrialRecord) -> ForecastDetails:
    return cast(ForecastDetails, forecast.details)
