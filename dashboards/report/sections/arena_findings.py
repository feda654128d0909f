"""The leaderboard in sentences. None claims a difference that the intervals do not support."""

from markethall.dashboards.drawing.charts import DOLLARS, PERCENT, estimate_of
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report.document import Data, counted, in_words, listing


def arena_findings(data: Data, agents: Data, roster: Roster) -> list[str]:
    """`agents` are those with a score, best first."""
    sentences = [_leader(data, agents, roster), _yardsticks(data, agents, roster), _repeatable(data, roster)]
    if unscored := [name for name in data["agents"] if name not in agents]:
        sentences.append(f"No episode of {listing(roster.labels(unscored))} has a score.")
    return [sentence for sentence in sentences if sentence]


def _leader(data: Data, agents: Data, roster: Roster) -> str:
    name, row = next(iter(agents.items()))
    worth = in_words(estimate_of(row, "net_worth"), DOLLARS)
    start = f"from {DOLLARS.text(data['capital'])} in {counted(data['days'], 'day')}"
    if len(agents) == 1:
        return f"{roster.label(name)} reached a mean net worth of {worth}, {start}."
    sentence = f"{roster.label(name)} has the highest mean net worth: {worth}, {start}."
    if row["rank"] > 1:
        return f"{sentence} Agents have played different seeds, and on those that they share it is behind."
    if row["tied_with"]:
        return f"{sentence} The data cannot separate it from {listing(roster.labels(row['tied_with']))}."
    return f"{sentence} On the same seeds, it is clearly ahead of every other agent."


def _yardsticks(data: Data, agents: Data, roster: Roster) -> str:
    above = sum(round(row["net_worth"], 2) > data["idle"] for row in agents.values())
    sentence = (
        f"On average, {above} of {counted(len(agents), 'agent')} ended above the "
        f"{DOLLARS.text(data['idle'])} of a shop that does nothing."
    )
    models = [name for name, row in agents.items() if not row["scripted"] and row["expert_share"] is not None]
    if models:
        share = in_words(estimate_of(agents[models[0]], "expert_share"), PERCENT)
        return (
            f"{sentence} The best that is not scripted, {models[0]}, made {share} of the scripted expert's "
            "profit."
        )
    if data["expert"] is not None:
        return f"{sentence} The scripted expert ends at {DOLLARS.text(data['expert'])}."
    return sentence


def _repeatable(data: Data, roster: Roster) -> str:
    found = data["reliability"]
    if len(data["seeds"]) == 1:
        return "All episodes share one seed, so these results say nothing of other worlds."
    if found["icc_1_k"] is None:
        return ""
    among = counted(
        len(found["agents"]), "scripted agent" if roster.scripted.issuperset(found["agents"]) else "agent"
    )
    return (
        f"Among {among}, the reliability of a mean over {found['k']} episodes is {found['icc_1_k']:.2f}, and "
        f"of one episode {found['icc_1_1']:.2f} (intraclass correlation, where 1 is perfectly repeatable)."
    )
