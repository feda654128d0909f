"""Events, and the rumours that look just like them."""

from typing import NamedTuple

from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.atlas import atlas, year_of
from markethall.workloads.arena.world.luck import Luck
from markethall.workloads.arena.world.scenario import Scenario

_HEADLINES = {
    "demand_surge": "Buyers in {countries} may order {size:.1f} times as much as usual in {category}",
    "demand_slump": "A safety scare may cut {category} orders in {countries} to {size:.0%} of normal",
    "cost_shock": "A shortage of materials may lift {category} factory prices to {size:.0%} of normal",
    "port_disruption": "Port closures in {origin} may hold sea freight for {size:.0f} days",
    "tariff_change": "{countries} may add a duty of {size:.0%} on goods from {origin}",
}


class Story(NamedTuple):
    """A report of an event, which may be a rumour."""

    id: str
    published: int
    kind: str
    source: str
    category: int | None
    origin: int | None
    countries: tuple[int, ...]
    start: int
    end: int
    claimed_size: float
    size: float
    """Hidden, like `true`."""
    true: bool

    @property
    def headline(self) -> str:
        return _HEADLINES[self.kind].format(
            countries=", ".join(atlas().countries[country].name for country in self.countries),
            category="" if self.category is None else atlas().categories[self.category].name,
            origin="" if self.origin is None else atlas().origins[self.origin].name,
            size=self.claimed_size,
        )


class News:
    """Every story of the episode, including those not yet published."""

    def __init__(self, scenario: Scenario, categories: list[int], luck: Luck) -> None:
        drafts = [
            _story(kind, true, categories, luck, year, n)
            for year in range(year_of(scenario.days) + 2)
            for true, counts in ((True, scenario.events), (False, scenario.rumours))
            for kind, count in counts
            for n in range(count)
        ]
        # Numbered in order of publication, with ties broken by luck, so that an id says nothing.
        drafts.sort(key=lambda story: (story.published, luck.chance("story order", story.id)))
        self.stories = [story._replace(id=f"N{n}") for n, story in enumerate(drafts, 1)]
        self._due: dict[tuple[str, int], list[Story]] = {}
        for story in self.stories:
            for day in range(story.start, story.end + 1):
                self._due.setdefault((story.kind, day), []).append(story)

    def due(self, kind: str, day: int) -> list[Story]:
        """What was reported for the day, truly or not."""
        return self._due.get((kind, day), [])

    def in_force(self, kind: str, day: int) -> list[Story]:
        return [story for story in self.due(kind, day) if story.true]

    def published(self, day: int) -> list[Story]:
        return [story for story in self.stories if story.published <= day]


def _story(kind: str, true: bool, categories: list[int], luck: Luck, year: int, n: int) -> Story:
    key = f"story {year} {kind} {true} {n}"
    start = year * rules.YEAR_DAYS + luck.whole(rules.NEWS_START_DAYS, key, "start")
    length = luck.whole(rules.TARIFF_EVENT_DAYS if kind == "tariff_change" else rules.NEWS_DURATION_DAYS, key)
    size = luck.between(rules.EVENT_SIZES[kind], key, "size")
    effect = size if kind in ("port_disruption", "tariff_change") else size - 1
    claimed = size + effect * (luck.between(rules.NEWS_EXAGGERATION, key, "claim") - 1)
    about_origin = kind in ("port_disruption", "tariff_change")
    origin = luck.pick([origin.share for origin in atlas().origins], key, "origin")
    places = [
        i
        for i, country in enumerate(atlas().countries)
        if not about_origin or country.name != atlas().origins[origin].name
    ]
    places.sort(key=lambda country: luck.chance(key, "country", country))
    return Story(
        id=key,
        published=max(0, start - luck.whole(rules.NEWS_NOTICE_DAYS, key, "notice")),
        kind=kind,
        source=rules.NEWS_SOURCES[
            luck.pick(rules.FACT_SOURCES if true else rules.RUMOUR_SOURCES, key, "source")
        ],
        category=None if about_origin else categories[luck.whole((0, len(categories) - 1), key, "category")],
        origin=origin if about_origin else None,
        countries=tuple(sorted(places[: rules.EVENT_COUNTRIES.get(kind, 0)])),
        start=start,
        end=start + length - 1,
        claimed_size=round(claimed, 2),
        size=size,
        true=true,
    )


def verdict(story: Story, luck: Luck) -> bool:
    """What a paid check concludes. Asking again gives the same answer."""
    return story.true == (luck.chance("verdict", story.id) < rules.VERIFY_ACCURACY)
