"""The [market] and [live] sections of a sweep file."""

from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from markethall.workloads.market.auctions.allocation import VALUE
from markethall.workloads.market.auctions.reserve_price import MAX_RESERVE, PENALTY
from markethall.workloads.market.cards.holdout import HistorySettings
from markethall.workloads.market.forecast.prompt import Style
from markethall.workloads.market.live.rules import MarketRules
from markethall.workloads.market.panel.rows import NO_CARD
from markethall.workloads.market.stages.records import SELF, AfterStyle, Stage
from markethall.workloads.market.swe.settings import SweSettings
from markethall.workloads.market.tasks.selection import Selection
from markethall.workloads.models.spec import Caps

DEFAULT_CALLS = 250
"""An attempt's cap on calls when the sweep sets none, so that a model that never finishes is stopped."""
MOST_DOLLARS = 1e9
MOST_REPEATS = 1000
_STAGES_OF = {"checkpoints": {"during"}, "after_styles": {"after"}, "reviewers": {"during", "after"}}
"""Keys that have an effect only with one of some stages."""


class SectionSettings(Selection):
    """What both sections take."""

    source: str = "swebench"
    """Or `questions`, `arena`, or your own."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The task source's own settings."""

    agents: tuple[str, ...] | None = Field(default=None, min_length=1)
    """By default, every model and every scripted bidder."""
    limits: Caps = Caps(calls=DEFAULT_CALLS)
    sandbox: SweSettings = SweSettings()

    history: HistorySettings = HistorySettings()
    known_as: dict[str, str] = Field(default_factory=dict)
    """An agent's name in history and outcome files, where it differs."""
    show_test_names: bool = False
    """Show forecasters the hidden tests' names, as the paper did."""
    value: float = Field(default=VALUE, gt=0, le=MOST_DOLLARS)
    """What a solved task is worth, in dollars."""

    @field_validator("limits")
    @classmethod
    def _calls_are_capped(cls, limits: Caps) -> Caps:
        return limits if limits.calls else limits.model_copy(update={"calls": DEFAULT_CALLS})

    @model_validator(mode="before")
    @classmethod
    def _one_or_many(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        lists = ("ids", "repos", "agents", "cards", "styles", "stages", "after_styles", "reviewers")
        return {key: [item] if key in lists and isinstance(item, str) else item for key, item in data.items()}


class MarketSettings(SectionSettings):
    """The [market] section of a sweep file."""

    cards: tuple[str, ...] = Field(default=(NO_CARD,), min_length=1)
    """Built-in names, template files or functions."""
    styles: tuple[Style, ...] = Field(default=("direct",), min_length=1)
    """Also `anchored` (start from one half) and `reflective` (list ways to fail)."""
    stages: tuple[Stage, ...] = Field(default=("before",), min_length=1)
    """When each attempt is forecast: `before`, which is always asked, `during` and `after`."""
    checkpoints: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field(
        default=(0.1, 0.25, 0.5), min_length=1
    )
    """The shares of an attempt's cap at which `during` asks."""
    after_styles: tuple[AfterStyle, ...] = Field(default=("bug-hunt",), min_length=1)
    """How `after` asks: `bug-hunt` has the model look for bugs first, and `direct` does not."""
    reviewers: tuple[str, ...] = Field(default=(SELF,), min_length=1)
    """Who forecasts `during` and `after`: `self`, or agents by name."""
    cost_bound: bool = False
    """Forecasts also state a cost that they are 90% sure not to pass."""
    repeats: int = Field(default=1, ge=1, le=MOST_REPEATS)
    """Of each attempt and its forecasts."""
    token_budgets: tuple[PositiveInt, ...] = ()
    """A production schedule: each task is forecast and attempted under each of these."""
    penalty: float = Field(default=PENALTY, ge=0, le=MOST_DOLLARS)
    """Dollars that a failure forfeits in the auction."""
    max_reserve: float = Field(default=MAX_RESERVE, gt=0, le=MOST_DOLLARS)
    """The auction's highest reserve price."""
    outcomes: str | None = None
    """A panel file, run folder or graded folder whose outcomes stand in for attempts."""
    scaffold: str | None = None
    """What forecasters are told of how those outcomes were produced."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in (
            "cards",
            "styles",
            "token_budgets",
            "stages",
            "checkpoints",
            "after_styles",
            "reviewers",
        ):
            if len(set(getattr(self, name))) < len(getattr(self, name)):
                raise ValueError(f"{name} lists something twice; remove one")
        if self.token_budgets and self.limits.tokens:
            raise ValueError("token_budgets takes the place of limits.tokens; remove one of them")
        if self.scaffold and not self.outcomes:
            raise ValueError("scaffold describes how imported outcomes were made, so it needs outcomes")
        if self.outcomes and self.later_stages:
            raise ValueError("`during` and `after` read the attempt itself, which outcomes lack; remove one")
        for name, stages in _STAGES_OF.items():
            if name in self.model_fields_set and stages.isdisjoint(self.stages):
                raise ValueError(f"{name} has no effect; add {' or '.join(sorted(stages))} to stages")
        return self

    def in_effect(self, key: str) -> tuple[Any, ...]:
        """Return a key's list, or nothing if it belongs to a stage that is not asked."""
        if key in _STAGES_OF and _STAGES_OF[key].isdisjoint(self.stages):
            return ()
        return tuple(getattr(self, key))

    @property
    def later_stages(self) -> list[Stage]:
        """The stages that review a stored attempt."""
        return [stage for stage in self.stages if stage != "before"]


class LiveSettings(SectionSettings):
    """The [live] section of a sweep file."""

    card: str = NO_CARD
    """One of `cards`."""
    style: Style = "direct"
    """One of `styles`."""
    rules: MarketRules = MarketRules()
