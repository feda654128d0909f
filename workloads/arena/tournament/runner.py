"""What a worker does with a seat's trial. The seats of a match run side by side, and share one `Match`."""

from dataclasses import replace
from functools import partial
from typing import Any

from markethall.results.records import Outcome, Trial
from markethall.workloads.arena.play.autopilot import Autopilot, in_thread
from markethall.workloads.arena.play.outcome import COMPLETED, describe
from markethall.workloads.arena.play.recording import Recording
from markethall.workloads.arena.play.records import EpisodeSpec
from markethall.workloads.arena.play.runner import play_episode
from markethall.workloads.arena.play.trials import Game
from markethall.workloads.arena.tournament.match import Match, Seat
from markethall.workloads.arena.tournament.records import CALLS_ATTACHMENT, LOG_ATTACHMENT, MatchLog
from markethall.workloads.host import Host


async def play_model_seat(trial: Trial, host: Host) -> Outcome:
    """Play a seat of a model, a hybrid or a program. A resumed seat replays its journal beside the others.

    A seat that raises never ends its round, so the others wait until the coordinator stops them.
    """
    match, seat = _take_seat(trial, host)
    outcome = await play_episode(seat, trial, host, partial(_play_out, match, seat))
    return _conclude(match, seat, host, outcome)


async def play_strategy_seat(trial: Trial, host: Host) -> Outcome:
    """Play a strategy's seat. It needs no journal, since it makes the same calls again."""
    match, seat = _take_seat(trial, host)
    game: Game = trial.inputs["game"]
    assert game.choice is not None
    strategy = Autopilot(seat, game.choice, repeat=trial.repeat)
    await _play_out(match, seat, strategy, among_models=trial.inputs["among_models"])
    return _conclude(match, seat, host, Outcome(COMPLETED, seat.net_worth_cents / 100, describe(seat)))


def _take_seat(trial: Trial, host: Host) -> tuple[Match, Seat]:
    spec = EpisodeSpec.of(trial)
    assert spec.seat is not None
    if "match" not in host.shared:
        scenario = trial.inputs["game"].scenario
        host.shared["match"] = Match(scenario, spec.seed, spec.seat["seats"], messages=spec.seat["messages"])
    match: Match = host.shared["match"]
    return match, match.seats[spec.seat["number"] - 1]


async def _play_out(
    match: Match, seat: Seat, strategy: Autopilot | None, *, among_models: bool = True
) -> None:
    """Let a strategy play the days that are left. With none, the shop coasts, and holds nobody up.

    A match of strategies alone has no clock to keep fair, and takes a fifth more CPU in threads.
    """
    while not seat.done:
        if strategy and among_models:
            async with match.computing:
                await in_thread(strategy.play_day)
        elif strategy:
            strategy.play_day()
        await seat.wait_for_others()
        if strategy:
            seat.call("end_round")
        else:
            seat.wake()


def _conclude(match: Match, seat: Seat, host: Host, outcome: Outcome) -> Outcome:
    details: dict[str, Any] = {
        **outcome.details,
        "price_by_day": match.conduct.prices_of(seat.number),
        "messages_sent": sum(message.sender == seat.number for message in match.messages),
    }
    host.attach(CALLS_ATTACHMENT, Recording.of(seat, match.seed).packed())
    if seat.number == 1:
        details["conduct"] = match.conduct.figures()
        host.attach(LOG_ATTACHMENT, MatchLog(match.reports, match.messages).packed())
    return replace(outcome, details=details)
