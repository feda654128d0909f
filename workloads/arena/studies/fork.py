"""The `[fork]` section: carry on a recorded episode from one of its days, with other agents."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pydantic import NonNegativeInt, PositiveInt

from markethall.results.errors import InputError
from markethall.results.records import Entry, Trial, TrialRecord
from markethall.results.settings import Settings, parse_settings
from markethall.results.store.run import Run
from markethall.results.summary import Column, Summary, Table
from markethall.workloads.agent.transcript import transcript
from markethall.workloads.arena.analysis import leaderboard
from markethall.workloads.arena.analysis.columns import DOLLARS_AND_CENTS
from markethall.workloads.arena.analysis.figures import ArenaFigures
from markethall.workloads.arena.play.recording import read_recording
from markethall.workloads.arena.play.records import EpisodeSpec, ForkOrigin, details_of
from markethall.workloads.arena.play.trials import ForkPoint, Game, Player
from markethall.workloads.arena.play.workspace import WORKSPACE_TOOLS, snapshot_name
from markethall.workloads.arena.settings import EpisodeLimits, ProgramSandbox, WorkspaceSettings
from markethall.workloads.arena.workload import seat
from markethall.workloads.models.messages import RequestedCall
from markethall.workloads.protocol import Setup, Workload
from markethall.workloads.sizes import check_size


class ForkSettings(Settings):
    """The keys of the `[fork]` section: which episode to carry on, and from which day."""

    run: str
    trial: str
    day: NonNegativeInt
    """The first day that the new agent plays."""
    repeats: PositiveInt = 1


class Fork(ArenaFigures):
    """One continuation, and its change from the recorded episode's net worth."""

    trial_id: str
    agent: str
    net_worth: float | None
    change: float | None
    stop_reason: str | None
    cost_usd: float | None


class Forks(ArenaFigures):
    """The data of a summary of kind "fork"."""

    source: str
    day: int
    original_net_worth: float
    forks: list[Fork]


class ForkWorkload(Workload):
    """Each of the sweep's agents plays the rest of one recorded episode."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._settings = settings = parse_settings(ForkSettings, setup.settings, "fork")
        check_size("fork", len(setup.agents) * settings.repeats)
        with Run(setup.folder / settings.run) as run:
            self._source = source = run.trial(settings.trial)
            recording = read_recording(run, source)
            if settings.day > recording.scenario.days:
                raise InputError(f"day {settings.day} is past the episode's last, {recording.scenario.days}")
            start = ForkPoint(recording.before(settings.day), snapshot=_snapshot(run, source, settings.day))
            journal = run.journal(source.trial_id)
            game = _game_of(run, source, start)
        start.past.replay()
        origin = ForkOrigin(trial=source.trial_id, day=settings.day)
        players = seat(list(setup.agents.values()), game, setup, fork=origin)
        self._players = [self._with_memory(player, start, journal) for player in players]

    def _with_memory(self, player: Player, start: ForkPoint, journal: Sequence[Entry]) -> Player:
        """Give back what the first player knew that morning, where the new one can take it in."""
        source, game = EpisodeSpec.of(self._source), player.game
        if source.fork or source.program or game.program:
            return player
        if player.agent.scripted:
            same_strategy = game.choice and game.choice.digest == source.strategy and not source.prompt
            if same_strategy and self._source.repeat == 0 and self._settings.repeats == 1:
                # Playing the earlier days again makes the same calls, and restores its beliefs.
                return replace(player, game=replace(game, start=None))
        elif not game.choice and not source.strategy and transcript(journal).system == game.briefing:
            start = replace(start, journal=_until_morning(journal, self._settings.day))
            return replace(player, game=replace(game, start=start))
        return player

    def propose(self, finished: Sequence[TrialRecord]) -> Iterable[Trial]:
        seed, repeats = EpisodeSpec.of(self._source).seed, range(0 if finished else self._settings.repeats)
        return [player.trial(seed, repeat) for repeat in repeats for player in self._players]

    def summarise(self, records: Sequence[TrialRecord]) -> Summary:
        source, day = self._source, self._settings.day
        original = details_of(source)["net_worth"]
        forks = [
            Fork(
                trial_id=record.trial_id,
                agent=record.agent,
                net_worth=record.score,
                change=None if record.score is None else round(record.score - original, 2),
                stop_reason=record.stop_reason,
                cost_usd=record.cost_usd,
            )
            for record in records
        ]
        money = [Column(title, DOLLARS_AND_CENTS) for title in ("Net worth", "Change")]
        table = Table(
            f"{source.agent} on {source.task}, forked on day {day}",
            [Column("Trial"), Column("Agent"), *money, Column("Ended"), Column("Spent", DOLLARS_AND_CENTS)],
            [list(fork.to_data().values()) for fork in forks],
            f"As recorded, it ended at {money[0].text(original)}.",
        )
        found = Forks(source=source.trial_id, day=day, original_net_worth=original, forks=forks)
        datasets = leaderboard.summarise(records, self.setup.agents).datasets
        return Summary([table], found.to_data(), datasets=datasets, kind="fork")


def _game_of(run: Run, source: TrialRecord, start: ForkPoint) -> Game:
    """The limits and workspace of the episode itself, or for a strategy's, those of its sweep."""
    section, spec = run.sweep.get("arena", {}), EpisodeSpec.of(source)
    limits = spec.limits or section.get("limits", {})
    of_sweep = section.get("workspace", False)
    workspace = dict(of_sweep) if isinstance(of_sweep, dict) else {}
    has_workspace = spec.workspace is not None if spec.prompt and not spec.program else of_sweep is not False
    workspace.update(spec.workspace or {})
    sandbox = section.get("sandbox")
    return Game(
        start.past.scenario,
        limits=parse_settings(EpisodeLimits, limits, "limits"),
        workspace=parse_settings(WorkspaceSettings, workspace, "workspace") if has_workspace else None,
        start=start,
        sandbox=parse_settings(ProgramSandbox, sandbox, "sandbox") if sandbox else None,
    )


def _snapshot(run: Run, source: TrialRecord, day: int) -> tuple[str, bytes] | None:
    for earlier in reversed(range(day)):
        if content := run.attachment(source.trial_id, snapshot_name(earlier)):
            return snapshot_name(earlier), content
    return None


def _until_morning(journal: Sequence[Entry], day: int) -> Sequence[Entry]:
    """The journal up to the reply that opened `day`. Empty if that reply went on to act on that day."""
    for turn in transcript(journal).turns:
        for index, action in enumerate(turn.actions):
            data = action.observation.data if action.observation else None
            if data and data["day"] >= day:
                by_script = isinstance(action.given, RequestedCall) and action.given.name in WORKSPACE_TOOLS
                acts_on = any(later.given is not None for later in turn.actions[index + 1 :])
                clean = day > 0 and data["day"] == day and not by_script and not acts_on
                return journal[: turn.actions[-1].position + 1] if clean else ()
    return ()
