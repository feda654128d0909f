"""The books, debts, receivables and rebates."""

from markethall.workloads.arena.tools.definition import (
    PAGE,
    Count,
    Id,
    PriceArgument,
    ToolContext,
    ToolOutput,
    Units,
    acts,
    by_id,
    cents,
    page,
    reads,
)
from markethall.workloads.arena.world import finance, sales
from markethall.workloads.arena.world.ledger import SCORE_PERCENT, Account, LedgerEntry
from markethall.workloads.arena.world.records import Debt


@reads("finance")
def get_finances(context: ToolContext) -> ToolOutput:
    """Profit and loss so far by account, escrow due by day, and rebates to claim."""
    shop = context.shop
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
def get_ledger(
    context: ToolContext, kind: Id | None = None, limit: Units = PAGE, offset: Count = 0
) -> ToolOutput:
    """Book entries, newest first, with their effect on cash and net worth. Kinds: sale, purchase, fine..."""

    def row(entry: LedgerEntry) -> ToolOutput:
        return {
            "day": entry.day,
            "kind": entry.kind,
            "about": [ref for ref in entry.refs if ref],
            "cash": sum(amount for account, amount in entry.postings if account == Account.CASH) / 100,
            "net_worth": round(entry.worth / 100) / 100,
        }

    return page(
        [entry for entry in reversed(context.shop.ledger.entries) if kind in (None, entry.kind)],
        row,
        limit,
        offset,
    )


def _debts(context: ToolContext, *, invoices: bool) -> dict[str, Debt]:
    return {debt.id: debt for debt in context.shop.debts.values() if bool(debt.supplier) == invoices}


def _debt_row(context: ToolContext, debt: Debt) -> ToolOutput:
    who = {"purchase_id": debt.id, "supplier_id": debt.supplier} if debt.supplier else {"loan_id": debt.id}
    return who | {"balance": debt.balance / 100, "due": debt.due, "overdue": context.world.day > debt.due}


def _repay(context: ToolContext, debt: Debt, amount: float | None) -> ToolOutput:
    world, shop, call = context
    paid = debt.balance if amount is None else min(debt.balance, cents(amount))
    shop.require_cash(paid, "This payment")
    finance.repay(world.day, shop, debt, paid, call)
    return {"paid": paid / 100, "balance": debt.balance / 100, "cash": shop.cash / 100}


@reads("finance")
def get_loans(context: ToolContext) -> ToolOutput:
    """Your loans, and how much more you can borrow."""
    rows = [_debt_row(context, loan) for loan in _debts(context, invoices=False).values()]
    return {
        "can_borrow": finance.loan_room(context.shop) / 100,
        "autopay": context.shop.autopay,
        "rows": rows,
    }


@acts("finance")
def borrow(context: ToolContext, amount: PriceArgument) -> ToolOutput:
    """Take a short loan, for a fee and daily interest. Any overdue debt stops all buying."""
    world, shop, call = context
    return _debt_row(context, finance.borrow(world.day, shop, cents(amount), call)) | {
        "cash": shop.cash / 100
    }


@acts("finance")
def repay_loan(context: ToolContext, loan_id: Id, amount: PriceArgument | None = None) -> ToolOutput:
    """Repay a loan, in full by default."""
    return _repay(context, by_id(_debts(context, invoices=False), loan_id, "loan", "get_loans"), amount)


@reads("finance")
def get_payables(context: ToolContext) -> ToolOutput:
    """Unpaid supplier invoices, and the supplier credit left."""
    rows = [_debt_row(context, invoice) for invoice in _debts(context, invoices=True).values()]
    return {
        "credit_left": finance.trade_credit_left(context.shop) / 100,
        "autopay": context.shop.autopay,
        "rows": rows,
    }


@acts("finance")
def pay_supplier(context: ToolContext, purchase_id: Id, amount: PriceArgument | None = None) -> ToolOutput:
    """Pay an invoice, in full by default."""
    return _repay(
        context, by_id(_debts(context, invoices=True), purchase_id, "unpaid invoice", "get_payables"), amount
    )


@acts("finance")
def set_autopay(context: ToolContext, enabled: bool) -> ToolOutput:
    """Whether loans and invoices are paid from cash on their due day. On at first."""
    context.shop.autopay = enabled
    return {"autopay": enabled}


@reads("finance")
def get_receivables(context: ToolContext) -> ToolOutput:
    """What contract buyers owe you, and today's fee for factoring each."""
    return {
        "rows": [
            {
                "order_id": owed.id,
                "amount": owed.order.value / 100,
                "due": owed.due,
                "credit_grade": owed.grade,
                "factoring_rate": round(finance.factoring_rate(owed.due - context.world.day, owed.grade), 4),
            }
            for owed in context.shop.receivables.values()
        ]
    }


@acts("finance")
def factor_ar(context: ToolContext, order_id: Id) -> ToolOutput:
    """Sell a receivable for cash now; the risk of default goes with it."""
    world, shop, call = context
    raised = finance.factor(
        world.day, shop, by_id(shop.receivables, order_id, "receivable", "get_receivables"), call
    )
    return {"raised": raised / 100, "cash": shop.cash / 100}


@acts("finance")
def claim_rebates(context: ToolContext) -> ToolOutput:
    """Collect the 9% rebate on the cost of CN-made goods exported, delivered and not refunded."""
    world, shop, call = context
    return {"claimed": sales.claim_rebates(world.day, shop, call) / 100, "cash": shop.cash / 100}
