"""A section's tasks and agents, and the trials that can be made of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property

from markethall.results.errors import InputError
from markethall.results.records import Needs, Trial, TrialRecord, Usage, digest
from markethall.results.settings import suggest
from markethall.workloads import plugins
from markethall.workloads.agent.checks import check_caps, guessed_within
from markethall.workloads.market import scripted
from markethall.workloads.market.bidders import bidder_named, bidder_of
from markethall.workloads.market.forecast import prompt
from markethall.workloads.market.forecast.stated_prices import is_listed, stated_prices
from markethall.workloads.market.panel.from_run import ATTEMPT, FORECAST, SECTION, Slot
from markethall.workloads.market.panel.rows import Arm
from markethall.workloads.market.records import ForecastInputs, ForecastSpec, FrozenHistory
from markethall.workloads.market.settings import SectionSettings
from markethall.workloads.market.stages.records import REVIEW
from markethall.workloads.market.tasks.choosing import catalogue, open_source
from markethall.workloads.market.tasks.protocol import Order, SourceSetup, Task
from markethall.workloads.models.spec import Agent, Caps
from markethall.workloads.protocol import Setup

FORECAST_VERSION = 1
"""Raise it with any change to how a forecast is asked for or read, other than in the first prompt."""
EXPECTED_FORECAST_TOKENS = 600
"""Of output, reasoning included. It serves only the estimate of the bill."""
CHARACTERS_PER_TOKEN = 4


def is_borrowed(trial: Trial | TrialRecord) -> bool:
    """Say whether an attempt is another benchmark's trial, which the task source must judge."""
    return not trial.auxiliary and trial.kind not in (FORECAST, ATTEMPT, REVIEW)


class MarketTrials:
    """Holds a section's agents and tasks, and makes their proofs, attempts and forecasts."""

    def __init__(
        self,
        setup: Setup,
        settings: SectionSettings,
        where: str,
        *,
        imported: str | None = None,
        reviewers: Sequence[str] = (),
        cost_bound: bool = False,
    ) -> None:
        """With `imported`, no attempts are made, and it is what forecasters are told of the scaffold."""
        self.settings, self.where, self._imported = settings, where, imported
        self.agents = _players(setup, settings.agents, f"{where}.agents")
        self.everyone = self.agents | (_players(setup, reviewers, f"{where}.reviewers") if reviewers else {})
        """The agents that attempt tasks, and those that only review them."""
        self._bounded = cost_bound
        self.prices = stated_prices(self.agents.values(), setup.history)
        given = SourceSetup(settings.tasks, setup, settings.options, settings.sandbox, imported is None)
        self.source = open_source(settings.source, given)
        self.catalogue = catalogue(self.source)
        repos = {task.id: task.repo for task in self.catalogue.values()}
        self.tasks = {
            name: self.catalogue[name] for name in settings.choose(repos, self.source.subset, where)
        }
        self.set_aside: dict[str, str] = {}
        """Why, for each task that failed its proof."""
        self.forecast_marks: dict[str, int] = {}
        """What the section adds to the spec of each forecast, so that a later run can read it back."""
        self._proven: dict[str, TrialRecord] = {}
        self._question = cache(self._write_question)
        self._code = {
            name: plugins.code_digest(type(bidder_of(agent)))
            for name, agent in self.everyone.items()
            if agent.scripted and not scripted.is_built_in(agent)
        }
        self._identities = {name: agent.identity(FORECAST) for name, agent in self.agents.items()}

    def check(self, budgets: tuple[int | None, ...] = (None,)) -> None:
        """Raise InputError for whatever would stop an attempt."""
        for agent in self.agents.values():
            tasks = self.tasks.values() if scripted.is_built_in(agent) else ()
            if task := next((task for task in tasks if not self.source.crib(task)), None):
                raise InputError(
                    f"agents.{agent.name} is scripted, and {task.id} has no solution for it to act out; "
                    f"leave it out of {self.where}.agents"
                )
        if self._imported is None:
            for agent in self.agents.values():
                self._scaffold(agent)  # It refuses a program that this source cannot run.
                for budget in budgets:
                    check_caps(agent, self.caps(budget))
            self.source.prepare([*self.tasks.values()], [*self.agents.values()])

    def proofs(self) -> dict[str, Trial]:
        """By task, for those that need one."""
        if self._imported is not None:
            return {}
        found = {name: self.source.proof(task) for name, task in self.tasks.items()}
        return {name: self.own(trial) for name, trial in found.items() if trial}

    def proven(self, proof: TrialRecord) -> bool:
        """A proof that errored settles nothing: its task waits for the next run."""
        if proof.status == "scored" and proof.score == 1:
            self._proven[proof.task] = proof
        elif proof.status == "scored":
            self.set_aside[proof.task] = self.source.fault(proof)
        return proof.task in self._proven

    def unsettled(self, tasks: Iterable[str]) -> int:
        """How many of these tasks have no verdict from their proof yet."""
        return sum(task not in self._proven and task not in self.set_aside for task in tasks)

    def set_aside_notes(self) -> Iterator[str]:
        for task, why in sorted(self.set_aside.items()):
            yield f"{task} is set aside for all agents, and nothing was spent on it: {why}"

    def caps(self, token_budget: int | None) -> Caps:
        limits = self.settings.limits
        return limits if token_budget is None else limits.model_copy(update={"tokens": token_budget})

    def attempt(self, slot: Slot) -> Trial:
        task, agent, caps = self.tasks[slot.task], self.agents[slot.agent], self.caps(slot.token_budget)
        order = Order(task, agent, caps, slot.repeat, self._proven.get(slot.task))
        trial, price = self.own(self.source.attempt(order)), self.prices[slot.agent]
        binding = self.source.binding(caps)
        calls, usage = guessed_within(trial.expected_calls, trial.expected_usage, binding, price)
        spec = trial.spec if slot.token_budget is None else {**trial.spec, "token_budget": slot.token_budget}
        return replace(trial, spec=spec, expected_calls=calls, expected_usage=usage, most_usd=binding.usd)

    def forecast(self, slot: Slot, arm: Arm, card: str = "", frozen: FrozenHistory | None = None) -> Trial:
        """Return a forecast's trial. Its id holds the exact text of the card and of the question."""
        agent, task, price = self.agents[slot.agent], self.tasks[slot.task], self.prices[slot.agent]
        question, asked = self._question(slot.agent, slot.task, slot.token_budget, arm.style)
        inputs = ForecastInputs(system=self._system, card=card, question=question, task=task)
        if scripted.is_built_in(agent) and (solution := self.source.crib(task)):
            part = scripted.Part.of(agent, task.id, solution, slot.repeat)
            inputs["part"], inputs["turns"] = part.model_dump() | {"solution": ""}, self.source.scripted_turns
            asked = digest([asked, {"part": inputs["part"], "turns": inputs["turns"]}])
        spec = ForecastSpec(
            version=FORECAST_VERSION,
            card=arm.card,
            style=arm.style,
            card_digest=digest(card),
            question=asked,
            wanted=self._wanted(slot.agent, slot.token_budget),
            token_budget=slot.token_budget,
            repo=task.repo,
            blended_price=(price.input + price.output) / 2e6 if price else None,
            price=agent.price.model_dump(exclude_none=True) if agent.price else None,
            scripted=agent.scripted,
        )
        if price and is_listed(agent):
            rates = price.model_dump(exclude_none=True)
            spec["listed_price"] = {"agent": self._identities[slot.agent], "rates": rates}
        if frozen:
            spec["frozen_history"] = frozen
        size = (len(card) + len(question) + len(self._system)) // CHARACTERS_PER_TOKEN
        trial = Trial(
            kind=FORECAST,
            agent=slot.agent,
            task=slot.task,
            runner="markethall.workloads.market.forecast.runner:run_forecast",
            spec=spec,
            agent_identity=self._identities[slot.agent],
            repeat=slot.repeat,
            inputs=inputs,
            needs=Needs(tools=False),
            expected_calls=1,
            expected_usage=Usage(
                input_tokens=size, output_tokens=min(agent.max_tokens, EXPECTED_FORECAST_TOKENS)
            ),
        )
        return self.own(trial)

    @cached_property
    def _system(self) -> str:
        return prompt.render("system")

    def own(self, trial: Trial) -> Trial:
        """Add to its id the section that it belongs to, and the code of a user's own bidder."""
        extra: dict[str, object] = {}
        if self.where != SECTION and not is_borrowed(trial):
            extra["section"] = self.where
        if trial.kind == FORECAST:
            extra |= self.forecast_marks
        if not trial.auxiliary and trial.agent in self._code:
            extra["bidder"] = self._code[trial.agent]
        if not trial.auxiliary and (earlier_name := self.everyone[trial.agent].renamed_from):
            trial = replace(trial, renamed_from=earlier_name)
        return replace(trial, spec={**trial.spec, **extra}) if extra else trial

    def _scaffold(self, agent: Agent) -> str:
        if self._imported:
            return self._imported
        return self.source.program_scaffold(agent) if agent.runs_program else self.source.scaffold()

    def _wanted(self, agent: str, token_budget: int | None) -> list[str]:
        wanted = ["p", "tokens"]
        if self.prices[agent]:
            wanted += ["usd", "usd_bound"] if self._bounded else ["usd"]
        if token_budget:
            wanted.append("seconds")
        return wanted

    def _write_question(self, agent: str, task: str, token_budget: int | None, style: str) -> tuple[str, str]:
        """The prompt without its card, and a digest of it. Every card shares this one copy."""
        price, caps = self.prices[agent], self.caps(token_budget)
        if self._imported is not None and "limits" not in self.settings.model_fields_set:
            caps = Caps(tokens=token_budget)
        question = prompt.render(
            "question",
            scaffold=self._scaffold(self.agents[agent]),
            limits=prompt.limits_in_words(self.source.binding(caps)),
            price=price and prompt.price_in_words(price),
            repo_label=self.source.repo_label,
            task=self.tasks[task],
            check_names=self.source.check_names(self.tasks[task]) if self.settings.show_test_names else (),
            style=style,
            wanted=self._wanted(agent, token_budget),
        )
        return question, digest([self._system, question])

    @cached_property
    def typical_task(self) -> Task:
        return sorted(self.tasks.values(), key=lambda task: len(task.statement))[len(self.tasks) // 2]


def _players(setup: Setup, named: Sequence[str] | None, where: str) -> dict[str, Agent]:
    able = {
        name: agent
        for name, agent in setup.agents.items()
        if not agent.strategy
        or (agent.scripted and (scripted.is_built_in(agent) or bidder_named(agent.strategy)))
    }
    bidders = f"a model, a markethall.Bidder, or one of the scripted bidders {', '.join(scripted.STRATEGIES)}"
    for name in named or ():
        if name not in setup.agents:
            raise InputError(f"{where}: the sweep has no agent {name!r}; {suggest(name, setup.agents)}")
        if name not in able:
            raise InputError(f"{where}: {name} cannot play here, where an agent is {bidders}")
    if not able:
        section = where.partition(".")[0]
        raise InputError(f"[{section}] has nobody to play it; add [agents.NAME] with {bidders}")
    players = {name: able[name] for name in named or able}
    for agent in players.values():
        if scripted.is_built_in(agent):
            scripted.persona_of(agent)
    return players
