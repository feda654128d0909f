"""When an agent is paused. A paused agent starts no trials, and the other agents go on."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from markethall.cluster.spend.rate_limits import RateLimiter
from markethall.cluster.sweep.settings import ClusterSettings
from markethall.cluster.telemetry.events import EventLog
from markethall.results.health import PauseCause
from markethall.results.records import Receipt, TrialRecord

_REFUSALS = {
    "unauthorized": "its endpoint refused the key; correct the key's environment variable and run again",
    "no_quota": "its account has no quota left; top it up, then resume the agent or run again",
}


@dataclass(frozen=True)
class Pause:
    """Why an agent is paused, and what to do about it."""

    cause: PauseCause
    message: str


class Pauses:
    """The paused agents, and the rules that pause them."""

    def __init__(self, settings: ClusterSettings, limiters: Mapping[str, RateLimiter], events: EventLog):
        self.by_agent: dict[str, Pause] = {}
        self._settings = settings
        self._limiters = limiters
        self._events = events
        self._errors_in_a_row: Counter[str] = Counter()

    def halted(self) -> dict[str, PauseCause]:
        """Return the agents whose running trials must stop at their next call.

        An agent that is only short of money is not among them: its trials make the calls that can be paid.
        """
        return {agent: pause.cause for agent, pause in self.by_agent.items() if pause.cause != "budget"}

    def pause(self, agent: str, cause: PauseCause, message: str) -> None:
        """Pause an agent. Its first cause stands, except that any other cause replaces the budget."""
        earlier = self.by_agent.get(agent)
        if earlier is None or (earlier.cause == "budget" and cause != "budget"):
            self.by_agent[agent] = Pause(cause, message)
            text = f"{agent} is paused: {message}"
            self._events.tell("agent_paused", text, level="warning", agent=agent, cause=cause)

    def resume(self, agent: str) -> None:
        """End an agent's pause, and forget the faults that led to it."""
        if self.by_agent.pop(agent, None):
            self._limiters[agent].clear_throttling()
            self._errors_in_a_row[agent] = 0
            self._events.log("agent_resumed", agent=agent)

    def agents_with(self, cause: PauseCause) -> list[str]:
        """Return the agents that are paused for this cause."""
        return [agent for agent, pause in self.by_agent.items() if pause.cause == cause]

    def after_call(self, agent: str, receipt: Receipt) -> None:
        """Pause an agent whose endpoint gave a refusal that waiting cannot mend."""
        if receipt.refusal == "unauthorized" or receipt.refusal == "no_quota":
            self.pause(agent, receipt.refusal, f"{_REFUSALS[receipt.refusal]} ({receipt.error[:300]})")

    def after_trial(self, record: TrialRecord) -> None:
        """Pause an agent of the sweep when too many of its trials in a row have errored."""
        if record.status == "scored":
            self._errors_in_a_row[record.agent] = 0
            return
        self._errors_in_a_row[record.agent] += 1
        count = self._errors_in_a_row[record.agent]
        if count >= self._settings.pause_after_errors and record.agent in self._limiters:
            self.pause(record.agent, "too_many_errors", f"{count} trials in a row errored: {record.error}")

    def check_throttling(self, now: float) -> None:
        """Pause the agents whose endpoints have throttled them for too long."""
        for agent, limiter in self._limiters.items():
            if (seconds := limiter.throttled_for(now)) > self._settings.throttle_seconds:
                message = f"its endpoint throttles it, for {seconds:,.0f} s or more; run again later"
                self.pause(agent, "throttled", message)
