"""What the live market's books say, and the same market replayed over a finished panel."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from markethall.results.figures import Figures
from markethall.results.statistics import UNKNOWN
from markethall.results.summary import Cell, Column, Estimate, Summary, Table
from markethall.workloads.market.auctions.allocation import board_notes, board_of
from markethall.workloads.market.auctions.figures import rule_figures
from markethall.workloads.market.auctions.rules import FULL_INFORMATION, MARKET, full_information, market
from markethall.workloads.market.auctions.tables import cost_column, rules_table
from markethall.workloads.market.live import rules as live
from markethall.workloads.market.live.rules import NANODOLLARS, Bid, Books, MarketRules, Verdict
from markethall.workloads.market.panel.frame import by_arm, selection_notes
from markethall.workloads.market.panel.rows import PanelRow, notes_of
from markethall.workloads.market.scoring.resampling import TaskDraws, scaled

_STATES = ("solved", "failed", "no_award", "errored", "pending")
_AGENT_COLUMNS = {
    "awards": Column("Awards"),
    "solved": Column("Solved"),
    "earned": Column("Asks paid", "$,.2f"),
    "penalties": Column("Penalties", "$,.2f"),
    "cost": Column("Token cost", "$,.2f"),
    "profit": Column("Profit", "$,.2f"),
}


class Account(Figures):
    """What one agent won, earned and spent. `cost` and `profit` are None if any attempt's cost is unknown."""

    awards: int
    solved: int
    earned: float
    penalties: float
    cost: float | None
    profit: float | None
    reputation: float | None


class LiveResults(Figures):
    """The data of a summary of the kind "live"."""

    bounty: float
    settings: dict[str, Any]
    tasks: dict[str, int]
    """How many were planned, and how many are in each state."""
    solved: int
    attempts: int
    cost: float | None
    surplus: Estimate
    principal_profit: float
    agent_profit: float | None
    agents: dict[str, Account]
    balances: dict[str, float]


def summarise_books(books: Books) -> Summary:
    """A void contract moves no money and enters no figure. An unknown cost makes what depends on it null."""
    contracts = [_contract(books, award, verdict) for award, verdict in books.contracts]
    done = [one for one in contracts if one["passed"] is not None]
    states = Counter(books.tasks.values())
    records = books.reputation if books.rules.reputation else {}
    total = _account(done)
    results = LiveResults(
        bounty=books.bounty,
        settings=books.rules.model_dump(),
        tasks={"planned": len(books.tasks), **{state: states[state] for state in _STATES}},
        solved=states["solved"],
        attempts=len(done),
        cost=total.cost,
        surplus=UNKNOWN if total.cost is None else _surplus(books, done),
        principal_profit=books.bounty * states["solved"] - total.earned + total.penalties,
        agent_profit=total.profit,
        agents={
            name: _account([one for one in done if one["agent"] == name], records.get(name))
            for name in sorted(books.reputation)
        },
        balances={name: amount / NANODOLLARS for name, amount in sorted(books.balances().items())},
    )
    ledger = [one._asdict() for one in books.ledger]
    for transfer in ledger:
        transfer["usd"] = transfer.pop("nanodollars") / NANODOLLARS
    datasets = {"contracts": contracts, "ledger": ledger}
    return Summary(_tables(results), results.to_data(), _notes(results), datasets, kind="live")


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


def _account(contracts: Sequence[dict[str, Any]], reputation: float | None = None) -> Account:
    costs = [one["cost_usd"] for one in contracts]
    cost = None if None in costs else sum(costs, 0.0)
    earned, penalties = (sum((one[name] for one in contracts), 0.0) for name in ("paid", "penalty"))
    return Account(
        awards=len(contracts),
        solved=sum(one["passed"] for one in contracts),
        earned=earned,
        penalties=penalties,
        cost=cost,
        profit=None if cost is None else earned - penalties - cost,
        reputation=reputation,
    )


def _surplus(books: Books, contracts: Sequence[dict[str, Any]]) -> Estimate:
    surplus = dict.fromkeys((task for task, state in books.tasks.items() if state in _STATES[:3]), 0.0)
    for one in contracts:
        value = books.bounty if one["passed"] else 0.0
        surplus[one["task"]] = surplus.get(one["task"], 0) + value - one["cost_usd"]
    if not surplus:
        return Estimate(0.0, None, None)
    values = np.array(list(surplus.values()))
    least = min(float(values.min()), -max((one["cost_usd"] for one in contracts), default=0.0))
    mean = TaskDraws(len(values)).mean_within(np.arange(len(values)), values, least, books.bounty)
    return scaled(mean, len(values))._replace(value=sum(surplus.values(), 0.0))


def _tables(results: LiveResults) -> list[Table]:
    heads = [
        Column(words) for words in ("Tasks", "Solved", "Failed", "No award", "Errored", "Pending", "Attempts")
    ]
    heads += [Column(words, "$,.2f") for words in ("Surplus", "Principal's profit", "Agents' profit")]
    line: list[Cell] = [*results.tasks.values(), results.attempts, results.surplus]
    line += [results.principal_profit, results.agent_profit]
    costs = cost_column("Token cost", (one.cost for one in results.agents.values()))
    columns = _AGENT_COLUMNS | {"cost": costs}
    if results.settings["reputation"]:
        columns["reputation"] = Column("Reputation", ".2f")
    rows = [[name, *(getattr(one, key) for key in columns)] for name, one in results.agents.items()]
    note = "The two profits add up to the surplus."
    return [
        Table(f"Live market, bounty ${results.bounty:g}", heads, [line], note, key="live"),
        Table("Agents' accounts", [Column("Agent"), *columns.values()], rows, key="accounts"),
    ]


def _notes(results: LiveResults) -> list[str]:
    notes = []
    if errored := results.tasks["errored"]:
        notes.append(f"Tasks set aside because an attempt errored: {errored}. Those contracts are void.")
    for name, one in results.agents.items():
        if one.reputation is not None and one.reputation < live.LEAST_REPUTATION:
            notes.append(f"{name} passed so much less than it promised that it can win no more awards.")
    if results.cost is None:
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
    board = board_of(own, value, rows)
    notes = [*notes_of(rows), *selection_notes(arms), *board_notes(own, board)]
    frame = board.frame
    if not frame.tasks or np.isnan(board.scores()).all():
        return Summary(notes=notes)
    repeated = len(board.lot_task) > len(frame.tasks)
    bids: dict[str, list[Bid]] = {}
    verdicts = {}
    for i in range(len(frame.y)):
        lot = frame.tasks[frame.task[i]] + (f"#{frame.repeat[i]}" if repeated else "")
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
    if repeated:
        notes.append("The live market's own tables count each repeat as a task.")
    data = {**summary.data, "rules": {name: rule.to_data() for name, rule in figures.items()}}
    return replace(summary, tables=[*summary.tables, table], data=data, notes=[*notes, *summary.notes])
