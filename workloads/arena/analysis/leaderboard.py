"""The arena's summary, as a pure function of stored episodes."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from markethall.results.ranking import Mask, Ranking, coverage_warnings
from markethall.results.records import TrialRecord
from markethall.results.statistics import Floats, mean_interval
from markethall.results.summary import Caution, Rank, Summary
from markethall.workloads.arena.analysis.columns import SKILL_COLUMNS
from markethall.workloads.arena.analysis.figures import (
    Leaderboard,
    PairDifference,
    Reliability,
    Standing,
)
from markethall.workloads.arena.analysis.measures import arena_measures
from markethall.workloads.arena.analysis.reliability import reliability
from markethall.workloads.arena.analysis.scores import Scores
from markethall.workloads.arena.analysis.tables import leaderboard_notes, leaderboard_tables
from markethall.workloads.arena.play.outcome import CAPITAL, idle_net_worth
from markethall.workloads.arena.play.records import EpisodeSpec, details_of
from markethall.workloads.models.spec import Agent

EXPERT = "expert"
ALL_PAIRS_UP_TO = 300
"""With more agents, only the differences between neighbours are kept. Ranks still rest on every pair."""


def is_expert(agent: Agent) -> bool:
    return agent.scripted and agent.strategy == EXPERT and not agent.params


def summarise(records: Sequence[TrialRecord], agents: Mapping[str, Agent]) -> Summary:
    """`records` are of one world. A player who is not among `agents` came from outside the sweep."""
    episodes = [record for record in records if not record.auxiliary]
    if not episodes:
        return Summary()
    played: defaultdict[str, list[TrialRecord]] = defaultdict(list)
    for record in episodes:
        played[record.agent].append(record)
    seeds = sorted({EpisodeSpec.of(record).seed for record in episodes})
    scores, errored = _scores(played, seeds)
    ranking = Ranking(scores.results(errored))
    differences = [PairDifference(**pair._asdict()) for pair in ranking.pairs(all_up_to=ALL_PAIRS_UP_TO)]
    ties = _ties(differences, ranking.ranks)
    experts = {name for name, agent in agents.items() if is_expert(agent)}
    reference = _by_seed([r for r in records if r.auxiliary or r.agent in experts], seeds)
    rows = {
        name: _row(
            name, played[name], agents.get(name), scores, reference, ranking.ranks.get(name), ties[name]
        )
        for name in ranking.order
    }
    spec = EpisodeSpec.of(episodes[0])
    board = Leaderboard(
        scenario=spec.scenario,
        days=spec.days,
        rules_version=spec.rules,
        seeds=seeds,
        capital=CAPITAL,
        idle=idle_net_worth(spec.days),
        expert=mean_interval(reference).value,
        agents=rows,
        ranks={name: list(rank) for name, rank in ranking.ranks.items()},
        coverage=ranking.coverage,
        differences=differences,
        reliability=_reliability(scores, rows),
    )
    tables, notes = leaderboard_tables(board), leaderboard_notes(board)
    measures = arena_measures(board, episodes)
    return Summary(
        tables,
        board.to_data(),
        notes,
        _datasets(episodes),
        kind="arena",
        measures=measures,
        warnings=[*coverage_warnings(ranking.coverage, "seed"), *_unmetered(episodes)],
    )


def _unmetered(episodes: Sequence[TrialRecord]) -> list[Caution]:
    text = "It played through `arena serve`, so its model calls were not counted, priced or capped."
    names = {record.agent for record in episodes if EpisodeSpec.of(record).served}
    return [Caution(text, name, "unmetered") for name in sorted(names)]


def _scores(played: Mapping[str, Sequence[TrialRecord]], seeds: Sequence[int]) -> tuple[Scores, Mask]:
    """Return the scores, and which episodes errored."""
    column = {seed: index for index, seed in enumerate(seeds)}
    repeats = 1 + max(record.repeat for records in played.values() for record in records)
    values = np.full((len(played), len(seeds), repeats), np.nan)
    errored = np.zeros(values.shape, dtype=bool)
    for row, records in enumerate(played.values()):
        for record in records:
            cell = row, column[EpisodeSpec.of(record).seed], record.repeat
            errored[cell] = record.status == "errored"
            if record.score is not None:
                values[cell] = record.score
    return Scores(list(played), values), errored


def _ties(differences: Sequence[PairDifference], ranked: Container[str]) -> defaultdict[str, list[str]]:
    ties: defaultdict[str, list[str]] = defaultdict(list)
    for pair in differences:
        if pair.winner is None and pair.first in ranked and pair.second in ranked:
            ties[pair.first].append(pair.second)
            ties[pair.second].append(pair.first)
    return ties


def _by_seed(records: Iterable[TrialRecord], seeds: Sequence[int]) -> Floats:
    found = {EpisodeSpec.of(record).seed: record.score for record in records if record.score is not None}
    return np.array([found.get(seed, np.nan) for seed in seeds], dtype=np.float64)


def _row(
    name: str,
    records: Sequence[TrialRecord],
    agent: Agent | None,
    scores: Scores,
    reference: Floats,
    rank: Rank | None,
    tied_with: list[str],
) -> Standing:
    scored = [record for record in records if record.score is not None]
    statuses = Counter(record.status for record in records)
    costs = [record.cost_usd for record in records if record.cost_usd is not None]
    styles = Counter(details_of(record)["style"] for record in scored)
    averages = _Averages(scored)
    return Standing(
        rank=rank.best if rank else None,
        tied_with=tied_with,
        net_worth=scores.mean(name),
        expert_share=scores.share_of_profit(name, reference, CAPITAL),
        run_off_net_worth=averages.of("run_off_net_worth"),
        worst=min((details_of(r)["net_worth"] for r in scored), default=None),
        best=max((details_of(r)["net_worth"] for r in scored), default=None),
        kept_capital=_mean(details_of(record)["net_worth"] >= CAPITAL for record in scored),
        planned=len(records),
        scored=statuses["scored"],
        errored=statuses["errored"],
        pending=statuses["pending"],
        stop_reasons=dict(Counter(record.stop_reason for record in scored)),
        scripted=bool(agent and agent.scripted),
        outside=agent is None,
        tags=list(agent.tags) if agent else [],
        tokens=sum(record.usage.total for record in records) if agent else None,
        cost_usd=sum(costs) if agent and len(costs) == len(records) else None,
        cost_per_episode_usd=_mean(record.scored_cost_usd for record in scored) if agent else None,
        tool_calls=averages.of("tool_calls"),
        style=styles.most_common(1)[0][0] if styles else None,
        styles=dict(styles),
        skills={key: _mean(details_of(r)["skills"][key] for r in scored) for key in SKILL_COLUMNS},
        net_worth_by_day=averages.of("net_worth_by_day") or [],
        attribution=averages.of_parts("attribution"),
        accounts=averages.of_parts("accounts"),
    )


class _Averages:
    """Means of episodes' details. Seeds weigh the same, as in the mean net worth, so parts add up to it."""

    def __init__(self, scored: Sequence[TrialRecord]) -> None:
        counts = Counter(record.task for record in scored)
        self._details = [record.details for record in scored]
        self._weights = [1 / counts[record.task] / len(counts) for record in scored]

    def of(self, key: str) -> Any:
        values = [details[key] for details in self._details]
        return np.average(values, axis=0, weights=self._weights).round(2).tolist() if values else None

    def of_parts(self, key: str) -> dict[str, float]:
        totals: defaultdict[str, float] = defaultdict(float)
        for details, weight in zip(self._details, self._weights, strict=True):
            for part, dollars in details[key].items():
                totals[part] += weight * dollars
        return {part: round(totals[part], 2) for part in sorted(totals, key=lambda part: -totals[part])}


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _reliability(scores: Scores, rows: Mapping[str, Standing]) -> Reliability:
    """Among the ranked models alone where there are two: steady scripted agents would flatter it."""
    ranked = [name for name, row in rows.items() if row.rank is not None]
    models = [name for name in ranked if not rows[name].scripted]
    among = models if len(models) > 1 else ranked or scores.present or list(scores.agents)
    return reliability(scores.of(among))


def _datasets(episodes: Sequence[TrialRecord]) -> dict[str, list[dict[str, Any]]]:
    plain = ("net_worth", "run_off_net_worth", "bankrupt", "tool_calls", "style")
    sets: dict[str, list[dict[str, Any]]] = {"episodes": [], "net_worth_by_day": [], "attribution": []}
    for record in episodes:
        if record.score is None:
            continue
        details = record.details
        key = {"trial_id": record.trial_id, "agent": record.agent}
        sets["episodes"].append(
            key
            | {
                "seed": EpisodeSpec.of(record).seed,
                "repeat": record.repeat,
                "stop_reason": record.stop_reason,
            }
            | {name: details[name] for name in plain}
            | details["skills"]
        )
        days = enumerate(details["net_worth_by_day"])
        sets["net_worth_by_day"] += [key | {"day": day, "net_worth": dollars} for day, dollars in days]
        parts = details["attribution"].items()
        sets["attribution"] += [key | {"cause": cause, "dollars": dollars} for cause, dollars in parts]
    return {name: rows for name, rows in sets.items() if rows}
