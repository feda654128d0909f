"""The coordinator's dealings with the workloads, whose code may be slow and so runs on another thread."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future

from markethall.cluster.coordinator.background import Lane
from markethall.cluster.sweep.plan import Plan, Proposals
from markethall.results.records import TrialRecord

_GAUGE_SECONDS = 3.0


class Proposer:
    """Gives results to the workloads in batches, and brings back their new trials and their gauges."""

    def __init__(self, plan: Plan, lane: Lane, on_proposals: Callable[[Proposals], None]) -> None:
        self.gauges: Mapping[str, float] = plan.gauges()
        self._plan, self._lane, self._on_proposals = plan, lane, on_proposals
        self._unseen: list[TrialRecord] = []
        """The results that the workloads have not been given yet."""
        self._gauges_due_at = 0.0

    def add(self, record: TrialRecord) -> None:
        """Take a trial that has been scored or has errored."""
        self._unseen.append(record)

    @property
    def is_busy(self) -> bool:
        """Whether more trials may yet come from the results so far."""
        return bool(self._unseen) or self._lane.is_busy

    def ask(self, now: float) -> None:
        """Put the next questions to the workloads, unless they are still at the last."""
        if self._lane.is_busy:
            return
        if batch := self._unseen:
            self._unseen = []
            self._lane.submit(
                lambda: self._plan.advance(batch), lambda done: self._on_proposals(done.result())
            )
        if now >= self._gauges_due_at:
            self._gauges_due_at = now + _GAUGE_SECONDS
            self._lane.submit(self._plan.gauges, self._take_gauges)

    def finish(self) -> None:
        """Ask the last questions on this thread. The lane must be idle."""
        self._on_proposals(self._plan.advance(self._unseen))
        self._unseen, self.gauges = [], self._plan.gauges()

    def _take_gauges(self, done: Future[dict[str, float]]) -> None:
        self.gauges = done.result()
