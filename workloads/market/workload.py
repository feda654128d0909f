"""The [market] section: every agent forecasts every task and attempts it, and the forecasts are settled."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, product
from pathlib import Path
from typing import Any

from markethall.results.errors import InputError
from markethall.results.records import Trial, TrialRecord
from markethall.results.settings import parse_settings
from markethall.results.summary import Summary
from markethall.workloads.market.auctions.allocation import auction_gap
from markethall.workloads.market.auctions.settlement import settle
from markethall.workloads.market.cards.card import find_cards
from markethall.workloads.market.cards.history import Series
from markethall.workloads.market.cards.holdout import THIS_RUN
from markethall.workloads.market.cards.planner import ForecastPlanner
from markethall.workloads.market.forecast.prompt import render
from markethall.workloads.market.panel.coverage import coverage
from markethall.workloads.market.panel.from_run import (
    ATTEMPT,
    FORECAST,
    IMPORTED,
    SECTION,
    Slot,
    arm_of,
    forecast_rows,
    panel_row,
    panel_with_gaps,
)
from markethall.workloads.market.panel.rows import NO_CARD, Arm, PanelRow
from markethall.workloads.market.panel.source import load_source
from markethall.workloads.market.scoring.comparison import power_note
from markethall.workloads.market.scoring.headline import unreadable_forecasts
from markethall.workloads.market.settings import MarketSettings
from markethall.workloads.market.stages.planner import ReviewPlanner
from markethall.workloads.market.stages.records import REVIEW, SELF
from markethall.workloads.market.stages.summary import summarise_stages
from markethall.workloads.market.tasks.imported import imported_outcomes, judged_outcome
from markethall.workloads.market.trials import MarketTrials, is_borrowed
from markethall.workloads.protocol import PlayedSection, Setup, Upcoming, Workload
from markethall.workloads.sizes import check_size


class MarketWorkload(Workload):
    """Runs a panel: each agent forecasts each task in every arm, and attempts it once for them all."""

    borrows = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.settings = settings = parse_settings(MarketSettings, dict(setup.settings), SECTION)
        self._notes: list[str] = []
        self._cards = find_cards(settings.cards, setup.folder)
        own_history = THIS_RUN in settings.history.sources and any(card.needs_history for card in self._cards)
        if own_history and NO_CARD not in settings.cards:
            self._cards = [*find_cards([NO_CARD], setup.folder), *self._cards]
            self._notes.append(f"The card {NO_CARD!r} is added, since this run's history is made from it.")

        scaffold = None if settings.outcomes is None else settings.scaffold or render("unknown_scaffold")
        self._market = market = MarketTrials(
            setup,
            settings,
            SECTION,
            imported=scaffold,
            reviewers=[name for name in settings.reviewers if name != SELF],
            cost_bound=settings.cost_bound,
        )
        self._outcomes: Sequence[PanelRow] = ()
        self._imported = {} if settings.outcomes is None else self._import(settings.outcomes)
        budgets = settings.token_budgets or (None,)
        market.check(budgets)
        arms = len(self._cards) * len(settings.styles)
        slots = len(market.agents) * len(market.tasks) * len(budgets) * settings.repeats
        asked = {"during": settings.checkpoints, "after": settings.after_styles}
        reviews = sum(len(asked[stage]) for stage in settings.later_stages)
        reviews *= len(self._cards) * len(settings.reviewers)
        check_size(SECTION, (len(self._imported) or slots) * (1 + arms + reviews))
        every = product(market.agents, market.tasks, budgets, range(settings.repeats))
        self._slots: dict[str, list[Slot]] = {task: [] for task in market.tasks}
        for slot in self._imported or map(Slot._make, every):
            self._slots[slot.task].append(slot)
        self._planner = ForecastPlanner(market, setup, self._cards, self._series(), self._outcomes)
        self._reviews = None
        if settings.later_stages:
            self._reviews = ReviewPlanner(market, settings, setup.history, len(self._cards))
        if "before" not in settings.stages:
            self._notes.append("The stage 'before' is added, since the others are measured against it.")

        self._proofs: dict[str, Trial] | None = None
        self._proposed: Counter[tuple[str, str, int | None]] = Counter()
        self._gap = _Gap(Arm(self._cards[0].name, settings.styles[0]), settings.value)

    def _import(self, name: str) -> dict[Slot, Trial]:
        """Only the tasks that the panel has outcomes for are forecast, at its own budgets and repeats."""
        settings, market, path = self.settings, self._market, self.setup.folder / Path(name).expanduser()
        if clash := {"repeats", "token_budgets"} & settings.model_fields_set:
            raise InputError(f"{SECTION}.{min(clash)} comes from the outcomes in {name}; remove it")
        self._outcomes = panel = load_source(path, tasks=market.catalogue)
        self._notes += panel.notes
        every = imported_outcomes(panel, market.agents.values(), settings.known_as, path)
        found = {slot: trial for slot, trial in every.items() if slot.task in market.tasks}
        if idle := set(market.agents) - {slot.agent for slot in found}:
            raise InputError(
                f"{path} has no outcome of {min(idle)} on any selected task of {settings.tasks}; "
                "the two must use the same task ids"
            )
        covered = {slot.task for slot in found}
        if unknown := {slot.task for slot in every} - set(market.catalogue):
            self._notes.append(
                f"{len(unknown)} tasks of {name} are not in {settings.tasks}, and are not forecast."
            )
        if uncovered := len(market.tasks) - len(covered):
            self._notes.append(f"{uncovered} tasks have no outcome in {name}, and are not forecast.")
        market.tasks = {name: task for name, task in market.tasks.items() if name in covered}
        return found

    def _series(self) -> dict[Series, list[str]]:
        tasks: dict[Series, list[str]] = {}
        for slots in self._slots.values():
            for slot, style in product(slots, self.settings.styles):
                tasks.setdefault(Series(slot.agent, slot.token_budget, slot.repeat, style), []).append(
                    slot.task
                )
        return tasks

    @classmethod
    def widen(cls, sections: Sequence[PlayedSection]) -> Mapping[str, Any]:
        parsed = [parse_settings(MarketSettings, dict(section.settings), SECTION) for section in sections]
        wider: dict[str, Any] = {}
        for key in ("cards", "styles", "token_budgets", "stages", "checkpoints", "after_styles", "reviewers"):
            lists = [settings.in_effect(key) for settings in parsed]
            if len(set(lists)) > 1:
                wider[key] = list(dict.fromkeys(chain.from_iterable(lists)))
        if len({settings.repeats for settings in parsed}) > 1:
            wider["repeats"] = max(settings.repeats for settings in parsed)
        tasks = [{record.task for record in section.records} for section in sections]
        if any(own != tasks[0] for own in tasks):
            wider |= {"ids": sorted(set().union(*tasks)), "repos": None, "subset": None, "sample": None}
        return wider

    def players(self) -> Iterable[str]:
        return list(self._market.everyone)

    def propose(self, finished: Sequence[TrialRecord]) -> list[Trial]:
        trials = [] if self._proofs is not None else list(self._begin())
        for record in finished:
            trials += self._follow(record)
        self._proposed.update(
            (trial.agent, FORECAST if trial.kind == FORECAST else ATTEMPT, trial.spec.get("token_budget"))
            for trial in trials
            if not trial.auxiliary and trial.kind != REVIEW
        )
        if self._reviews:
            for forecast in [trial for trial in trials if trial.kind == FORECAST]:
                trials += self._reviews.take_card(forecast)
        return trials

    def _begin(self) -> Iterator[Trial]:
        self._proofs = self._market.proofs()
        for task in self.settings.shuffled(self._market.tasks):
            yield from [self._proofs[task]] if task in self._proofs else self._open(task)

    def _open(self, task: str) -> Iterator[Trial]:
        yield from self._planner.open(task)
        for slot in self._slots[task]:
            yield self._imported.get(slot) or self._market.attempt(slot)

    def _follow(self, record: TrialRecord) -> Iterator[Trial]:
        proof = (self._proofs or {}).get(record.task)
        if proof is None or proof.id != record.trial_id:
            return self._take(record)
        return self._open(record.task) if self._market.proven(record) else self._planner.withhold(record)

    def _take(self, record: TrialRecord) -> Iterator[Trial]:
        """Hear of anything but a proof."""
        if record.kind == REVIEW:
            return
        scored = record.status == "scored"
        if scored and self._reviews and record.kind not in (FORECAST, IMPORTED):
            yield from self._reviews.take_attempt(record)
        if scored and is_borrowed(record):
            agent = self._market.agents[record.agent]
            yield judged_outcome(record, agent, self._market.source.solved(record))
        else:
            self._gap.take(record)
            yield from self._planner.take(record)

    def _planned(self) -> Counter[tuple[str, str, int | None]]:
        """By agent, kind and token budget. Tasks that were set aside are no longer planned."""
        planned: Counter[tuple[str, str, int | None]] = Counter()
        for task, slots in self._slots.items():
            for slot in () if task in self._market.set_aside else slots:
                planned[slot.agent, ATTEMPT, slot.token_budget] += 1
                planned[slot.agent, FORECAST, slot.token_budget] += self._arms
        return planned

    @property
    def _arms(self) -> int:
        return len(self._cards) * len(self.settings.styles)

    def upcoming(self) -> Iterator[Upcoming]:
        market, arm = self._market, Arm(NO_CARD, self.settings.styles[0])
        for (agent, kind, budget), count in (self._planned() - self._proposed).items():
            slot = Slot(agent, market.typical_task.id, budget, 0)
            if kind == FORECAST:
                yield Upcoming(market.forecast(slot, arm), count)
            elif not self._imported:
                yield Upcoming(market.attempt(slot), count)
        if self._reviews:
            planned = (slots for task, slots in self._slots.items() if task not in market.set_aside)
            yield from self._reviews.upcoming(chain.from_iterable(planned))

    def plan_notes(self) -> Iterator[str]:
        yield from self._notes
        if (waiting := self._market.unsettled(self._proofs or ())) and self.setup.history.exists():
            yield (
                f"{waiting} tasks must be proven first, so all their trials are counted as left to buy. "
                "Those that this run has paid for are kept, unless the task's image or question has changed."
            )
        yield from self._market.source.plan_notes()
        yield from self._planner.plan_notes()
        if "during" in self.settings.stages:
            yield "The plan counts a review at every checkpoint. An attempt that ends early is asked less."
        if self._arms > 1:
            yield power_note(len(self._market.tasks), len(self._market.agents), self._arms)

    def gauges(self) -> Mapping[str, float]:
        gap = self._gap.dollars()
        return {} if gap is None else {"auction_gap_usd": gap}

    def _as_attempts(self, records: Sequence[TrialRecord]) -> list[TrialRecord]:
        """Count another benchmark's trial that errored as an attempt. A scored one has its own record."""
        return [
            replace(record, kind=ATTEMPT) if record.status == "errored" and is_borrowed(record) else record
            for record in records
        ]

    def summarise(self, records: Sequence[TrialRecord]) -> Summary:
        market, settings = self._market, self.settings
        planned = Counter(dict.fromkeys(product(market.agents, (ATTEMPT, FORECAST)), 0))
        for (agent, kind, _), count in self._planned().items():
            planned[agent, kind] += count
        covered = coverage(self._as_attempts(records), market.agents, planned)
        settled = settle(panel_with_gaps(records), settings.penalty, settings.max_reserve, settings.value)
        stages = summarise_stages(records, settings.value) if self._reviews else Summary()
        staged = {"stages": stages.data} if self._reviews else {}
        return Summary(
            tables=[*covered.tables, *settled.tables, *stages.tables],
            data={
                **settled.data,
                **covered.data,
                **staged,
                "set_aside": dict(market.set_aside),
            },
            notes=[
                *market.set_aside_notes(),
                *self._notes,
                *self._planner.notes(),
                *covered.notes,
                *settled.notes,
                *(note for note in stages.notes if note not in settled.notes),
            ],
            datasets={
                **settled.datasets,
                **stages.datasets,
                "forecasts": forecast_rows(records, self._planner.texts),
            },
            kind=settled.kind,
            measures=settled.measures,
            warnings=[*unreadable_forecasts(records), *covered.warnings, *settled.warnings],
        )


class _Gap:
    """The market's gap to full information in one arm, worked out again only when a row has been added."""

    def __init__(self, arm: Arm, value: float) -> None:
        self._arm, self._value = arm, value
        self._halves: dict[Slot, TrialRecord] = {}
        self._rows: list[PanelRow] = []
        self._known: tuple[int, float | None] = (0, None)

    def take(self, record: TrialRecord) -> None:
        is_forecast = record.kind == FORECAST
        if record.status != "scored" or (is_forecast and arm_of(record) != self._arm):
            return
        if (other := self._halves.pop(Slot.of(record), None)) is None:
            self._halves[Slot.of(record)] = record
        else:
            self._rows.append(panel_row(other, record) if is_forecast else panel_row(record, other))

    def dollars(self) -> float | None:
        if self._known[0] != len(self._rows):
            self._known = len(self._rows), auction_gap(self._rows, self._value)
        return self._known[1]
