"""The Business Arena's part of the report."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import DOLLARS, PERCENT, Chart, Facet, Mark, Plot
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report import glossary
from markethall.dashboards.report.document import Block, Folded, Section, Tables, counted
from markethall.dashboards.report.sections.arena_findings import against_yardsticks, arena_findings
from markethall.dashboards.report.sections.tags import arena_by_tag
from markethall.results.records import TrialRecord
from markethall.results.summary import Column, Summary
from markethall.workloads.arena.analysis.columns import SKILL_COLUMNS
from markethall.workloads.arena.analysis.figures import Leaderboard, Reliability, Standing
from markethall.workloads.arena.analysis.skills import STYLES

TITLE = "Business Arena"
_LOWER_IS_BETTER = {"failed_calls"}
_SYMBOLS = ("circle", "square", "diamond", "triangle-up")
_DASHES = ("solid", "solid", "dash")
_FULL_SHADE = 0.3
"""A skill that varies by less than this share is shaded faintly, so that a trifle looks like one."""


def arena_section(summary: Summary, roster: Roster, records: Sequence[TrialRecord]) -> Section:
    """`records` are needed only to group agents by tag."""
    board = Leaderboard.from_data(summary.data)
    agents = board.scored
    if not agents:
        return Section(TITLE, ["No episode has been scored yet."], summary.tables, summary.notes)
    tables = Tables(summary.tables)
    tag_findings, tag_blocks = arena_by_tag(records, roster, list(agents), _yardsticks(board, "x"))
    blocks: list[Block] = [
        _leaderboard(board, roster),
        *tables.take("standings"),
        *tag_blocks,
        _by_day(board, roster),
        _against_effort(board, roster),
        _skills(board, roster),
        _styles(board, roster),
        Folded(tables.take("skills")),
        *_waterfalls(board, roster),
        *_reliability(board.reliability),
        Folded(tables.take("reliability", "neighbours")),
        *tables.rest(),
    ]
    findings = [*arena_findings(board, roster), *tag_findings]
    return Section(TITLE, findings, blocks, summary.notes, [against_yardsticks(board, roster), *tag_findings])


def _yardsticks(board: Leaderboard, axis: charts.Direction) -> list[Mark]:
    worths = {"idle": board.idle, "expert": board.expert}
    return [Mark(axis, value, name) for name, value in worths.items() if value is not None]


def _leaderboard(board: Leaderboard, roster: Roster) -> Chart:
    labels, worths = roster.labels(board.scored), [row.net_worth for row in board.scored.values()]
    trace = charts.dots(labels, worths, DOLLARS, [roster.colour(name) for name in board.scored])
    panel = Facet([trace], charts.money_axis("Final net worth"), marks=_yardsticks(board, "x"))
    over = counted(len(board.seeds), "seed") if len(board.seeds) > 1 else "the repeats of one seed"
    caption = (
        f"Mean net worth after {board.days} days, with 95% intervals over {over}. The dashed lines are "
        "scripted yardsticks: a shop that does nothing, and the expert strategy on the same seeds."
    )
    return Chart("Leaderboard", caption, {"": charts.by_row(labels, panel, panel_width=180)})


def _by_day(board: Leaderboard, roster: Roster) -> Chart:
    traces = []
    for place, (name, row) in enumerate(board.scored.items()):
        dash = _DASHES[place % len(_DASHES)] if len(board.scored) > 6 else "solid"
        label, colour = roster.label(name), roster.colour(name)
        traces.append(charts.daily_line(label, row.net_worth_by_day, DOLLARS, colour, 0, dash))
    days = charts.whole_axis("Day", board.days)
    panel = Facet(traces, days, charts.axis("Net worth", "$~s"), marks=[Mark("y", board.capital, "capital")])
    caption = f"The mean at each close, from a capital of {DOLLARS.text(board.capital)}; day 0 is setup."
    return Chart("Net worth by day", caption, {"": Plot([panel], height=320)})


def _against_effort(board: Leaderboard, roster: Roster) -> Chart:
    """Tool calls are the one kind of effort that scripted agents and models have in common."""
    traces = []
    for place, (name, row) in enumerate(board.scored.items()):
        label, colour, calls = roster.label(name), roster.colour(name), row.tool_calls or 0
        hover = [f"{label}\n{DOLLARS.text(row.net_worth)}\n{calls:,.0f} tool calls an episode"]
        marker = {"size": 11, "symbol": _SYMBOLS[place % len(_SYMBOLS)]}
        trace = charts.points([calls], [row.net_worth.value], hover, colour, name=label, marker=marker)
        traces.append(trace | {"error_y": charts.whiskers([row.net_worth], colour), "cliponaxis": False})
    across = charts.axis("Tool calls per episode", ",~r", rangemode="tozero")
    panel = Facet(traces, across, charts.axis("Final net worth", "$~s"), marks=_yardsticks(board, "y"))
    caption = "Up and to the left is better. Bars are 95% intervals."
    return Chart("Net worth against effort", caption, {"": Plot([panel], height=320)})


def _skills(board: Leaderboard, roster: Roster) -> Chart:
    skills = [row.skills for row in board.scored.values()]

    def shade(key: str, value: float | None) -> float:
        known = [skill for one in skills if (skill := one[key]) is not None]
        if value is None:
            return 0.0
        low, high = min(known), max(known)
        place: float = (2 * value - low - high) / max(high - low, _FULL_SHADE * max(1, high))
        return -place if key in _LOWER_IS_BETTER else place

    labels = roster.labels(board.scored)
    panel = charts.shaded_cells(
        labels,
        [textwrap.fill(column.title, 7, break_long_words=False) for column in SKILL_COLUMNS.values()],
        [[column.text(one[key]) for key, column in SKILL_COLUMNS.items()] for one in skills],
        [[shade(key, one[key]) for key in SKILL_COLUMNS] for one in skills],
    )
    caption = (
        "Each column is shaded from the lowest agent (orange) to the highest (blue); for failed calls, the "
        "other way round. A dash means that the shop had no occasion to show the skill."
    )
    plot = charts.by_row(labels, panel, panel_width=66 * len(SKILL_COLUMNS))
    terms = {column.title: glossary.SKILLS[key] for key, column in SKILL_COLUMNS.items()}
    return Chart("Skill profiles", caption, {"": plot}, terms=terms)


def _styles(board: Leaderboard, roster: Roster) -> Chart:
    labels, counts = roster.labels(board.scored), [row.styles for row in board.scored.values()]
    styles = dict.fromkeys([*reversed(list(STYLES)), *(style for one in counts for style in one)])
    traces = [
        charts.bars(
            labels,
            [one.get(style, 0) / sum(one.values()) for one in counts],
            PERCENT,
            charts.series_colour(i),
            style,
        )
        for i, style in enumerate(styles)
        if any(style in one for one in counts)
    ]
    panel = Facet(traces, charts.axis("Share of episodes", ".0%", range=[0, 1]))
    caption = "Each episode is given one style, by fixed rules on its skills."
    plot = charts.by_row(labels, panel, height=26, panel_width=180, stacked=True)
    return Chart("Styles", caption, {"": plot}, terms={style: glossary.STYLES[style] for style in STYLES})


def _waterfalls(board: Leaderboard, roster: Roster) -> list[Chart]:
    """Models come before scripts, since a printed report shows the first view alone."""
    agents = sorted(board.scored.items(), key=lambda agent: agent[0] in roster.scripted)

    def chart(title: str, caption: str, parts: Callable[[Standing], Mapping[str, float]]) -> Chart:
        views = {
            roster.label(name): charts.waterfall(board.capital, parts(row), row.net_worth.value or 0)
            for name, row in agents
        }
        return Chart(title, caption, views, half=True)

    by_cause = "Every dollar of the mean episode, by the kind of decision or cost behind it."
    return [
        chart("Attribution", by_cause, lambda row: row.attribution),
        chart("Income statement", "The same dollars, by account.", lambda row: row.accounts),
    ]


def _reliability(found: Reliability) -> list[Chart]:
    measures = found.labelled
    shares = {part: share for part, share in asdict(found.variance).items() if share is not None}
    drawn = []
    if measures:
        trace = charts.dots(list(measures), list(measures.values()), Column("", ".3f"))
        panel = Facet([trace], charts.axis("Agreement", "~r"), marks=[Mark("x", 0), Mark("x", 1)])
        caption = (
            f"Would the ranking of these {len(found.agents)} agents come out again? 1 is certainly, 0 is "
            "chance."
        )
        plot = charts.by_row(list(measures), panel, panel_width=180)
        drawn.append(Chart("Reliability", caption, {"": plot}, half=True))
    if shares:
        trace = charts.bars(list(shares), list(shares.values()), PERCENT, "series0")
        panel = Facet([trace], charts.axis("Share of variance", ".0%", range=[0, 1]))
        caption = "What moves one episode's score. Interaction: some worlds suit some agents."
        plot = charts.by_row(list(shares), panel, height=24)
        drawn.append(Chart("Sources of variance", caption, {"": plot}, half=True))
    return drawn
