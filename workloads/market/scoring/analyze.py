"""Calibration and the reserve-price auction, for each agent and pooled."""

from collections.abc import Mapping, Sequence

import numpy as np

from markethall.results.summary import Cell, Column, Estimate, Summary, Table
from markethall.results.text import marked_scripted
from markethall.workloads.market.auctions.reserve_price import (
    MAX_RESERVE,
    PENALTY,
    Terms,
    auction,
    terms_grid,
)
from markethall.workloads.market.panel.frame import Frame, by_arm, fullest_budget, selection_notes
from markethall.workloads.market.panel.rows import PanelRow, notes_of
from markethall.workloads.market.scoring import calibration
from markethall.workloads.market.scoring.records import (
    AgentScores,
    Analysis,
    ArmScores,
    GridPoint,
    ReliabilityDiagrams,
    SharedScores,
)
from markethall.workloads.market.scoring.resampling import FEW_TASKS, TaskDraws

POOLED = "(pooled)"

_CALIBRATION = {
    "n": Column("Rows"),
    "pass_rate": Column("Pass rate", ".0%"),
    "mean_p": Column("Stated p", ".0%"),
    "brier": Column("Brier", ".3f"),
    "brier_skill": Column("Skill", "+.2f"),
    "ece": Column("ECE", ".3f"),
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
_OWN = {name: (_CALIBRATION | _AUCTION)[name] for name in ("n", "pass_rate", "brier", "cash_profit")}
_WITH_INTERVAL = {"pass_rate", "brier", "ece", "auc", "cash_profit", "realized_profit"}


def analyze(
    rows: Sequence[PanelRow],
    penalty: float = PENALTY,
    max_reserve: float = MAX_RESERVE,
    *,
    arm: str | None = None,
) -> Summary:
    """`agents` and `pooled` use every row of the reference arm; `shared` only the tasks that all have."""
    terms, arms = Terms(penalty, max_reserve), by_arm(rows, arm)
    frames = {str(name): Frame.of(fullest_budget(own)) for name, own in arms.items()}
    each = {name: _scores(frame, terms) for name, frame in frames.items()}
    notes = [*notes_of(rows), *selection_notes(arms)]
    if not arms:
        nothing = _scores(Frame.of([]), terms).pooled
        empty = Analysis(agents={}, pooled=nothing, penalty=penalty, max_reserve=max_reserve)
        return Summary(data=empty.to_data(), notes=notes)
    reference, frame = next(iter(frames.items()))
    shared = _on_shared_tasks(frame)
    compared, draws = _draws(frame if not len(shared.y) else shared)
    scores = each[reference] if len(compared.y) == len(frame.y) else _scores(compared, terms)
    profit = {name: row.cash_profit.value for name, row in scores.agents.items()}
    bins = {name: calibration.reliability_bins(own, draws) for name, own in compared.by_agent().items()}
    shared_tasks = len(np.unique(shared.task))
    analysis = Analysis(
        **dict(each[reference]),
        penalty=penalty,
        max_reserve=max_reserve,
        arm=reference,
        arms=each,
        ranking=sorted(profit, key=lambda name: (profit[name] is None, -(profit[name] or 0))),
        shared=SharedScores(**dict(scores), tasks=shared_tasks),
        reliability=ReliabilityDiagrams(agents=bins, pooled=calibration.reliability_bins(compared, draws)),
        costs=calibration.cost_points(compared),
        grid=terms_grid(compared, draws, terms),
    )
    tables = _tables(scores, analysis.ranking, terms, analysis.grid)
    if scores is not each[reference]:
        tables.append(_table("Each agent on all of its own tasks", _OWN, each[reference], frame.agents))
    return Summary(tables, analysis.to_data(), notes + _notes(frame, shared_tasks))


def _on_shared_tasks(frame: Frame) -> Frame:
    """Tasks on which every agent has an outcome, and a forecast too if it makes them at all."""
    forecast = np.isfinite(frame.p)
    counts = np.isin(frame.agent, frame.agent[forecast], invert=True) | forecast
    present = np.zeros((len(frame.tasks), len(frame.agents)), dtype=bool)
    present[frame.task[counts], frame.agent[counts]] = True
    return frame if len(frame.agents) == 1 else frame.where(np.asarray(present.all(axis=1))[frame.task])


def _draws(frame: Frame) -> tuple[Frame, TaskDraws]:
    frame = frame.renumbered()
    return frame, TaskDraws(max(1, len(frame.tasks)))


def _scores(frame: Frame, terms: Terms) -> ArmScores:
    frame, draws = _draws(frame)
    rate = calibration.base_rate(frame, draws)

    def row(own: Frame) -> AgentScores:
        return AgentScores(
            n=len(own.y),
            tasks=len(np.unique(own.task)),
            forecasts=int(np.isfinite(own.p).sum()),
            scripted=bool(own.scripted.any()),
            **calibration.calibration(own, draws, rate) | auction(own, draws, terms),
        )

    return ArmScores(agents={name: row(own) for name, own in frame.by_agent().items()}, pooled=row(frame))


def _cell(row: AgentScores, name: str) -> Cell:
    figure: Cell = getattr(row, name)
    return figure.value if isinstance(figure, Estimate) and name not in _WITH_INTERVAL else figure


def _table(
    title: str,
    columns: Mapping[str, Column],
    scores: ArmScores,
    order: Sequence[str],
    note: str = "",
    key: str = "",
) -> Table:
    listed = [
        (marked_scripted(name) if scores.agents[name].scripted else name, scores.agents[name])
        for name in order
    ]
    if len(order) > 1:
        listed.append((POOLED, scores.pooled))
    rows = [[label, *(_cell(row, name) for name in columns)] for label, row in listed]
    return Table(title, [Column("Agent"), *columns.values()], rows, note, key)


def _tables(
    scores: ArmScores, ranking: Sequence[str], terms: Terms, grid: Sequence[GridPoint]
) -> list[Table]:
    pooled = scores.pooled
    nothing_new = (None, pooled.token_ratio.value)
    tokens = {name: column for name, column in _TOKENS.items() if _cell(pooled, name) not in nothing_new}
    note = "Lower Brier and ECE are better. Skill above 0 beats the base rate. Brackets: 95% over tasks."
    tables = [_table("Calibration", _CALIBRATION | tokens, scores, sorted(ranking), note, "calibration")]
    if pooled.win_rate.value is None:
        return tables
    title = f"Auction, per task (penalty ${terms.penalty:g}, reserve up to ${terms.max_reserve:g})"
    note = "Ranked by cash profit, which charges the penalty and the real cost. The paper charges neither."
    return [*tables, _table(title, _AUCTION, scores, ranking, note, "auction"), _grid_table(grid)]


def _grid_table(grid: Sequence[GridPoint]) -> Table:
    lines: dict[float, list[Cell]] = {}
    for point in grid:
        lines.setdefault(point.penalty, [f"${point.penalty:g}"]).append(point.pooled.cash_profit.value)
    reserves = dict.fromkeys(point.max_reserve for point in grid)
    columns = [Column("Penalty"), *(Column(f"Reserve to ${top:g}", "$.3f") for top in reserves)]
    return Table("Pooled cash profit under other terms", columns, list(lines.values()), key="terms_grid")


def _notes(frame: Frame, shared: int) -> list[str]:
    notes, tasks, forecast = [], len(frame.tasks), np.isfinite(frame.p)
    if not shared:
        notes.append(
            "The agents have no task in common: each is shown on its own, and they cannot be compared."
        )
    elif shared < tasks:
        notes.append(f"Agents are compared on the {shared} of {tasks} tasks that all of them have.")
    if not forecast.any():
        notes.append("There are no forecasts (a p_success column), so only outcomes are shown.")
    gaps = {
        "no forecast count in the pass rate only": ~forecast & forecast.any(),
        "no stated cost make no bid": forecast & np.isnan(frame.stated_cost),
        "no actual cost enter no cost ratio or cash profit": np.isnan(frame.cost),
    }
    for words, mask in gaps.items():
        if mask.any():
            whose = ", ".join(frame.agents[i] for i in np.unique(frame.agent[mask]))
            notes.append(f"Rows with {words}: {mask.sum()} of {len(mask)} ({whose}).")
    if 1 < (shared or tasks) < FEW_TASKS:
        notes.append(f"With only {shared or tasks} tasks, intervals are rough and tend to be too narrow.")
    return notes
