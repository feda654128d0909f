"""Getting a match back from its seats' recorded calls."""

import gzip
from collections import deque
from collections.abc import Sequence

from markethall.results.errors import InputError
from markethall.results.store.run import Run
from markethall.workloads.arena.play.episode import ShopCall
from markethall.workloads.arena.play.recording import Recording, diverged
from markethall.workloads.arena.tournament.match import Match, Seat
from markethall.workloads.arena.tournament.records import CALLS_ATTACHMENT, StoredMatch, place_of


def replay_stored(run: Run, stored: StoredMatch) -> Match:
    """Play a scored match again from the run's records. Raises InputError unless it comes out the same."""
    recordings = []
    for record in stored.seats:
        packed = run.attachment(record.trial_id, CALLS_ATTACHMENT)
        if packed is None:
            raise InputError(f"trial {record.trial_id} has no recorded calls")
        recordings.append(Recording.from_json(gzip.decompress(packed), f"trial {record.trial_id}"))
    match = replay(recordings, messages=place_of(stored.seats[0])["messages"])
    for seat, record in zip(match.seats, stored.seats, strict=True):
        if (net_worth := seat.net_worth_cents / 100) != record.score:
            raise InputError(f"seat {seat.number} replays to ${net_worth:,.2f}, but scored {record.score}")
    return match


def replay(recordings: Sequence[Recording], *, messages: bool) -> Match:
    """Make each seat's calls, day by day. Raises InputError if one is not answered as it was."""
    match = Match(recordings[0].scenario, recordings[0].seed, len(recordings), messages=messages)
    calls = {seat: deque(recording.calls) for seat, recording in zip(match.seats, recordings, strict=True)}
    while not match.world.done:
        for seat, left in calls.items():
            while left and left[0].day == seat.day and not (left[0].ok and left[0].tool == "end_round"):
                _make(seat, left.popleft())
        match.close_day()
        for seat, left in calls.items():
            if left and left[0].day == seat.day:
                _make(seat, left.popleft())
            else:
                seat.wake()
    return match


def _make(seat: Seat, call: ShopCall) -> None:
    if ("error" not in seat.call(call.tool, call.arguments)) != call.ok:
        raise diverged(f"call {call.index} of seat {seat.number}, on day {call.day},")
