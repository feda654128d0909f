"""Who plays whom. A lineup is the agents of one match, in the order of their seats."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from markethall.results.records import digest

Lineup = tuple[str, ...]
_Pair = tuple[str, str]


def mirrored(agents: Iterable[str], seats: int) -> list[Lineup]:
    """Return a match for each agent, with that agent in every seat."""
    return [(agent,) * seats for agent in agents]


def against_field(agents: Iterable[str], field: Sequence[str], seats: int, seed: int) -> list[Lineup]:
    """Return a match for each agent against the same field, which is repeated if it is too short."""
    rivals = [field[place % len(field)] for place in range(seats - 1)]
    return [_rotated([agent, *rivals], seed) for agent in agents]


def mixed(
    agents: Sequence[str], seats: int, seeds: Sequence[int], planned: Mapping[int, Sequence[Lineup]]
) -> dict[int, list[Lineup]]:
    """Return each seed's matches, in which every agent meets every other at least once.

    Where pairs must meet more than once, those that have met least over all seeds are chosen. The matches
    that a run has already `planned` are kept, so a new agent costs only matches in which it plays.
    """
    names = sorted(agents)
    if len(names) <= seats:
        return {seed: [tuple(names[(seed + n) % len(names)] for n in range(seats))] for seed in seeds}
    schedule = {
        seed: [
            lineup
            for lineup in dict.fromkeys(planned.get(seed, ()))
            if len(lineup) == len(set(lineup) & set(names)) == seats
        ]
        for seed in seeds
    }
    meetings = Counter(pair for lineups in schedule.values() for one in lineups for pair in _pairs(one))
    for seed, lineups in schedule.items():
        shuffled = sorted(names, key=lambda name: digest([seed, name]))
        unmet = set(_pairs(names)).difference(*map(_pairs, lineups))
        for pair in sorted((_pair(*two) for two in combinations(shuffled, 2)), key=meetings.__getitem__):
            if pair in unmet:
                table = _fill_table(pair, shuffled, seats, unmet, meetings)
                lineups.append(tuple(sorted(table, key=lambda name: digest([seed, len(lineups), name]))))
                unmet.difference_update(_pairs(table))
                meetings.update(_pairs(table))
    return schedule


def _fill_table(
    pair: _Pair, agents: Sequence[str], seats: int, unmet: set[_Pair], meetings: Counter[_Pair]
) -> list[str]:
    """Seat by seat, take whoever has yet to meet most of the table, and then whoever has met it least."""
    table = list(pair)

    def familiarity(agent: str) -> tuple[int, int]:
        pairs = [_pair(agent, other) for other in table]
        return -sum(one in unmet for one in pairs), sum(meetings[one] for one in pairs)

    while len(table) < seats:
        table.append(min((agent for agent in agents if agent not in table), key=familiarity))
    return table


def _pair(first: str, second: str) -> _Pair:
    return (first, second) if first < second else (second, first)


def _pairs(agents: Iterable[str]) -> list[_Pair]:
    return list(combinations(sorted(agents), 2))


def _rotated(agents: Sequence[str], seed: int) -> Lineup:
    return tuple(agents[(seed + place) % len(agents)] for place in range(len(agents)))
