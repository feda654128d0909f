"""The books, debts, receivables and rebates."""

from markethall.workloads.arena.tools.definition import (
    PAGE,
    Count,
    Desk,
    Id,
    Price,
    Result,
    Units,
    acts,
    by_id,
    cents,
    page,
    reads,
)
from markethall.workloads.arena.world import finance, sales
from markethall.workloads.arena.world.ledger import SCORE_PERCENT, Account, Entry
from markethall.workloads.arena.world.records import Debt


@reads("finance")
def get_finances(desk: Desk) -> Result:
    """Profit and loss so far by account, escrow due by day, and rebates to claim."""
    shop = desk.shop
    results = {
        account.value: -balance
        for account, balance in shop.ledger.balances.items()
        if balance and account not in SCORE_PERCENT and account != Account.CAPITAL
    }
    due = {
        str(day): sum(order.escrow for order in orders) / 100 for day, orders in sorted(shop.arriving.items())
    }
    return {
        "profit": sum(results.values()) / 100,
        "by_account": {account: amount / 100 for account, amount in results.items()},
        "escrow_due_by_day": due,
        "rebates_claimable": sum(order.rebate for order in sales.claimable(shop)) / 100,
    }


@reads("finance")
def get_ledger(desk: Desk, kind: Id | None = None, limit: Units = PAGE, offset: Count = 0) -> Result:
    """Book entries, newest first, with their effect on cash and net worth. Kinds: sale, purchase, fine..."""

    def row(entry: Entry) -> Result:
        return {
            "day": entry.day,
            "kind": entry.kind,
            "about": [ref for ref in entry.refs if ref],
            "cash": sum(amount for account, amount in entry.postings if account == Account.CASH) / 100,
            "net_worth": round(entry.worth / 100) / 100,
        }

    return page(
        [entry for entry in reversed(desk.shop.ledger.entries) if kind in (None, entry.kind)],
        row,
        limit,
        offset,
    )


def _debts(desk: Desk, *, invoices: bool) -> dict[str, Debt]:
    return {debt.id: debt for debt in desk.shop.debts.values() if bool(debt.supplier) == invoices}


def _debt_row(desk: Desk, debt: Debt) -> Result:
    who = {"purchase_id": debt.id, "supplier_id": debt.supplier} if debt.supplier else {"loan_id": debt.id}
    return who | {"balance": debt.balance / 100, "due": debt.due, "overdue": desk.world.day > debt.due}


def _repay(desk: Desk, debt: Debt, amount: float | None) -> Result:
    world, shop, call = desk
    paid = debt.balance if amount is None else min(debt.balance, cents(amount))
    shop.require_cash(paid, "This payment")
    finance.repay(world.day, shop, debt, paid, call)
    return {"paid": paid / 100, "balance": debt.balance / 100, "cash": shop.cash / 100}


@reads("finance")
def get_loans(desk: Desk) -> Result:
    """Your loans, and how much more you can borrow."""
    rows = [_debt_row(desk, loan) for loan in _debts(desk, invoices=False).values()]
    return {"can_borrow": finance.loan_room(desk.shop) / 100, "autopay": desk.shop.autopay, "rows": rows}


@acts("finance")
def borrow(desk: Desk, amount: Price) -> Result:
    """Take a short loan, for a fee and daily interest. Any overdue debt stops all buying."""
    world, shop, call = desk
    return _debt_row(desk, finance.borrow(world.day, shop, cents(amount), call)) | {"cash": shop.cash / 100}


@acts("finance")
def repay_loan(desk: Desk, loan_id: Id, amount: Price | None = None) -> Result:
    """Repay a loan, in full by default."""
    return _repay(desk, by_id(_debts(desk, invoices=False), loan_id, "loan", "get_loans"), amount)


@reads("finance")
def get_payables(desk: Desk) -> Result:
    """Unpaid supplier invoices, and the supplier credit left."""
    rows = [_debt_row(desk, invoice) for invoice in _debts(desk, invoices=True).values()]
    return {
        "credit_left": finance.trade_credit_left(desk.shop) / 100,
        "autopay": desk.shop.autopay,
        "rows": rows,
    }


@acts("finance")
def pay_supplier(desk: Desk, purchase_id: Id, amount: Price | None = None) -> Result:
    """Pay an invoice, in full by default."""
    return _repay(
        desk, by_id(_debts(desk, invoices=True), purchase_id, "unpaid invoice", "get_payables"), amount
    )


@acts("finance")
def set_autopay(desk: Desk, enabled: bool) -> Result:
    """Whether loans and invoices are paid from cash on their due day. On at first."""
    desk.shop.autopay = enabled
    return {"autopay": enabled}


@reads("finance")
def get_receivables(desk: Desk) -> Result:
    """What contract buyers owe you, and today's fee for factoring each."""
    return {
        "rows": [
            {
                "order_id": owed.id,
                "amount": owed.order.value / 100,
                "due": owed.due,
                "credit_grade": owed.grade,
                "factoring_rate": round(finance.factoring_rate(owed.due - desk.world.day, owed.grade), 4),
            }
            for owed in desk.shop.receivables.values()
        ]
    }


@acts("finance")
def factor_ar(desk: Desk, order_id: Id) -> Result:
    """Sell a receivable for cash now; the risk of default goes with it."""
    world, shop, call = desk
    raised = finance.factor(
        world.day, shop, by_id(shop.receivables, order_id, "receivable", "get_receivables"), call
    )
    return {"raised": raised / 100, "cash": shop.cash / 100}


@acts("finance")
def claim_rebates(desk: Desk) -> Result:
    """Collect the 9% rebate on the cost of CN-made goods exported, delivered and not refunded."""
    world, shop, call = desk
    return {"claimed": sales.claim_rebates(world.day, shop, call) / 100, "cash": shop.cash / 100}
