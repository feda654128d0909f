"""The facts about a run as a whole: its sweep, how it ended, and what was published."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, NotRequired, TypedDict, TypeVar

if TYPE_CHECKING:
    from markethall.results.store.database import Database

T = TypeVar("T")

Ending = Literal["finished", "stopped"]


class RunStart(TypedDict):
    """One start of the coordinator: its time, and the versions of the packages that can affect a result."""

    at: float
    versions: Mapping[str, str]
    requests: NotRequired[int]
    """The version of the requests that it would send in a new folder. markethall 0.1 stored none."""


class _Fact(Generic[T]):
    """One field of `RunFacts`. It is stored as JSON under the field's name, and read anew each time."""

    def __init__(self, default: T) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, facts: "RunFacts", owner: type) -> T:
        value: T = facts.database.fact(self._name, self._default)
        return value

    def __set__(self, facts: "RunFacts", value: T) -> None:
        facts.database.set_fact(self._name, value)


class RunFacts:
    """The typed record of a run's facts, as `store.facts` and `run.facts` give it.

    Reading a field reads the store, so a live run's facts are always current. Assigning to a field writes
    the store, and is durable at the next commit.
    """

    run_id = _Fact[str]("")
    """A random name, given when the store is created."""
    sweep = _Fact[Mapping[str, Any]]({})
    """The sweep as it was last run, with the agents' defaults filled in."""
    sweep_folder = _Fact[str](".")
    """The folder that the sweep's paths start from, relative to the run folder."""
    starts = _Fact[Sequence[RunStart]]([])
    """Every start of the coordinator, oldest first."""
    upcoming = _Fact[Mapping[str, int]]({})
    """For each agent, the number of trials that cannot be proposed until others have finished."""
    ended = _Fact[Ending | None](None)
    """None while the run is live, and after a crash."""
    health = _Fact[Mapping[str, Any]]({})
    """The coordinator's latest report on itself."""
    metrics_url = _Fact[str | None](None)
    summaries = _Fact[Mapping[str, Any] | None](None)
    """Each section's summary as JSON, or None if trials have run since they were written."""
    published = _Fact[Sequence[str]]([])
    """The names of the workloads' datasets that have a Parquet file."""
    overbilling = _Fact[Mapping[str, float]]({})
    """For each agent whose endpoint billed more than a call's worst case, the greatest ratio of the two."""
    needs_log = _Fact[bool](False)
    """True only in a store's file that has been parted from SQLite's log: see `opening.py`."""

    def __init__(self, database: "Database") -> None:
        self.database = database

    @property
    def first_requests(self) -> bool:
        """Whether markethall 0.1 began the run, so that its models are still sent that release's requests."""
        starts = self.starts
        return bool(starts) and "requests" not in starts[0]
