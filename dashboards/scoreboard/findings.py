"""The scoreboard in plain sentences. None claims a difference that the ranks and intervals do not support."""

from collections.abc import Sequence
from itertools import groupby

from markethall.dashboards.drawing.pages import usd
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.drawing.words import counted, listing
from markethall.dashboards.scoreboard.board import Scoreboard
from markethall.dashboards.scoreboard.variations import Effect, Variation
from markethall.results.summary import Column, Measure

_WORTH_TELLING = 0.8
"""A rival is called cheaper if it costs no more than this share of what the leader costs."""
_ANSWERS = {"better": "Yes", "worse": "No, it is worse", "unclear": "Not clearly"}


def findings(board: Scoreboard) -> list[str]:
    """Who leads by each measure, and at what price."""
    return [sentence for measure in board.measures if (sentence := _leader(measure, board.roster))]


def _leader(measure: Measure, roster: Roster) -> str:
    """Scripted agents are yardsticks, so the sentence is about the models wherever there are any."""
    entered = [name for name in measure.values if name in (measure.ranks or measure.values)]
    field = [name for name in entered if name not in roster.scripted] or entered
    if not field:
        return ""
    leader, *rivals = field
    figure = measure.column.text(measure.values[leader].value)
    title = measure.column.title
    if not rivals:
        return f"{title}: {roster.label(leader)} scored {figure}."
    among = " among the models" if len(field) < len(entered) else ""
    if tied := [name for name in rivals if measure.values[name].value == measure.values[leader].value]:
        return f"{title}: {listing(roster.labels([leader, *tied]))} tied for best{among}, with {figure}."
    sentence = f"{title}: {roster.label(leader)} did best{among}, with {figure}."
    if not measure.ranks:
        return f"{sentence} Its lead is not tested."
    own = measure.ranks[leader]
    if all(own.worst < measure.ranks[name].best for name in rivals):
        return f"{sentence} Its lead is too large to be chance."
    level = [name for name in rivals if measure.ranks[name].best <= own.best]
    if not level:
        return sentence
    sentence += f" Its lead over {listing(roster.labels(level))} may be chance."
    return sentence + _cheaper(measure, leader, level, roster)


def _cheaper(measure: Measure, leader: str, level: Sequence[str], roster: Roster) -> str:
    costs = {name: measure.cost_usd[name] for name in level if name in measure.cost_usd}
    if not costs or not measure.cost_usd.get(leader) or leader in roster.scripted:
        return ""
    cheapest = min(costs, key=costs.__getitem__)
    if costs[cheapest] > _WORTH_TELLING * measure.cost_usd[leader]:
        return ""
    figure = measure.column.text(measure.values[cheapest].value)
    return (
        f" {cheapest} reached {figure} for {usd(costs[cheapest])} per {measure.trial}, "
        f"where the leader costs {usd(measure.cost_usd[leader])}."
    )


def questions(board: Scoreboard) -> dict[str, list[Variation]]:
    """Each question that the varied settings raise, with its answer by each measure."""
    return {question: list(own) for question, own in groupby(board.variations, lambda one: one.question)}


def answer(variation: Variation) -> str:
    """Answer a question by one measure: "Net worth: Yes. +$9,000 (95% interval ...) over 20 seeds"."""
    effect, measure = variation.overall, variation.measure
    if not effect.units:
        return f"{measure.column.title}: Not known yet, since the agents share no {measure.unit}."
    verdict = f"Not known ({effect.withheld})" if effect.withheld else _ANSWERS[effect.verdict]
    sentence = f"{measure.column.title}: {verdict}. {change_text(effect, measure.column)}"
    sentence += f" over {counted(effect.units, measure.unit)}"
    if effect.cost_ratio is not None:
        sentence += f", at {effect.cost_ratio:,.{1 if effect.cost_ratio > 1.5 else 2}f} times the cost"
    return f"{sentence}.{_exceptions(variation)}"


def _exceptions(variation: Variation) -> str:
    """A mean can hide that a setting helps one model and harms another."""
    clauses = []
    for verdict in ("better", "worse"):
        count = sum(effect.verdict == verdict for effect in variation.by_pair.values())
        if count and verdict != variation.overall.verdict:
            clauses.append(f"clearly {verdict} in {count}")
    return (
        f" Yet it is {' and '.join(clauses)} of {counted(len(variation.by_pair), 'pair')}." if clauses else ""
    )


def change_text(effect: Effect, column: Column) -> str:
    """Write a difference with its sign and its interval. A difference of shares is in points."""

    def signed(amount: float | None) -> str:
        text = column.text(amount).removesuffix("%")
        return f"+{text}" if amount is not None and amount > 0 and text.strip("$0.,") else text

    value, low, high = effect.estimate
    points = " points" if column.style.endswith("%") else ""
    interval = "" if low is None or high is None else f" (95% interval {signed(low)} to {signed(high)})"
    return f"{signed(value)}{points}{interval}"
