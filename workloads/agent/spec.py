"""An agent, as the sweep file describes it."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from markethall.results.records import Usage, digest
from markethall.results.settings import Settings


class Price(Settings):
    """Dollars per million tokens. A cache price that is left out is the input price."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None

    def cost(self, usage: Usage) -> float:
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        return (
            usage.input_tokens * self.input
            + usage.cache_read_tokens * read
            + usage.cache_write_tokens * write
            + usage.output_tokens * self.output
        ) / 1e6


class Caps(Settings):
    """Limits on one trial, each checked before every call."""

    usd: PositiveFloat | None = None
    tokens: PositiveInt | None = None
    calls: PositiveInt | None = None
    seconds: PositiveFloat | None = None
    """Time in the model and its tools. Queueing and throttling are left out."""


class Agent(Settings):
    """A named model with its settings, a scripted strategy, or a hybrid of the two."""

    name: str

    model: str | None = None
    base_url: str | None = None
    max_tokens: PositiveInt = 8000
    temperature: NonNegativeFloat | None = None
    reasoning: Literal["off", "minimal", "low", "medium", "high"] | PositiveInt | None = None
    context_window: PositiveInt | None = None

    strategy: str | None = None
    params: dict[str, Any] | str | None = None
    """The strategy's parameters, or the file that holds them. Loading the sweep reads the file."""
    decides: tuple[str, ...] = ()
    """For a hybrid: the mechanisms that the model decides. The strategy runs the rest."""

    api_key_env: str | None = None
    price: Price | None = None
    usd: PositiveFloat | None = None
    """The most that this agent may spend in the whole run."""
    concurrency: PositiveInt = 32
    requests_per_minute: PositiveInt | None = None
    tokens_per_minute: PositiveInt | None = None
    tags: tuple[str, ...] = Field(default=())

    @model_validator(mode="after")
    def _model_or_strategy(self) -> Self:
        if not self.model and not self.strategy:
            raise ValueError('give it a model, such as "anthropic:claude-sonnet-4-5", or a strategy')
        if bool(self.model and self.strategy) != bool(self.decides):
            raise ValueError("a hybrid needs all of model, strategy and decides; other agents only one")
        return self

    @property
    def scripted(self) -> bool:
        return self.model is None

    def identity(self) -> str:
        """A digest of the settings that can change a result."""
        operational = {"api_key_env", "price", "usd", "concurrency", "tags"}
        operational |= {"requests_per_minute", "tokens_per_minute"}
        return digest(self.model_dump(mode="json", exclude=operational, exclude_none=True))
