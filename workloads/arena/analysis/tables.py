"""The leaderboard's data, laid out for people."""

import itertools
import math
from dataclasses import asdict

from markethall.results.ranking import separation
from markethall.results.statistics import too_few, units_for_interval
from markethall.results.summary import Cell, Column, Estimate, Table
from markethall.results.text import marked_scripted
from markethall.workloads.arena.analysis.columns import DOLLARS, DOLLARS_AND_CENTS, SKILL_COLUMNS
from markethall.workloads.arena.analysis.figures import Leaderboard, Reliability
from markethall.workloads.arena.play.outcome import COMPLETED

_MONEY = Column("", DOLLARS)


def leaderboard_tables(board: Leaderboard) -> list[Table]:
    tables = [_standings(board), _skills(board), _neighbours(board), _reliability(board.reliability)]
    return [table for table in tables if table.rows]


def _standings(board: Leaderboard) -> Table:
    columns = [
        Column("Agent"),
        Column("Rank"),
        Column("Net worth", DOLLARS),
        Column("Kept capital", ".0%"),
        Column("Of expert's profit", ".0%"),
        Column("Scored"),
        Column("Tokens", ",.0f"),
        Column("Spent", DOLLARS_AND_CENTS),
    ]
    rows = [
        [
            marked_scripted(name) if row.scripted else name,
            str(board.rank(name) or "unranked"),
            row.net_worth,
            row.kept_capital,
            row.expert_share.value,
            f"{row.scored}/{row.planned}",
            row.tokens,
            row.cost_usd,
        ]
        for name, row in board.agents.items()
    ]
    over = "seeds" if len(board.seeds) > 1 else "repeats of one seed, and say nothing of other worlds"
    note = f"95% intervals are over {over}. A rank is the range that noise and missing episodes allow."
    note += f" Doing nothing ends at {_MONEY.text(board.idle)}"
    note += "." if board.expert is None else f", the expert at {_MONEY.text(board.expert)}."
    return Table(f"Business Arena: {board.scenario}, {board.days} days", columns, rows, note, key="standings")


def _skills(board: Leaderboard) -> Table:
    rows = [
        [name, row.style, *(row.skills[key] for key in SKILL_COLUMNS)]
        for name, row in board.agents.items()
        if row.scored
    ]
    return Table(
        "Skills and styles", [Column("Agent"), Column("Style"), *SKILL_COLUMNS.values()], rows, key="skills"
    )


def _neighbours(board: Leaderboard) -> Table:
    adjacent = set(itertools.pairwise(board.agents))
    rows: list[list[Cell]] = [
        [
            f"{gap.first} - {gap.second}",
            gap.difference,
            separation(gap.winner, gap.needed, "seed", gap.difference),
        ]
        for gap in board.differences
        if (gap.first, gap.second) in adjacent and gap.difference.value is not None
    ]
    return Table(
        "Each agent against the next",
        [Column("Pair"), Column("Difference", DOLLARS), Column("Separated")],
        rows,
        "Paired on shared seeds. The intervals of all pairs hold together 95% of the time.",
        key="neighbours",
    )


def _reliability(found: Reliability) -> Table:
    figures = found.labelled
    for part, share in asdict(found.variance).items():
        figures[f"Share of variance: {part}"] = Estimate(share, None, None)
    rows = [(name, figure) for name, figure in figures.items() if figure.value is not None]
    note = f"Among {', '.join(found.agents)}."
    if found.icc_3_1 is not None:
        note += " The one-way figures, as in the paper, count each world's ease as noise."
    if found.variance.interaction is not None and found.variance.repeat is None:
        note += " With no repeats, the interaction includes the luck of a single episode."
    return Table("Reliability", [Column("Measure"), Column("Value", ".3f")], rows, note, key="reliability")


def leaderboard_notes(board: Leaderboard) -> list[str]:
    notes = []
    for name, row in board.agents.items():
        if early := {reason: n for reason, n in row.stop_reasons.items() if reason != COMPLETED}:
            reasons = ", ".join(f"{reason} x{count}" for reason, count in early.items())
            notes.append(
                f"{name} stopped early ({reasons}); those shops ran on by themselves and are scored."
            )
    if short := [name for name, row in board.agents.items() if row.scored < row.planned]:
        notes.append(
            f"Errored and pending episodes of {', '.join(short)} are in no mean, so means may cover "
            "different seeds. The order counts a missing episode as $0, and ranks allow it to be anything "
            "from $0 to the agent's best."
        )
    needed = units_for_interval(math.comb(len(board.agents), 2))
    if len(board.agents) > 1 and 1 < len(board.seeds) < needed:
        why = too_few("seed", needed)
        notes.append(f"Ranks by net worth stay open, and gaps between single agents have no interval: {why}.")
    return notes
