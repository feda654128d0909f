"""Check a run folder: its store, its ledger against its journals and Parquet files, and its replays."""

import itertools
import math
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from markethall.cluster.publish import is_published
from markethall.results.errors import InputError
from markethall.results.records import CallRecord, TrialRecord
from markethall.results.store import integrity
from markethall.results.store.database import StoreError
from markethall.results.store.opening import DamageError
from markethall.results.store.run import Run
from markethall.workloads.agent import journal
from markethall.workloads.agent.conversation import Conversation
from markethall.workloads.agent.programs.steps import steps_of
from markethall.workloads.agent.toolbox import Step
from markethall.workloads.arena.play.outcome import COMPLETED
from markethall.workloads.arena.play.recording import ATTACHMENT, read_recording
from markethall.workloads.arena.tournament.records import StoredMatch, is_seat, stored_matches
from markethall.workloads.arena.tournament.replay import replay_stored


@dataclass
class Verification:
    """What was checked in a run folder, and what is wrong with it."""

    problems: list[str] = field(default_factory=list)
    trials: int = 0
    calls: int = 0
    cost_usd: float = 0.0
    conversations_replayed: int = 0
    episodes_replayed: int = 0

    @contextmanager
    def checking(self, subject: str) -> Iterator[None]:
        """Note why a check fails, so that the other checks go on."""
        try:
            yield
        except DamageError as error:
            self.problems.append(f"{subject}: {error.args[0]}")
        except StoreError as error:
            self.problems.append(f"{subject}: the store cannot be read ({error})")
        except InputError as error:
            self.problems.append(f"{subject}: {error}")


def verify(folder: Path, *, replay_episodes: bool = True) -> Verification:
    """Check a run, which may be live. Nothing is changed, and no model is called."""
    found = Verification()
    with Run(folder) as run, run.unchanging():
        with found.checking("the store's pages"):
            found.problems += integrity.damaged_pages(run)
        with found.checking("the store's rows"):
            found.problems += integrity.broken_rules(run)
            seats = []
            for trial_id in integrity.all_trial_ids(run):
                with found.checking(f"trial {trial_id}"):
                    record = run.trial(trial_id)
                    if is_seat(record):
                        seats.append(record)
                    _check_trial(run, record, found, replay_episodes)
            for match in stored_matches(seats):
                with found.checking(f"the match of trial {match.seats[0].trial_id}"):
                    _check_match(run, match, found, replay_episodes)
        for name, check in (("calls.parquet", _check_published_calls), ("trials.parquet", _check_scores)):
            with found.checking(name):
                if is_published(run):
                    check(run, run.folder / name)
    return found


def _check_trial(run: Run, record: TrialRecord, found: Verification, replay_episodes: bool) -> None:
    calls = run.calls(record.trial_id)
    found.trials += 1
    found.calls += len(calls)
    found.cost_usd += sum(call.cost_usd or 0.0 for call in calls)
    entries = run.journal(record.trial_id)
    if events := [event for entry in entries if (event := journal.to_event(entry))]:
        steps = steps_of(entries)
        if steps or any(isinstance(event, journal.Opened) and event.by_program for event in events):
            _check_program(events, calls)
            _check_shop_calls(record, steps)
        else:
            _replay_conversation(events)
        replies = [event for event in journal.since_restart(events) if isinstance(event, journal.Replied)]
        _check_bills(record, replies, [call for call in calls if call.accepted])
        found.conversations_replayed += 1
    if replay_episodes and record.status == "scored" and ATTACHMENT in run.attachment_names(record.trial_id):
        net_worth = read_recording(run, record).replay().net_worth_cents / 100
        if net_worth != record.score:
            raise InputError(f"its episode replays to ${net_worth:,.2f}, but its score is {record.score}")
        found.episodes_replayed += 1


def _check_match(run: Run, match: StoredMatch, found: Verification, replay_episodes: bool) -> None:
    """A match is scored as one, and its seats' episodes replay only together."""
    if not match.is_scored:
        if any(seat.status == "scored" for seat in match.seats):
            raise InputError("only some of its seats are scored")
    elif replay_episodes:
        replay_stored(run, match)
        found.episodes_replayed += len(match.seats)


def _replay_conversation(events: Sequence[journal.Event]) -> None:
    """Rebuild the conversation as a resume would."""
    if not isinstance(events[0], journal.Opened):
        raise InputError("its journal has lost its opening")
    conversation = Conversation(events[0], tools=())
    for position, event in enumerate(events[1:], start=1):
        unasked = isinstance(event, journal.Observed) and not conversation.awaited
        unanswered = isinstance(event, journal.Replied) and conversation.awaited
        if unasked or unanswered:
            raise InputError(f"its journal does not replay: an entry is missing before event {position}")
        conversation.apply(event)


def _check_program(events: Sequence[journal.Event], calls: Sequence[CallRecord]) -> None:
    """A program's process cannot be rebuilt, but each result must follow the reply that asked for it.

    The replies from before a restart no longer count for the trial, but must still be in the ledger.
    """
    paid = {str(call.call_id) for call in calls if call.state == "answered"}
    opened = False
    asked: set[str] = set()
    for position, event in enumerate(events):
        match event:
            case journal.Opened():
                fits, opened = not opened, True
            case journal.Restarted():
                fits, opened, asked = True, False, set()
            case journal.Replied():
                if event.call_id not in paid:
                    raise InputError(
                        f"its journal has a reply to call {event.call_id}, which the ledger lacks"
                    )
                fits = opened
                asked.update(call.id for call in event.reply.calls)
            case journal.Prompted():
                fits = opened and asked.issuperset(event.results)
            case _:
                fits = isinstance(event, journal.Wasted | journal.Ended)
        if not fits:
            raise InputError(f"its journal does not replay: an entry is missing before event {position}")


def _check_shop_calls(record: TrialRecord, steps: Sequence[Step]) -> None:
    """What a program was told of its shop must run from day to day, and end at its score."""
    told = [step.observation for step in steps if step.observation and step.observation.data]
    states = [observation.data or {} for observation in told]
    for before, after in itertools.pairwise(state["day"] for state in states):
        if after - before not in (0, 1):
            raise InputError(f"its shop calls go from day {before} to day {after}")
    if record.status == "scored" and record.stop_reason == COMPLETED:
        if not told or told[-1].stop_reason != COMPLETED:
            raise InputError("its journal has lost the call that ended its episode")
        if (net_worth := states[-1]["net_worth_cents"] / 100) != record.score:
            raise InputError(f"its shop calls end at ${net_worth:,.2f}, but its score is {record.score}")


def _check_bills(
    record: TrialRecord, replies: Sequence[journal.Replied], calls: Sequence[CallRecord]
) -> None:
    """Each reply in the journal must be one accepted call of the ledger, with the same tokens and cost."""
    if record.spec.get("fork"):  # A fork's journal begins with replies that another trial paid for.
        replies = replies[max(0, len(replies) - len(calls)) :]
    if len(replies) != len(calls):
        raise InputError(f"its journal has {len(replies)} replies, but the ledger paid for {len(calls)}")
    priced = sum(reply.cost_usd or 0.0 for reply in replies)
    charged = sum(call.cost_usd or 0.0 for call in calls if call.cost_source != "reservation")
    if not math.isclose(priced, charged, abs_tol=1e-12):
        raise InputError(f"its replies cost ${priced:.6f} in the journal, but ${charged:.6f} in the ledger")
    for count in ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"):
        used = sum(getattr(reply.usage, count) for reply in replies if reply.usage)
        billed = sum(getattr(call, count) or 0 for call in calls)
        if used != billed:
            raise InputError(f"it has {used:,} {count} in the journal, but {billed:,} in the ledger")


def _check_published_calls(run: Run, path: Path) -> None:
    stored = {(call.call_id, call.trial_id, call.cost_usd) for call in run.calls()}
    _compare(stored, path, ["call_id", "trial_id", "cost_usd"])


def _check_scores(run: Run, path: Path) -> None:
    stored = {(one.trial_id, one.score, one.calls) for one in run.trials() if not one.auxiliary}
    _compare(stored, path, ["trial_id", "score", "calls"])


def _compare(stored: Set[tuple[object, ...]], path: Path, columns: list[str]) -> None:
    remedy = "if the store is sound, `markethall export` gives a true copy"
    try:
        published = {tuple(row.values()) for row in pq.read_table(path, columns=columns).to_pylist()}
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"it cannot be read ({type(error).__name__}); {remedy}") from None
    if differing := {row[0] for row in stored ^ published}:
        raise InputError(f"it differs from the store in {len(differing):,} of its rows; {remedy}")
