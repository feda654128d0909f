"""The policy for when money is short: finish what was started, and keep the agents' coverage even."""

import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection, Iterable, Sequence

from markethall.cluster.coordinator.queues import Lease, Lineup, TrialQueue
from markethall.cluster.spend.budget import Budget, SpendAccount
from markethall.cluster.spend.waiting import serve_oldest_first

_UNMEASURED_MULTIPLE = 3.0
"""Until a trial of its queue has been scored, a trial is taken to need this many times what it has spent."""
_LEAST_SHARE_LEFT = 0.1
"""A trial that has passed its queue's mean cost is taken to need this share of the mean."""
_DRIFT = 0.02
"""A queue's leases are all estimated again once its expected cost has moved by this share."""
_UNITS = 10**9
"""Totals are whole billionths of a dollar, so that taking every lease out leaves exactly nothing."""


def _still_needs(lease: Lease) -> float:
    queue = lease.queue
    if not queue.scored:
        return _UNMEASURED_MULTIPLE * lease.spent_usd
    return max(queue.expected_usd - lease.spent_usd, _LEAST_SHARE_LEFT * queue.expected_usd)


class Funding:
    """Decides which running trials may go on spending, and whether another may start.

    Each agent's oldest leases are funded, as many as the budget is expected to see to their end. The rest
    are held back at their next call. The sums are running totals, so a turn does not visit every lease.

    A group is funded or held back whole, and its first lease stands for it. Otherwise a member that waits for
    money would keep the others waiting, while that money was set aside for them.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._funded: defaultdict[Lineup, OrderedDict[Lease, None]] = defaultdict(OrderedDict)
        self._held_back: defaultdict[Lineup, OrderedDict[Lease, None]] = defaultdict(OrderedDict)
        """Both are by lineup, oldest first."""
        self._estimates: dict[Lease, tuple[int, int]] = {}
        """What each lease needs by the evidence, and what is promised to it, which also trusts the guess."""
        self._needed: Counter[SpendAccount] = Counter()
        """The needs of the funded leases."""
        self._promised: Counter[SpendAccount] = Counter()
        """The promises to all leases."""
        self._estimated_at: dict[TrialQueue, tuple[bool, float]] = {}
        """Whether a queue had a score, and its expected cost, when its leases were last all estimated."""

    def add(self, group: Sequence[Lease]) -> None:
        """Take in leases that have started together. The next `rebalance` funds them if it can."""
        self._held_back[group[0].lineup][group[0]] = None
        for lease in group:
            self._estimated_at.setdefault(lease.queue, (bool(lease.queue.scored), lease.queue.expected_usd))
            self.update(lease)

    def update(self, lease: Lease) -> None:
        """Estimate a lease again, as after one of its calls."""
        need = _still_needs(lease)
        promise = max(need, lease.queue.expected_usd - lease.spent_usd)
        self._set_estimate(lease, math.ceil(need * _UNITS), math.ceil(promise * _UNITS))

    def remove(self, group: Sequence[Lease]) -> None:
        """Forget leases that have ended together."""
        for lease in group:
            self._set_estimate(lease, 0, 0)
            del self._estimates[lease]
        del (self._funded if group[0].funded else self._held_back)[group[0].lineup][group[0]]

    def rebalance(self) -> list[Lease]:
        """Hold back the youngest leases while too much is needed. Then fund and return those that fit."""
        self._follow_drift()
        for agent, account in self._budget.agents.items():
            while self._is_overdrawn(account):
                self._hold_back_youngest(lineup for lineup in self._funded if agent in lineup)
        while self._is_overdrawn(self._budget.run):
            in_need = {agent for agent, account in self._budget.agents.items() if self._needed[account]}
            self._hold_back_youngest(lineup for lineup in self._funded if not in_need.isdisjoint(lineup))
        held_back = self._held_back
        funded = serve_oldest_first(held_back, lambda lineup: next(iter(held_back[lineup]), None), self._fund)
        return [lease for first in funded for lease in first.group]

    def covers(self, queue: TrialQueue, open_queues: Collection[TrialQueue]) -> bool:
        """Whether the budget should cover another of the queue's trials, once the others have caught up."""
        if not self._budget.capped or not queue.expected_usd or not (queue.scored or queue.running):
            return True
        run, own = self._budget.accounts(queue.agent)
        catching_up = sum(
            max(0.0, queue.coverage - other.coverage) * other.planned * other.expected_usd
            for other in open_queues
        )
        claims = {run: self._promised[run] / _UNITS + catching_up, own: self._promised[own] / _UNITS}
        return all(not usd or usd + queue.expected_usd <= account.left for account, usd in claims.items())

    def covers_group(self, queues: Iterable[TrialQueue]) -> bool:
        """Whether the budget should cover a trial from each of the queues, beside those that run."""
        costs: defaultdict[SpendAccount, float] = defaultdict(float)
        for queue in queues:
            if queue.expected_usd:
                for account in self._budget.accounts(queue.agent):
                    costs[account] += queue.expected_usd
        return all(
            not self._promised[account] or self._promised[account] / _UNITS + usd <= account.left
            for account, usd in costs.items()
        )

    def _set_estimate(self, lease: Lease, need: int, promise: int) -> None:
        old_need, old_promise = self._estimates.get(lease, (0, 0))
        self._estimates[lease] = need, promise
        for account in self._budget.accounts(lease.trial.agent):
            self._promised[account] += promise - old_promise
            if lease.funded:
                self._needed[account] += need - old_need

    def _follow_drift(self) -> None:
        for queue, (was_scored, usd) in self._estimated_at.items():
            if was_scored != bool(queue.scored) or not math.isclose(usd, queue.expected_usd, rel_tol=_DRIFT):
                self._estimated_at[queue] = bool(queue.scored), queue.expected_usd
                for lease in queue.running:
                    self.update(lease)

    def _is_overdrawn(self, account: SpendAccount) -> bool:
        return self._needed[account] > max(account.left, 0) * _UNITS

    def _needs_of(self, group: Sequence[Lease]) -> Counter[SpendAccount]:
        needs: Counter[SpendAccount] = Counter()
        for lease in group:
            for account in self._budget.accounts(lease.trial.agent):
                needs[account] += self._estimates[lease][0]
        return needs

    def _hold_back_youngest(self, lineups: Iterable[Lineup]) -> None:
        youngest = (next(reversed(self._funded[lineup])) for lineup in lineups if self._funded[lineup])
        first = max(youngest, key=lambda one: one.number)
        lineup = first.lineup
        del self._funded[lineup][first]
        self._held_back[lineup][first] = None
        self._held_back[lineup].move_to_end(first, last=False)
        for lease in first.group:
            lease.funded = False
        self._needed.subtract(self._needs_of(first.group))

    def _fund(self, first: Lease) -> bool:
        """The first lease to need an account's money is always funded, so that some trial can go on."""
        needs = self._needs_of(first.group)
        for account, need in needs.items():
            if self._needed[account] and self._needed[account] + need > account.left * _UNITS:
                return False
        lineup = first.lineup
        del self._held_back[lineup][first]
        self._funded[lineup][first] = None
        for lease in first.group:
            lease.funded = True
        self._needed.update(needs)
        return True
