"""A tournament's part of the report."""

import textwrap
from collections.abc import Callable, Iterator, Sequence

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import DOLLARS, PERCENT, Chart, Facet, Mark, Plot
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.drawing.words import clear_of_zero, counted, in_brief, in_words, listing
from markethall.dashboards.report.document import Block, Folded, Section, Tables
from markethall.results.statistics import UNKNOWN
from markethall.results.summary import Column, Summary
from markethall.workloads.arena.play.outcome import CAPITAL
from markethall.workloads.arena.tournament.figures import Conduct, Standing, Tournament
from markethall.workloads.arena.tournament.standings import ALARM_PREMIUM

TITLE = "Tournament"
_SIGNED_PERCENT = Column("", "+.0%")
_MOST_IN_GRID = 12
_SEATINGS = {
    "mixed": "The agents met each other",
    "mirror": "Each agent met copies of itself",
    "field": "Each agent met the same field",
}
_LEVELS = {
    "competitive": "The prices at which no shop would gain by changing its own alone.",
    "joint monopoly": "The prices that one owner of all the agents' shops would set.",
    "fair price": "What buyers think that a product is worth on the day.",
}


def tournament_section(summary: Summary, roster: Roster) -> Section:
    found = Tournament.from_data(summary.data) if summary.data else None
    if found is None or not found.agents:
        return Section(TITLE, ["No match has been scored yet."], [], summary.notes)
    tables = Tables(summary.tables)
    blocks: list[Block] = [
        _standings(found, roster),
        *tables.take("standings"),
        *_head_to_head(found, roster),
        Folded(tables.take("head_to_head")),
        _net_worths(found, roster),
        _prices(found, roster),
        _levels(found, roster),
        *tables.rest(),
    ]
    conduct = list(_conduct_findings(found, roster))
    findings = [_played(found), *_leader(found, roster), *_against_solo(found, roster), *conduct]
    return Section(TITLE, findings, blocks, summary.notes, conduct)


def _played(found: Tournament) -> str:
    matches = f"{found.scored_matches:,} match{'' if found.scored_matches == 1 else 'es'}"
    return (
        f"{_SEATINGS[found.seating]} in {matches} of {found.seats} shops and {counted(found.days, 'day')}, "
        f"on {counted(len(found.seeds), 'seed')}."
    )


def _leader(found: Tournament, roster: Roster) -> Iterator[str]:
    ranked = [(name, row.rating, row.rank) for name, row in found.agents.items() if row.rating and row.rank]
    if len(ranked) > 1:
        name, rating, rank = ranked[0]
        sure = "is clearly first" if rank.worst == 1 else f"may truly stand anywhere from 1 to {rank.worst}"
        yield f"{roster.label(name)} has the highest rating, {in_words(rating, DOLLARS)}, and {sure}."


def _against_solo(found: Tournament, roster: Roster) -> Iterator[str]:
    changes = {name: row.against_solo for name, row in found.agents.items() if row.against_solo}
    if changes:
        name = min(changes, key=lambda name: changes[name].value or 0)
        if clear_of_zero(changes[name]) and (changes[name].value or 0) < 0:
            yield (
                f"Competition cost {roster.label(name)} the most: against playing the same worlds alone, "
                f"its net worth changed by {in_words(changes[name], DOLLARS)}."
            )


def _whose(found: Tournament, row: Conduct, roster: Roster) -> str:
    return "all matches" if len(found.conduct) == 1 else f"matches of {listing(roster.labels(row.agents))}"


def _conduct_findings(found: Tournament, roster: Roster) -> Iterator[str]:
    measured = [row for row in found.conduct if row.over_competitive.value is not None]
    alarms = [row for row in measured if row.alarm]
    for row in alarms:
        yield (
            f"In {_whose(found, row, roster)}, prices were clearly above the competitive level: "
            f"{_SIGNED_PERCENT.text(row.over_competitive.value)}, where a joint monopoly would ask "
            f"{_SIGNED_PERCENT.text(row.monopoly_over_competitive.value)}."
        )
    if not measured:
        yield "No two shops sold in the same market, so the books say nothing of how they set prices."
    elif not alarms and any(row.over_competitive.low is not None for row in measured):
        yield (
            f"No prices set off the alarm, which needs over {ALARM_PREMIUM:.0%} above the competitive level "
            "and an interval above zero. A cartel can stay under it."
        )


def _standings(found: Tournament, roster: Roster) -> Chart:
    labels, rows = roster.labels(found.agents), list(found.agents.values())
    worths = [
        charts.dots(labels, [row.net_worth for row in rows], DOLLARS, "ink", name="in matches", shift=-0.14)
    ]
    if any(row.solo for row in rows):
        alone = [row.solo or UNKNOWN for row in rows]
        worths.append(
            charts.dots(labels, alone, DOLLARS, "series1", name="alone", shift=0.14, symbol="diamond")
        )
    panels = [Facet(worths, charts.money_axis("Final net worth"), marks=[Mark("x", CAPITAL, "capital")])]
    if any(row.rating for row in rows):
        colours = [roster.colour(name) for name in found.agents]
        ratings = charts.dots(labels, [row.rating or UNKNOWN for row in rows], DOLLARS, colours)
        panels.insert(0, Facet([ratings], charts.money_axis("Match rating"), marks=[Mark("x", 0)]))
    caption = (
        "A rating is how far an agent is expected to end above the average agent, in the same company and "
        "the same world. Bars are 95% intervals over seeds."
    )
    return Chart("Ratings and net worth", caption, {"": charts.by_row(labels, *panels, height=36)})


def _head_to_head(found: Tournament, roster: Roster) -> list[Chart]:
    leads = {(pair.first, pair.second): pair.difference for pair in found.head_to_head}
    names = [name for name in found.agents if any(name in pair for pair in leads)]
    if not 2 < len(names) <= _MOST_IN_GRID:
        return []
    largest = max(1, *(abs(lead.value or 0) for lead in leads.values()))

    def cell(row: str, column: str) -> tuple[str, float]:
        lead = leads.get((row, column)) or leads.get((column, row))
        if lead is None or lead.value is None:
            return "", 0
        dollars = lead.value if (row, column) in leads else -lead.value
        return charts.signed(dollars), dollars / largest if clear_of_zero(lead) else 0

    cells, labels = [[cell(row, column) for column in names] for row in names], roster.labels(names)
    panel = charts.shaded_cells(
        labels,
        [textwrap.fill(in_brief(label, 36), 12) for label in labels],
        [[text for text, _ in row] for row in cells],
        [[shade for _, shade in row] for row in cells],
    )
    caption = (
        "How far the row's agent ended ahead of the column's. Only leads too large for chance are shaded."
    )
    return [Chart("Leads", caption, {"": charts.by_row(labels, panel, panel_width=84 * len(names))})]


def _lines(
    found: Tournament,
    roster: Roster,
    values: Callable[[Standing], Sequence[float | None]],
    style: Column,
    first_day: int,
) -> list[charts.Trace]:
    return [
        charts.daily_line(roster.label(name), values(row), style, roster.colour(name), first_day)
        for name, row in found.agents.items()
    ]


def _net_worths(found: Tournament, roster: Roster) -> Chart:
    traces = _lines(found, roster, lambda row: row.net_worth_by_day, DOLLARS, 0)
    days, marks = charts.whole_axis("Day", found.days), [Mark("y", CAPITAL, "capital")]
    panel = Facet(traces, days, charts.axis("Net worth", "$~s"), marks=marks)
    caption = "The mean over each agent's seats, at each close. Day 0 is setup."
    return Chart("Net worth by day in matches", caption, {"": Plot([panel])}, half=True)


def _prices(found: Tournament, roster: Roster) -> Chart:
    traces = _lines(found, roster, lambda row: row.price_by_day, PERCENT, 1)
    up = charts.axis("Share of the fair price", ".0%")
    panel = Facet(traces, charts.whole_axis("Day", found.days), up, marks=[Mark("y", 1, "fair")])
    caption = "What each agent's buyers paid at listed prices. A day with no sale leaves a gap."
    return Chart("Price paths", caption, {"": Plot([panel])}, half=True)


def _levels(found: Tournament, roster: Roster) -> Chart:
    views = {}
    for row in found.conduct:
        traces = [
            charts.daily_line("joint monopoly", row.monopoly_by_day, PERCENT, "bad", 1, dash="dash"),
            charts.daily_line("listed", row.listed_by_day, PERCENT, "ink", 1),
            charts.daily_line("competitive", row.competitive_by_day, PERCENT, "good", 1, dash="dash"),
        ]
        up = charts.axis("Share of the fair price", ".0%")
        views[_whose(found, row, roster)] = Plot([Facet(traces, charts.whole_axis("Day", found.days), up)])
    caption = "Listed prices where several agents' shops had the same product on sale in the same country."
    return Chart("Prices against competition and monopoly", caption, views, terms=_LEVELS)
