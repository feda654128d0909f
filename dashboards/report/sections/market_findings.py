"""MarketBench's results in sentences. None claims a difference that the intervals do not support."""

from collections.abc import Mapping

from markethall.dashboards.drawing.charts import CENTS, MILLS
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report.document import counted, in_words, listing
from markethall.dashboards.report.sections.forecasts import METRICS
from markethall.results.ranking import has_enough_results
from markethall.results.statistics import MIN_TASKS, too_few
from markethall.results.summary import Column
from markethall.workloads.market.auctions.records import Allocation, Settlement, best_first
from markethall.workloads.market.scoring.records import AgentScores, Comparison

Agents = Mapping[str, AgentScores]


def market_findings(data: Settlement, roster: Roster) -> list[str]:
    if data.shared is None:
        return ["No attempt has been scored yet."]
    sentences = [
        _confidence(data, roster),
        _best_forecaster(data, roster),
        _auction(data, roster),
        _allocation(data.allocation, roster),
        _cards(data.comparison),
    ]
    return [sentence for sentence in sentences if sentence]


def market_highlights(data: Settlement, roster: Roster) -> list[str]:
    """Those of the findings that the report's first page shows."""
    if data.shared is None:
        return market_findings(data, roster)
    sentences = [_confidence(data, roster), _cards(data.comparison)]
    if len(data.arms) > 1:
        sentences.append(
            f"The scoreboard shows the forecasts that were made with the card and style {data.arm}."
        )
    return [sentence for sentence in sentences if sentence]


def _known(agents: Agents, figure: str) -> dict[str, float]:
    values = {name: getattr(row, figure).value for name, row in agents.items()}
    return {name: value for name, value in values.items() if value is not None}


def _confidence(scores: Settlement, roster: Roster) -> str:
    pooled, agents = scores.pooled, scores.agents
    who = counted(len(agents), "scripted agent" if roster.scripted.issuperset(agents) else "agent")
    sentence = f"Over {counted(pooled.tasks, 'task')}, {who} passed {pooled.pass_rate.value:.0%} of the time"
    if pooled.mean_p.value is None:
        return f"{sentence}. There are no forecasts."
    sentence += f", and stated a mean chance of {pooled.mean_p.value:.0%}."
    if pooled.token_ratio.value is not None:
        sentence += f" The median stated cost was {pooled.token_ratio.value:.2f} times the actual cost."
    return sentence


def _comparable(data: Settlement, measure: str) -> Agents:
    """Return the agents that may be called best. Release 0.1.0 stored no ranks, only the shared tasks."""
    if measure in data.rankings:
        return {name: data.agents[name] for name in data.rankings[measure].ranks}
    return data.shared.agents if data.shared and data.shared.tasks else {}


def _best_forecaster(data: Settlement, roster: Roster) -> str:
    agents = _comparable(data, "brier")
    briers = _known(agents, "brier")
    if not briers:
        return ""
    best = min(briers, key=briers.__getitem__)
    brier = in_words(agents[best].brier, Column("", ".3f"))
    has = "the lowest Brier score," if len(briers) > 1 else "a Brier score of"
    sentence = f"{roster.label(best)} has {has} {brier}.{_doubt(data, best, 'brier')}"
    if skills := _known(agents, "brier_skill"):
        beat = f"Of {counted(len(skills), 'agent')}, {sum(skill > 0 for skill in skills.values())}"
        sentence += f" {beat} scored better than always stating the overall pass rate."
    return sentence


def _doubt(data: Settlement, best: str, measure: str) -> str:
    """Say how low the leader's place could be, so that first is not read as proven best."""
    if len(data.agents) == 1:
        return ""
    rank = data.rankings[measure].rank(best) if measure in data.rankings else None
    if rank is None:
        return " That lead is not tested."
    return f" The data allow it any place from {rank.best} to {rank.worst}." if rank.worst > rank.best else ""


def _auction(data: Settlement, roster: Roster) -> str:
    agents = _comparable(data, "cash_profit")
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
    ) + _doubt(data, best, "cash_profit")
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
    if comparison.tasks < MIN_TASKS and not clear:
        return f"Cards and styles cannot be told apart: {too_few('task', MIN_TASKS)}."
    pooled = [one for one in comparison.differences if one.agent is None]
    unjudged = list(dict.fromkeys(one.arm for one in pooled if not has_enough_results(one.coverage)))
    caveat = f" Too many forecasts are missing to judge {listing(unjudged, 5)}." if unjudged else ""
    if not clear:
        tasks = counted(comparison.tasks, "task")
        return f"No card or style differs clearly from {comparison.reference} on {tasks}.{caveat}"
    changes = "; ".join(
        f"{arm} is clearly {way} in {listing(names, 5)}" for (arm, way), names in clear.items()
    )
    return f"Compared with the card and style {comparison.reference}, {changes}.{caveat}"
