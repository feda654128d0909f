"""A model's trials wait until a short exchange with its endpoint has worked once in this run folder."""

from collections.abc import Mapping
from typing import Any

from markethall.results.records import Needs, Trial, TrialRecord
from markethall.workloads.agent.checks import PREFLIGHT_RUNNER
from markethall.workloads.models.spec import Agent

KIND = "preflight"


class Preflights:
    """Knows which preflights each agent's endpoint has passed, and how they found that it must be called.

    An agent needs one for plain text, one for tools, and one for each kind of trial that shows its opening.
    `first_requests` says that markethall 0.1 began the folder, which had none of the last sort.
    """

    def __init__(
        self,
        agents: Mapping[str, Agent],
        stored: Mapping[str, TrialRecord],
        *,
        required: bool = True,
        first_requests: bool = False,
    ) -> None:
        self._agents = {
            name: one.with_first_requests() if first_requests else one for name, one in agents.items()
        }
        self._stored = stored
        self._required, self._first_requests = required, first_requests
        self._passed: dict[tuple[str, str], bool] = {}

    def agent(self, name: str) -> Agent | None:
        """Return the agent of this name as its trials are to play it, or None for a mere label."""
        return self._agents.get(name)

    def required_by(self, trial: Trial) -> Trial | None:
        """Return the preflight that must run before the trial, the first time that it is needed."""
        key, agent = (trial.agent, self._task_for(trial)), self._agents.get(trial.agent)
        if (
            not self._required
            or key in self._passed
            or not trial.agent_identity
            or not agent
            or agent.scripted
        ):
            return None
        preflight = Trial(
            kind=KIND,
            agent=trial.agent,
            task=self._task_for(trial),
            runner=PREFLIGHT_RUNNER,
            spec={"tools": trial.needs.tools} | _new_address(agent),
            agent_identity=agent.identity(),
            inputs={"like": trial},
            needs=Needs(tools=trial.needs.tools),
            auxiliary=True,
        )
        record = self._stored.get(preflight.id)
        if record is not None and record.status == "scored":
            self.passed(preflight, record.details)
            return None
        self._passed[key] = False
        return preflight

    def passed(self, preflight: Trial, details: Mapping[str, Any]) -> None:
        """Let the trials start that waited for this preflight, without streams if it found that they fail."""
        self._passed[preflight.agent, preflight.task] = True
        if details.get("stream") is False:
            self._agents[preflight.agent] = self._agents[preflight.agent].model_copy(update={"stream": False})

    def cleared(self, trial: Trial) -> bool:
        """Whether the trial waits for no preflight."""
        return trial.runner == PREFLIGHT_RUNNER or self._passed.get(
            (trial.agent, self._task_for(trial)), True
        )

    def _task_for(self, trial: Trial) -> str:
        if trial.opening and not self._first_requests:
            return trial.kind
        return "tools" if trial.needs.tools else "text"


def _new_address(agent: Agent) -> dict[str, str]:
    """An endpoint that has moved keeps its results, but must pass again where it now is."""
    return {"moved_to": agent.base_url or "provider"} if agent.moved_from else {}
