"""The Business Arena's part of the report."""

import textwrap
from collections.abc import Sequence

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import DOLLARS, PERCENT, Chart, Facet, Mark, Plot, estimate_of
from markethall.dashboards.drawing.pages import usd
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report import glossary
from markethall.dashboards.report.document import Block, Data, Folded, Section, Shelf, counted
from markethall.dashboards.report.sections.arena_findings import arena_findings
from markethall.dashboards.report.sections.tags import arena_by_tag
from markethall.results.records import TrialRecord
from markethall.results.summary import Column, Estimate, Summary
from markethall.workloads.arena.analysis.columns import SKILL_COLUMNS
from markethall.workloads.arena.analysis.skills import STYLES

TITLE = "Business Arena"
_LOWER_IS_BETTER = {"failed_calls"}
_SYMBOLS = ("circle", "square", "diamond", "triangle-up")
_DASHES = ("solid", "solid", "dash")
_FULL_SHADE = 0.3
"""A skill that varies by less than this share is shaded faintly, so that a trifle looks like one."""
_LOG_SPREAD = 30
"""Costs further apart than this factor go on a log scale."""


def arena_section(summary: Summary, roster: Roster, records: Sequence[TrialRecord]) -> Section:
    """`records` are needed only to group agents by tag."""
    data = summary.data
    agents = {name: row for name, row in data["agents"].items() if row["net_worth"] is not None}
    if not agents:
        return Section(TITLE, ["No episode has been scored yet."], summary.tables, summary.notes)
    shelf = Shelf(summary.tables)
    tag_findings, tag_blocks = arena_by_tag(records, roster, list(agents), _yardsticks(data, "x"))
    blocks: list[Block] = [
        _leaderboard(data, agents, roster),
        *shelf.take(TITLE),
        *tag_blocks,
        _by_day(data, agents, roster),
        _against_spend(data, agents, roster),
        _skills(agents, roster),
        _styles(agents, roster),
        Folded(shelf.take("Skills")),
        *_waterfalls(data, agents, roster),
        *_reliability(data["reliability"]),
        Folded(shelf.take("Reliability", "Each agent against")),
        *shelf.rest(),
    ]
    return Section(TITLE, [*arena_findings(data, agents, roster), *tag_findings], blocks, summary.notes)


def _yardsticks(data: Data, axis: charts.Direction) -> list[Mark]:
    return [Mark(axis, data[name], name) for name in ("idle", "expert") if data[name] is not None]


def _leaderboard(data: Data, agents: Data, roster: Roster) -> Chart:
    labels, worths = roster.labels(agents), [estimate_of(row, "net_worth") for row in agents.values()]
    trace = charts.dots(labels, worths, DOLLARS, [roster.colour(name) for name in agents])
    panel = Facet([trace], charts.money_axis("Final net worth"), marks=_yardsticks(data, "x"))
    over = counted(len(data["seeds"]), "seed") if len(data["seeds"]) > 1 else "the repeats of one seed"
    caption = (
        f"Mean net worth after {data['days']} days, with 95% intervals over {over}. The dashed lines are "
        "scripted yardsticks: a shop that does nothing, and the expert strategy on the same seeds."
    )
    return Chart("Leaderboard", caption, {"": charts.by_row(labels, panel, panel_width=180)})


def _by_day(data: Data, agents: Data, roster: Roster) -> Chart:
    traces = []
    for place, (name, row) in enumerate(agents.items()):
        label, worths = roster.label(name), row["net_worth_by_day"]
        hover = [f"{label}\nday {day}: {DOLLARS.text(worth)}" for day, worth in enumerate(worths)]
        dash = {"dash": _DASHES[place % len(_DASHES)] if len(agents) > 6 else "solid"}
        traces.append(
            charts.line(range(len(worths)), worths, hover, roster.colour(name), name=label, line=dash)
        )
    days = charts.whole_axis("Day", data["days"])
    panel = Facet(
        traces, days, charts.axis("Net worth", "$~s"), marks=[Mark("y", data["capital"], "capital")]
    )
    caption = (
        f"The mean at each close, from a capital of {DOLLARS.text(data['capital'])}; day 0 is setup. "
        "Click a name to hide its line, or double-click to see it alone."
    )
    return Chart("Net worth by day", caption, {"": Plot([panel], height=320)})


def _against_spend(data: Data, agents: Data, roster: Roster) -> Chart:
    def plot(known: Data, key: str, title: str, style: str) -> Plot:
        traces = []
        for place, (name, row) in enumerate(known.items()):
            worth, label = estimate_of(row, "net_worth"), roster.label(name)
            spent = f"{usd(row['cost_per_episode_usd'])} and {row['tool_calls']:,.0f} tool calls an episode"
            marker = {"size": 11, "symbol": _SYMBOLS[place % len(_SYMBOLS)]}
            hover, colour = [f"{label}\n{DOLLARS.text(worth)}\n{spent}"], roster.colour(name)
            trace = charts.points([row[key]], [worth.value], hover, colour, name=label, marker=marker)
            traces.append(trace | {"error_y": charts.whiskers([worth], colour), "cliponaxis": False})
        amounts = [row[key] for row in known.values()]
        spread = 0 < min(amounts) < max(amounts) / _LOG_SPREAD
        scale = {"type": "log", "dtick": 1} if spread else {"rangemode": "tozero"}
        across = charts.axis(f"{title} (log scale)" if spread else title, style, **scale)
        if style.startswith("$") and not spread:
            across = charts.money_axis(title, **scale)
        up = charts.axis("Final net worth", "$~s")
        return Plot([Facet(traces, across, up, marks=_yardsticks(data, "y"))], height=320)

    views = {"Against tool calls": plot(agents, "tool_calls", "Tool calls per episode", ",~r")}
    billed = {
        name: row
        for name, row in agents.items()
        if not row["scripted"] and row["cost_per_episode_usd"] is not None
    }
    if not billed:
        caption = "No agent has a known model bill, so effort is shown in tool calls. Bars are 95% intervals."
        return Chart("Score against effort", caption, views)
    views = {
        "Against dollars": plot(billed, "cost_per_episode_usd", "Model bill per episode", "$,~r"),
        **views,
    }
    caption = (
        "Up and to the left is better. Bars are 95% intervals. Scripted agents have no bill, and a model "
        "with no price has no known one: they appear only against tool calls."
    )
    return Chart("Score against dollars spent", caption, views)


def _skills(agents: Data, roster: Roster) -> Chart:
    skills = [row["skills"] for row in agents.values()]

    def shade(key: str, value: float | None) -> float:
        known = [one[key] for one in skills if one[key] is not None]
        if value is None:
            return 0.0
        low, high = min(known), max(known)
        place: float = (2 * value - low - high) / max(high - low, _FULL_SHADE * max(1, high))
        return -place if key in _LOWER_IS_BETTER else place

    labels = roster.labels(agents)
    panel = charts.shaded_cells(
        labels,
        [textwrap.fill(column.title, 10) for column in SKILL_COLUMNS.values()],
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


def _styles(agents: Data, roster: Roster) -> Chart:
    labels, counts = roster.labels(agents), [row["styles"] for row in agents.values()]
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


def _waterfalls(data: Data, agents: Data, roster: Roster) -> list[Chart]:
    kinds = {
        "attribution": (
            "Attribution",
            "Every dollar of the mean episode, by the kind of decision or cost behind it.",
        ),
        "accounts": ("Income statement", "The same dollars, by account."),
    }
    return [
        Chart(
            title,
            caption,
            {
                roster.label(name): charts.waterfall(data["capital"], row[key], row["net_worth"])
                for name, row in agents.items()
            },
            half=True,
        )
        for key, (title, caption) in kinds.items()
    ]


def _reliability(found: Data) -> list[Chart]:
    measures = {
        "One episode, ICC(1,1)": estimate_of(found, "icc_1_1"),
        f"Mean of {found['k']}, ICC(1,{found['k']})": estimate_of(found, "icc_1_k"),
        "Split-half ranks": Estimate(found["split_half"], None, None),
    }
    measures = {name: one for name, one in measures.items() if one.value is not None}
    shares = {part: share for part, share in found["variance"].items() if share is not None}
    drawn = []
    if measures:
        trace = charts.dots(list(measures), list(measures.values()), Column("", ".3f"))
        panel = Facet([trace], charts.axis("Agreement", "~r"), marks=[Mark("x", 0), Mark("x", 1)])
        caption = (
            f"Would the ranking of these {len(found['agents'])} agents come out again? 1 is certainly, 0 is "
            "chance."
        )
        drawn.append(
            Chart(
                "Reliability", caption, {"": charts.by_row(list(measures), panel, panel_width=180)}, half=True
            )
        )
    if shares:
        trace = charts.bars(list(shares), list(shares.values()), PERCENT, "series0")
        panel = Facet([trace], charts.axis("Share of variance", ".0%", range=[0, 1]))
        caption = "What moves one episode's score. Interaction: some worlds suit some agents."
        drawn.append(
            Chart(
                "Sources of variance", caption, {"": charts.by_row(list(shares), panel, height=24)}, half=True
            )
        )
    return drawn
