"""MarketBench's results in sentences. None claims a difference that the intervals do not support."""

from collections.abc import Mapping

from markethall.dashboards.drawing.charts import CENTS, MILLS
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report.document import counted, in_words, listing
from markethall.dashboards.report.sections.forecasts import METRICS
from markethall.results.summary import Column
from markethall.workloads.market.auctions.records import Allocation, Settlement, best_first
from markethall.workloads.market.scoring.records import AgentScores, Comparison, SharedScores

Agents = Mapping[str, AgentScores]


def market_findings(data: Settlement, roster: Roster) -> list[str]:
    if data.shared is None:
        return ["No attempt has been scored yet."]
    # With no task in common, agents cannot be ranked.
    agents = data.shared.agents if data.shared.tasks else {}
    sentences = [
        _confidence(data.shared, roster),
        _best_forecaster(agents, roster),
        _auction(agents, roster),
        _allocation(data.allocation, roster),
        _cards(data.comparison),
    ]
    return [sentence for sentence in sentences if sentence]


def market_highlights(data: Settlement, roster: Roster) -> list[str]:
    """Those of the findings that the report's first page shows."""
    if data.shared is None:
        return market_findings(data, roster)
    sentences = [_confidence(data.shared, roster), _cards(data.comparison)]
    if len(data.arms) > 1:
        sentences.append(
            f"The scoreboard shows the forecasts that were made with the card and style {data.arm}."
        )
    return [sentence for sentence in sentences if sentence]


def _known(agents: Agents, figure: str) -> dict[str, float]:
    values = {name: getattr(row, figure).value for name, row in agents.items()}
    return {name: value for name, value in values.items() if value is not None}


def _confidence(scores: SharedScores, roster: Roster) -> str:
    pooled, agents = scores.pooled, scores.agents
    who = counted(len(agents), "scripted agent" if roster.scripted.issuperset(agents) else "agent")
    sentence = f"Over {counted(pooled.tasks, 'task')}, {who} passed {pooled.pass_rate.value:.0%} of the time"
    if pooled.mean_p.value is None:
        return f"{sentence}. There are no forecasts."
    sentence += f", and stated a mean chance of {pooled.mean_p.value:.0%}."
    if pooled.token_ratio.value is not None:
        sentence += f" The median stated cost was {pooled.token_ratio.value:.2f} times the actual cost."
    return sentence


def _best_forecaster(agents: Agents, roster: Roster) -> str:
    briers = _known(agents, "brier")
    if not briers:
        return ""
    best = min(briers, key=briers.__getitem__)
    brier = in_words(agents[best].brier, Column("", ".3f"))
    has = "the lowest Brier score," if len(briers) > 1 else "a Brier score of"
    sentence = f"{roster.label(best)} has {has} {brier}.{_overlaps(agents, best, 'brier')}"
    if skills := _known(agents, "brier_skill"):
        beat = f"{sum(skill > 0 for skill in skills.values())} of {counted(len(skills), 'agent')}"
        sentence += f" {beat} scored better than always stating the overall pass rate."
    return sentence


def _overlaps(agents: Agents, best: str, figure: str) -> str:
    """Count the agents whose intervals overlap the best one's, so that first is not read as proven best."""
    bounds = {name: getattr(row, figure)[1:] for name, row in agents.items()}
    low, high = bounds.pop(best)
    if low is None or high is None:
        return ""
    close = sum(a is not None and b is not None and a <= high and low <= b for a, b in bounds.values())
    others = "that of 1 other agent" if close == 1 else f"those of {close} other agents"
    return f" Its interval overlaps {others}." if close else ""


def _auction(agents: Agents, roster: Roster) -> str:
    cash, realized = _known(agents, "cash_profit"), _known(agents, "realized_profit")
    if not cash:
        return ""
    if not any(agents[name].win_rate.value for name in cash):
        return "No forecast gave a bid low enough to win the auction under these terms."
    best, by_paper = max(cash, key=cash.__getitem__), max(cash, key=realized.__getitem__)
    row, has = agents[best], "the highest cash profit:" if len(cash) > 1 else "a cash profit of"
    sentence = (
        f"In the auction, {roster.label(best)} has {has} {in_words(row.cash_profit, MILLS)} a task, against "
        f"{MILLS.text(row.full_information_profit.value)} with full information."
    ) + _overlaps(agents, best, "cash_profit")
    if realized[by_paper] > realized[best]:
        sentence += (
            f" The paper's measure would put {roster.label(by_paper)} first, whose cash profit is "
            f"{MILLS.text(cash[by_paper])}."
        )
    return sentence


def _allocation(found: Allocation, roster: Roster) -> str:
    surplus = {name: CENTS.text(rule.surplus.value) for name, rule in best_first(found.rules).items()}
    if "market" not in surplus:
        return ""
    single = next(name for name in surplus if name.startswith("only:"))
    return (
        f"Giving each task to the best bid yields a surplus of {surplus['market']}, against "
        f"{surplus['full_information']} with full information, and {surplus[single]} "
        f"from the best single agent in hindsight, {roster.label(single.removeprefix('only:'))}."
    )


def _cards(comparison: Comparison | None) -> str:
    if not comparison or not comparison.differences:
        return ""
    clear: dict[tuple[str, str], list[str]] = {}
    for one in comparison.differences:
        if one.agent is None and one.verdict:
            metric = METRICS[one.metric].title.lower().replace("brier", "Brier")
            clear.setdefault((one.arm, one.verdict), []).append(metric)
    if not clear:
        tasks = counted(comparison.tasks, "task")
        return f"No card or style differs clearly from {comparison.reference} on {tasks}."
    changes = "; ".join(
        f"{arm} is clearly {way} in {listing(names, 5)}" for (arm, way), names in clear.items()
    )
    return f"Compared with the card and style {comparison.reference}, {changes}."
