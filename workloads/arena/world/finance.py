"""Running costs, loans, supplier credit, receivables, and the fate of a shop that cannot pay."""

from markethall.workloads.arena.world import reputation, rules, stock
from markethall.workloads.arena.world.ledger import Account, Cause, Refs
from markethall.workloads.arena.world.records import Debt, Receivable
from markethall.workloads.arena.world.refusal import Refusal, money
from markethall.workloads.arena.world.shop import ShopState


def loan_interest(balance: int, *, overdue: bool) -> int:
    """One day's interest. It joins the balance, and so compounds."""
    return round(balance * rules.LOAN_RATE * (rules.OVERDUE_LOAN_FACTOR if overdue else 1))


def late_interest(invoice: int, unpaid: int, charged: int) -> int:
    """One more overdue day's simple interest on an invoice, given what has been charged so far."""
    return min(
        round(min(invoice, unpaid) * rules.LATE_PAYABLE_RATE),
        round(invoice * rules.LATE_PAYABLE_CAP) - charged,
    )


def factoring_rate(days_left: int, grade: str) -> float:
    lowest, highest = rules.FACTORING_RANGE
    return min(
        highest, lowest + rules.FACTORING_PER_DAY * max(0, days_left - 1) + rules.FACTORING_BY_GRADE[grade]
    )


def loan_room(shop: ShopState) -> int:
    limit = 0 if shop.credit_withdrawn else int(shop.ledger.net_worth_cents * rules.LOAN_LIMIT)
    return max(0, limit + shop.ledger.balances[Account.LOANS])


def trade_credit_left(shop: ShopState) -> int:
    return (
        0
        if shop.credit_withdrawn
        else max(0, rules.TRADE_CREDIT_CENTS + shop.ledger.balances[Account.PAYABLES])
    )


def overdue(day: int, shop: ShopState) -> list[Debt]:
    return [debt for debt in shop.debts.values() if day > debt.due]


def require_no_arrears(day: int, shop: ShopState, consequence: str) -> None:
    if late := overdue(day, shop):
        tool = "pay_supplier" if late[0].supplier else "repay_loan"
        raise Refusal(f"{consequence} while {late[0].id} is overdue. Clear it with {tool}.")


def borrow(day: int, shop: ShopState, amount: int, cause: Cause) -> Debt:
    require_no_arrears(day, shop, "The bank will not lend")
    if amount > loan_room(shop):
        raise Refusal(
            "Your credit was withdrawn when a debt went to collection."
            if shop.credit_withdrawn
            else f"You can borrow {money(loan_room(shop))} more ({rules.LOAN_LIMIT:.0%} of net worth in all)."
        )
    shop.loans_taken += 1
    number, fee = f"L{shop.loans_taken}", max(1, round(amount * rules.LOAN_FEE))
    loan = shop.debts[number] = Debt(number, amount, amount, day + rules.LOAN_DAYS, cause, Refs(loan=number))
    postings = (Account.CASH, amount - fee), (Account.FINANCING, fee), (Account.LOANS, -amount)
    shop.ledger.post(day, "loan", cause, postings, loan.refs)
    return loan


def _account(debt: Debt) -> Account:
    return Account.PAYABLES if debt.supplier else Account.LOANS


def repay(day: int, shop: ShopState, debt: Debt, amount: int, cause: Cause) -> None:
    shop.pay(day, "repayment", cause, _account(debt), amount, debt.refs)
    debt.balance -= amount
    if not debt.balance:
        del shop.debts[debt.id]


def factor(day: int, shop: ShopState, receivable: Receivable, cause: Cause) -> int:
    """Sell a receivable, and its risk with it. Returns the cash raised."""
    order = shop.receivables.pop(receivable.id).order
    fee = round(order.value * factoring_rate(receivable.due - day, receivable.grade))
    postings = (
        (Account.CASH, order.value - fee),
        (Account.FINANCING, fee),
        (Account.RECEIVABLES, -order.value),
    )
    shop.ledger.post(day, "factoring", cause, postings, order.refs)
    return order.value - fee


def bad_debt(receivable: Receivable) -> int:
    return round(receivable.order.value * rules.DEFAULT_LOSS) if receivable.defaults else 0


def collect_receivables(day: int, shop: ShopState) -> None:
    collect(day, shop, [receivable for receivable in shop.receivables.values() if receivable.due <= day])


def collect(day: int, shop: ShopState, receivables: list[Receivable]) -> None:
    """Take what these buyers pay, and write off the rest."""
    for receivable in receivables:
        order, lost = shop.receivables.pop(receivable.id).order, bad_debt(receivable)
        postings = (
            (Account.CASH, order.value - lost),
            (Account.WRITE_OFFS, lost),
            (Account.RECEIVABLES, -order.value),
        )
        shop.ledger.post(day, "buyer_default" if lost else "buyer_payment", order.cause, postings, order.refs)


def charge_running_costs(day: int, shop: ShopState) -> None:
    shop.pay(day, "overhead", "overhead", Account.OVERHEAD, rules.OVERHEAD_CENTS)
    shop.pay(
        day, "storage", "storage", Account.STORAGE, round(stock.value_on_hand(shop) * rules.STORAGE_RATE)
    )


def service_debts(day: int, shop: ShopState) -> None:
    for debt in list(shop.debts.values()):
        if not debt.supplier:
            _add(day, shop, debt, "interest", loan_interest(debt.balance, overdue=day > debt.due))
        elif day > debt.due:
            interest = late_interest(debt.principal, debt.balance, debt.interest)
            debt.interest += interest
            _add(day, shop, debt, "interest", interest)
            shop.relation(debt.supplier).spend = 0
        if day >= debt.due + rules.COLLECTION_AFTER_DAYS and not debt.in_collection:
            _send_to_collection(day, shop, debt)
        if debt.in_collection or (shop.autopay and day >= debt.due):
            repay(day, shop, debt, min(debt.balance, max(0, shop.cash)), debt.cause)


def _add(day: int, shop: ShopState, debt: Debt, kind: str, cents: int) -> None:
    debt.balance += cents
    shop.ledger.post(day, kind, debt.cause, ((Account.FINANCING, cents), (_account(debt), -cents)), debt.refs)


def _send_to_collection(day: int, shop: ShopState, debt: Debt) -> None:
    debt.in_collection = shop.credit_withdrawn = True
    _add(day, shop, debt, "collection_fee", round(debt.balance * rules.COLLECTION_FEE))
    reputation.strike(shop, "collection")
    if debt.supplier:
        shop.relation(debt.supplier).cut_off = True


def enforce_solvency(day: int, shop: ShopState) -> None:
    """An overdraft bears the overdue rate. Past its limit stock is sold; a net worth below zero ends all."""
    interest = loan_interest(max(0, -shop.cash), overdue=True)
    shop.pay(day, "overdraft_interest", "overdraft", Account.FINANCING, interest)
    shop.bankrupt = shop.ledger.net_worth_cents < 0
    if shop.bankrupt or shop.cash < -rules.OVERDRAFT_LIMIT_CENTS:
        for lot in sorted((lot for lots in shop.lots.values() for lot in lots), key=lambda lot: lot.day):
            if shop.bankrupt or shop.cash < 0:
                stock.liquidate(day, shop, [lot], lot.remaining, "forced_sale")
