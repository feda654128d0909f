"""When money is short: finish what was started, and keep the agents' coverage even."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from markethall.cluster.coordinator.queues import Lease, TrialQueue
from markethall.cluster.spend.budget import Budget, SpendAccount

_UNMEASURED_MULTIPLE = 3.0
"""Until a trial of its lane has been scored, a trial is taken to need this many times what it has spent."""
_LEAST_SHARE_LEFT = 0.1
"""A trial that has passed its lane's mean cost is taken to need this share of the mean."""


def still_needs(lease: Lease) -> float:
    lane = lease.lane
    if not lane.scored:
        return _UNMEASURED_MULTIPLE * lease.spent_usd
    return max(lane.expected_usd - lease.spent_usd, _LEAST_SHARE_LEFT * lane.expected_usd)


def unfunded(leases: Iterable[Lease], budget: Budget) -> set[int]:
    """The leases that must wait, because those before them are expected to need all that is left."""
    promised: defaultdict[SpendAccount, float] = defaultdict(float)
    waiting = set()
    for lease in leases:
        need, accounts = still_needs(lease), budget.accounts(lease.trial.agent)
        if any(promised[account] and promised[account] + need > account.left for account in accounts):
            waiting.add(lease.number)
        else:
            for account in accounts:
                promised[account] += need
    return waiting


class Admission:
    """Decides, for one round of dispatching, whether the budget is expected to cover another trial."""

    def __init__(self, leases: Iterable[Lease], lanes: Collection[TrialQueue], budget: Budget) -> None:
        self._lanes = lanes
        self._budget = budget
        self._promised: defaultdict[SpendAccount, float] = defaultdict(float)
        for lease in leases:
            self.promise(lease)

    def promise(self, lease: Lease) -> None:
        for account in self._budget.accounts(lease.trial.agent):
            self._promised[account] += max(still_needs(lease), lease.lane.expected_usd - lease.spent_usd)

    def covers(self, lane: TrialQueue) -> bool:
        if not lane.expected_usd or not (lane.scored or lane.running):
            return True
        run, own = self._budget.accounts(lane.agent)
        catching_up = sum(
            max(0.0, lane.coverage - other.coverage) * other.planned * other.expected_usd
            for other in self._lanes
        )
        return all(
            not others or others + lane.expected_usd <= account.left
            for account, others in ((run, self._promised[run] + catching_up), (own, self._promised[own]))
        )
