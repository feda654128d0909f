"""An episode kept as its calls. The world is deterministic, so they are all it takes to get it back."""

import functools
import gzip
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from markethall.results.errors import InputError
from markethall.results.records import TrialRecord, digest
from markethall.results.store.run import Run
from markethall.workloads.arena.mechanisms import LATEST_RULES
from markethall.workloads.arena.play.episode import Episode, Scenario, ShopCall
from markethall.workloads.arena.play.records import EpisodeSpec
from markethall.workloads.arena.settings import OneWorld

ATTACHMENT = "episode.json.gz"
FORMAT = 1


@functools.lru_cache(maxsize=8)
def world_digest(scenario: Scenario) -> str:
    """Return a digest of the scenario and its rules. Scores compare only where it is the same."""
    parts = [scenario.rules, scenario.model_dump(mode="json", exclude={"name", "description"})]
    return digest([*parts, scenario.key_digest] if scenario.world_key else parts)


@dataclass(frozen=True)
class Recording:
    """A world and the calls that were made in it, as a run or a saved game stores them."""

    scenario: Scenario
    seed: int
    calls: Sequence[ShopCall]
    closes: Sequence[int]
    """Net worth in cents at each close, against which a replay is checked."""

    @classmethod
    def of(cls, episode: Episode, seed: int) -> Self:
        return cls(episode.scenario, seed, tuple(episode.calls), tuple(episode.net_worth_by_day))

    def to_json(self) -> str:
        data = {
            "format": FORMAT,
            "rules_version": self.scenario.rules,
            "scenario": self.scenario.model_dump(mode="json"),
            "seed": self.seed,
            "closes": self.closes,
            "calls": [call[1:] for call in self.calls],
        }
        if self.scenario.world_key:
            data["world_key"] = self.scenario.world_key
        return json.dumps(data, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes, where: str) -> Self:
        try:
            data = json.loads(text)
            if data["format"] > FORMAT:
                raise InputError(f"{where} is in format {data['format']}, which needs a newer markethall")
            if data["rules_version"] > LATEST_RULES:
                raise InputError(
                    f"{where} has rules version {data['rules_version']}, which needs a newer markethall"
                )
            calls = [ShopCall(index, *call) for index, call in enumerate(data["calls"])]
            version = {"rules": data["rules_version"], "world_key": data.get("world_key", "")}
            scenario = Scenario.model_validate(data["scenario"] | version)
            return cls(scenario, OneWorld(seed=data["seed"]).seed, calls, list(data["closes"]))
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(f"{where} is not a recorded episode, or it is damaged") from None

    def packed(self) -> bytes:
        return gzip.compress(self.to_json().encode(), compresslevel=3, mtime=0)

    def before(self, day: int) -> "Recording":
        """As it stood on the morning of `day`."""
        calls = [call for call in self.calls if call.day < day]
        return Recording(self.scenario, self.seed, calls, self.closes[:day])

    def replay(self) -> Episode:
        """Raises InputError unless every call and every close comes out as recorded."""
        episode = Episode(self.scenario, self.seed)
        for call in self.calls:
            if ("error" not in episode.call(call.tool, call.arguments)) != call.ok:
                raise diverged(f"call {call.index}, on day {call.day},")
        while len(episode.net_worth_by_day) < len(self.closes) and not episode.done:
            episode.call("end_round")
        if list(episode.net_worth_by_day) != list(self.closes):
            raise diverged("net worth")
        return episode


def diverged(what: str) -> InputError:
    return InputError(
        f"{what} did not replay as it was recorded: the episode was played by another version of "
        "markethall; install that version, or play it afresh in a new folder"
    )


def find_episode(run: Run, trial: str | None, agent: str | None, seed: int | None) -> TrialRecord:
    """By the start of its id, or else the first repeat that fits `agent` and `seed`."""
    if trial:
        return run.trial(trial)
    scored = [record for record in run.trials(kind="episode") if "net_worth_by_day" in record.details]
    fits = [r for r in scored if agent in (None, r.agent) and seed in (None, EpisodeSpec.of(r).seed)]
    if len({(record.agent, record.task) for record in fits}) == 1:
        return min(fits, key=lambda record: record.repeat)
    if not scored:
        raise InputError(f"{run.folder} has no scored episode of the arena")
    agents = ", ".join(sorted({record.agent for record in scored}))
    seeds = ", ".join(map(str, sorted({EpisodeSpec.of(record).seed for record in scored})[:20]))
    raise InputError(
        f"{'several episodes fit' if fits else 'no episode fits'}; give a trial's id, or choose with "
        f"--agent ({agents}) and --seed ({seeds})"
    )


def read_recording(run: Run, record: TrialRecord) -> Recording:
    if record.spec.get("seat"):
        raise InputError(f"trial {record.trial_id} is a seat in a match, and cannot be played again alone")
    packed = run.attachment(record.trial_id, ATTACHMENT)
    if packed is None:
        raise InputError(f"trial {record.trial_id} ({record.kind}, {record.status}) has no recorded episode")
    return Recording.from_json(gzip.decompress(packed), f"trial {record.trial_id}")
