"""What the live market's books say, and the same market replayed over a finished panel."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from markethall.results.summary import Cell, Column, Summary, Table
from markethall.workloads.market.auctions.allocation import (
    board_notes,
    board_of,
    cost_column,
    rule_figures,
    rules_table,
)
from markethall.workloads.market.auctions.rules import FULL_INFORMATION, MARKET, full_information, market
from markethall.workloads.market.live import rules as live
from markethall.workloads.market.live.rules import NANODOLLARS, Bid, Books, MarketRules, Verdict
from markethall.workloads.market.panel.frame import by_arm, selection_notes
from markethall.workloads.market.panel.rows import PanelRow, notes_of
from markethall.workloads.market.scoring.resampling import TaskDraws, as_data, cell, estimate

_STATES = ("solved", "failed", "no_award", "errored", "pending")
_AGENT_COLUMNS = {
    "awards": Column("Awards"),
    "solved": Column("Solved"),
    "earned": Column("Asks paid", "$,.2f"),
    "penalties": Column("Penalties", "$,.2f"),
    "cost": Column("Token cost", "$,.2f"),
    "profit": Column("Profit", "$,.2f"),
}


def summarise_books(books: Books) -> Summary:
    """A void contract moves no money and enters no figure. An unknown cost makes what depends on it null."""
    contracts = [_contract(books, award, verdict) for award, verdict in books.contracts]
    done = [one for one in contracts if one["passed"] is not None]
    states = Counter(books.tasks.values())
    agents = {name: _sums([one for one in done if one["agent"] == name]) for name in sorted(books.reputation)}
    for name, figures in agents.items():
        figures["reputation"] = books.reputation[name] if books.rules.reputation else None
    total, value = _sums(done), books.bounty * states["solved"]
    data = {
        "bounty": books.bounty,
        "settings": books.rules.model_dump(),
        "tasks": {"planned": len(books.tasks), **{state: states[state] for state in _STATES}},
        "solved": states["solved"],
        "attempts": len(done),
        "cost": total["cost"],
        "surplus": None if total["cost"] is None else value - total["cost"],
        "principal_profit": value - total["earned"] + total["penalties"],
        "agent_profit": total["profit"],
        "intervals": _surplus_interval(books, done) if total["cost"] is not None else {"surplus": None},
        "agents": agents,
        "balances": {name: amount / NANODOLLARS for name, amount in sorted(books.balances().items())},
    }
    ledger = [
        {"task": one.task, "reason": one.reason, "payer": one.payer, "payee": one.payee}
        | {"usd": one.nanodollars / NANODOLLARS}
        for one in books.ledger
    ]
    return Summary(_tables(data), data, _notes(data), {"contracts": contracts, "ledger": ledger}, kind="live")


def _contract(books: Books, award: live.Award, verdict: Verdict) -> dict[str, Any]:
    penalty = live.failure_penalty(award.bid.p, books.bounty, books.rules)
    return {
        "task": award.task,
        "agent": award.agent,
        "round": award.round,
        "p": award.bid.p,
        "ask": award.bid.ask,
        "expected_cost": award.bid.expected_cost,
        "score": award.score,
        "passed": verdict.passed,
        "cost_usd": verdict.cost_usd,
        "paid": award.bid.ask if verdict.passed else 0.0,
        "penalty": 0.0 if verdict.passed or verdict.passed is None else penalty,
    }


def _sums(contracts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    costs = [one["cost_usd"] for one in contracts]
    cost = None if None in costs else sum(costs, 0.0)
    earned, penalties = (sum((one[name] for one in contracts), 0.0) for name in ("paid", "penalty"))
    return {
        "awards": len(contracts),
        "solved": sum(one["passed"] for one in contracts),
        "earned": earned,
        "penalties": penalties,
        "cost": cost,
        "profit": None if cost is None else earned - penalties - cost,
    }


def _surplus_interval(books: Books, contracts: Sequence[dict[str, Any]]) -> Any:
    surplus = dict.fromkeys((task for task, state in books.tasks.items() if state in _STATES[:3]), 0.0)
    for one in contracts:
        surplus[one["task"]] = surplus.get(one["task"], 0) + books.bounty * one["passed"] - one["cost_usd"]
    means = TaskDraws(max(1, len(surplus))).mean(np.arange(len(surplus)), np.array(list(surplus.values())))
    return as_data({"surplus": estimate(means * len(surplus))})["intervals"]


def _tables(data: dict[str, Any]) -> list[Table]:
    heads = [
        Column(words) for words in ("Tasks", "Solved", "Failed", "No award", "Errored", "Pending", "Attempts")
    ]
    heads += [Column(words, "$,.2f") for words in ("Surplus", "Principal's profit", "Agents' profit")]
    line: list[Cell] = [*data["tasks"].values(), data["attempts"], cell(data, "surplus")]
    line += [data["principal_profit"], data["agent_profit"]]
    columns = _AGENT_COLUMNS | {"cost": cost_column(_AGENT_COLUMNS["cost"].title, data["agents"].values())}
    if data["settings"]["reputation"]:
        columns["reputation"] = Column("Reputation", ".2f")
    rows = [[name, *(figures[key] for key in columns)] for name, figures in data["agents"].items()]
    return [
        Table(
            f"Live market, bounty ${data['bounty']:g}",
            heads,
            [line],
            "The two profits add up to the surplus.",
        ),
        Table("Agents' accounts", [Column("Agent"), *columns.values()], rows),
    ]


def _notes(data: dict[str, Any]) -> list[str]:
    notes = []
    if errored := data["tasks"]["errored"]:
        notes.append(f"Tasks set aside because an attempt errored: {errored}. Those contracts are void.")
    if data["cost"] is None:
        notes.append(
            "Some attempts have no known cost: surplus is unknown, and balances leave those costs out."
        )
    return notes


def replay(
    rows: Sequence[PanelRow], value: float, rules: MarketRules | None = None, *, arm: str | None = None
) -> Summary:
    """Agents ask the break-even of their forecasts, and the panel says how each awarded attempt went."""
    rules, arms = rules or MarketRules(), by_arm(rows, arm)
    own = next(iter(arms.values()), [])
    board = board_of(own, value)
    notes = [*notes_of(rows), *selection_notes(arms), *board_notes(own, board)]
    frame = board.frame
    if not frame.tasks or np.isnan(board.scores()).all():
        return Summary(notes=notes)
    repeated = len(board.lot_task) > len(frame.tasks)
    bids: dict[str, list[Bid]] = {}
    verdicts = {}
    for i in range(len(frame.y)):
        lot = frame.tasks[frame.task[i]] + f"#{frame.repeat[i]}" * repeated
        agent, p, cost = frame.agents[frame.agent[i]], float(frame.p[i]), float(frame.stated_cost[i])
        bid = live.honest_bid(agent, p, cost, value, rules) if np.isfinite(p + cost) else None
        bids.setdefault(lot, []).extend([bid] if bid else [])
        verdicts[lot, agent] = Verdict(bool(frame.y[i]), float(frame.cost[i]))
    summary = summarise_books(live.play(list(bids), bids, verdicts, value, rules))
    awarded = {(one["task"], one["agent"]) for one in summary.datasets["contracts"]}
    attempts = np.array([[(lot, agent) in awarded for agent in frame.agents] for lot in bids])
    results = {
        FULL_INFORMATION: full_information(board),
        MARKET: market(board),
        "live": board.result(attempts),
    }
    figures = rule_figures(board, results)
    table = rules_table(
        "Against one award per task", figures, "The market rule has no retry and no payments."
    )
    notes += ["The live market's own tables count each repeat as a task."] * repeated
    return replace(
        summary, tables=[*summary.tables, table], data={**summary.data, "rules": figures}, notes=notes
    )
