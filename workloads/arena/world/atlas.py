"""The fixed geography of the world: countries, origins, categories and festivals, from data/atlas.toml."""

import functools
import tomllib
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from markethall.results.settings import Settings
from markethall.workloads.arena.world import rules

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

MONTHS = 12


class Country(Settings):
    """A country that shops sell in."""

    name: str
    size: float
    price_level: float
    distance: float
    regulated: float
    duty: str | float
    season: tuple[float, ...] = (1.0,) * MONTHS


class Origin(Settings):
    """A country that goods are made in."""

    name: str
    share: float
    cost: float
    fx_sd: float
    duty_free: tuple[str, ...]
    cost_season: tuple[float, ...]
    rebate: bool = False


class Category(Settings):
    """A kind of product, with each product's name, cost in dollars and weight in kilograms."""

    name: str
    code: str
    season: tuple[float, ...]
    duty: dict[str, float]
    products: tuple[tuple[str, float, float], ...]


class Festival(Settings):
    """A yearly peak in demand for some categories in some countries."""

    name: str
    day: int
    countries: tuple[str, ...]
    categories: tuple[str, ...]
    lift: float


class Atlas(Settings):
    """All the tables of data/atlas.toml."""

    us_season: tuple[float, ...]
    countries: tuple[Country, ...]
    origins: tuple[Origin, ...]
    categories: tuple[Category, ...]
    festivals: tuple[Festival, ...]

    @functools.cached_property
    def country_index(self) -> dict[str, int]:
        return {country.name: i for i, country in enumerate(self.countries)}

    @functools.cached_property
    def origin_index(self) -> dict[str, int]:
        return {origin.name: i for i, origin in enumerate(self.origins)}

    @functools.cached_property
    def category_index(self) -> dict[str, int]:
        return {category.name: i for i, category in enumerate(self.categories)}

    def cells(self, festival: Festival) -> tuple[Ints, Ints]:
        """An index into any array by category and country."""
        categories = np.array([self.category_index[name] for name in festival.categories])
        return categories[:, None], np.array([self.country_index[name] for name in festival.countries])


@functools.cache
def atlas() -> Atlas:
    file = resources.files("markethall.workloads.arena") / "data" / "atlas.toml"
    return Atlas.model_validate(tomllib.loads(file.read_text(encoding="utf-8")))


def day_of_year(day: int) -> int:
    """1 to 30. The calendar repeats."""
    return (day - 1) % rules.YEAR_DAYS + 1


def year_of(day: int) -> int:
    return (day - 1) // rules.YEAR_DAYS


def month_of(day: int) -> int:
    """0 to 11. Setup counts as January."""
    return int((day_of_year(max(day, 1)) - 0.5) * MONTHS / rules.YEAR_DAYS)
