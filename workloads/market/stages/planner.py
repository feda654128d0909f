"""Plan each attempt's reviews, as soon as it is scored and their card is written."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

from markethall.results.errors import InputError
from markethall.results.records import Trial, TrialRecord
from markethall.workloads.market import scripted
from markethall.workloads.market.panel.from_run import SECTION, Slot
from markethall.workloads.market.panel.rows import DEFAULT_STYLE, NO_CARD
from markethall.workloads.market.records import forecast_spec
from markethall.workloads.market.settings import MarketSettings
from markethall.workloads.market.stages import evidence
from markethall.workloads.market.stages.evidence import Evidence
from markethall.workloads.market.stages.records import SELF, Spent
from markethall.workloads.market.stages.trials import ReviewQuestion
from markethall.workloads.market.trials import MarketTrials
from markethall.workloads.models.spec import Agent
from markethall.workloads.protocol import History, Upcoming

_GUESSED_WORK = "x" * 3_000
_GUESSED_TURN_CHARACTERS = 1_500
"""These two serve only the estimate of the bill."""


class ReviewPlanner:
    """Makes the trials of the stages `during` and `after`. It reads stored attempts, and never runs one."""

    def __init__(self, market: MarketTrials, settings: MarketSettings, history: History, cards: int) -> None:
        self._market, self._settings, self._history, self._card_count = market, settings, history, cards
        self._attempts: dict[Slot, str] = {}
        self._unused_cards: dict[Slot, dict[str, str]] = {}
        self._cards_used: Counter[Slot] = Counter()
        self._typical = cache(self._typical_reviews)
        self._check()

    def _check(self) -> None:
        market, settings = self._market, self._settings
        for stage in settings.later_stages:
            if stage not in market.source.stages:
                raise InputError(
                    f"{SECTION}.stages: tasks of the source {settings.source!r} have no stage {stage!r}; "
                    f"choose from {', '.join(market.source.stages)}"
                )
        caps = market.source.binding(market.caps(max(settings.token_budgets, default=None)))
        if "during" in settings.stages and not (caps.calls or caps.tokens or caps.usd):
            raise InputError(
                f"{SECTION}.stages: `during` asks at shares of a cap; set calls, tokens or usd in limits"
            )
        for worker in market.agents.values():
            for reviewer in self._reviewers(worker.name):
                if scripted.is_built_in(reviewer) and not scripted.is_built_in(worker):
                    raise InputError(
                        f"{SECTION}.reviewers: {reviewer.name} is scripted, and cannot judge the work of "
                        f"{worker.name}; name a model"
                    )

    def _reviewers(self, worker: str) -> list[Agent]:
        names = dict.fromkeys(worker if name == SELF else name for name in self._settings.reviewers)
        return [self._market.everyone[name] for name in names]

    def take_card(self, forecast: Trial) -> list[Trial]:
        """Hear of a forecast that was planned. Reviews get the card of the sweep's first style."""
        spec = forecast_spec(forecast)
        if spec["style"] != self._settings.styles[0]:
            return []
        slot = Slot(forecast.agent, forecast.task, spec["token_budget"], forecast.repeat)
        self._unused_cards.setdefault(slot, {})[spec["card"]] = forecast.inputs["card"]
        return self._ready(slot)

    def take_attempt(self, attempt: TrialRecord) -> list[Trial]:
        """Hear of a scored attempt. Only its id is kept, so that its verdict can reach no prompt."""
        self._attempts[Slot.of(attempt)] = attempt.trial_id
        return self._ready(Slot.of(attempt))

    def _ready(self, slot: Slot) -> list[Trial]:
        if slot not in self._attempts or not (cards := self._unused_cards.pop(slot, None)):
            return []
        self._cards_used[slot] += len(cards)
        attempt = self._attempts[slot]
        questions = self._questions(slot, attempt, self._evidence(slot, attempt))
        return [trial for question in questions for trial in question.trials(cards)]

    def _evidence(self, slot: Slot, attempt: str) -> Iterator[Evidence]:
        source, settings = self._market.source, self._settings
        if "during" in settings.stages:
            caps = source.binding(self._market.caps(slot.token_budget))
            yield from evidence.at_checkpoints(self._history.journal(attempt), caps, settings.checkpoints)
        if "after" in settings.stages:
            yield evidence.finished(self._history.attachment(attempt, source.work_attachment) or b"")

    def _questions(self, slot: Slot, attempt: str, shown: Iterable[Evidence]) -> Iterator[ReviewQuestion]:
        for one in shown:
            for style in self._settings.after_styles if one.checkpoint is None else (DEFAULT_STYLE,):
                for reviewer in self._reviewers(slot.agent):
                    yield ReviewQuestion(self._market, slot, attempt, reviewer, style, one)

    def upcoming(self, slots: Iterable[Slot]) -> Iterator[Upcoming]:
        """Every checkpoint is counted, though an attempt that ends early is not asked at the later ones."""
        left: Counter[tuple[str, int | None]] = Counter()
        for slot in slots:
            left[slot.agent, slot.token_budget] += self._card_count - self._cards_used[slot]
        for (agent, budget), count in (+left).items():
            yield from (Upcoming(like, count) for like in self._typical(agent, budget))

    def _typical_reviews(self, agent: str, token_budget: int | None) -> list[Trial]:
        slot = Slot(agent, self._market.typical_task.id, token_budget, 0)
        questions = self._questions(slot, "", self._guessed_evidence(slot))
        return [trial for question in questions for trial in question.trials({NO_CARD: ""})]

    def _guessed_evidence(self, slot: Slot) -> Iterator[Evidence]:
        if "during" in self._settings.stages:
            calls = self._market.attempt(slot).expected_calls
            for share in self._settings.checkpoints:
                size = min(evidence.WORK_CHARACTERS, round(share * calls * _GUESSED_TURN_CHARACTERS))
                yield Evidence("x" * size, share, Spent(calls=1, usage=None, usd=None))
        if "after" in self._settings.stages:
            yield Evidence(_GUESSED_WORK)
