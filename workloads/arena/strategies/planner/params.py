"""The planner's parameters. The defaults are round first guesses; data/planner.toml has searched ones."""

from pydantic import Field

from markethall.workloads.arena.strategies.protocol import Params, tunable


class PlannerParams(Params):
    """What the planner cannot work out from the tools."""

    calls_per_day: int = Field(default=80, ge=1, description="Its allowance. A sweep's may lower it.")
    cover_days: float = tunable(3.0, 1.0, 7.0, doc="Days of sales that an order is to cover.")
    sell_days: float = tunable(4.0, 1.0, 8.0, doc="Days that the stock in hand is priced to last.")
    min_return: float = tunable(0.1, 0.0, 0.5, doc="What the last unit bought must earn, beyond the hurdle.")
    sales_share: float = tunable(1.0, 0.4, 1.6, doc="The share of forecast sales that it expects to make.")
    quality_value: float = tunable(1.0, 0.0, 2.5, doc="What a point of quality is worth, in fair prices.")
    day_value: float = tunable(1.0, 0.2, 2.0, doc="What a day saved is worth, as a multiple of the hurdle.")
    ad_payback: float = tunable(1.5, 0.5, 6.0, log=True, doc="The margin that the last ad dollar must add.")
    permit_payback: float = tunable(
        1.5, 0.3, 8.0, log=True, doc="The margin that a permit must add, per dollar."
    )
    audit_from: float = tunable(300.0, 50.0, 2_000.0, log=True, doc="Dollars at risk that call for an audit.")
    survey_from: float = tunable(
        4_000.0, 500.0, 30_000.0, log=True, doc="Dollars spent on a product that call for a survey."
    )
