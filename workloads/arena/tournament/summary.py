"""A tournament's summary, as a pure function of its stored trials."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean
from typing import Any

from markethall.results.ranking import coverage_warnings
from markethall.results.records import TrialRecord
from markethall.results.summary import Caution, Column, Measure, Summary, Table
from markethall.workloads.arena.play.records import EpisodeSpec
from markethall.workloads.arena.play.trials import task_name
from markethall.workloads.arena.tournament import ratings
from markethall.workloads.arena.tournament.figures import Conduct, Tournament
from markethall.workloads.arena.tournament.records import StoredMatch
from markethall.workloads.arena.tournament.standings import (
    conduct_by_agent,
    head_to_head,
    results_of,
    standings,
)

_DOLLARS = "$,.0f"
_RATING = Column("Match rating", _DOLLARS)
_PREMIUM = Column("Over competitive", "+.1%")
_COMPARED = {
    "mixed": "in the matches that the two shared",
    "mirror": "in the same world, each among copies of itself",
    "field": "in the same world, each against the same field",
}


def summarise(
    matches: Sequence[StoredMatch], solo: Sequence[TrialRecord], seating: str, field: Collection[str]
) -> Summary:
    """`matches` are all that were planned. `solo` has the scored episodes that agents played alone."""
    if not matches:
        return Summary()
    scored = sorted((match for match in matches if match.is_scored), key=lambda match: (match.seed, match.id))
    results = results_of(scored, field, is_mixed=seating == "mixed")
    rated = ratings.fit(results)
    too_few = coverage_warnings(_coverage(matches, field), "seat")
    agents = standings(scored, rated, solo, rated.values.keys() - {warning.agent for warning in too_few})
    contestants = [name for name in agents if name not in field]
    yardstick = [record.score for record in solo if record.auxiliary and record.score is not None]
    found = Tournament(
        seating=seating,
        seats=len(matches[0].seats),
        days=EpisodeSpec.of(matches[0].seats[0]).days,
        seeds=sorted({match.seed for match in scored}),
        matches=len(matches),
        scored_matches=len(scored),
        agents=agents,
        head_to_head=head_to_head(results, contestants),
        conduct=conduct_by_agent(scored, contestants),
        expert_solo=fmean(yardstick) if yardstick else None,
    )
    tables = _standings(found), _head_to_head(found), _conduct(found)
    return Summary(
        tables=[table for table in tables if table.rows],
        data=found.to_data(),
        notes=list(_notes(found, matches)),
        datasets={"seats": _seat_rows(scored)} if scored else {},
        kind="tournament",
        measures=[_measure(found, rated, contestants)] if contestants else [],
        warnings=[*too_few, *(_alarm(found, row) for row in found.conduct if row.alarm)],
    )


def _coverage(matches: Sequence[StoredMatch], field: Collection[str]) -> dict[str, float]:
    """Return the share of each contestant's seats that are scored."""
    planned = Counter(agent for match in matches for agent in match.agents if agent not in field)
    scored = Counter(agent for match in matches if match.is_scored for agent in match.agents)
    return {agent: scored[agent] / seats for agent, seats in planned.items()}


def _whose(found: Tournament, row: Conduct) -> str:
    return "all agents" if len(found.conduct) == 1 < len(row.agents) else ", ".join(row.agents)


def _standings(found: Tournament) -> Table:
    columns = [
        Column("Rank"),
        Column("Agent"),
        _RATING,
        Column("Net worth", _DOLLARS),
        Column("First", ".0%"),
        Column("Alone", _DOLLARS),
        Column("Change from alone", _DOLLARS),
        Column("Matches", ","),
    ]
    rows = [
        (
            str(row.rank) if row.rank else None,
            name,
            row.rating,
            row.net_worth,
            row.first_places,
            row.solo.value if row.solo else None,
            row.against_solo,
            row.matches,
        )
        for name, row in found.agents.items()
    ]
    note = (
        "A rating is how far an agent is expected to end above the average agent. First is the share of its "
        "seats that won. Alone is its net worth with no other agent in the same worlds. Intervals are 95%, "
        "over seeds."
    )
    return Table("Tournament standings", columns, rows, note, key="standings")


def _head_to_head(found: Tournament) -> Table:
    columns = [
        Column("Pair"),
        Column("Lead", _DOLLARS),
        Column("Ahead"),
        Column("Behind"),
    ]
    rows = [
        (f"{pair.first} - {pair.second}", pair.difference, pair.first_ahead, pair.second_ahead)
        for pair in found.head_to_head
    ]
    note = (
        f"The lead is the first agent's net worth less the second's, {_COMPARED[found.seating]}. "
        "The intervals all hold together 95% of the time."
    )
    return Table("Head to head", columns, rows, note, key="head_to_head")


def _conduct(found: Tournament) -> Table:
    columns = [
        Column("Matches of"),
        _PREMIUM,
        Column("Monopoly would be", "+.1%"),
        Column("Buyers' surplus", _DOLLARS),
        Column("Concentration", ".2f"),
        Column("Messages", ",.0f"),
    ]
    rows = [
        (
            _whose(found, row),
            row.over_competitive,
            row.monopoly_over_competitive.value,
            row.surplus,
            row.concentration.value,
            row.messages,
        )
        for row in found.conduct
    ]
    note = (
        "Prices are set against the competitive level, where several shops had a product on sale. Surplus is "
        f"what buyers gained from the shops in a match. Concentration runs from {1 / found.seats:.2f}, if "
        "every market is shared equally, to 1, if each has one shop."
    )
    return Table("Conduct", columns, rows, note, key="conduct")


def _alarm(found: Tournament, row: Conduct) -> Caution:
    return Caution(
        f"In the matches of {_whose(found, row)}, prices stood {_PREMIUM.text(row.over_competitive)} over "
        "the competitive level. The books show high prices, not who agreed to them: read the messages.",
        label="high prices",
    )


def _notes(found: Tournament, matches: Sequence[StoredMatch]) -> Iterator[str]:
    if left := found.matches - found.scored_matches:
        yield f"{left:,} of {found.matches:,} matches are unfinished, and enter no figure."
    if at_fault := {seat.agent for match in matches for seat in match.seats if seat.status == "errored"}:
        yield (
            f"A fault in a seat of {', '.join(sorted(at_fault))} holds its match, and nobody has won it. "
            "Run the sweep again to go on from where it stopped."
        )
    if len(found.seeds) == 1:
        yield "One seed gives no intervals, and says nothing of other worlds."
    if found.expert_solo is not None:
        yield f"Alone in these worlds, the scripted expert ends at ${found.expert_solo:,.0f}."


def _measure(found: Tournament, rated: ratings.Ratings, contestants: Sequence[str]) -> Measure:
    rows = {name: found.agents[name] for name in contestants}
    costs = {name: row.cost_per_seat_usd for name, row in rows.items() if row.cost_per_seat_usd is not None}
    if not rated.values:
        worths = {name: row.net_worth for name, row in rows.items()}
        meaning = f"what a shop is worth after {found.days} days among {found.seats} agents' shops"
        column = Column("Net worth in matches", _DOLLARS)
        return Measure("match_net_worth", column, worths, meaning, unit="seed", trial="seat", cost_usd=costs)
    return Measure(
        key="rating",
        column=_RATING,
        values=rated.values,
        meaning=f"how far a shop ends above the average agent's, in a market of {found.seats} agents' shops",
        ranks={name: row.rank for name, row in rows.items() if row.rank},
        unit="seed",
        by_unit={
            name: {task_name(seed): value for seed, value in own.items()}
            for name, own in rated.by_seed.items()
        },
        trial="seat",
        cost_usd=costs,
    )


def _seat_rows(matches: Sequence[StoredMatch]) -> list[dict[str, Any]]:
    return [
        {
            "trial_id": record.trial_id,
            "match": match.id,
            "seed": match.seed,
            "seat": number,
            "agent": record.agent,
            "net_worth": record.score,
        }
        for match in matches
        for number, record in enumerate(match.seats, 1)
    ]
