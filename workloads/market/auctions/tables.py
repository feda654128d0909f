"""Allocation rules, as tables."""

import math
from collections.abc import Iterable, Mapping

from markethall.results.summary import Cell, Column, Estimate, Table
from markethall.workloads.market.auctions.holdout import FOLDS
from markethall.workloads.market.auctions.records import Allocation, RuleFigures, best_first, main_rules
from markethall.workloads.market.auctions.rules import FULL_INFORMATION

_DOLLARS = "$,.2f"
_SIMPLER_RULES = ("router", "selective_cascade", "cascade")
_PAYMENTS_NOTE = (
    "A panel holds no asks, so under first_price each agent asks its stated break-even, c / p. Under "
    "second_score a winner that fails pays the runner-up's score, so overconfident winners can be paid a "
    "negative sum."
)


def allocation_tables(found: Allocation, *, everything: bool) -> list[Table]:
    history = (
        "other repositories" if found.hold_out == "repository" else f"the other {FOLDS - 1} of {FOLDS} folds"
    )
    note = (
        "Surplus is value times solved, less the cost of every attempt. Corrected markets, the router and "
        f"cascades learn from {history}. {_check_in_words(found)}"
    )
    title = f"Allocation of {found.tasks} tasks worth ${found.value:g} each"
    rules = found.rules if everything else main_rules(found.rules)
    tables = [
        rules_table(title, rules, note, "allocation"),
        _policy(found),
        _ceilings(found),
        _payments(found.rules),
    ]
    return [table for table in tables if table.rows]


def _check_in_words(found: Allocation) -> str:
    if not found.check_cost and not found.false_pass:
        return "A cascade's check is free and certain."
    return f"A cascade's check costs ${found.check_cost:g}, and passes {found.false_pass:.0%} of bad work."


def _policy(found: Allocation) -> Table:
    steps = found.policy or []
    columns = [
        *map(Column, ("Try", "Agent")),
        Column("Tasks that get this far", ".1%"),
        Column("Solves of those", ".0%"),
        cost_column("Cost of the try", (step.cost for step in steps)),
    ]
    rows: list[list[Cell]] = [
        [i, step.agent, step.reached, step.pass_rate, step.cost] for i, step in enumerate(steps, 1)
    ]
    note = (
        f"Go down the list until a try passes the check. Stop after try {len(steps)}: another is not worth "
        "its cost. This order is fitted on all tasks, which flatters these shares; fitted_cascade above is "
        "held out."
    )
    return Table("The fitted cascade, to deploy", columns, rows, note + _if_beaten(found.rules), key="policy")


def _if_beaten(rules: Mapping[str, RuleFigures]) -> str:
    """Return a warning if a simpler rule, held out as well, earned a cent more than the fitted cascade."""
    surplus = {name: rule.surplus.value for name, rule in rules.items() if rule.surplus.value is not None}
    simpler = [name for name in _SIMPLER_RULES if name in surplus]
    if not simpler or "fitted_cascade" not in surplus:
        return ""
    best = max(simpler, key=surplus.__getitem__)
    lead = surplus[best] - surplus["fitted_cascade"]
    if lead < 0.01:
        return ""
    return f" On this panel the simpler {best} earned ${lead:,.2f} more, so consider that rule instead."


def cost_column(title: str, costs: Iterable[float | None]) -> Column:
    """In cents, unless the tasks are so cheap that the dearest line would then lose its first two digits."""
    dearest = max(filter(None, costs), default=0)
    places = min(6, 1 - math.floor(math.log10(dearest))) if 0 < dearest < 1 else 2
    return Column(title, f"$,.{places}f")


def rules_table(title: str, rules: dict[str, RuleFigures], note: str, key: str = "") -> Table:
    """List the rules, best first. A column that no rule has a figure for is left out."""
    ordered = best_first(rules)
    listed, money = list(ordered.values()), Column("", _DOLLARS)
    columns: dict[Column, list[Cell]] = {
        Column("Rule"): list(ordered),
        Column("Solved", ",.1f"): [rule.solved.value for rule in listed],
        cost_column("Cost", (rule.cost.value for rule in listed)): [rule.cost.value for rule in listed],
        Column("Surplus", _DOLLARS): [rule.surplus for rule in listed],
    }
    if any(rule.surplus_bounds for rule in listed):
        columns[Column("Bounds")] = [
            " to ".join(map(money.text, rule.surplus_bounds or ())) for rule in listed
        ]
    if any(rule.over_market.value is not None for rule in listed):
        columns[Column("Over market", _DOLLARS)] = [_plain(rule.over_market) for rule in listed]
    if any(rule.gap_closed.value is not None for rule in listed):
        columns[Column("Gap closed", ".0%")] = [_plain(rule.gap_closed) for rule in listed]
        note += " Gap closed runs from the market (0%) to full information (100%)."
    for i, words in enumerate(("Wrong agent", "Hopeless", "Left solvable", "Excess cost")):
        columns[Column(words, _DOLLARS)] = [list(rule.gap_split.values())[i] for rule in listed]
    rows = [list(line) for line in zip(*columns.values(), strict=True)]
    note += " The last four columns split the gap to full information."
    return Table(title, list(columns), rows, note, key)


def _plain(figure: Estimate) -> Cell:
    """Leave out an interval that has no width, such as that of the market over itself."""
    return figure.value if figure.low == figure.high else figure


def _ceilings(found: Allocation) -> Table:
    columns = [Column("Ceiling"), Column("Surplus", _DOLLARS)]
    if found.ceilings is None:
        return Table("", columns, [])
    rows: list[list[Cell]] = [
        ["full information, which knows each attempt's luck", found.rules[FULL_INFORMATION].surplus.value],
        ["the best cascade, with a free and certain check", found.ceilings.cascade],
        ["the best single try", found.ceilings.one_try],
    ]
    return Table("What a rule could reach", columns, rows, found.ceilings.assumption, key="ceilings")


def _payments(rules: Mapping[str, RuleFigures]) -> Table:
    titles = ("Paid to agents", "Agents' profit", "Principal's profit")
    rows: list[list[Cell]] = [
        [name, rule.payments, rule.agent_profit, rule.principal_profit]
        for name, rule in rules.items()
        if rule.payments is not None
    ]
    heads = [Column("Rule"), *(Column(title, _DOLLARS) for title in titles)]
    return Table("Who keeps the surplus", heads, rows, _PAYMENTS_NOTE, key="surplus_shares")
