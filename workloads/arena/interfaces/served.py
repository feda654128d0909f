"""An episode that an outside agent plays, recorded in a run folder like any other trial."""

import itertools
from dataclasses import replace
from typing import Any

from markethall.results.errors import InputError
from markethall.results.records import Entry, Outcome, Trial
from markethall.results.store.writer import Store
from markethall.workloads.arena.play.autopilot import MAX_CALLS_PER_DAY, closes_day
from markethall.workloads.arena.play.episode import Episode, Scenario
from markethall.workloads.arena.play.outcome import COMPLETED, describe
from markethall.workloads.arena.play.recording import ATTACHMENT, Recording, diverged
from markethall.workloads.arena.play.trials import episode_spec, task_name

CALL_ENTRY = "shop.call"
LEFT = "agent_left"
MAX_NAME_LENGTH = 200


class ServedEpisode:
    """Carries on this agent's unfinished episode on this seed, or else begins its next repeat."""

    def __init__(self, store: Store, name: str, scenario: Scenario, seed: int) -> None:
        if not name.strip() or len(name) > MAX_NAME_LENGTH or not name.isprintable():
            raise InputError(f"an agent's name must be 1 to {MAX_NAME_LENGTH} printable characters")
        if name in store.fact("sweep", {}).get("agents", {}):
            raise InputError(
                f"the sweep in {store.folder} has an agent named {name!r}; choose another --name"
            )
        self._store, self._seed = store, seed
        self._calls_today = 0
        self.episode = Episode(scenario, seed)
        self.trial = _next_trial(store, name, scenario, seed)
        self.scored = False
        for number, entry in enumerate(store.journal(self.trial.id)):
            self.episode.call(entry.data["tool"], entry.data["arguments"])
            if self._latest_entry() != entry:
                raise diverged(f"call {number}")

    def call(self, name: object, arguments: object) -> dict[str, Any]:
        """Durable before it is answered, so a kill never takes back what the agent has seen."""
        if self._calls_today >= MAX_CALLS_PER_DAY and (self.scored or not closes_day(name, arguments)):
            return {"error": f"A day has at most {MAX_CALLS_PER_DAY:,} calls. Call end_round."}
        day = self.episode.day
        result = self.episode.call(name, arguments)
        self._calls_today = self._calls_today + 1 if self.episode.day == day else 0
        if not self.scored:
            if len(self.episode.calls) == 1:  # A client that only lists the tools leaves no trial.
                self._store.plan("arena", [self.trial], outside_sweep=True)
                self._store.lease(self.trial.id, "served")
            self._store.append(self.trial.id, self._latest_entry())
            if self.episode.done:
                self.finish()
            self._store.commit()
        return result

    def finish(self) -> None:
        """Score it. Any days that are left pass with no calls."""
        episode = self.episode
        stop_reason, last_day = COMPLETED if episode.done else LEFT, episode.day
        episode.finish()
        details = {**describe(episode), "last_day": last_day}
        self._store.attach(self.trial.id, ATTACHMENT, Recording.of(episode, self._seed).packed())
        self._store.score(self.trial.id, Outcome(stop_reason, episode.net_worth_cents / 100, details))
        self._store.commit()
        self.scored = True

    def _latest_entry(self) -> Entry:
        call = self.episode.calls[-1]
        data = {"day": call.day, "tool": call.tool, "arguments": call.arguments, "ok": call.ok}
        return Entry(CALL_ENTRY, data | {"net_worth_cents": self.episode.net_worth_cents})


def _next_trial(store: Store, name: str, scenario: Scenario, seed: int) -> Trial:
    spec = replace(episode_spec(scenario, seed), served=True).to_json()
    scored = {record.trial_id for record in store.records("t.agent = ? AND t.status = 'scored'", [name])}
    trials = (Trial("episode", name, task_name(seed), "", spec, repeat=n) for n in itertools.count())
    return next(trial for trial in trials if trial.id not in scored)
