"""A model's trials wait until a short exchange with its endpoint has worked once in this run folder."""

from collections.abc import Mapping

from markethall.results.records import Needs, Trial, TrialRecord
from markethall.workloads.agent.checks import PREFLIGHT_RUNNER
from markethall.workloads.models.spec import Agent

KIND = "preflight"


class Preflights:
    """Knows which of the given agents' endpoints have passed their preflight, with tools and without."""

    def __init__(self, agents: Mapping[str, Agent], stored: Mapping[str, TrialRecord]) -> None:
        self._agents = {name: agent for name, agent in agents.items() if agent.model}
        self._stored = stored
        self._passed: dict[tuple[str, bool], bool] = {}

    def required_by(self, trial: Trial) -> Trial | None:
        """Return the preflight that must run before the trial, the first time that it is needed."""
        key = (trial.agent, trial.needs.tools)
        if key in self._passed or not trial.agent_identity or trial.agent not in self._agents:
            return None
        preflight = Trial(
            kind=KIND,
            agent=trial.agent,
            task="tools" if trial.needs.tools else "text",
            runner=PREFLIGHT_RUNNER,
            spec={"tools": trial.needs.tools} | _new_address(self._agents[trial.agent]),
            agent_identity=self._agents[trial.agent].identity(),
            needs=Needs(tools=trial.needs.tools),
            auxiliary=True,
        )
        record = self._stored.get(preflight.id)
        self._passed[key] = record is not None and record.status == "scored"
        return None if self._passed[key] else preflight

    def passed(self, preflight: Trial) -> None:
        """Let the trials start that waited for this preflight."""
        self._passed[preflight.agent, preflight.needs.tools] = True

    def cleared(self, trial: Trial) -> bool:
        """Whether the trial waits for no preflight."""
        return trial.runner == PREFLIGHT_RUNNER or self._passed.get((trial.agent, trial.needs.tools), True)


def _new_address(agent: Agent) -> dict[str, str]:
    """An endpoint that has moved keeps its results, but must pass again where it now is."""
    return {"moved_to": agent.base_url or "provider"} if agent.moved_from else {}
