"""Getting a match back from its seats' recorded calls."""

import gzip
from collections import deque
from collections.abc import Callable, Sequence

from markethall.results.errors import InputError
from markethall.results.records import TrialRecord
from markethall.results.store.run import Run
from markethall.workloads.arena.play.episode import ShopCall
from markethall.workloads.arena.play.recording import Recording, diverged
from markethall.workloads.arena.tools.definition import ToolOutput
from markethall.workloads.arena.tournament.match import Match, Seat
from markethall.workloads.arena.tournament.records import (
    CALLS_ATTACHMENT,
    StoredMatch,
    match_of,
    place_of,
    read_log,
)

Listener = Callable[[Seat, ToolOutput], None]
"""Is given the answer to each call that a seat makes again."""


def read_calls(run: Run, record: TrialRecord) -> Recording:
    """Return the recorded calls of a scored seat."""
    packed = run.attachment(record.trial_id, CALLS_ATTACHMENT)
    if packed is None:
        raise InputError(f"trial {record.trial_id} has no recorded calls")
    return Recording.from_json(gzip.decompress(packed), f"trial {record.trial_id}")


def replay_seat(run: Run, record: TrialRecord, listener: Listener | None = None) -> Seat:
    """Play a seat's whole match again, since its answers depend on the other shops, and return that seat."""
    return replay_stored(run, match_of(run, record), listener).seats[place_of(record)["number"] - 1]


def replay_stored(run: Run, stored: StoredMatch, listener: Listener | None = None) -> Match:
    """Play a scored match again from the run's records. Raises InputError unless it comes out the same."""
    recordings = [read_calls(run, record) for record in stored.seats]
    match = replay(recordings, messages=place_of(stored.seats[0])["messages"], listener=listener)
    for seat, record in zip(match.seats, stored.seats, strict=True):
        if (net_worth := seat.net_worth_cents / 100) != record.score:
            raise InputError(f"seat {seat.number} replays to ${net_worth:,.2f}, but scored {record.score}")
    if read_log(run, stored).messages != match.messages:
        raise InputError("its log does not have the messages that its seats sent")
    return match


def replay(recordings: Sequence[Recording], *, messages: bool, listener: Listener | None = None) -> Match:
    """Make each seat's calls, day by day. Raises InputError unless every call and close is as recorded."""
    match = Match(recordings[0].scenario, recordings[0].seed, len(recordings), messages=messages)
    calls = {seat: deque(recording.calls) for seat, recording in zip(match.seats, recordings, strict=True)}

    def make(seat: Seat, call: ShopCall) -> None:
        answer = seat.call(call.tool, call.arguments)
        if ("error" not in answer) != call.ok:
            raise diverged(f"call {call.index} of seat {seat.number}, on day {call.day},")
        if listener:
            listener(seat, answer)

    while not match.world.done:
        for seat, left in calls.items():
            while left and not (left[0].ok and left[0].tool == "end_round"):
                make(seat, left.popleft())
        match.close_day()
        for seat, left in calls.items():
            if left:
                make(seat, left.popleft())
            else:  # The seat has stopped, and its shop coasts.
                seat.wake()
    for (seat, left), recording in zip(calls.items(), recordings, strict=True):
        for call in left:
            make(seat, call)
        if list(seat.net_worth_by_day) != list(recording.closes):
            raise diverged(f"the net worth of seat {seat.number}")
    return match
