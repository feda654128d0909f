"""Copy the trials of several stores into one, so that each trial and each paid call is there once."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from markethall.results.records import digest
from markethall.results.store.database import Database, Membership, to_json
from markethall.results.store.writer import Store

Row = dict[str, Any]


@dataclass(frozen=True)
class Source:
    """A store to copy from, and the new names of those of its agents that get one."""

    store: Database
    new_names: Mapping[str, str]


@dataclass
class Overlap:
    """The trials that more than one source had started."""

    copies: int = 0
    """They cost nothing more: they are free, or both sources hold the same calls."""
    bought_twice: int = 0
    """One result counts. The other is kept as a superseded trial, so that its spend is not lost."""


@dataclass
class _Version:
    """A trial as one source has it."""

    source: Source
    row: Row
    leases: list[Row] = field(default_factory=list)

    def replaces(self, other: "_Version") -> bool:
        """Say whether this version is further on. Scores are never compared: that would pick the best."""
        if "scored" in (self.row["status"], other.row["status"]):
            return bool(other.row["status"] != "scored")
        goes_on_from_it = other.lease_times() <= self.lease_times()
        return goes_on_from_it and self.journal_length() > other.journal_length()

    def lease_times(self) -> set[float]:
        return {lease["started_at"] for lease in self.leases}

    def journal_length(self) -> int:
        sql = "SELECT count(*) FROM journal WHERE trial_id = ?"
        return int(self.source.store.query(sql, [self.row["trial_id"]])[0][0])

    def rows(self, table: str) -> Iterator[Row]:
        return self.source.store.rows(f"{table} WHERE trial_id = ?", [self.row["trial_id"]])


def merge_stores(sources: Sequence[Source], target: Store) -> Overlap:
    """Fill an empty store with every trial that a source has started. Earlier sources win a tie."""
    winners: dict[str, _Version] = {}
    losers = []
    for version in (version for source in sources for version in _started(source)):
        held = winners.setdefault(version.row["trial_id"], version)
        if held is not version:
            winner, loser = (version, held) if version.replaces(held) else (held, version)
            winner.row["planned"] = max(winner.row["planned"], loser.row["planned"])
            winners[version.row["trial_id"]] = winner
            losers.append(loser)

    copier, overlap = _Copier(target), Overlap()
    for version in sorted(winners.values(), key=lambda one: one.row["planned"] == Membership.SUPERSEDED):
        copier.copy(version)
    for version in losers:
        if copier.copy_as_spare(version):
            overlap.bought_twice += not version.row["auxiliary"]
        else:
            overlap.copies += not version.row["auxiliary"]
    return overlap


def _started(source: Source) -> list[_Version]:
    versions = {row["trial_id"]: _Version(source, row) for row in source.store.rows("trials WHERE leases")}
    for lease in source.store.rows("leases"):
        versions[lease["trial_id"]].leases.append(lease)
    return list(versions.values())


class _Copier:
    """Writes trials to the target, and numbers their leases and calls anew."""

    def __init__(self, target: Store) -> None:
        self._target = target
        self._copied_from: defaultdict[tuple[str, str], dict[float, int]] = defaultdict(dict)
        """By kind and task, the source of each call. A call is known by the instant at which it began."""

    def copy(self, version: _Version) -> None:
        """Copy a trial. A superseded one may be a spare of an earlier merge, whose calls are already here."""
        calls = list(version.rows("calls"))
        if version.row["planned"] != Membership.SUPERSEDED or not calls:
            self._write(version, version.row, calls, is_whole=True)
        elif new := self._not_yet_copied(version, calls):
            self._write(version, version.row, new, is_whole=len(new) == len(calls))

    def copy_as_spare(self, version: _Version) -> bool:
        """Keep the calls that only this version paid for, under a new id. Return whether it has any."""
        calls = list(version.rows("calls"))
        if new := self._not_yet_copied(version, calls):
            trial_id = digest([version.row["trial_id"], new[0]["started_at"]])
            spare = version.row | {"trial_id": trial_id, "planned": Membership.SUPERSEDED}
            self._write(version, spare, new, is_whole=len(new) == len(calls))
        return bool(new)

    def _not_yet_copied(self, version: _Version, calls: list[Row]) -> list[Row]:
        known, source = self._copied_from[version.row["kind"], version.row["task"]], id(version.source)
        return [call for call in calls if known.get(call["started_at"], source) == source]

    def _write(self, version: _Version, trial: Row, calls: list[Row], *, is_whole: bool) -> None:
        """The journal is copied only with all of its calls, since it must agree with the ledger."""
        owner = {"trial_id": trial["trial_id"]}
        named = owner | {"agent": version.source.new_names.get(trial["agent"], trial["agent"])}
        self._insert("trials", trial | named)
        leases = {
            row["lease"]: self._insert("leases", row | owner | {"lease": None}) for row in version.leases
        }
        call_ids = {}
        for call in calls:
            self._copied_from[trial["kind"], trial["task"]][call["started_at"]] = id(version.source)
            renumbered: Row = {"call_id": None, "lease": leases[call["lease"]]}
            if call["state"] == "in_flight":
                renumbered["state"] = "cut_off"
            call_ids[str(call["call_id"])] = str(self._insert("calls", call | named | renumbered))
        for entry in version.rows("journal") if is_whole else ():
            self._insert(
                "journal", entry | owner | {"step": None, "data": _relinked(entry["data"], call_ids)}
            )
        for attachment in version.rows("attachments"):
            self._insert("attachments", attachment | owner)

    def _insert(self, table: str, row: Row) -> int:
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) RETURNING rowid"
        return int(self._target.query(sql, list(row.values()))[0][0])


def _relinked(text: str, call_ids: Mapping[str, str]) -> str:
    """Give a journal's entry the new number of the call that it came from, if it names one."""
    if '"call_id"' not in text:
        return text
    data = json.loads(text)
    if isinstance(data.get("call_id"), str) and data["call_id"] in call_ids:
        return to_json(data | {"call_id": call_ids[data["call_id"]]})
    return text
