"""The capital plan: what may be spent today, and when to borrow or sell receivables."""

from markethall.workloads.arena.strategies.parts.view import MarketView
from markethall.workloads.arena.strategies.protocol import Shop

_DEBT_NOTICE_DAYS = 1
"""Cash is kept back for debts that fall due this soon."""
_TURN_DAYS = 7
"""With fewer days left, more cash cannot be turned into stock and sold."""
_SMALLEST_LOAN = 3_000.0


def collect(shop: Shop, view: MarketView) -> None:
    """Claim rebates, sell receivables if that is the doctrine, and clear arrears, which stop all buying."""
    waiting = view.state["waiting"]
    if "rebates" in waiting:
        shop.call("claim_rebates")
    if not view.doctrine.finance.repays:
        shop.call("set_autopay", enabled=False)
        return
    if view.doctrine.finance.factors and view.diary.days_left > _TURN_DAYS:
        for row in shop.call("get_receivables")["rows"]:
            if row["factoring_rate"] < view.doctrine.sourcing.day_value * (row["due"] - view.day):
                shop.call("factor_ar", order_id=row["order_id"])
    if "overdue_debts" in waiting:
        for lister, payer, key in (
            ("get_loans", "repay_loan", "loan_id"),
            ("get_payables", "pay_supplier", "purchase_id"),
        ):
            for row in shop.call(lister)["rows"]:
                if row["overdue"]:
                    shop.call(payer, **{key: row[key]})


def budget(shop: Shop, view: MarketView) -> float:
    state = shop.call("get_state")
    debts = [row for kind in ("loans", "payables") if state[kind] for row in shop.call(f"get_{kind}")["rows"]]
    last_day = min(view.day + _DEBT_NOTICE_DAYS, view.state["days"])
    due: float = sum(row["balance"] for row in debts if row["due"] <= last_day)
    cash: float = state["cash"]
    return cash - due - view.doctrine.finance.reserve


def borrow(shop: Shop, view: MarketView, marginal_return: float) -> bool:
    """True if a loan was taken."""
    threshold = view.doctrine.finance.borrow_above
    if marginal_return < threshold or view.diary.days_left < _TURN_DAYS:
        return False
    room = shop.call("get_loans")["can_borrow"]
    return bool(room >= _SMALLEST_LOAN) and "error" not in shop.call("borrow", amount=room)
