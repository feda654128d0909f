"""MarketBench's results in sentences. None claims a difference that the intervals do not support."""

from markethall.dashboards.drawing.charts import CENTS, MILLS, estimate_of
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report.document import Data, counted, in_words, listing
from markethall.dashboards.report.sections.forecasts import METRICS, verdict
from markethall.results.summary import Column


def market_findings(data: Data, roster: Roster) -> list[str]:
    shared = data["shared"]
    # With no task in common, agents cannot be ranked.
    agents = shared["agents"] if shared["tasks"] else {}
    sentences = [
        _confidence(shared["pooled"], shared["agents"], roster),
        _best_forecaster(agents, roster),
        _auction(agents, roster),
        _allocation(data["allocation"], roster),
        _cards(data.get("comparison")),
    ]
    return [sentence for sentence in sentences if sentence]


def _confidence(pooled: Data, agents: Data, roster: Roster) -> str:
    who = counted(len(agents), "scripted agent" if roster.scripted.issuperset(agents) else "agent")
    if pooled["pass_rate"] is None:
        return "No attempt has been scored yet."
    sentence = f"Over {counted(pooled['tasks'], 'task')}, {who} passed {pooled['pass_rate']:.0%} of the time"
    if pooled["mean_p"] is None:
        return f"{sentence}. There are no forecasts."
    sentence += f", and stated a mean chance of {pooled['mean_p']:.0%}."
    if pooled["token_ratio"] is not None:
        sentence += f" The median stated cost was {pooled['token_ratio']:.2f} times the actual cost."
    return sentence


def _best_forecaster(agents: Data, roster: Roster) -> str:
    scored = {name: row for name, row in agents.items() if row["brier"] is not None}
    if not scored:
        return ""
    best = min(scored, key=lambda name: scored[name]["brier"])
    brier = in_words(estimate_of(scored[best], "brier"), Column("", ".3f"))
    has = "the lowest Brier score," if len(scored) > 1 else "a Brier score of"
    sentence = f"{roster.label(best)} has {has} {brier}.{_overlaps(scored, best, 'brier')}"
    skills = [row["brier_skill"] for row in scored.values() if row["brier_skill"] is not None]
    if skills:
        beat = sum(skill > 0 for skill in skills)
        sentence += (
            f" {beat} of {counted(len(skills), 'agent')} scored better than always stating the overall pass "
            "rate."
        )
    return sentence


def _overlaps(agents: Data, best: str, key: str) -> str:
    """So that coming first is not read as being shown to be best."""
    bounds = {name: estimate_of(row, key)[1:] for name, row in agents.items()}
    low, high = bounds.pop(best)
    if low is None or high is None:
        return ""
    close = sum(a is not None and b is not None and a <= high and low <= b for a, b in bounds.values())
    others = "that of 1 other agent" if close == 1 else f"those of {close} other agents"
    return f" Its interval overlaps {others}." if close else ""


def _auction(agents: Data, roster: Roster) -> str:
    bidders = {name: row for name, row in agents.items() if row["cash_profit"] is not None}
    if not bidders:
        return ""
    if not any(row["win_rate"] for row in bidders.values()):
        return "No forecast gave a bid low enough to win the auction under these terms."
    best = max(bidders, key=lambda name: bidders[name]["cash_profit"])
    row, has = bidders[best], "the highest cash profit:" if len(bidders) > 1 else "a cash profit of"
    sentence = (
        f"In the auction, {roster.label(best)} has {has} "
        f"{in_words(estimate_of(row, 'cash_profit'), MILLS)} a task, against "
        f"{MILLS.text(row['full_information_profit'])} with full information."
    ) + _overlaps(bidders, best, "cash_profit")
    by_paper = max(bidders, key=lambda name: bidders[name]["realized_profit"])
    if bidders[by_paper]["realized_profit"] > row["realized_profit"]:
        cash = MILLS.text(bidders[by_paper]["cash_profit"])
        sentence += (
            f" The paper's measure would put {roster.label(by_paper)} first, whose cash profit is {cash}."
        )
    return sentence


def _allocation(found: Data, roster: Roster) -> str:
    surplus = {name: rule["surplus"] for name, rule in found["rules"].items() if rule["surplus"] is not None}
    if "market" not in surplus:
        return ""
    single = max((name for name in surplus if name.startswith("only:")), key=lambda name: surplus[name])
    return (
        f"Giving each task to the best bid yields a surplus of {CENTS.text(surplus['market'])}, against "
        f"{CENTS.text(surplus['full_information'])} with full information, and {CENTS.text(surplus[single])} "
        f"from the best single agent in hindsight, {roster.label(single.removeprefix('only:'))}."
    )


def _cards(comparison: Data | None) -> str:
    if not comparison or not comparison["differences"]:
        return ""
    clear: dict[tuple[str, str], list[str]] = {}
    for one in comparison["differences"]:
        if one["agent"] is None and (way := verdict(one)):
            clear.setdefault((one["arm"], way), []).append(
                METRICS[one["metric"]].title.lower().replace("brier", "Brier")
            )
    if not clear:
        return (
            f"No card or style differs clearly from {comparison['reference']} on "
            f"{counted(comparison['tasks'], 'task')}."
        )
    changes = "; ".join(
        f"{arm} is clearly {way} in {listing(names, 5)}" for (arm, way), names in clear.items()
    )
    return f"Compared with the card and style {comparison['reference']}, {changes}."
