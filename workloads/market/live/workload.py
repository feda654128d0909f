"""The [live] section: every agent bids on every task, and only winners attempt it and spend."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from markethall.results.errors import InputError
from markethall.results.records import Trial, TrialRecord
from markethall.results.settings import parse_settings
from markethall.results.summary import Summary
from markethall.workloads.market.cards.card import find_cards
from markethall.workloads.market.cards.history import Series
from markethall.workloads.market.cards.holdout import THIS_RUN
from markethall.workloads.market.cards.planner import ForecastPlanner
from markethall.workloads.market.live.rules import Bid, Books, Verdict, honest_bid, play
from markethall.workloads.market.live.summary import summarise_books
from markethall.workloads.market.panel.coverage import flag_notes
from markethall.workloads.market.panel.from_run import ATTEMPT, FORECAST, Slot, forecast_rows
from markethall.workloads.market.panel.rows import Arm
from markethall.workloads.market.records import forecast_details
from markethall.workloads.market.settings import LiveSettings
from markethall.workloads.market.trials import MarketTrials, is_borrowed
from markethall.workloads.protocol import Setup, Upcoming, Workload

SECTION = "live"
_RULES_MARK = "live_rules"
"""A key in the spec of each forecast. Release 0.1.0 wrote none: it awarded tasks in the file's order, by the
authors' formula. Other awards would buy other attempts, so a folder that it began keeps both."""


class LiveWorkload(Workload):
    """Runs a live market.

    No award rests on a trial that errored, since scoring it later would undo awards already paid for.
    """

    borrows = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.settings = settings = parse_settings(LiveSettings, dict(setup.settings), SECTION)
        (card,) = find_cards([settings.card], setup.folder)
        if card.needs_history and THIS_RUN in settings.history.sources:
            raise InputError(
                f"{SECTION}.card: in a live market only winners attempt, so {card.name!r} needs a history "
                'from elsewhere; add history = { sources = ["runs/earlier"] }'
            )
        self._market = market = MarketTrials(setup, settings, SECTION)
        if unpriced := [name for name, price in market.prices.items() if price is None]:
            raise InputError(
                f"agents.{unpriced[0]}: bids are in dollars, and no price is known for its model. "
                "Add `price = { input = 1.0, output = 4.0 }` with its dollars per million tokens."
            )
        market.check()
        begun = [one for one in setup.history.started(FORECAST) if one.spec.get("section") == SECTION]
        self._rules, self._order, self._notes = settings.rules, list(market.tasks), []
        if all(_RULES_MARK in one.spec for one in begun):
            market.forecast_marks = {_RULES_MARK: 2}
            self._order = settings.shuffled(market.tasks)
        elif "formula" not in settings.rules.model_fields_set:
            self._rules = settings.rules.model_copy(update={"formula": "authors"})
            self._notes = ["This folder keeps the authors' formula for bids, under which it was begun."]
        self._arm = Arm(card.name, settings.style)
        series = {Series(agent, None, 0, settings.style): list(market.tasks) for agent in market.agents}
        self._planner = ForecastPlanner(market, setup, [card], series)
        self._linked = settings.rules.reputation or settings.rules.escrow
        self._unproven: set[str] | None = None
        self._offers: dict[str, dict[str, Bid | None]] = {task: {} for task in market.tasks}
        self._bids: dict[str, list[Bid]] = {}
        self._verdicts: dict[tuple[str, str], Verdict] = {}
        self._asked: Counter[str] = Counter()
        self._awarded: set[tuple[str, str]] = set()
        self._books = self._play()

    def players(self) -> Iterable[str]:
        return list(self._market.agents)

    def propose(self, finished: Sequence[TrialRecord]) -> list[Trial]:
        trials, before = [] if self._unproven is not None else list(self._begin()), self._news()
        for record in finished:
            trials += self._follow(record)
        if self._news() != before:
            self._books = self._play()
        for award in self._books.waiting:
            if (award.task, award.agent) not in self._awarded:
                self._awarded.add((award.task, award.agent))
                trials.append(self._market.attempt(Slot(award.agent, award.task, None, 0)))
        self._asked.update(trial.agent for trial in trials if trial.kind == FORECAST)
        return trials

    def _news(self) -> tuple[int, int, int]:
        return len(self._bids), len(self._verdicts), len(self._unproven or ())

    def _begin(self) -> Iterator[Trial]:
        proofs = self._market.proofs()
        self._unproven = set(proofs)
        for task in self._order:
            yield from [proofs[task]] if task in proofs else self._planner.open(task)

    def _follow(self, record: TrialRecord) -> Iterable[Trial]:
        is_attempt = record.kind == ATTEMPT or is_borrowed(record)
        if is_attempt and record.status == "scored":
            solved = self._market.source.solved(record)
            self._verdicts[record.task, record.agent] = Verdict(solved, record.scored_cost_usd)
        elif is_attempt and not self._linked:
            self._verdicts[record.task, record.agent] = Verdict(None, None)
        elif record.kind == FORECAST and record.status == "scored":
            self._take_bid(record)
        elif record.auxiliary and record.status == "scored" and self._unproven:
            self._unproven.discard(record.task)
            if self._market.proven(record):
                return self._planner.open(record.task)
        return ()

    def _take_bid(self, forecast: TrialRecord) -> None:
        """A forecast that could not be read is no bid."""
        offers, stated, settings = self._offers[forecast.task], forecast_details(forecast), self.settings
        offers[forecast.agent] = None
        if (usd := stated.get("usd")) is not None:
            offers[forecast.agent] = honest_bid(
                forecast.agent, stated["p"], usd, settings.value, settings.rules
            )
        if len(offers) == len(self._market.agents):
            self._bids[forecast.task] = [bid for _, bid in sorted(offers.items()) if bid]

    def _play(self) -> Books:
        """Where awards depend on earlier ones, none is made until it is known which tasks there are."""
        tasks = [task for task in self._order if task not in self._market.set_aside]
        bids = {} if self._linked and self._unproven else self._bids
        return play(tasks, bids, self._verdicts, self.settings.value, self._rules)

    def upcoming(self) -> Iterator[Upcoming]:
        """Winners are not known yet, so the tasks still to be awarded are shared out evenly."""
        market, running = self._market, {award.task for award in self._books.waiting}
        unawarded = sum(
            state == "pending" and task not in running for task, state in self._books.tasks.items()
        )
        for position, agent in enumerate(market.agents):
            slot = Slot(agent, market.typical_task.id, None, 0)
            if forecasts := len(self._books.tasks) - self._asked[agent]:
                yield Upcoming(market.forecast(slot, self._arm), forecasts)
            if attempts := len(range(position, unawarded, len(market.agents))):
                yield Upcoming(market.attempt(slot), attempts)

    def plan_notes(self) -> Iterator[str]:
        tasks, most = len(self._market.tasks), min(self.settings.rules.attempts, len(self._market.agents))
        yield (
            f"The live market's plan counts one attempt for each task, shared evenly among the agents. "
            f"The bids decide who makes them, and how many: from none to {tasks * most}."
        )
        yield from self._notes
        yield from self._market.source.plan_notes()
        yield from self._planner.plan_notes()

    def summarise(self, records: Sequence[TrialRecord]) -> Summary:
        market, summary = self._market, summarise_books(self._books)
        forecasts = forecast_rows(records, self._planner.texts)
        costs = [record.cost_usd for record in records if record.kind == FORECAST]
        bidding = None if None in costs else sum(filter(None, costs))
        scripted = [name for name, agent in market.agents.items() if agent.scripted]
        failed = sum(row["p"] is None for row in forecasts)
        notes = [
            *self._notes,
            *market.set_aside_notes(),
            *self._planner.notes(),
            *flag_notes(records),
            *summary.notes,
        ]
        if bidding:
            notes.append(f"The bids themselves cost ${bidding:.4f}, which is not in the books.")
        if failed:
            notes.append(f"{failed} forecasts could not be read, and made no bid.")
        if scripted:
            notes.append(
                f"Scripted, not language models, and spending made-up dollars: {', '.join(scripted)}."
            )
        extra = {"set_aside": dict(market.set_aside), "bidding_cost": bidding, "failed_forecasts": failed}
        return replace(
            summary,
            data={**summary.data, **extra, "scripted": scripted},
            notes=notes,
            datasets={**summary.datasets, "bids": forecasts},
        )
