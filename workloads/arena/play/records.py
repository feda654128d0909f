"""What a run stores about an episode: its spec, which is hashed into the trial's id, and its details."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NotRequired, Self, TypedDict, cast

from markethall.results.records import Trial, TrialRecord

HARNESS_VERSION = 1
"""Raise it when a change to how episodes are run or described should keep stored ones from being reused."""


class ForkOrigin(TypedDict):
    """The recorded episode that a fork carries on, and the first day that it plays."""

    trial: str
    day: int


class SeatPlace(TypedDict):
    """Where a shop sits in a match."""

    match: str
    """A digest of all the match's players and terms."""
    number: int
    """From 1 to `seats`."""
    seats: int
    messages: bool


@dataclass(frozen=True, kw_only=True)
class EpisodeSpec:
    """All that can change an episode's result, apart from the agent's own settings.

    A field that is None is not stored, so a new optional field leaves existing trial ids as they are.
    """

    seed: int
    scenario: str
    days: int
    rules: int
    world: str
    """A digest of the scenario and the rules. Scores compare only where it is the same."""
    harness: int = HARNESS_VERSION
    key_digest: str | None = None
    """A digest of the world key. Without one, the world is public."""
    fork: ForkOrigin | None = None
    seat: SeatPlace | None = None
    image_digest: str | None = None
    """The image of the workspace, when it was built on this machine."""
    strategy: str | None = None
    """A digest of the strategy that plays, alone or as a model's partner."""
    prompt: str | None = None
    """A digest of the briefing and the tools. Only a model's episode has one, and `limits`."""
    limits: Mapping[str, Any] | None = None
    workspace: Mapping[str, Any] | None = None
    program: str | None = None
    """A digest of the agent program that plays, with its version and its files."""
    sandbox: Mapping[str, Any] | None = None
    """The image and the limits of that program's sandbox."""
    score_only: bool | None = None
    """Only the score is kept, with no details and no recording."""
    served: bool | None = None
    """An outside agent played it through `arena serve`."""

    @classmethod
    def of(cls, trial: Trial | TrialRecord) -> Self:
        """Read the spec of an episode's trial."""
        return cls(**trial.spec)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


class EpisodeDetails(TypedDict):
    """What is kept of a finished episode beside its score. Money is in dollars."""

    net_worth: float
    run_off_net_worth: float
    """Net worth once the returns, disputes and bad debts still to come have settled."""
    net_worth_by_day: list[float]
    bankrupt: bool
    tool_calls: int
    style: str
    skills: dict[str, float | None]
    attribution: dict[str, float]
    """The profit, divided among the mechanisms and the world's own costs."""
    accounts: dict[str, float]
    """The same profit as an income statement."""
    last_day: NotRequired[int]
    """The day on which a model or an outside agent stopped playing."""
    days_cut_short: NotRequired[int]
    flags: NotRequired[list[str]]


def details_of(record: TrialRecord) -> EpisodeDetails:
    """Read the details of an episode that was scored, and not for its score only."""
    return cast(EpisodeDetails, record.details)
