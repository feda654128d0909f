"""From the `[defaults]` and `[agents.NAME]` tables of a sweep file to its agents.

An agent with `vary` stands for several: one variant for each combination of the values that it lists.
"""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from markethall.results.errors import InputError
from markethall.results.reader import read_text, read_toml
from markethall.results.settings import parse_settings, suggest
from markethall.workloads.models.providers import split_model
from markethall.workloads.models.spec import PROMPT_KINDS, Agent

MAX_AGENTS = 1000
MAX_NAME_LENGTH = 200
MAX_PROMPT_BYTES = 2**20

_PROMPTS = ("system_prompt", "append_prompt")
_TABLES = ("params", "extra", "price")
"""The settings that are tables, so that `vary` can name one of their keys, as in `params.markup`."""
_NOT_SHARED = ("name", "variant_of", "varied", "renamed_from")
_SHARED_WITH_SCRIPTS = ("concurrency", "tags", "usd")
_FITS_IN_A_NAME = re.compile(r"[\w.:/@+-]{1,80}")


@dataclass(frozen=True)
class _Level:
    """One of the values that a setting is varied over."""

    setting: str
    value: Any
    label: str
    """How the results show the value."""
    suffix: str
    """What it adds to the variant's name."""


def read_agents(tables: Mapping[str, Any], defaults: Mapping[str, Any], folder: Path) -> dict[str, Agent]:
    """Return a sweep's agents by name, with defaults filled in, variants expanded and files read."""
    _check_defaults(defaults)
    if len(tables) > MAX_AGENTS:
        raise _too_many(len(tables))
    filled = {name: _with_defaults(name, table, defaults) for name, table in tables.items()}
    axes = {name: _axes(table.pop("vary"), f"agents.{name}.vary") for name, table in filled.items()}
    count = sum(math.prod(len(levels) for levels in own) for own in axes.values())
    if count > MAX_AGENTS:
        raise _too_many(count)

    agents: dict[str, Agent] = {}
    for name, table in filled.items():
        for settings in _variants(name, table, axes[name]):
            agent = _agent(settings, folder)
            if agent.name in agents:
                raise InputError(f"two agents are named {agent.name!r} once `vary` is applied; rename one")
            agents[agent.name] = agent
    _check_renames(agents)
    return agents


def _check_renames(agents: Mapping[str, Agent]) -> None:
    """Two agents with one identity would have the same trials, and so only one of them would be scored."""
    if not any(agent.renamed_from for agent in agents.values()):
        return
    owners: dict[tuple[str, str], str] = {}
    for (name, agent), kind in itertools.product(agents.items(), PROMPT_KINDS):
        if (owner := owners.setdefault((kind, agent.identity(kind)), name)) != name:
            raise InputError(
                f"agents.{name} and agents.{owner} both claim the {kind}s of "
                f"{agent.renamed_from or name!r}; remove one of them, or its renamed_from"
            )


def with_variants(names: list[Any], agents: Mapping[str, Agent]) -> list[Any]:
    """Return a section's list of agents, in which the name of a varied agent gives way to its variants."""
    variants: dict[str, list[str]] = {}
    for agent in agents.values():
        if agent.variant_of and agent.variant_of not in agents:
            variants.setdefault(agent.variant_of, []).append(agent.name)
    expanded: list[Any] = []
    for name in names:
        expanded += variants.get(name, [name]) if isinstance(name, str) else [name]
    return expanded


def _too_many(count: int) -> InputError:
    return InputError(f"the sweep has {count:,} agents, and the limit is {MAX_AGENTS:,}; split it")


def _shared_settings() -> list[str]:
    return [key for key in Agent.model_fields if key not in _NOT_SHARED]


def _check_defaults(defaults: Mapping[str, Any]) -> None:
    known = [*_shared_settings(), "vary"]
    for key in defaults:
        if key not in known:
            raise InputError(f"defaults: unknown key {key!r}; {suggest(key, known)}")


def _with_defaults(name: str, table: object, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return an agent's table over the defaults. It always has `vary`, which may be empty."""
    _check_name(name)
    if not isinstance(table, Mapping):
        raise InputError(f"agents.{name} must be a table: write [agents.NAME] above each agent's settings")
    if "name" in table:
        raise InputError(f"agents.{name}: remove the key 'name'; the heading [agents.NAME] gives the name")
    for key, value in table.items():
        is_setting = key in Agent.model_fields or key == "vary"
        if not is_setting and isinstance(value, Mapping) and {"model", "strategy", "vary"} & set(value):
            raise InputError(f'agents.{name}.{key}: a name with a dot needs quotes: [agents."{name}.{key}"]')

    own = _vary_table(table, f"agents.{name}.vary")
    if both := own.keys() & table.keys():
        raise InputError(f"agents.{name}: {min(both)} is both set and varied; remove one of the two")
    given = table.keys() | own.keys()
    if "strategy" in given and not given & {"model", "decides"}:
        defaults = {key: value for key, value in defaults.items() if key in _SHARED_WITH_SCRIPTS}
    shared = {key: one for key, one in _vary_table(defaults, "defaults.vary").items() if key not in table}
    return {**defaults, **table, "vary": shared | own}


def _check_name(name: str) -> None:
    if not name.strip() or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(
            f"an agent's name must be 1 to {MAX_NAME_LENGTH} printable characters: {name[:40]!r}"
        )


def _vary_table(table: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Return `vary` by setting. TOML reads `params.markup = [...]` as a table in a table, which is undone."""
    vary = table.get("vary", {})
    if not isinstance(vary, Mapping):
        raise InputError(f'{where} must be a table, such as {{ reasoning = ["low", "high"] }}')
    flat: dict[str, Any] = {}
    for setting, values in vary.items():
        is_dotted = setting in _TABLES and isinstance(values, Mapping) and values
        if is_dotted and all(isinstance(one, list) for one in values.values()):
            flat |= {f"{setting}.{key}": one for key, one in values.items()}
        else:
            flat[setting] = values
    for setting in flat:
        outer, dot, _ = setting.partition(".")
        if outer not in (_TABLES if dot else _shared_settings()):
            raise InputError(f"{where}: unknown setting {setting!r}; {suggest(setting, _shared_settings())}")
    return flat


def _axes(vary: Mapping[str, Any], where: str) -> list[list[_Level]]:
    return [_levels(setting, values, f"{where}.{setting}") for setting, values in vary.items()]


def _levels(setting: str, values: object, where: str) -> list[_Level]:
    if not isinstance(values, Mapping | list | tuple) or not values:
        raise InputError(f"{where}: give a list of values, or a table that gives each value a name")
    if len(values) > MAX_AGENTS:
        raise _too_many(len(values))
    if isinstance(values, Mapping):
        return [_Level(setting, value, label, label) for label, value in values.items()]
    levels = [_unnamed_level(setting, value, where) for value in values]
    if len({level.label for level in levels}) < len(levels):
        raise InputError(f"{where} lists a value twice; remove one")
    return levels


def _unnamed_level(setting: str, value: object, where: str) -> _Level:
    if isinstance(value, bool | int | float):
        label = json.dumps(value)
        return _Level(setting, value, label, f"{setting.rpartition('.')[2]}={label}")
    if isinstance(value, str) and _FITS_IN_A_NAME.fullmatch(value) and setting not in _PROMPTS:
        return _Level(setting, value, value, split_model(value)[1] if setting == "model" else value)
    raise InputError(
        f"{where}: these values cannot stand in an agent's name, so give each a short name, "
        f"as in {setting} = {{ first = ..., second = ... }}"
    )


def _variants(name: str, table: Mapping[str, Any], axes: list[list[_Level]]) -> Iterator[dict[str, Any]]:
    if not axes:
        yield {**table, "name": name}
        return
    for levels in itertools.product(*axes):
        suffix = "".join(f"-{level.suffix}" for level in levels)
        earlier = table.get("renamed_from")
        if isinstance(earlier, Mapping):
            earlier = earlier.get(name + suffix)
        elif earlier and isinstance(earlier, str):
            earlier += suffix
        yield {
            **table,
            "name": name + suffix,
            "renamed_from": earlier,
            "variant_of": name,
            "varied": {level.setting: level.label for level in levels},
            **{level.setting: level.value for level in levels},
        }


def _agent(settings: dict[str, Any], folder: Path) -> Agent:
    _check_name(settings["name"])
    where = f"agents.{settings['name']}"
    if isinstance(settings.get("params"), str):
        settings["params"] = read_toml(folder / settings["params"])
    for key in _PROMPTS:
        if key in settings:
            settings[key] = _read_prompt(settings[key], folder)
    for setting in [key for key in settings if "." in key]:
        outer, _, inner = setting.partition(".")
        if outer in _TABLES and isinstance(settings.get(outer, {}), Mapping):
            settings[outer] = {**settings.get(outer, {}), inner: settings.pop(setting)}
    try:
        return parse_settings(Agent, settings, where)
    except InputError as error:
        for key, value in settings.items():
            if isinstance(value, list) and len(value) > 1 and f"{where}.{key}:" in str(error):
                raise InputError(f"{where}.{key} takes one value; to try each, write vary.{key}") from None
        raise


def _read_prompt(given: object, folder: Path) -> object:
    """Put the text of the file in the place of each `{ file = "..." }`."""
    if not isinstance(given, Mapping):
        return given
    if list(given) == ["file"] and isinstance(given["file"], str):
        return read_text(folder / Path(given["file"]).expanduser(), max_bytes=MAX_PROMPT_BYTES).strip()
    return {kind: _read_prompt(one, folder) for kind, one in given.items()}
