"""The leaderboard in sentences. None claims a difference that the intervals do not support."""

from markethall.dashboards.drawing.charts import DOLLARS, PERCENT
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report.document import counted, in_words, listing
from markethall.results.summary import Estimate
from markethall.workloads.arena.analysis.figures import Leaderboard


def arena_findings(board: Leaderboard, roster: Roster) -> list[str]:
    sentences = [_leader(board, roster), against_yardsticks(board, roster), _repeatable(board, roster)]
    if unscored := [name for name in board.agents if name not in board.scored]:
        sentences.append(f"No episode of {listing(roster.labels(unscored))} has a score.")
    return [sentence for sentence in sentences if sentence]


def _leader(board: Leaderboard, roster: Roster) -> str:
    agents = board.scored
    name, row = next(iter(agents.items()))
    worth = in_words(row.net_worth, DOLLARS)
    start = f"from {DOLLARS.text(board.capital)} in {counted(board.days, 'day')}"
    if len(agents) == 1:
        return f"{roster.label(name)} reached a mean net worth of {worth}, {start}."
    rank = board.rank(name)
    if rank is None:
        return "No agent has enough of its episodes scored to be ranked."
    if all((other.net_worth.value or 0) <= (row.net_worth.value or 0) for other in agents.values()):
        sentence = f"{roster.label(name)} has the highest mean net worth: {worth}, {start}."
    else:
        sentence = f"{roster.label(name)} leads once missing episodes are allowed for: {worth}, {start}."
    if rank.worst == 1:
        return f"{sentence} On the same seeds, it is clearly ahead of every other ranked agent."
    if row.tied_with:
        return f"{sentence} The data cannot separate it from {listing(roster.labels(row.tied_with))}."
    return f"{sentence} The data allow it any place from {rank.best} to {rank.worst}."


def against_yardsticks(board: Leaderboard, roster: Roster) -> str:
    agents = board.scored
    above = sum(round(row.net_worth.value or 0, 2) > board.idle for row in agents.values())
    sentence = (
        f"On average, {above} of {counted(len(agents), 'agent')} ended above the "
        f"{DOLLARS.text(board.idle)} of a shop that does nothing."
    )
    models = [name for name, row in agents.items() if not row.scripted and row.expert_share.value is not None]
    if models and _is_a_gain(agents[models[0]].expert_share):
        share = in_words(agents[models[0]].expert_share, PERCENT)
        return (
            f"{sentence} The best that is not scripted, {models[0]}, made {share} of the scripted expert's "
            "profit."
        )
    if board.expert is not None:
        return f"{sentence} The scripted expert ends at {DOLLARS.text(board.expert)}."
    return sentence


def _is_a_gain(share: Estimate) -> bool:
    """A loss, or a ratio to a profit that is nearly nothing, says little as a share of that profit."""
    least = share.value if share.low is None else share.low
    return least is not None and least > 0


def _repeatable(board: Leaderboard, roster: Roster) -> str:
    found = board.reliability
    if len(board.seeds) == 1:
        return "All episodes share one seed, so these results say nothing of other worlds."
    single, mean = found.leading
    if mean.value is None:
        return ""
    among = counted(
        len(found.agents), "scripted agent" if roster.scripted.issuperset(found.agents) else "agent"
    )
    return (
        f"Among {among}, the reliability of a mean over {found.k} episodes is {mean.value:.2f}, and "
        f"of one episode {single.value:.2f} (intraclass correlation, where 1 is perfectly repeatable)."
    )
