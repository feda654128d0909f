"""The policy of a pilot, which is a run that `--limit` holds to a few trials in order to learn the bill."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

from markethall.cluster.coordinator.queues import TrialQueue


@dataclass(frozen=True)
class Pilot:
    """Spreads a pilot's trials over agents and kinds, and gives them to models before scripts."""

    limit: int
    models: Collection[str]
    """The agents that are not scripted."""
    queues: Collection[TrialQueue]
    open_queues: Callable[[], Collection[TrialQueue]]
    """Returns the queues that hold a trial which could still start."""

    @property
    def is_over(self) -> bool:
        """Whether it has started all its trials. Auxiliary trials do not count."""
        return sum(queue.begun for queue in self.queues if not queue.auxiliary) >= self.limit

    def allows(self, queue: TrialQueue) -> bool:
        """Whether the queue may start a new trial. It may pass its share only when nothing is running."""
        if self.is_over:
            return False
        if queue.auxiliary:
            return True
        is_model = queue.agent in self.models
        if self.models and not is_model and self._models_have_work():
            return False
        alike = sum(not other.auxiliary and (other.agent in self.models) == is_model for other in self.queues)
        return queue.begun < math.ceil(self.limit / alike) or not any(other.running for other in self.queues)

    def _models_have_work(self) -> bool:
        """An auxiliary trial counts as a model's work, since a model's trials may wait for its result."""
        open_queues = self.open_queues()
        return any(
            queue.running or queue in open_queues
            for queue in self.queues
            if queue.auxiliary or queue.agent in self.models
        )
