"""Import duty by route and category: the usual rates, a scenario's dated steps, and shocks from the news."""

from typing import NamedTuple

import numpy as np

from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.atlas import Floats, atlas, year_of
from markethall.workloads.arena.world.luck import Luck
from markethall.workloads.arena.world.news import News
from markethall.workloads.arena.world.scenario import Scenario


class DutyChange(NamedTuple):
    """The surcharge on a route from one day on."""

    day: int
    origin: int
    country: int
    surcharge: float


class Tariffs:
    """The duty on every route, for any day."""

    def __init__(self, scenario: Scenario, news: News, luck: Luck) -> None:
        self._news = news
        self.usual: Floats = (
            np.array(
                [
                    [category.duty[c.duty] if isinstance(c.duty, str) else c.duty for c in atlas().countries]
                    for category in atlas().categories
                ]
            )
            / 100
        )
        """By category and country, for an origin with no trade agreement."""
        dutiable = [[c.name not in origin.duty_free for c in atlas().countries] for origin in atlas().origins]
        self._by_route = np.array(dutiable)[:, None, :] * self.usual
        self._steps = [_steps(scenario, year, luck) for year in range(year_of(scenario.days) + 2)]
        self._rates: dict[int, list[list[list[float]]]] = {}
        self._tables: dict[bytes, list[list[list[float]]]] = {}
        """Days with the same surcharges share one table of rates."""

    def surcharges(self, day: int) -> Floats:
        """By origin and country."""
        added = np.zeros((len(atlas().origins), len(atlas().countries)))
        for step in self._steps[year_of(day)]:
            if step.day <= day:
                added[step.origin, step.country] = step.surcharge
        for story in self._news.in_force("tariff_change", day):
            added[story.origin, list(story.countries)] += story.size
        return added

    def on(self, day: int) -> list[list[list[float]]]:
        """The share of a sale's value that is due, by origin, category and country."""
        if day not in self._rates:
            added = self.surcharges(day)
            if added.tobytes() not in self._tables:
                self._tables[added.tobytes()] = np.round(self._by_route + added[:, None, :], 4).tolist()
            self._rates[day] = self._tables[added.tobytes()]
        return self._rates[day]

    def announced(self, day: int) -> list[DutyChange]:
        steps = self._steps[year_of(day)] + self._steps[year_of(day) + 1]
        return [step for step in steps if day < step.day <= day + rules.TARIFF_NOTICE_DAYS]


def _steps(scenario: Scenario, year: int, luck: Luck) -> list[DutyChange]:
    """Dates move a little with the seed, so that they cannot be learnt, but keep their order."""
    steps = []
    latest: dict[tuple[int, int], int] = {}
    for step in sorted(scenario.tariffs, key=lambda step: step.day):
        route = atlas().origin_index[step.origin], atlas().country_index[step.country]
        jitter = luck.whole(
            (-rules.TARIFF_DATE_JITTER, rules.TARIFF_DATE_JITTER), "step", year, step.day, *route
        )
        day = min(rules.YEAR_DAYS, max(latest.get(route, 1), step.day + jitter if step.day else 1))
        latest[route] = day
        steps.append(DutyChange(year * rules.YEAR_DAYS + day, *route, step.surcharge))
    return steps
