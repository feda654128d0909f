"""A run folder keeps the rules and the world key that it began with, so that no episode is bought again."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from markethall.results.errors import InfrastructureError, InputError
from markethall.results.settings import parse_settings
from markethall.workloads.arena.play.episode import Scenario
from markethall.workloads.arena.play.recording import world_digest
from markethall.workloads.arena.play.records import EpisodeSpec
from markethall.workloads.arena.settings import WorldSettings
from markethall.workloads.protocol import Setup


def scenario_for(settings: WorldSettings, setup: Setup) -> Scenario:
    """Load a section's scenario. Rules and a key that it leaves out are those of its earlier episodes.

    Raises InputError if it names others.
    """
    begun, key_file = next(_started(setup), None), _key_file(setup)
    if begun is None:
        return settings.load(setup.folder)
    if settings.rules not in (None, begun.rules):
        raise InputError(
            f"{setup.out} began under rules {begun.rules}, and scores under other rules do not compare; "
            "leave `rules` out, or give --out a new folder"
        )
    key = settings.world_key
    if key is None and begun.key_digest and key_file.is_file():
        key = key_file.read_text(encoding="utf-8")
    scenario = settings.model_copy(update={"rules": begun.rules, "world_key": key}).load(setup.folder)
    if scenario.key_digest != begun.key_digest:
        raise InputError(
            f"{setup.out} began with {'another' if begun.key_digest else 'no'} world_key, and its worlds "
            f"would all change; {'leave world_key out' if key else 'put its world_key back'}, "
            "or give --out a new folder"
        )
    return scenario


def digest_on_a_cluster(image: str, setup: Setup) -> str | None:
    """Return the digest that names an image in episodes' ids, when the workers are on other machines.

    It is the one that the folder's episodes last had, or else this machine's, so that a run which moves
    to a cluster keeps its results.
    """
    from markethall.sandbox.images import own_image_digest

    for spec in reversed(list(_started(setup))):
        if (spec.sandbox or spec.workspace or {}).get("image") == image:
            return spec.image_digest
    try:
        return own_image_digest(image)
    except InfrastructureError:  # A coordinator whose workers are elsewhere needs no engine.
        return None


def agrees_with(scenario: Scenario, asked: Mapping[str, Any], where: str) -> bool:
    """Whether a command's options describe this scenario. They may leave out its rules, its key, or all."""
    kept = {"rules": scenario.rules, "world_key": scenario.world_key or None}
    if asked.keys() <= kept.keys():
        return all(kept[name] == value for name, value in asked.items())
    wanted = parse_settings(WorldSettings, kept | dict(asked), where).load()
    return world_digest(wanted) == world_digest(scenario)


def keep_key(scenario: Scenario, setup: Setup) -> None:
    """Write the world key into the run folder, for its owner alone to read."""
    if scenario.world_key:
        _key_file(setup).touch(mode=0o600)
        _key_file(setup).write_text(scenario.world_key, encoding="utf-8")


def _started(setup: Setup) -> Iterator[EpisodeSpec]:
    for kind in ("episode", "reference", "seat"):
        for record in setup.history.started(kind):
            if record.workload == setup.section:
                yield EpisodeSpec.of(record)


def _key_file(setup: Setup) -> Path:
    return setup.out / f"{Path(setup.section).name}.key"
