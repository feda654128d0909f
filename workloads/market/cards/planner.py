"""Plan each task's forecasts, card by card, as soon as the task is open and the card can be written."""

from collections.abc import Iterator, Mapping, Sequence

from markethall.results.errors import InputError
from markethall.results.records import Trial, TrialRecord, digest
from markethall.workloads.market.cards.card import Card
from markethall.workloads.market.cards.history import Archive, Gathering, Series, frozen_earlier
from markethall.workloads.market.cards.holdout import THIS_RUN, CardContext, HeldOut
from markethall.workloads.market.cards.record import TrackRecord
from markethall.workloads.market.cards.rivals import Rivals
from markethall.workloads.market.cards.similarity import Similarity
from markethall.workloads.market.panel.from_run import FORECAST, Slot
from markethall.workloads.market.panel.rows import NO_CARD, Arm, PanelRow
from markethall.workloads.market.records import forecast_spec
from markethall.workloads.market.trials import MarketTrials
from markethall.workloads.protocol import Setup


class ForecastPlanner:
    """Makes the forecasts of each open task, and holds back those whose card still waits for its history."""

    def __init__(
        self,
        market: MarketTrials,
        setup: Setup,
        cards: Sequence[Card],
        tasks: Mapping[Series, Sequence[str]],
        outcomes: Sequence[PanelRow] = (),
    ) -> None:
        """`tasks` are those that each series forecasts, and `outcomes` any that stand in for attempts."""
        self._market = market
        self._plain = [card for card in cards if not card.needs_history]
        self._informed = [card for card in cards if card.needs_history and not card.needs_rivals]
        self._competitive = [card for card in cards if card.needs_rivals]
        self._rivals: dict[Series, Rivals] = {}
        self._tasks = {series: set(names) for series, names in tasks.items()}
        self._styles = list(dict.fromkeys(series.style for series in tasks))
        self._open: list[str] = []
        self._frozen: dict[Series, HeldOut] = {}
        self._gathering: dict[Series, Gathering] = {}
        self._unwritten: dict[str, str] = {}
        self.texts: dict[str, str] = {}
        """The card of each forecast planned, by trial id."""
        self._archive = Archive(market, setup, outcomes) if self._informed or self._competitive else None
        if self._archive and THIS_RUN in market.settings.history.sources:
            earlier = frozen_earlier(setup.history)
            self._gathering = {series: self._gather(series, earlier) for series in tasks}
        elif self._archive:
            self._frozen = {series: self._archive.held_out(series) for series in tasks}
            self._rivals = {series: self._archive.rivals(series) for series in tasks if self._competitive}

    def _gather(self, series: Series, earlier: Mapping[str, set[str]]) -> Gathering:
        tasks, arm = self._tasks[series], Arm(NO_CARD, series.style)
        basis = digest([self._market.forecast(series.slot(task), arm).id for task in sorted(tasks)])
        return Gathering(basis, waiting=set(tasks), left_out=earlier.get(basis))

    def open(self, task: str) -> Iterator[Trial]:
        self._open.append(task)
        blank = CardContext(self._market.tasks[task], TrackRecord(()), Similarity(()))
        for series, tasks in self._tasks.items():
            if task in tasks:
                yield from self._forecasts(series, self._plain, blank)
                if series in self._frozen:
                    yield from self._forecasts(
                        series, self._informed, self._frozen[series].context(blank.task)
                    )
                if series in self._rivals:
                    yield from self._against_rivals(series, [task])

    def withhold(self, proof: TrialRecord) -> Iterator[Trial]:
        """The task is broken, or its proof errored, so no history waits for it."""
        for series, gathering in self._gathering.items():
            if proof.status == "scored":
                gathering.waiting.discard(proof.task)
            else:
                gathering.take(proof)
            yield from self._freeze(series)

    def take(self, record: TrialRecord) -> Iterator[Trial]:
        """Hear of an attempt or a forecast."""
        if record.kind == FORECAST and forecast_spec(record)["card"] != NO_CARD:
            return
        slot = Slot.of(record)
        for style in [forecast_spec(record)["style"]] if record.kind == FORECAST else self._styles:
            series = Series(slot.agent, slot.token_budget, slot.repeat, style)
            if series in self._gathering:
                self._gathering[series].take(record)
                yield from self._freeze(series)

    def _freeze(self, series: Series) -> Iterator[Trial]:
        gathering = self._gathering[series]
        if self._archive and gathering.complete and series not in self._frozen:
            held_out = self._frozen[series] = self._archive.held_out(series, gathering.rows)
            for task in self._open:
                if task in self._tasks[series]:
                    yield from self._forecasts(
                        series, self._informed, held_out.context(self._market.tasks[task])
                    )
            yield from self._freeze_rivals(series)

    def _freeze_rivals(self, latest: Series) -> Iterator[Trial]:
        """Cards that read other agents' results wait for every agent's history in the same conditions."""
        peers = [series for series in self._tasks if series._replace(agent=latest.agent) == latest]
        if not (self._archive and self._competitive and all(series in self._frozen for series in peers)):
            return
        for series in peers:
            rows = (row for peer in peers if peer != series for row in self._gathering[peer].rows)
            self._rivals[series] = self._archive.rivals(series, rows)
            yield from self._against_rivals(series, self._open)

    def _against_rivals(self, series: Series, tasks: Sequence[str]) -> Iterator[Trial]:
        for task in tasks:
            if task in self._tasks[series]:
                context = self._frozen[series].context(self._market.tasks[task], self._rivals[series])
                yield from self._forecasts(series, self._competitive, context)

    def _forecasts(self, series: Series, cards: Sequence[Card], context: CardContext) -> Iterator[Trial]:
        for card in cards:
            try:
                text = card.text(context)
            except InputError as error:
                self._unwritten.setdefault(card.name, str(error))
                continue
            gathering = self._gathering.get(series) if card.needs_history else None
            frozen = gathering.for_spec() if gathering else None
            trial = self._market.forecast(
                series.slot(context.task.id), Arm(card.name, series.style), text, frozen
            )
            self.texts[trial.id] = text
            yield trial

    def plan_notes(self) -> Iterator[str]:
        yield from self._archive.notes if self._archive else ()
        if self._competitive:
            yield (
                f"Cards that read others' results: {', '.join(card.name for card in self._competitive)}. "
                "Changing those agents buys these forecasts again. A task that nobody has tried has no "
                "such results, so a gain from them may not carry over to new work."
            )
        if self._archive and self._market.settings.history.hold_out == "leave-one-out":
            yield (
                "Leave-one-out history is biased: the held-out pass rate is lower exactly where the task was "
                "solved. Use it to reproduce the paper, and folds otherwise."
            )

    def notes(self) -> Iterator[str]:
        yield from self.plan_notes()
        yield from (
            f"{error}. Those forecasts wait until it is mended." for error in self._unwritten.values()
        )
        short: dict[str, set[str]] = {}
        stuck: dict[str, set[str]] = {}
        for series, gathering in self._gathering.items():
            if series in self._frozen and gathering.without:
                short.setdefault(series.agent, set()).update(gathering.without)
            elif gathering.errored:
                stuck.setdefault(series.agent, set()).update(gathering.errored)
        for agent, tasks in short.items():
            yield (
                f"{agent}'s cards leave out {', '.join(sorted(tasks))}, which had errored when its history "
                "was frozen. They stay as they are, so that no forecast is bought twice."
            )
        for agent, tasks in stuck.items():
            yield f"{agent}'s cards wait for {len(tasks)} errored tasks of its history; run the sweep again."
