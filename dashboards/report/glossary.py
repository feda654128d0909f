"""What the charts' terms mean, since a report is read away from the docs."""

SKILLS = {
    "capital_deployment": "the most stock ever held or on its way, over the starting capital",
    "inventory_turnover": "the cost of goods sold, over the mean stock held",
    "capital_turns": "the cost of goods sold, over the starting capital",
    "order_margin": "revenue left after goods, freight, duty, inspection, commission and refunds",
    "sell_through": "units sold, of those bought",
    "buyer_conversion": "buyers' inquiries that became orders",
    "reply_accuracy": "replies to buyers that were true and complete",
    "rfq_win_rate": "requests for quotes won, of those answered",
    "compliance": "orders that broke no permit rule",
    "ad_return": "sales that ads added, per dollar spent on them",
    "failed_calls": "tool calls that the shop refused",
    "skus_sold": "different products sold",
}
STYLES = {
    "idle": "bought nothing",
    "underinvested": "put little of its capital into stock",
    "stranded": "left most of its stock unsold",
    "loss maker": "lost money, made no margin, or often broke permit rules",
    "fast turner": "sold goods that cost four times its capital or more, at a profit",
    "premium house": "sold at a high margin",
    "service specialist": "turned most inquiries into orders",
    "volume wholesaler": "sold nearly all its stock at a thin margin",
    "well-rounded": "none of the others",
}
ALLOCATION = {
    "full information": "the cheapest agent that succeeds, if the task is worth its cost",
    "market": "the agent with the best expected surplus by its own forecast, if positive",
    "corrected market": "the same, with stated chance (p) and cost corrected from other tasks; or one only",
    "router": "the agent with the best surplus on other tasks; no forecast is used",
    "cascade": "agents in order of past cost, until one succeeds",
    "selective cascade": "the same, passing over agents that lost money in that place on other tasks",
    "fitted cascade": "the order of agents, and the place to stop, that other tasks call for",
    "first price": "the lowest break-even ask, paid on success",
    "second score": "the market's choice, paid by the runner-up's score",
    "only": "one agent attempts every task",
    "parallel": "every agent attempts every task",
    "wrong agent": "the attempt failed where another agent would have succeeded",
    "hopeless attempt": "an attempt was paid for where no agent could succeed",
    "left solvable": "nobody attempted a task that was worth solving",
    "excess cost": "the task was solved, but not most cheaply",
}
BASELINES = {
    "base rate": "always the pooled pass rate of these same tasks",
    "leave one out": "the agent's pass rate on all other tasks",
    "held out rate": "the agent's pass rate in the other folds of tasks",
    "recalibrated": "the reference forecasts, corrected from the other folds",
}
