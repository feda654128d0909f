"""An analysis of forecasts, as tables."""

import itertools
from collections.abc import Mapping, Sequence

from markethall.results.ranking import separation
from markethall.results.summary import Cell, Column, Estimate, Table
from markethall.results.text import marked_scripted
from markethall.workloads.market.scoring.records import AgentRanking, AgentScores, Analysis, GridPoint

POOLED = "(pooled)"

_CALIBRATION = {
    "n": Column("Rows"),
    "pass_rate": Column("Pass rate", ".0%"),
    "mean_p": Column("Stated p", ".0%"),
    "brier": Column("Brier", ".3f"),
    "brier_skill": Column("Skill", "+.2f"),
    "ece": Column("ECE", ".3f"),
    "ece_if_calibrated": Column("If calibrated", ".3f"),
    "ece_p_value": Column("p-value", ".3f"),
    "auc": Column("AUC", ".2f"),
    "token_ratio": Column("Stated/actual cost", ".2f"),
}
_TOKENS = {
    "blended_ratio": Column("Blended/actual cost", ".2f"),
    "counted_token_ratio": Column("Stated/counted tokens", ".2f"),
}
_AUCTION = {
    "cash_profit": Column("Cash profit", "$.3f"),
    "full_information_profit": Column("Full information", "$.3f"),
    "win_rate": Column("Wins", ".0%"),
    "expected_profit": Column("Expected", "$.3f"),
    "realized_profit": Column("Realized (paper)", "$.3f"),
    "oracle_profit": Column("Oracle (paper)", "$.3f"),
}
_DIFFERENCES = {
    "cash_profit": Column("Cash profit", "$.3f"),
    "pass_rate": Column("Pass rate", "+.0%"),
    "brier": Column("Brier", "+.3f"),
}
_WITH_INTERVAL = {"pass_rate", "brier", "auc", "cash_profit", "realized_profit"}


def analysis_tables(found: Analysis, *, everything: bool) -> list[Table]:
    """With `everything`, the tables also hold every pair of agents and the grid of other terms."""
    pooled = found.pooled
    nothing_new = (None, pooled.token_ratio.value)
    tokens = {name: column for name, column in _TOKENS.items() if _cell(pooled, name) not in nothing_new}
    note = (
        "Lower Brier is better, and skill above 0 beats the base rate. 'If calibrated' is the ECE that "
        "chance alone gives these forecasts, and a p-value under 0.05 says that theirs is more. Brackets "
        "are 95% intervals over tasks."
    )
    tables = [_table("Calibration", _CALIBRATION | tokens, found, sorted(found.agents), note, "calibration")]
    if pooled.win_rate.value is not None:
        title = f"Auction, per task (penalty ${found.penalty:g}, reserve up to ${found.max_reserve:g})"
        note = "Cash profit charges the penalty and the real cost. The paper charges neither."
        tables.append(_table(title, _AUCTION, found, found.ranking, note, "auction"))
    if len(found.agents) > 1:
        tables += [_ranks(found), _differences(found.rankings, everything=everything)]
    if everything and pooled.win_rate.value is not None:
        tables.append(_grid_table(found.grid))
    return [table for table in tables if table.rows]


def _cell(row: AgentScores, name: str) -> Cell:
    figure: Cell = getattr(row, name)
    return figure.value if isinstance(figure, Estimate) and name not in _WITH_INTERVAL else figure


def _label(found: Analysis, name: str) -> str:
    return marked_scripted(name) if found.agents[name].scripted else name


def _table(
    title: str, columns: Mapping[str, Column], found: Analysis, order: Sequence[str], note: str, key: str
) -> Table:
    listed = [(_label(found, name), found.agents[name]) for name in order]
    if len(order) > 1:
        listed.append((POOLED, found.pooled))
    rows = [[label, *(_cell(row, name) for name in columns)] for label, row in listed]
    return Table(title, [Column("Agent"), *columns.values()], rows, note, key)


def _ranks(found: Analysis) -> Table:
    rows = [
        [_label(found, name), *(str(one.rank(name) or "unranked") for one in found.rankings.values())]
        for name in found.ranking
    ]
    columns = [Column("Agent"), *(Column(_DIFFERENCES[measure].title) for measure in found.rankings)]
    note = (
        "From the best to the worst place that noise and missing results allow. The ranges of a column hold "
        "together 95% of the time."
    )
    return Table("Ranks", columns, rows, note, key="ranks")


def _differences(rankings: Mapping[str, AgentRanking], *, everything: bool) -> Table:
    """By default, each agent against the next in the main measure."""
    rows: list[list[Cell]] = []
    for measure, ranking in itertools.islice(rankings.items(), None if everything else 1):
        column, neighbours = _DIFFERENCES[measure], set(itertools.pairwise(ranking.order))
        rows += [
            [
                f"{one.first} - {one.second}",
                column.title,
                column.text(one.difference),
                separation(one.winner, one.needed, "task", one.difference),
            ]
            for one in ranking.differences
            if one.difference.value is not None and (everything or (one.first, one.second) in neighbours)
        ]
    columns = [Column(title) for title in ("Pair", "Measure", "Difference", "Separated")]
    note = "Paired on the tasks that both have. The intervals of all pairs hold together 95% of the time."
    title = "Differences between agents" if everything else "Each agent against the next"
    return Table(title, columns, rows, note, key="agent_differences")


def _grid_table(grid: Sequence[GridPoint]) -> Table:
    lines: dict[float, list[Cell]] = {}
    for point in grid:
        lines.setdefault(point.penalty, [f"${point.penalty:g}"]).append(point.pooled.cash_profit.value)
    reserves = dict.fromkeys(point.max_reserve for point in grid)
    columns = [Column("Penalty"), *(Column(f"Reserve to ${top:g}", "$.3f") for top in reserves)]
    return Table("Pooled cash profit under other terms", columns, list(lines.values()), key="terms_grid")
