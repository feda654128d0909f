"""A scenario: everything besides the seed that decides which world is built."""

import tomllib
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from markethall.results.errors import InputError
from markethall.results.records import digest
from markethall.results.settings import Settings, parse_settings, suggest
from markethall.workloads.arena.mechanisms import LATEST_RULES
from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.versions import RULE_SETS, RuleSet

SCENARIOS = ("standard", "trade-war", "supply-crunch", "long-horizon")
MAX_CATALOGUE_ROWS = 5_000
MAX_CATALOGUE_PRODUCTS = 500


def _one_of(table: str) -> AfterValidator:
    def check(name: str) -> str:
        known = [place.name for place in getattr(atlas(), table)]
        if name not in known:
            raise ValueError(f"not among the world's {table}; {suggest(name, known)}")
        return name

    return AfterValidator(check)


_Name = Annotated[str, Field(min_length=1, max_length=120)]
RulesVersion = Annotated[int, Field(ge=1, le=LATEST_RULES)]
_Count = Annotated[int, Field(ge=0, le=30)]


class TariffStep(Settings):
    """From about this day of each year, the route carries this surcharge on top of its usual duty."""

    day: int = Field(ge=0, le=30)
    origin: Annotated[str, _one_of("origins")]
    country: Annotated[str, _one_of("countries")]
    surcharge: float = Field(ge=0, le=5)


class EventCounts(Settings):
    """How many of each kind are reported in a year of 30 days."""

    demand_surge: _Count = 0
    demand_slump: _Count = 0
    cost_shock: _Count = 0
    port_disruption: _Count = 0
    tariff_change: _Count = 0


class CatalogueRow(Settings):
    """One supplier's offer of one product, as it is advertised. Money is in dollars."""

    product: _Name
    category: Annotated[str, _one_of("categories")]
    supplier: _Name
    origin: Annotated[str, _one_of("origins")] = "CN"
    unit_cost: float = Field(ge=0.05, le=5_000)
    moq: int = Field(default=1, ge=1, le=1_000_000)
    stock: int | None = Field(default=None, ge=1, le=10_000_000)
    lead_days: int = Field(default=2, ge=1, le=60)
    quality: float = Field(default=0.75, ge=0, le=1)
    weight_kg: float | None = Field(default=None, gt=0, le=1_000)

    @model_validator(mode="after")
    def _can_be_ordered(self) -> Self:
        if self.stock is not None and self.stock < self.moq:
            raise ValueError("stock is below moq, so nobody could order it")
        return self


class Scenario(Settings):
    """Self-contained: a user's catalogue travels inside it."""

    name: _Name
    description: str = ""
    days: int = Field(default=30, ge=1, le=365)
    learning_rivals: bool = False
    demand_scale: float = Field(default=1, ge=0.01, le=10)
    supplier_stock_scale: float = Field(default=1, ge=0.01, le=10)
    unreliable_suppliers: float = Field(default=0.3, ge=0, le=1)
    events: EventCounts = EventCounts()
    rumours: EventCounts = EventCounts()
    tariffs: tuple[TariffStep, ...] = ()
    catalogue: tuple[CatalogueRow, ...] = Field(default=(), max_length=MAX_CATALOGUE_ROWS)
    """Empty for the synthetic catalogue."""
    rules: RulesVersion = Field(default=LATEST_RULES, exclude=True)
    world_key: str = Field(default="", exclude=True, repr=False)
    """A secret that is mixed into every draw. Without one, anybody can build the same world."""

    @property
    def rule_set(self) -> RuleSet:
        return RULE_SETS[self.rules]

    @property
    def key_digest(self) -> str | None:
        """Tell world keys apart, without giving one away."""
        return digest(["world key", self.world_key]) if self.world_key else None

    @model_validator(mode="after")
    def _catalogue_agrees_with_itself(self) -> Self:
        categories: dict[str, str] = {}
        origins: dict[str, str] = {}
        for row in self.catalogue:
            if categories.setdefault(row.product, row.category) != row.category:
                raise ValueError(f"product {row.product!r} is in two categories; keep one")
            if origins.setdefault(row.supplier, row.origin) != row.origin:
                raise ValueError(f"supplier {row.supplier!r} has two origins; keep one")
        if len(categories) > MAX_CATALOGUE_PRODUCTS:
            raise ValueError(f"a catalogue holds at most {MAX_CATALOGUE_PRODUCTS} products")
        return self


def load_scenario(
    name_or_path: str | Path = "standard",
    *,
    days: int | None = None,
    learning_rivals: bool | None = None,
    catalogue: str | Path | None = None,
    rules: int | None = None,
    world_key: str | None = None,
    folder: Path = Path(),
) -> Scenario:
    """A built-in scenario or a TOML file, with overrides. Relative paths start at `folder`.

    Whatever a scenario leaves out is as in "standard". Raises InputError.
    """
    data = _built_in("standard")
    if name_or_path in SCENARIOS:
        data = _overlay(data, _built_in(str(name_or_path)))
    else:
        path = folder / name_or_path
        data = _overlay(data | {"name": path.stem, "description": ""}, _from_file(path))
        if catalogue is None and isinstance(data.get("catalogue"), str):
            data["catalogue"] = _read_catalogue(path.parent / data["catalogue"])
    if catalogue is not None:
        data["catalogue"] = _read_catalogue(folder / catalogue)
    if misplaced := sorted(data.keys() & {"rules", "world_key"}):
        raise InputError(f"scenario: {misplaced[0]} belongs in the sweep or on the command line")
    overrides = {"days": days, "learning_rivals": learning_rivals, "rules": rules, "world_key": world_key}
    data |= {key: value for key, value in overrides.items() if value is not None}
    return parse_settings(Scenario, data, "scenario")


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: base[key] | value if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }


def _built_in(name: str) -> dict[str, Any]:
    file = resources.files("markethall.workloads.arena") / "data" / "scenarios" / f"{name}.toml"
    return tomllib.loads(file.read_text(encoding="utf-8"))


def _from_file(path: Path) -> dict[str, Any]:
    from markethall.results.reader import read_toml

    if not path.is_file():
        raise InputError(
            f"scenario {str(path)!r} is neither a file nor built in; {suggest(path.name, SCENARIOS)}"
        )
    return read_toml(path)


def _read_catalogue(path: Path) -> tuple[CatalogueRow, ...]:
    from markethall.workloads.arena.world.catalogue_file import read_catalogue

    return read_catalogue(path)
