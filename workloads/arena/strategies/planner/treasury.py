"""Cash: rebates, loans and receivables, and what must be kept back for the evening."""

from markethall.workloads.arena.strategies.planner.desk import Desk
from markethall.workloads.arena.strategies.planner.picture import Picture

_OVERDRAFT_USED = 0.4
"""The share of the overdraft that the evening's costs may use. It is cheaper than keeping cash idle."""
_FOR_PERMITS = 1_500.0
_CONTRACT_COSTS = 0.2
"""A contract's duty, freight and commission, over its value. They are paid when it ships."""
_SMALLEST_LOAN = 3_000.0
_DAYS_TO_USE_A_LOAN = 5
_LOAN_ROUNDS = 2


def raise_cash(desk: Desk, picture: Picture) -> None:
    """Claim rebates and clear arrears. Then factor and borrow wherever cash earns more than that costs."""
    state, rules = picture.state, picture.almanac.rules
    if "rebates" in state["waiting"]:
        desk.call("claim_rebates")
    if state["receivables"]:
        worth_selling = [
            {"order_id": row["order_id"]}
            for row in desk.call("get_receivables")["rows"]
            if 1 - row["factoring_rate"] > paid_share(picture, row["credit_grade"], row["due"] - picture.day)
        ]
        desk.batch("factor_ar", worth_selling)
    if "overdue_debts" in state["waiting"]:
        for row in desk.call("get_payables")["rows"]:
            if row["overdue"]:
                desk.call("pay_supplier", purchase_id=row["purchase_id"])
    loan = rules["loan"]
    days = min(loan["days"], picture.days_left - _DAYS_TO_USE_A_LOAN)
    borrowing_pays = days > 0 and picture.growth(days) > 1 + loan["fee"] + days * loan["daily_rate"]
    # Repaying what is due makes room for a new loan, which can repay the rest.
    for _ in range(_LOAN_ROUNDS):
        loans = desk.call("get_loans")
        room, due = loans["can_borrow"], [row for row in loans["rows"] if row["due"] <= picture.day]
        for row in due:
            amount = min(row["balance"], desk.call("get_state")["cash"])
            if amount > 0:
                room += desk.call("repay_loan", loan_id=row["loan_id"], amount=amount).get("paid", 0)
        if borrowing_pays and room >= _SMALLEST_LOAN:
            desk.call("borrow", amount=desk.call("get_loans")["can_borrow"] if due else room)
        if not due:
            break


def paid_share(picture: Picture, grade: str, days: float) -> float:
    """Return what a dollar is worth today that a trade buyer of this grade owes in so many days."""
    rules = picture.almanac.rules
    expected = 1 - rules["contract_default_chance"][grade] * rules["contract_default_loss"]
    return float(expected / picture.growth(days))


def spendable(desk: Desk, picture: Picture) -> float:
    """Return the cash that can go into stock today."""
    state, rules = desk.call("get_state"), picture.almanac.rules
    evening = (
        picture.ad_spend + rules["overhead_per_day"] + rules["storage_rate_per_day"] * state["inventory"]
    )
    evening += _CONTRACT_COSTS * sum(row["quantity"] * row["unit_price"] for row in picture.stock.contracts)
    kept = max(_FOR_PERMITS, evening - _OVERDRAFT_USED * rules["overdraft_limit_before_forced_sale"])
    if "debts_due_today" in state["waiting"]:
        # Debts are paid from cash alone, after the evening's costs.
        debts = desk.call("get_payables")["rows"] + desk.call("get_loans")["rows"]
        kept = evening + _FOR_PERMITS + sum(row["balance"] for row in debts if row["due"] <= picture.day)
    return float(state["cash"] - kept)
