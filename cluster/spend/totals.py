"""Running totals for each agent. They start from the store, so a resumed run counts on from where it was."""

import bisect
from collections import Counter, defaultdict

from markethall.results.health import LATENCY_BUCKETS
from markethall.results.records import Receipt
from markethall.results.store.status import read_tallies
from markethall.results.store.writer import Store


class AgentTotals:
    """What each agent's calls have cost, and how they ended."""

    def __init__(self, store: Store) -> None:
        self.spend: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """The money and token fields of `Tally`."""
        self.outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """Calls by how they ended: answered, cut_off, or the kind of refusal."""
        self.in_flight: Counter[str] = Counter()
        self.latencies: defaultdict[str, list[int]] = defaultdict(lambda: [0] * (len(LATENCY_BUCKETS) + 1))
        self.latency_seconds: defaultdict[str, float] = defaultdict(float)
        for agent, tally in read_tallies(store, live=False).items():
            trial_counts = ("planned", "scored", "errored", "pending")
            self.spend[agent].update({key: value for key, value in tally.items() if key not in trial_counts})
        self.outcomes.update(store.call_outcomes())

    def count_call(self, agent: str, receipt: Receipt, cost: float | None) -> None:
        """Add a call that has just been settled."""
        self.in_flight[agent] -= 1
        self.outcomes[agent][receipt.refusal or receipt.state] += 1
        if receipt.state == "refused":
            return
        amounts: dict[str, float] = {"calls": 1, "cost_usd": cost or 0.0, "unpriced_calls": int(cost is None)}
        if receipt.usage:
            amounts |= receipt.usage.counts()
        if receipt.cost_source == "scripted":
            amounts["scripted_usd"] = amounts["cost_usd"]
        if receipt.state == "cut_off":
            amounts |= {"cut_off_calls": 1, "cut_off_usd": amounts["cost_usd"]}
        else:
            self.latencies[agent][bisect.bisect_left(LATENCY_BUCKETS, receipt.seconds)] += 1
            self.latency_seconds[agent] += receipt.seconds
        self.spend[agent].update(amounts)
