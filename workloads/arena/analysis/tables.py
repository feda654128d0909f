"""The leaderboard's data, laid out for people."""

import itertools
from collections.abc import Mapping
from typing import Any

from markethall.results.summary import Column, Estimate, Table
from markethall.results.text import marked_scripted
from markethall.workloads.arena.analysis.columns import DOLLARS, DOLLARS_AND_CENTS, SKILL_COLUMNS
from markethall.workloads.arena.play.outcome import COMPLETED

Data = Mapping[str, Any]
_MONEY = Column("", DOLLARS)


def estimate(row: Data, key: str) -> Estimate:
    return Estimate(row[key], *row["intervals"][key])


def leaderboard_tables(data: Data) -> list[Table]:
    tables = [_standings(data), _skills(data), _neighbours(data), _reliability(data["reliability"])]
    return [table for table in tables if table.rows]


def _standings(data: Data) -> Table:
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
            marked_scripted(name) if row["scripted"] else name,
            row["rank"] and f"{row['rank']}{'=' if row['tied_with'] else ''}",
            estimate(row, "net_worth"),
            row["kept_capital"],
            row["expert_share"],
            f"{row['scored']}/{row['planned']}",
            row["tokens"],
            row["cost_usd"],
        ]
        for name, row in data["agents"].items()
    ]
    over = "seeds" if len(data["seeds"]) > 1 else "repeats of one seed, and say nothing of other worlds"
    note = f"95% intervals are over {over}. '=' marks a rank that the data cannot separate from another."
    note += f" Doing nothing ends at {_MONEY.text(data['idle'])}"
    note += "." if data["expert"] is None else f", the expert at {_MONEY.text(data['expert'])}."
    return Table(f"Business Arena: {data['scenario']}, {data['days']} days", columns, rows, note)


def _skills(data: Data) -> Table:
    rows = [
        [name, row["style"], *(row["skills"][key] for key in SKILL_COLUMNS)]
        for name, row in data["agents"].items()
        if row["scored"]
    ]
    return Table("Skills and styles", [Column("Agent"), Column("Style"), *SKILL_COLUMNS.values()], rows)


def _neighbours(data: Data) -> Table:
    adjacent = set(itertools.pairwise(data["agents"]))
    rows = [
        [f"{gap['first']} - {gap['second']}", estimate(gap, "difference"), "yes" if gap["winner"] else "no"]
        for gap in data["differences"]
        if (gap["first"], gap["second"]) in adjacent and gap["intervals"]["difference"][0] is not None
    ]
    return Table(
        "Each agent against the next",
        [Column("Pair"), Column("Difference", DOLLARS), Column("Separated")],
        rows,
        "Paired on shared seeds. The intervals of all pairs hold together 95% of the time.",
    )


def _reliability(found: Data) -> Table:
    figures = {
        "ICC(1,1)": estimate(found, "icc_1_1"),
        f"ICC(1,{found['k']})": estimate(found, "icc_1_k"),
        "Split-half rank correlation": Estimate(found["split_half"], None, None),
    }
    for part, share in found["variance"].items():
        figures[f"Share of variance: {part}"] = Estimate(share, None, None)
    rows = [(name, figure) for name, figure in figures.items() if figure.value is not None]
    note = f"Among {', '.join(found['agents'])}."
    if found["variance"]["interaction"] is not None and found["variance"]["repeat"] is None:
        note += " With no repeats, the interaction includes the luck of a single episode."
    return Table("Reliability", [Column("Measure"), Column("Value", ".3f")], rows, note)


def leaderboard_notes(data: Data) -> list[str]:
    notes = []
    for name, row in data["agents"].items():
        if early := {reason: n for reason, n in row["stop_reasons"].items() if reason != COMPLETED}:
            reasons = ", ".join(f"{reason} x{count}" for reason, count in early.items())
            notes.append(
                f"{name} stopped early ({reasons}); those shops ran on by themselves and are scored."
            )
    if short := [name for name, row in data["agents"].items() if row["scored"] < row["planned"]]:
        notes.append(
            f"Errored and pending episodes of {', '.join(short)} are in no mean, so means may cover "
            "different seeds. The order allows for that, and ranks and differences use shared seeds only."
        )
    return notes
