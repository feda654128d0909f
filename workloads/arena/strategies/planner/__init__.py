"""The planner: the expert of rules 2. It plays on a model's terms, and works every decision out in money.

One number joins its decisions: the hurdle, which is the daily return that its cash can earn. The hurdle
sets how much is bought, and so how dear it is sold. It also says what a day is worth in freight, haggling,
expediting, credit and contracts. day.py gives the order of a day's work.
"""

from markethall.workloads.arena.strategies.planner.day import Planner

__all__ = ["Planner"]
