"""Reviews as trials: their prompts, their ids and their expected bills."""

from dataclasses import dataclass

from markethall.results.records import Needs, Trial, Usage, digest
from markethall.workloads.market import scripted
from markethall.workloads.market.forecast import prompt
from markethall.workloads.market.panel.from_run import FORECAST, Slot
from markethall.workloads.market.stages.evidence import Evidence
from markethall.workloads.market.stages.records import REVIEW, ReviewInputs, ReviewSpec, Spent
from markethall.workloads.market.trials import CHARACTERS_PER_TOKEN, EXPECTED_FORECAST_TOKENS, MarketTrials
from markethall.workloads.models.spec import Agent
from markethall.workloads.templates import Templates

REVIEW_VERSION = 1
"""Raise it with any change to how a review is asked for or read, other than in the first prompt."""

_TEMPLATES = Templates("markethall.workloads.market.stages")


def render(template: str, **values: object) -> str:
    return _TEMPLATES.render(f"{template}.txt", **values)


@dataclass(frozen=True)
class ReviewQuestion:
    """One reviewer's question about one attempt. Each card makes a trial of it, and all share its text."""

    market: MarketTrials
    slot: Slot
    attempt_id: str
    reviewer: Agent
    style: str
    evidence: Evidence

    def trials(self, cards: dict[str, str]) -> list[Trial]:
        """`cards` are the texts, by name, that the attempt's own agent had for this task."""
        question = self._text()
        return [self._trial(question, name, text) for name, text in cards.items()]

    @property
    def _stage(self) -> str:
        return "after" if self.evidence.checkpoint is None else "during"

    @property
    def _own(self) -> bool:
        return self.reviewer.name == self.slot.agent

    @property
    def _wanted(self) -> list[str]:
        if self._stage == "after":
            return ["p"]
        return ["p", "tokens", "usd"] if self.market.prices[self.slot.agent] else ["p", "tokens"]

    def _text(self) -> str:
        market, source, price = self.market, self.market.source, self.market.prices[self.slot.agent]
        return render(
            self._stage,
            own=self._own,
            scaffold=source.scaffold(),
            limits=prompt.limits_in_words(source.binding(market.caps(self.slot.token_budget))),
            price=price and prompt.price_in_words(price),
            repo_label=source.repo_label,
            task=market.tasks[self.slot.task],
            work=self.evidence.work,
            used=_in_words(self.evidence.spent),
            style=self.style,
            wanted=self._wanted,
        )

    def _trial(self, question: str, card: str, card_text: str) -> Trial:
        if card_text and not self._own:
            card_text = render("card", card=card_text)
        task, reviewer = self.market.tasks[self.slot.task], self.reviewer
        inputs = ReviewInputs(system=render("system"), card=card_text, question=question, task=task)
        if scripted.is_built_in(reviewer):
            inputs["scripted_reply"] = self._scripted_reply()
        elif reviewer.scripted:
            inputs["work"] = self.evidence.work
        spec = ReviewSpec(
            version=REVIEW_VERSION,
            stage=self._stage,
            attempt=self.attempt_id,
            checkpoint=self.evidence.checkpoint,
            spent=self.evidence.spent,
            card=card,
            style=self.style,
            prompt=digest([inputs["system"], card_text, question, inputs.get("scripted_reply")]),
            wanted=self._wanted,
        )
        usage = Usage(
            input_tokens=(len(card_text) + len(question)) // CHARACTERS_PER_TOKEN,
            output_tokens=min(reviewer.max_tokens, EXPECTED_FORECAST_TOKENS),
        )
        trial = Trial(
            kind=REVIEW,
            agent=reviewer.name,
            task=self.slot.task,
            runner="markethall.workloads.market.stages.runner:run_review",
            spec=spec,
            agent_identity=reviewer.identity(FORECAST),
            repeat=self.slot.repeat,
            inputs=inputs,
            needs=Needs(tools=False),
            expected_calls=1,
            expected_usage=usage,
        )
        return self.market.own(trial)

    def _scripted_reply(self) -> str:
        source, task, spent = self.market.source, self.market.tasks[self.slot.task], self.evidence.spent
        solution = source.crib(task)
        assert solution is not None, "a built-in bidder reviews only a built-in bidder, which has a solution"
        part = scripted.Part.of(self.market.agents[self.slot.agent], task.id, solution, self.slot.repeat)
        done = spent["calls"] if spent else source.scripted_turns
        return scripted.review(scripted.persona_of(self.reviewer), part, done, source.scripted_turns)


def _in_words(spent: Spent | None) -> list[str]:
    """Dollars are left to the reader, so that the prompt never holds two prices that disagree."""
    if spent is None:
        return []
    tokens = [f"{Usage(**spent['usage']).total:,} tokens"] if spent["usage"] else []
    return [f"{spent['calls']:,} model calls", *tokens]
