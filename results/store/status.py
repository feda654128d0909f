"""How far a run has come and what it has cost, read from its store."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from markethall.results.health import Health, Tally, read_health
from markethall.results.store.database import TOKEN_COLUMNS, Database
from markethall.results.store.lock import is_locked

RunState = Literal["live", "finished", "stopped", "crashed"]

_MOST_CAUSES = 100
_PARTICULARS = re.compile(
    r"""
    \b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b   # a UUID
    | \b(?=[a-z_]*\d)\w{12,}                        # the id of a request, a trial or a container
    | (?<![\w.:-])(\d{4,}|\d+(,\d{3})+)(?![\w-])    # a count of tokens, but no status code or port
    | \b[\d.]+\ ?(ms|s|seconds)\b                   # a time
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""What differs between two reports of the same error."""


@dataclass(frozen=True)
class ErrorGroup:
    """Errored trials that share a cause and a message."""

    cause: str
    message: str
    trials: int
    example: str
    """The id of the one whose message is given."""
    agents: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class RunStatus(Tally):
    """A run's state and totals, with each agent's. This is what `markethall status` shows."""

    state: RunState
    agents: Mapping[str, Tally]
    errors: Sequence[ErrorGroup]
    superseded: int
    """Scored trials of earlier versions of the sweep. They are kept, and enter no figure."""
    metrics_url: str | None
    """While the run is live."""
    health: Mapping[str, Any]
    """The coordinator's last report on itself, as JSON. It is empty until there is one."""
    budget_usd: float | None = None
    """The cap on the run's spend, or None if it has none."""

    @property
    def last_health(self) -> Health | None:
        """The same report as a typed record."""
        return read_health(self.health)


def read_status(database: Database) -> RunStatus:
    """Count a run's trials and calls. A run with no ending and no live writer has crashed."""
    live = is_locked(database.folder)
    tallies = read_tallies(database, live=live)
    total: Counter[str] = Counter()
    for tally in tallies.values():
        total.update(tally)
    ended: RunState = database.facts.ended or "crashed"
    superseded = "SELECT count(*) FROM trials WHERE NOT planned AND NOT auxiliary AND status = 'scored'"
    return RunStatus(
        **total,
        state="live" if live else ended,
        agents={agent: Tally(**tally) for agent, tally in tallies.items()},
        errors=_errors(database),
        superseded=database.query(superseded)[0][0],
        metrics_url=database.facts.metrics_url if live else None,
        health=database.facts.health,
        budget_usd=_cap(database),
    )


def read_tallies(database: Database, *, live: bool) -> dict[str, Counter[str]]:
    """The fields of `Tally` for each agent. Unless the run is `live`, a call in flight was cut off."""
    tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
    trials = "SELECT agent, status, count(*) FROM trials WHERE planned AND NOT auxiliary GROUP BY 1, 2"
    upcoming = [(agent, "pending", count) for agent, count in database.facts.upcoming.items()]
    for agent, status, count in [*database.query(trials), *upcoming]:
        tallies[agent].update({"planned": count, status: count})
    cut_off = "state = 'cut_off'" if live else "state != 'answered'"
    sums = {
        "cost_usd": "cost_usd",
        "calls": "1",
        **{name: name for name in TOKEN_COLUMNS},
        "unpriced_calls": "cost_usd IS NULL",
        "cut_off_calls": cut_off,
        "cut_off_usd": f"CASE WHEN {cut_off} THEN cost_usd END",
        "scripted_usd": "CASE WHEN cost_source = 'scripted' THEN cost_usd END",
    }
    columns = ", ".join(f"coalesce(sum({term}), 0)" for term in sums.values())
    billed = "state IN ('answered', 'cut_off')" if live else "state != 'refused'"
    for agent, *values in database.query(f"SELECT agent, {columns} FROM calls WHERE {billed} GROUP BY 1"):
        tallies[agent].update(dict(zip(sums, values, strict=True)))
    return dict(sorted(tallies.items()))


def _errors(database: Database) -> list[ErrorGroup]:
    """Group the errored trials, most frequent first. Messages that differ only in particulars are one."""
    sql = "SELECT stop_reason, error, trial_id, agent, task FROM trials WHERE planned AND status = 'errored'"
    groups: defaultdict[tuple[str, str], list[tuple[str, str, str]]] = defaultdict(list)
    for cause, error, trial_id, agent, task in database.query(f"{sql} ORDER BY rowid"):
        message = error or ""
        without_task = re.sub(rf"(?<!\w){re.escape(task)}(?!\w)", "", message) if task in message else message
        groups[cause, _PARTICULARS.sub("", without_task)].append((message, trial_id, agent))
    found = []
    for (cause, _), members in groups.items():
        message, example, _ = members[0]
        agents = sorted({agent for _, _, agent in members})
        found.append(ErrorGroup(cause, message, len(members), example, agents))
    return sorted(found, key=lambda group: -group.trials)[:_MOST_CAUSES]


def _cap(database: Database) -> float | None:
    """`control` can change the cap for a while, so the coordinator's last word comes before the sweep's."""
    cap: float | None = database.facts.health.get("budget_usd")
    return cap or database.facts.sweep.get("limits", {}).get("usd")
