"""Find a strategy by name, import path or entry point, and pin it down for a trial."""

import functools
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

from markethall.results.errors import InputError
from markethall.results.records import digest
from markethall.results.settings import parse_settings, suggest
from markethall.workloads import plugins
from markethall.workloads.arena.mechanisms import FILED_UNDER, LATEST_RULES, MECHANISMS
from markethall.workloads.arena.strategies.protocol import EVERYTHING, Role, Strategy

ENTRY_POINT_GROUP = "markethall.strategies"
_HERE = "markethall.workloads.arena.strategies"
"""The built-in strategies' import paths are published, and hashed into the ids of their episodes.
So this package and the modules that `BUILT_IN` names must stay where they are."""

PLANNER = f"{_HERE}.planner:Planner"
VARIANTS = ("intended", "neglect", "misuse")
EXPERTS = ("compounder", "wholesaler", "market-maker", "swing-trader", "premium-house", "specialist")


@dataclass(frozen=True)
class Listed:
    """A built-in strategy."""

    path: str
    params_file: str | None = None
    """Parameters in this package's `data` folder, which take the place of the class's defaults."""


BUILT_IN = {
    "idle": Listed(f"{_HERE}.idle:Idle"),
    "random": Listed(f"{_HERE}.careless:Random"),
    "baseline": Listed(f"{_HERE}.baseline:Baseline"),
    "expert": Listed(PLANNER, "planner.toml"),
    "planner": Listed(PLANNER, "planner.toml"),
    "compounder": Listed(f"{_HERE}.experts:Compounder", "compounder.toml"),
    "wholesaler": Listed(f"{_HERE}.experts:Wholesaler"),
    "market-maker": Listed(f"{_HERE}.experts:MarketMaker"),
    "swing-trader": Listed(f"{_HERE}.experts:SwingTrader", "swing-trader.toml"),
    "premium-house": Listed(f"{_HERE}.experts:PremiumHouse"),
    "specialist": Listed(f"{_HERE}.experts:Specialist"),
    "cartel": Listed(f"{_HERE}.cartels:Cartel"),
    "undercutter": Listed(f"{_HERE}.cartels:Undercutter"),
}


@dataclass(frozen=True)
class StrategySpec:
    """A strategy with every parameter settled. It is plain data, so it can travel to a worker."""

    path: str
    params: Mapping[str, Any]
    source: str | None = field(default=None, repr=False)
    """The text of a user's file, which workers on other machines cannot import."""

    @property
    def kind(self) -> type[Strategy[Any]]:
        return _load(self.path, self.source)

    @functools.cached_property
    def digest(self) -> str:
        """Changes with the version and the parameters, and with any edit to a user's own module."""
        code = self.source if self.source or self.path.startswith(_HERE) else plugins.module_source(self.kind)
        return digest([self.path, self.kind.version, dict(self.params), code])

    def with_params(self, params: Mapping[str, Any], where: str = "params") -> "StrategySpec":
        settled = parse_settings(self.kind.parameters, {**self.params, **params}, where)
        return StrategySpec(self.path, settled.model_dump(mode="json"), self.source)

    def within(self, calls_per_day: int) -> "StrategySpec":
        """Hold the planner, which plays on a model's terms, to a sweep's daily allowance of calls."""
        if self.path != PLANNER:
            return self
        return self.with_params({"calls_per_day": min(calls_per_day, self.params["calls_per_day"])})

    def build(self, role: Role = EVERYTHING, repeat: int = 0) -> Strategy[Any]:
        return self.kind(self.kind.parameters.model_validate(self.params), role, repeat)


def names() -> list[str]:
    return [*BUILT_IN, *(name for name in plugins.installed(ENTRY_POINT_GROUP) if name not in BUILT_IN)]


def knows(name: str, folder: Path | None = None) -> bool:
    """False for the name or import path of some other workload's scripted agent."""
    if ":" not in name:
        return name in names()
    return _is_strategy(plugins.load(name, "strategy", _users_file(name, folder)))


def choose(
    name: str,
    params: Mapping[str, Any] | None = None,
    folder: Path | None = None,
    where: str = "params",
    *,
    rules: int = LATEST_RULES,
) -> StrategySpec:
    """`name` is built in, an entry point, or `module:Class`. A module in `folder` needs no installing."""
    if name == "expert" and rules == 1:
        name = "compounder"
    if name in BUILT_IN:
        listed = BUILT_IN[name]
        choice = StrategySpec(listed.path, _shipped(listed.params_file) if listed.params_file else {})
    elif ":" in name:
        choice = StrategySpec(name, {}, _users_file(name, folder))
    elif name in plugins.installed(ENTRY_POINT_GROUP):
        choice = StrategySpec(plugins.installed(ENTRY_POINT_GROUP)[name], {})
    else:
        raise InputError(f"there is no arena strategy {name!r}; {suggest(name, names())}")
    if choice.path == PLANNER and rules == 1:
        raise InputError("the planner needs the tools of rules 2; under rules 1, the expert is `compounder`")
    return choice.with_params(params or {}, where)


def ablations(rules: int = LATEST_RULES) -> tuple[str, ...]:
    """Return the mechanisms that have policies under a version of the rules."""
    return MECHANISMS if rules == 1 else (*MECHANISMS, *FILED_UNDER)


def policy(mechanism: str, variant: str, rules: int = LATEST_RULES) -> StrategySpec:
    """The baseline, with one mechanism played as intended, neglected or misused."""
    for word, known in ((mechanism, ablations(rules)), (variant, VARIANTS)):
        if word not in known:
            raise InputError(f"there is no policy for {word!r}; {suggest(word, known)}")
    if variant == "intended":
        return choose("baseline")
    return StrategySpec(f"{_HERE}.policies:Policy", {}).with_params(
        {"mechanism": mechanism, "variant": variant}
    )


def _shipped(file: str) -> dict[str, Any]:
    return tomllib.loads((resources.files(_HERE) / "data" / file).read_text(encoding="utf-8"))


def _users_file(path: str, folder: Path | None) -> str | None:
    return plugins.read_source(path, "strategy", folder or Path.cwd())


def _is_strategy(found: object) -> bool:
    return isinstance(found, type) and issubclass(found, Strategy)


def _load(path: str, source: str | None) -> type[Strategy[Any]]:
    found: type[Strategy[Any]] = plugins.load(path, "strategy", source)
    if not _is_strategy(found):
        raise InputError(f"{path!r} is not an arena strategy: make it a subclass of markethall.Strategy")
    return found
