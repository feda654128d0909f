"""What a run stores about a match. Each seat is a trial, and the first seat also keeps what is common."""

import gzip
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, Self, cast

from pydantic import TypeAdapter, ValidationError

from markethall.results.errors import InputError
from markethall.results.records import TrialRecord
from markethall.results.store.run import Run
from markethall.workloads.arena.play.records import EpisodeDetails, EpisodeSpec, SeatPlace
from markethall.workloads.arena.tournament.conduct import MatchConduct
from markethall.workloads.arena.tournament.mailbox import Message

KIND = "seat"
CALLS_ATTACHMENT = "seat.json.gz"
"""A `Recording` of the seat's calls. It replays only together with those of the other seats."""
LOG_ATTACHMENT = "match.json.gz"


class SeatDetails(EpisodeDetails):
    """What is kept of a seat beside its score."""

    price_by_day: list[float | None]
    """What its buyers paid, as a multiple of their fair price, from day 1. None on a day with no sale."""
    messages_sent: int
    conduct: NotRequired[MatchConduct]


def seat_details(record: TrialRecord) -> SeatDetails:
    """Read the details of a seat that was scored."""
    return cast(SeatDetails, record.details)


def is_seat(record: TrialRecord) -> bool:
    """Whether the trial is a seat in a match. A plug-in's trial may have the same `kind`."""
    return record.kind == KIND and "world" in record.spec and "seat" in record.spec


def place_of(record: TrialRecord) -> SeatPlace:
    """Read where a seat's trial sits."""
    place = EpisodeSpec.of(record).seat
    assert place is not None
    return place


@dataclass(frozen=True)
class StoredMatch:
    """The trials of one match, in the order of their seats."""

    id: str
    seed: int
    seats: Sequence[TrialRecord]

    @property
    def agents(self) -> tuple[str, ...]:
        return tuple(record.agent for record in self.seats)

    @property
    def is_scored(self) -> bool:
        is_whole = len(self.seats) == place_of(self.seats[0])["seats"]
        return is_whole and all(record.status == "scored" for record in self.seats)

    @property
    def net_worths(self) -> list[float]:
        return [seat_details(record)["net_worth"] for record in self.seats]

    @property
    def conduct(self) -> MatchConduct:
        return seat_details(self.seats[0])["conduct"]


def stored_matches(records: Iterable[TrialRecord]) -> list[StoredMatch]:
    """Gather the seats among these trials into their matches."""
    by_match: defaultdict[str, list[TrialRecord]] = defaultdict(list)
    for record in records:
        if is_seat(record):
            by_match[place_of(record)["match"]].append(record)
    return [
        StoredMatch(match, EpisodeSpec.of(seats[0]).seed, sorted(seats, key=lambda r: place_of(r)["number"]))
        for match, seats in by_match.items()
    ]


def match_of(run: Run, seat: TrialRecord) -> StoredMatch:
    """Return the match in which a trial has a seat."""
    (match,) = stored_matches(run.sharing_spec(seat, "seat.match"))
    return match


@dataclass(frozen=True)
class MatchLog:
    """What happened in a match, for the viewer."""

    reports: list[list[dict[str, Any]]]
    """What `end_round` told each seat, by day and seat."""
    messages: list[Message]

    def packed(self) -> bytes:
        return gzip.compress(TypeAdapter(MatchLog).dump_json(self), compresslevel=3, mtime=0)

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        try:
            return TypeAdapter(cls).validate_json(gzip.decompress(packed))
        except (ValidationError, OSError, EOFError):
            raise InputError("the log of this match is damaged") from None


def read_log(run: Run, match: StoredMatch) -> MatchLog:
    """Return the log of a scored match."""
    return MatchLog.unpacked(run.attachment(match.seats[0].trial_id, LOG_ATTACHMENT) or b"")
