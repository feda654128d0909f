"""What is kept of a finished episode."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from markethall.workloads.arena.analysis.attribution import by_account, by_cause, by_mechanism
from markethall.workloads.arena.analysis.skills import skills_of, style_of
from markethall.workloads.arena.play.episode import Episode
from markethall.workloads.arena.play.records import EpisodeDetails
from markethall.workloads.arena.world.rules import OVERHEAD_CENTS, STARTING_CASH_CENTS

CAPITAL = STARTING_CASH_CENTS / 100
COMPLETED = "completed"


def idle_net_worth(days: int) -> float:
    return (STARTING_CASH_CENTS - days * OVERHEAD_CENTS) / 100


def describe(episode: Episode, others: Sequence[range] = (), turned_away: int = 0) -> EpisodeDetails:
    """Work out the details of an episode from its ledger and its calls.

    The counts of calls are the player's own: without those of `others`, and with the calls that
    were `turned_away` before they reached the shop.
    """
    facts = episode.facts
    theirs = [episode.calls[index] for turn in others for index in turn]
    calls = facts.calls - len(theirs) + turned_away
    failed = facts.failed_calls - sum(not call.ok for call in theirs) + turned_away
    skills = skills_of(replace(facts, calls=calls, failed_calls=failed))
    mechanisms = by_mechanism(episode, by_cause(episode))
    return {
        "net_worth": episode.net_worth_cents / 100,
        "run_off_net_worth": episode.run_off_net_worth_cents / 100,
        "net_worth_by_day": [cents / 100 for cents in facts.net_worth_by_day],
        "bankrupt": facts.bankrupt,
        "tool_calls": calls,
        "style": style_of(skills, lost_money=episode.net_worth_cents < STARTING_CASH_CENTS),
        "skills": asdict(skills),
        "attribution": {name: cents / 100 for name, cents in mechanisms.items()},
        "accounts": {name: cents / 100 for name, cents in by_account(episode).items()},
    }
