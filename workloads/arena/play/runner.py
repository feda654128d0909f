"""What a worker does with an episode's trial."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from markethall.results.records import Entry, Outcome, Trial
from markethall.workloads.arena.play.autopilot import Autopilot
from markethall.workloads.arena.play.briefing import recap
from markethall.workloads.arena.play.episode import Episode
from markethall.workloads.arena.play.outcome import COMPLETED, describe
from markethall.workloads.arena.play.recording import ATTACHMENT, Recording
from markethall.workloads.arena.play.records import EpisodeSpec
from markethall.workloads.arena.play.toolbox import ShopToolbox
from markethall.workloads.arena.play.trials import Game
from markethall.workloads.arena.play.workspace import ScriptWorkspace
from markethall.workloads.arena.strategies.protocol import Role
from markethall.workloads.host import Host

STRATEGY_FAILED = "strategy_failed"

_WORLD_BUILDER = ThreadPoolExecutor(max_workers=1)
"""Builds a worker's worlds in turn. More threads would be no faster, and when thousands of episodes start
together they would starve the worker's heartbeat and hold up all else that needs a thread."""


def _open(game: Game, seed: int) -> Episode:
    """A fork that carries on a conversation gets to its day by replaying the journal instead."""
    if game.start and not game.start.journal:
        return game.start.past.replay()
    return Episode(game.scenario, seed)


def _played(trial: Trial) -> Episode:
    game: Game = trial.inputs["game"]
    assert game.choice is not None
    episode = _open(game, EpisodeSpec.of(trial).seed)
    Autopilot(episode, game.choice, repeat=trial.repeat).finish()
    return episode


async def play_strategy(trial: Trial, host: Host) -> Outcome:
    episode = _played(trial)
    host.attach(ATTACHMENT, Recording.of(episode, EpisodeSpec.of(trial).seed).packed())
    return Outcome(COMPLETED, episode.net_worth_cents / 100, describe(episode))


async def score_strategy(trial: Trial, host: Host) -> Outcome:
    return Outcome(COMPLETED, _played(trial).net_worth_cents / 100)


async def score_candidate(trial: Trial, host: Host) -> Outcome:
    """Parameters at which a strategy raises are a finding of the search, and must not end it."""
    try:
        return await score_strategy(trial, host)
    except (MemoryError, OSError):
        raise
    except Exception as error:
        return Outcome(STRATEGY_FAILED, None, {"error": f"{type(error).__name__}: {error}"[:300]})


async def play_model(trial: Trial, host: Host) -> Outcome:
    seed = EpisodeSpec.of(trial).seed
    episode = await asyncio.get_running_loop().run_in_executor(
        _WORLD_BUILDER, _open, trial.inputs["game"], seed
    )

    async def coast(partner: Autopilot | None) -> None:
        await asyncio.to_thread(partner.finish if partner else episode.finish)

    outcome = await play_episode(episode, trial, host, coast)
    host.attach(ATTACHMENT, Recording.of(episode, seed).packed())
    return outcome


async def play_episode(
    episode: Episode, trial: Trial, host: Host, coast: Callable[[Autopilot | None], Awaitable[None]]
) -> Outcome:
    """Let the trial's model run the shop. Once it stops, `coast` sees the shop and any partner to the end."""
    from markethall.workloads.agent.loop import converse

    game: Game = trial.inputs["game"]
    inherited, partner = range(len(episode.calls)), None
    if game.choice:
        partner = Autopilot(episode, game.choice, Role(without=frozenset(game.decides)), trial.repeat)
        await asyncio.to_thread(partner.open_day)
    history = _history(game, host)
    async with _workspace(game, host) as workspace:
        toolbox = ShopToolbox(
            episode,
            host,
            game.limits.calls_per_day,
            role=game.role,
            partner=partner,
            workspace=workspace,
            script_calls_per_day=game.workspace.script_calls_per_day if game.workspace else 0,
        )
        if game.program:
            from markethall.workloads.arena.play.programs import play_program

            ending = await play_program(game, episode, toolbox, host)
        else:
            ending = await converse(
                host,
                toolbox,
                system=game.briefing,
                prompt=recap(episode),
                caps=game.limits,
                history=history,
                window=game.limits.context_tokens,
                kind="episode",
            )
    last_day = episode.day
    await coast(partner)
    others = [inherited, *(partner.turns if partner else ())]
    details = await asyncio.to_thread(describe, episode, others, toolbox.turned_away)
    details.update({"last_day": last_day, "days_cut_short": toolbox.days_cut_short, "flags": [*ending.flags]})
    return Outcome(ending.stop_reason, episode.net_worth_cents / 100, details)


def _history(game: Game, host: Host) -> Sequence[Entry]:
    """A fork copies what it inherits into its own trial, which can then be resumed and read alone."""
    if host.history or game.start is None:
        return host.history
    if game.start.snapshot:
        host.attach(*game.start.snapshot)
    for entry in game.start.journal:
        host.note(entry)
    return game.start.journal


@asynccontextmanager
async def _workspace(game: Game, host: Host) -> AsyncIterator[ScriptWorkspace | None]:
    if game.workspace is None:
        yield None
        return
    from markethall.sandbox.opening import open_sandbox

    async with open_sandbox(game.workspace.sandbox, labels=host.labels) as sandbox:
        workspace = ScriptWorkspace(sandbox, game.workspace.command_seconds)
        await workspace.open(game.start.snapshot[1] if game.start and game.start.snapshot else None)
        yield workspace
