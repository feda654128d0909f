"""MarketBench's part of the report."""

from collections.abc import Sequence

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import CENTS, Chart, Facet, Mark
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report.document import Block, Folded, Section, Tables, counted, in_words
from markethall.dashboards.report.sections import auctions, forecasts, stages
from markethall.dashboards.report.sections.market_findings import market_findings, market_highlights
from markethall.dashboards.report.sections.tags import market_by_tag
from markethall.results.summary import Summary
from markethall.workloads.market.auctions.records import Settlement
from markethall.workloads.market.auctions.reserve_price import Terms
from markethall.workloads.market.live.summary import LiveResults
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.stages.figures import Stages


def market_section(summary: Summary, roster: Roster, rows: Sequence[PanelRow]) -> Section:
    """`rows` are needed only to group agents by tag."""
    data, tables = Settlement.from_data(summary.data), Tables(summary.tables)
    staged = Stages.from_data(summary.data["stages"]) if "stages" in summary.data else None
    blocks: list[Block] = [
        *forecasts.reliability(data, roster),
        *tables.take("calibration"),
        *market_by_tag(rows, roster, Terms(data.penalty, data.max_reserve)),
        *forecasts.costs(data, roster),
        *auctions.profits(data, roster),
        *tables.take("auction", "ranks"),
        Folded(tables.take("agent_differences")),
        *auctions.terms_grid(data, roster),
        Folded(tables.take("terms_grid")),
        *auctions.allocation(data.allocation, roster),
        Folded(tables.take("allocation", "policy", "ceilings", "surplus_shares")),
        *forecasts.cards(data.comparison, roster),
        Folded(tables.take("arms", "arm_differences", "baselines")),
        *forecasts.schedules(data.schedules, roster),
        Folded(tables.take("schedules", "budget_choice")),
        *tables.take("stage_accuracy"),
        *stages.quitting(staged, roster),
        *tables.take("quitting", "own_check"),
        *tables.rest(),
    ]
    return Section(
        "MarketBench", market_findings(data, roster), blocks, summary.notes, market_highlights(data, roster)
    )


def live_section(summary: Summary, roster: Roster) -> Section:
    data = LiveResults.from_data(summary.data)
    finding = (
        f"At a bounty of {CENTS.text(data.bounty)}, the market solved {data.solved} of "
        f"{counted(data.tasks['planned'], 'task')} in {counted(data.attempts, 'attempt')}"
    )
    if data.surplus.value is not None:
        finding += f", for a surplus of {in_words(data.surplus, CENTS)}"
    if unsettled := data.tasks["pending"] + data.tasks["errored"]:
        finding += f", with {counted(unsettled, 'task')} pending or errored"
    labels, accounts = roster.labels(data.agents), data.agents.values()
    trace = charts.bars(labels, [account.profit for account in accounts], CENTS, "series0")
    panel = Facet([trace], charts.money_axis("Profit"), marks=[Mark("x", 0)])
    chart = Chart(
        "Agents' profit", "Asks paid, less penalties and token costs.", {"": charts.by_row(labels, panel)}
    )
    drawn = [chart] if any(account.profit for account in accounts) else []
    return Section("Live market", [f"{finding}."], [*drawn, *summary.tables], summary.notes)
