"""A match day by day: every shop's close, what the close settled, and the messages between them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import DOLLARS, Chart, Facet, Mark, Plot
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.viewer import shop
from markethall.dashboards.viewer.navigation import Query, number_in
from markethall.results.records import TrialRecord
from markethall.results.store.run import Run
from markethall.results.summary import Column
from markethall.workloads.arena.play.outcome import CAPITAL
from markethall.workloads.arena.tournament.records import (
    StoredMatch,
    match_of,
    place_of,
    read_log,
    seat_details,
)
from markethall.workloads.arena.tournament.sellers import rival_id

_SETTLED = {
    "purchases_cut": "purchases cut",
    "rfqs_won": "RFQs won",
    "rfqs_outbid": "RFQs lost",
    "inquiries_won": "inquiries won",
    "inquiries_lost": "inquiries lost",
}


@dataclass(frozen=True)
class ShownSeat:
    """One shop of the match."""

    record: TrialRecord
    rival_id: str
    """The name by which the other shops know it."""
    label: str
    days: shop.EpisodeDays
    prices: Sequence[float | None] = ()
    reports: Sequence[Mapping[str, Any]] = ()
    """What each close told it. An unfinished match has none yet."""

    @property
    def name(self) -> str:
        return f"{self.rival_id} {self.label}"

    def report(self, day: int) -> Mapping[str, Any]:
        return self.reports[day] if day < len(self.reports) else {}

    def settled(self, day: int) -> str:
        """Say what came of the things that it contested with the other shops."""
        report = self.report(day)
        return ", ".join(f"{words}: {len(report[key])}" for key, words in _SETTLED.items() if key in report)


@dataclass(frozen=True)
class ShownMessage:
    """What one shop wrote to others."""

    day: int
    sender: ShownSeat
    recipients: str
    text: str


def day_by_day(run: Run, record: TrialRecord, query: Query) -> dict[str, Any]:
    stored = match_of(run, record)
    seats, messages = _finished(run, stored) if stored.is_scored else _so_far(run, stored)
    last = max(seat.days.last_day for seat in seats)
    day = number_in(query, "day", 0, last)
    drawn = [_net_worths(seats, day)] if any(seat.days.closes for seat in seats) else []
    if stored.is_scored:
        drawn.append(_prices(seats, day))
    return {
        "is_scored": stored.is_scored,
        "has_messages": place_of(record)["messages"],
        "seats": seats,
        "day": day,
        "messages_by_day": [[one for one in messages if one.day == number] for number in range(last + 1)],
        "charts": drawn,
        "has_shop": lambda seat: shop.has_days(run, seat.record),
    }


def _names(run: Run, stored: StoredMatch) -> list[tuple[TrialRecord, str, str]]:
    roster = Roster.of(run)
    return [(one, rival_id(place_of(one)["number"]), roster.label(one.agent)) for one in stored.seats]


def _finished(run: Run, stored: StoredMatch) -> tuple[list[ShownSeat], list[ShownMessage]]:
    log, seats = read_log(run, stored), []
    for place, (record, known_as, label) in enumerate(_names(run, stored)):
        details = seat_details(record)
        days = shop.EpisodeDays([], details["net_worth_by_day"])
        reports = [day[place] for day in log.reports]
        seats.append(ShownSeat(record, known_as, label, days, details["price_by_day"], reports))
    messages = [
        ShownMessage(one.day, seats[one.sender - 1], ", ".join(map(rival_id, one.recipients)), one.text)
        for one in log.messages
    ]
    return seats, messages


def _so_far(run: Run, stored: StoredMatch) -> tuple[list[ShownSeat], list[ShownMessage]]:
    """Until a match is scored, all that is stored is the journals of its models."""
    seats = [ShownSeat(*named, shop.read_days(run, named[0])) for named in _names(run, stored)]
    return seats, [message for seat in seats for message in _sent_by(seat)]


def _sent_by(seat: ShownSeat) -> Iterator[ShownMessage]:
    for call in seat.days.calls:
        if call.ok and call.tool == "send_message":
            yield ShownMessage(call.day, seat, str(call.arguments.get("to") or "all"), call.arguments["text"])


def _lines(
    seats: Sequence[ShownSeat], values: Sequence[Sequence[float | None]], first_day: int, style: Column
) -> list[charts.Trace]:
    """Colours go by seat, since one agent may have several."""
    return [
        charts.daily_line(seat.name, own, style, charts.series_colour(place), first_day)
        for place, (seat, own) in enumerate(zip(seats, values, strict=True))
    ]


def _net_worths(seats: Sequence[ShownSeat], day: int) -> Chart:
    closes = [seat.days.closes for seat in seats]
    across = charts.whole_axis("Day", max(map(len, closes)))
    marks = [Mark("y", CAPITAL, "capital"), Mark("x", day)]
    panel = Facet(_lines(seats, closes, 0, DOLLARS), across, charts.axis("", "$~s"), marks=marks)
    return Chart("Net worth by day", "", {"": Plot([panel], height=190)}, half=True)


def _prices(seats: Sequence[ShownSeat], day: int) -> Chart:
    traces = _lines(seats, [seat.prices for seat in seats], 1, charts.PERCENT)
    across = charts.whole_axis("Day", len(seats[0].prices))
    panel = Facet(traces, across, charts.axis("", ".0%"), marks=[Mark("y", 1, "fair"), Mark("x", day)])
    return Chart("Prices paid, against the fair price", "", {"": Plot([panel], height=190)}, half=True)
