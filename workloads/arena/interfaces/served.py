"""An episode that an outside agent plays, recorded through a host like any other trial."""

import itertools
from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from markethall.results.errors import InputError
from markethall.results.records import Entry, Outcome, Trial
from markethall.results.settings import parse_settings
from markethall.workloads.arena.play.autopilot import MAX_CALLS_PER_DAY, closes_day
from markethall.workloads.arena.play.episode import Episode, Scenario
from markethall.workloads.arena.play.folder import agrees_with, scenario_for
from markethall.workloads.arena.play.outcome import COMPLETED, describe
from markethall.workloads.arena.play.recording import ATTACHMENT, Recording, diverged
from markethall.workloads.arena.play.trials import episode_spec, task_name
from markethall.workloads.arena.settings import WorldSettings
from markethall.workloads.host import Recorder
from markethall.workloads.protocol import Setup

CALL_ENTRY = "shop.call"
LEFT = "agent_left"
MAX_NAME_LENGTH = 200


def served_scenario(
    sweep: Mapping[str, Any], sweep_folder: Path, out: Path, asked: Mapping[str, Any]
) -> Scenario:
    """Return the scenario of a run's leaderboard. The options that are `asked` for must agree with it."""
    if "arena" not in sweep:
        raise InputError("that run has no [arena] section; give --out another folder")
    section = {key: value for key, value in sweep["arena"].items() if key in WorldSettings.model_fields}
    setup = Setup(section, {}, sweep_folder, out, section="arena")
    scenario = scenario_for(parse_settings(WorldSettings, section, "arena"), setup)
    if not agrees_with(scenario, asked, "serve"):
        raise InputError(
            f"that run plays {scenario.name} for {scenario.days} days under rules {scenario.rules}, and "
            "scores of different scenarios, rules or keys do not compare; leave those options out, or give "
            "--out another folder"
        )
    return scenario


def next_trial(name: str, scenario: Scenario, seed: int, scored_ids: Container[str]) -> Trial:
    """Return this agent's unfinished episode on this seed, or else its next repeat."""
    if not name.strip() or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"an agent's name must be 1 to {MAX_NAME_LENGTH} printable characters")
    spec = replace(episode_spec(scenario, seed), served=True).to_json()
    trials = (Trial("episode", name, task_name(seed), "", spec, repeat=n) for n in itertools.count())
    return next(trial for trial in trials if trial.id not in scored_ids)


class ServedEpisode:
    """An episode whose calls arrive one by one. It goes on from the host's journal.

    `on_outcome` is called before the last call is answered, since a client may then kill its server.
    """

    def __init__(
        self, host: Recorder, scenario: Scenario, seed: int, on_outcome: Callable[[Outcome], None]
    ) -> None:
        self._host, self._seed, self._on_outcome = host, seed, on_outcome
        self._calls_today = 0
        self.episode = Episode(scenario, seed)
        self.scored = False
        for number, entry in enumerate(host.history):
            self.episode.call(entry.data["tool"], entry.data["arguments"])
            if self._latest_entry() != entry:
                raise diverged(f"call {number}")

    async def call(self, name: object, arguments: object) -> dict[str, Any]:
        """A call is durable before it is answered, so a kill never takes back what the agent has seen."""
        if self._calls_today >= MAX_CALLS_PER_DAY and (self.scored or not closes_day(name, arguments)):
            return {"error": f"A day has at most {MAX_CALLS_PER_DAY:,} calls. Call end_round."}
        day = self.episode.day
        result = self.episode.call(name, arguments)
        self._calls_today = self._calls_today + 1 if self.episode.day == day else 0
        if not self.scored:
            self._host.note(self._latest_entry())
            if self.episode.done:
                self.finish()
            await self._host.flush()
        return result

    def finish(self) -> None:
        """Score the episode. Any days that are left pass with no calls."""
        episode = self.episode
        stop_reason, last_day = COMPLETED if episode.done else LEFT, episode.day
        episode.finish()
        self._host.attach(ATTACHMENT, Recording.of(episode, self._seed).packed())
        self.scored = True
        details = {**describe(episode), "last_day": last_day}
        self._on_outcome(Outcome(stop_reason, episode.net_worth_cents / 100, details))

    def _latest_entry(self) -> Entry:
        call = self.episode.calls[-1]
        data = {"day": call.day, "tool": call.tool, "arguments": call.arguments, "ok": call.ok}
        return Entry(CALL_ENTRY, data | {"net_worth_cents": self.episode.net_worth_cents})
