import csv
import io
from dataclasses import asdict
from xml.etree import ElementTree

import pytest

from markethall.dashboards.drawing import charts
from markethall.results.store.run import Run
from support.browser import Tab
from support.hostile_run import MODEL, TAG

pytestmark = pytest.mark.slow

CHARTS = {
    "Leaderboard",
    "Net worth by tag",
    "Net worth by day",
    "Net worth against effort",
    "Skill profiles",
    "Styles",
    "Attribution",
    "Income statement",
    "Reliability",
    "Sources of variance",
    "Reliability diagrams",
    "Reliability by card and style",
    "Forecasts by tag",
    "Stated against actual cost",
    "Auction profit",
    "Penalty and reserve",
    "Allocation rules",
    "Card differences",
    "Cards against baselines",
    "Production schedules",
    "What each mechanism is worth",
    "Search history",
}


@pytest.fixture(scope="module")
def report(browser, finished_run):
    """As the run itself wrote it."""
    tab = Tab(browser, offline=True, viewport={"width": 1280, "height": 800})
    tab.open((finished_run / "report.html").as_uri())
    return tab


def card(report, kind, name):
    return report.page.locator(f'.{kind}[data-file^="{name}"]').first


def test_every_chart_is_drawn_with_no_console_message_and_no_request(report, finished_run):
    marks = report.page.locator(".chart").evaluate_all(
        "cards => cards.map(c => [c.querySelector('h3').textContent,"
        " c.querySelectorAll('.plot .point, .js-line').length])"
    )
    assert {title for title, count in marks if count} == CHARTS
    assert report.faults == []
    assert report.requests == [(finished_run / "report.html").as_uri()]


def test_the_leaderboard_draws_the_stored_means_against_idle_and_expert(report, finished_run):
    with Run(finished_run) as run:
        data = run.summaries()["arena"].data
    drawn = card(report, "chart", "leaderboard").locator(".plot")
    assert drawn.evaluate("plot => plot.data[0].x") == [row["net_worth"] for row in data["agents"].values()]
    assert drawn.evaluate("plot => plot.layout.shapes.map(line => line.x0)") == [data["idle"], data["expert"]]
    assert "baseline (scripted)" in drawn.locator(".ytick").all_text_contents()


def test_it_leads_with_the_scoreboard_findings_and_coverage_and_shows_a_plug_ins_tables(report):
    headings = report.page.locator("h2, h3").all_text_contents()
    assert headings[:3] == ["Scoreboard", "Findings", "Coverage"]
    assert headings[headings.index("counting") + 1] == "Sums"


def test_names_stay_text_in_tables_labels_and_tooltips(report):
    page = report.page
    assert MODEL in card(report, "table", "business-arena").inner_text()
    assert TAG in card(report, "chart", "net-worth-by-tag").locator(".ytick").all_text_contents()
    drawn = card(report, "chart", "net-worth-against").locator(".plot")
    drawn.evaluate(
        "plot => Plotly.Fx.hover(plot, plot.data.map((_, curveNumber) => ({curveNumber, pointNumber: 0})))"
    )
    assert MODEL in drawn.locator(".hoverlayer").text_content()
    assert page.locator("img, .injected, .plot a, main i").count() == 0
    assert report.faults == []


def test_a_chart_saves_as_svg_in_the_view_that_was_chosen(report):
    chart = card(report, "chart", "attribution")
    chart.locator("select").select_option(label="idle (scripted)")
    svg = ElementTree.fromstring(report.download(chart.get_by_role("button", name="SVG")))
    words = [text.strip() for text in svg.itertext()]
    assert {"idle (scripted)", "$80,000", "-$1,200", "$78,800"} <= set(words)


def test_a_hostile_name_stays_text_in_a_saved_chart(report):
    saved = report.download(card(report, "chart", "skill-profiles").get_by_role("button", name="SVG"))
    svg = ElementTree.fromstring(saved)
    assert any(text.startswith(MODEL[:12]) for text in svg.itertext())
    assert {node.tag.split("}")[1] for node in svg.iter()}.isdisjoint({"script", "a", "img", "image", "b"})


def test_a_table_saves_in_three_formats(report):
    table = card(report, "table", "business-arena")
    saved = {
        name: report.download(table.get_by_role("button", name=name)) for name in ("CSV", "Markdown", "LaTeX")
    }
    assert {row["Agent"] for row in csv.DictReader(io.StringIO(saved["CSV"]))} == {
        f"'{MODEL}",
        "baseline (scripted)",
        "idle (scripted)",
    }
    assert r"| =\</script\>" in saved["Markdown"]
    assert r"\%\{x\}\&amp; & " in saved["LaTeX"]


def test_long_names_that_are_alike_stay_whole_on_a_phone(report):
    names = [f"provider:model-large-{effort}-reasoning-2026-01-15" for effort in ("low", "high")]
    plot = asdict(charts.by_row(names, charts.Facet([charts.bars(names, [1, 2], charts.DOLLARS, "ink")])))
    shown = report.page.evaluate("plot => Charts.figure(plot, 375, 'light').layout.yaxis.ticktext", plot)
    assert [name.replace("<br>", "") for name in shown] == names


def test_it_fits_a_phone_in_the_dark(report):
    report.page.set_viewport_size({"width": 375, "height": 700})
    report.page.emulate_media(color_scheme="dark")
    report.drawn("[data-drawn=dark]")
    assert card(report, "chart", "leaderboard").locator("svg").first.bounding_box()["width"] < 375
    assert not report.overflows()
    assert report.faults == []
