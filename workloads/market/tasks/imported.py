"""Outcomes that were measured elsewhere, standing in for attempts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from markethall.results.errors import InputError
from markethall.results.records import Needs, Outcome, Trial, TrialRecord
from markethall.results.settings import suggest
from markethall.workloads.host import Host
from markethall.workloads.market.panel.from_run import IMPORTED, Slot
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.models.spec import Agent

_MEASURED = ("cost_usd", "counted_tokens", "seconds")


def rows_of(agent: Agent, rows: Sequence[PanelRow], known_as: Mapping[str, str]) -> list[PanelRow]:
    """An agent's rows in someone's panel: by `known_as`, else by its name, else by its model."""
    names = [known_as.get(agent.name), agent.name, agent.model]
    return next((own for name in names if (own := [row for row in rows if row.agent == name])), [])


def no_rows(agent: Agent, rows: Iterable[PanelRow], known_as: Mapping[str, str], where: object) -> InputError:
    sought = known_as.get(agent.name, agent.name)
    alias = f", known as {sought!r}" if agent.name in known_as else ""
    return InputError(
        f"{where} has no rows for {agent.name}{alias}. Give its name there with "
        f'known_as = {{ "{agent.name}" = "..." }}; {suggest(sought, {row.agent for row in rows})}'
    )


def imported_outcomes(
    rows: Sequence[PanelRow], agents: Iterable[Agent], known_as: Mapping[str, str], path: Path
) -> dict[Slot, Trial]:
    """Each is an auxiliary trial, so the run folder holds the outcomes that its figures rest on."""
    trials: dict[Slot, Trial] = {}
    for agent in agents:
        if not (own := rows_of(agent, rows, known_as)):
            raise no_rows(agent, rows, known_as, path)
        for row in own:
            slot, trial = Slot(agent.name, row.task, row.token_budget, row.repeat), _trial(agent, row)
            if trials.setdefault(slot, trial).id != trial.id:
                raise InputError(f"{path}: {row.agent} has differing results on {row.task}; keep one of them")
    return trials


def judged_outcome(attempt: TrialRecord, agent: Agent, solved: bool) -> Trial:
    """Return the market's own record of another benchmark's trial, such as an episode in the shop."""
    usage = attempt.scored_usage
    row = PanelRow(
        **Slot.of(attempt)._asdict(),
        outcome=solved,
        cost_usd=agent.price.cost(usage) if agent.price and usage else attempt.scored_cost_usd,
        counted_tokens=usage.total if usage else None,
    )
    trial = _trial(agent, row)
    return replace(trial, spec={**trial.spec, "judged": attempt.trial_id})


def _trial(agent: Agent, row: PanelRow) -> Trial:
    measured = {name: getattr(row, name) for name in _MEASURED}
    return Trial(
        kind=IMPORTED,
        agent=agent.name,
        task=row.task,
        runner=f"{__name__}:run_imported",
        spec={"outcome": row.outcome, "token_budget": row.token_budget, "measured": measured},
        repeat=row.repeat,
        needs=Needs(cpu_bound=True, tools=False),
        auxiliary=True,
    )


async def run_imported(trial: Trial, host: Host) -> Outcome:
    return Outcome("imported", float(trial.spec["outcome"]))
