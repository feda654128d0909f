"""The report's sections on ablations and on parameter searches. Both play scripted strategies only."""

from collections.abc import Mapping

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import DOLLARS, PERCENT, Chart, Facet, Mark, Plot
from markethall.dashboards.report.document import Section, clear_of_zero, counted, in_words, listing
from markethall.results.summary import Summary
from markethall.workloads.arena.studies.ablate import Ablations
from markethall.workloads.arena.studies.tune.findings import SearchFindings

_MOST_PARAMETERS = 15


def ablation_section(summary: Summary) -> Section:
    found = Ablations.from_data(summary.data).mechanisms
    rows = {name.replace("_", " "): row for name, row in found.items() if row.seeds}
    if not rows:
        return Section(
            "Ablations", ["No seed has been played by every policy yet."], summary.tables, summary.notes
        )
    names = list(rows)
    neglect, misuse = [row.over_neglect for row in rows.values()], [row.over_misuse for row in rows.values()]
    traces = [
        charts.dots(names, neglect, DOLLARS, "series0", name="over neglect", shift=-0.17),
        charts.dots(names, misuse, DOLLARS, "series1", name="over misuse", shift=0.17, symbol="diamond"),
    ]
    panel = Facet(traces, charts.money_axis("Net worth gained by the intended policy"), marks=[Mark("x", 0)])
    caption = (
        "A scripted policy that uses each mechanism as intended, against one that neglects it and one that "
        "misuses it. 95% intervals are paired by seed."
    )
    chart = Chart(
        "What each mechanism is worth", caption, {"": charts.by_row(names, panel, height=38, panel_width=200)}
    )
    unproven = [name for name, row in rows.items() if not row.holds]
    finding = (
        f"With scripted policies, the intended use clearly beats both neglect and misuse for "
        f"{len(rows) - len(unproven)} of {counted(len(rows), 'mechanism')}."
    )
    finding += f" It is not shown for {listing(unproven)}." if unproven else ""
    return Section("Ablations", [finding], [chart, *summary.tables], summary.notes)


def search_section(summary: Summary) -> Section:
    data = SearchFindings.from_data(summary.data)
    drawn = [_history(data)] if any(row.value is not None for row in data.history) else []
    drawn += [_importances(data.importances)] if data.importances else []
    return Section("Search", [_search_finding(data)], [*drawn, *summary.tables], summary.notes)


def _search_finding(data: SearchFindings) -> str:
    subject = f"the scripted strategy {data.strategy}"
    tried = counted(len(data.history), "candidate")
    if not data.test:
        return f"The search on {subject} has tried {tried}, and has no test result yet."
    if data.winner == 0:
        return f"Of {tried}, none beat the defaults of {subject} on the validation seeds."
    gain = data.test.gain
    doubt = "" if clear_of_zero(gain) else ", which may be chance"
    return (
        f"After {tried}, tuning changed the net worth of {subject} by {in_words(gain, DOLLARS)} on seeds "
        f"that the search never saw{doubt}."
    )


def _history(data: SearchFindings) -> Chart:
    def trace(key: str, state: str | None, colour: str, name: str, symbol: str) -> charts.Trace:
        rows = [row for row in data.history if getattr(row, key) is not None and state in (None, row.state)]
        numbers, values = [row.number for row in rows], [getattr(row, key) for row in rows]
        hover = [f"candidate {row.number}\n{name}: {DOLLARS.text(getattr(row, key))}" for row in rows]
        if not symbol:
            return charts.line(numbers, values, hover, colour, name=name, line={"shape": "hv"})
        return charts.points(numbers, values, hover, colour, name=name, marker={"symbol": symbol, "size": 7})

    traces = [
        trace("value", "pruned", "muted", "pruned", "circle-open"),
        trace("value", "complete", "series0", "training", "circle"),
        trace("best", None, "series0", "best so far", ""),
        trace("validation", None, "series1", "validation", "diamond"),
    ]
    panel = Facet(
        [one for one in traces if one["x"]],
        charts.whole_axis("Candidate", len(data.history)),
        charts.axis("Net worth", "$~s"),
    )
    caption = (
        f"Candidates for the scripted strategy {data.strategy}; 0 is its defaults. A pruned one played "
        "only some of the seeds. The best in training is flattered by luck, so finalists play fresh "
        "validation seeds."
    )
    return Chart("Search history", caption, {"": Plot([panel])}, half=True)


def _importances(shares: Mapping[str, float]) -> Chart:
    names = sorted(shares, key=lambda name: -shares[name])[:_MOST_PARAMETERS]
    trace = charts.bars(names, [shares[name] for name in names], PERCENT, "series0")
    plot = charts.by_row(names, Facet([trace], charts.axis("Importance", ".0%")), height=22, panel_width=180)
    caption = "Each parameter's share of the gain, by a fit to all the candidates."
    if len(names) < len(shares):
        caption += f" These are the first {len(names)} of {len(shares)}."
    return Chart("Parameter importances", caption, {"": plot}, half=True)
