"""The planner's day, step by step. Each step is taken only if its mechanism is in the planner's role."""

import contextlib

from markethall.workloads.arena.strategies.planner import deals, treasury, troubles
from markethall.workloads.arena.strategies.planner.ads import Advertiser
from markethall.workloads.arena.strategies.planner.buying import Buyer
from markethall.workloads.arena.strategies.planner.desk import Desk, OutOfCalls
from markethall.workloads.arena.strategies.planner.params import PlannerParams
from markethall.workloads.arena.strategies.planner.picture import Picture
from markethall.workloads.arena.strategies.planner.selling import (
    Appraisal,
    Pricer,
    buy_permits,
    liquidate_surplus,
)
from markethall.workloads.arena.strategies.protocol import EVERYTHING, Role, Shop, Strategy

_SHORTEST_LEAD_DAYS = 2
_DAYS_TO_REINVEST = 6


class Planner(Strategy[PlannerParams]):
    """Forecasts demand, prices in closed form, and buys small lots daily at one hurdle rate for cash."""

    parameters = PlannerParams

    def __init__(self, params: PlannerParams, role: Role = EVERYTHING, repeat: int = 0) -> None:
        super().__init__(params, role, repeat)
        self._desk = Desk(params.calls_per_day)
        self._picture: Picture | None = None
        self._pricer: Pricer | None = None
        self._recount = False
        """Whether today's answers to suppliers have changed what is on its way."""

    def play_day(self, shop: Shop) -> None:
        self._desk.open_day(shop)
        with contextlib.suppress(OutOfCalls):
            state = self._desk.call("get_state")
            if state["phase"] == "bankrupt":
                return
            if self._picture is None:
                self._picture = Picture(self._desk, self.params, self.role, state["day"])
                self._buyer, self._advertiser = Buyer(self._picture), Advertiser(self._picture)
            self._picture.open_day(self._desk, state)
            self._tidy_up(self._desk, self._picture)
            self._buy(self._desk, self._picture)
            self._sell(self._desk, self._picture)

    def _tidy_up(self, desk: Desk, picture: Picture) -> None:
        role, waiting, stock = self.role, picture.state["waiting"], picture.stock
        if "pricing" in role and self._pricer is None:
            self._pricer = Pricer(desk, picture)
        messages = desk.call("get_supplier_messages")["rows"] if "supplier_messages" in waiting else []
        picture.suppliers.learn(stock.lots, stock.in_transit, messages)
        if "finance" in role:
            treasury.raise_cash(desk, picture)
        if "incident_response" in role and "returns" in waiting:
            troubles.answer_returns(desk, picture)
        if "service" in role:
            deals.drop_hopeless_contracts(desk, picture)
        self._recount = "incident_response" in role and troubles.answer_suppliers(desk, picture, messages)

    def _buy(self, desk: Desk, picture: Picture) -> None:
        if picture.day and picture.days_left <= _SHORTEST_LEAD_DAYS:
            return
        picture.suppliers.refresh(desk, picture.day)
        signed = "service" in self.role and deals.answer_rfqs(desk, picture)
        if signed or self._recount:
            picture.count_stock(desk)
        if "sourcing" in self.role:
            self._buyer.restock(desk, deals.orders_for_contracts(picture))
            picture.count_stock(desk)

    def _sell(self, desk: Desk, picture: Picture) -> None:
        appraisal = Appraisal(picture)
        if self._pricer:
            self._pricer.reprice(desk, appraisal)
        if "compliance" in self.role:
            buy_permits(desk, picture, appraisal)
        if "advertising" in self.role:
            self._advertiser.set_budgets(desk, appraisal)
        if "service" in self.role and "inquiries" in picture.state["waiting"]:
            deals.answer_inquiries(desk, picture, appraisal)
        if "sourcing" in self.role and picture.day and picture.days_left > _DAYS_TO_REINVEST:
            liquidate_surplus(desk, picture, appraisal)
