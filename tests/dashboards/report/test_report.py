import csv
import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean

import pytest
from typer.testing import CliRunner

from markethall import runs
from markethall.cli import app
from markethall.dashboards.drawing.charts import Chart
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report import write_report
from markethall.dashboards.report.sections.arena import arena_section
from markethall.dashboards.report.sections.market import market_section
from markethall.dashboards.report.sections.studies import search_section
from markethall.dashboards.report.sections.tags import arena_by_tag
from markethall.dashboards.report.sources import ReportOptions, read_sources
from markethall.results.errors import InputError
from markethall.results.records import TrialRecord
from markethall.results.store.run import Run
from markethall.results.store.writer import Store
from markethall.results.summary import Summary, Table, summary_to_json
from markethall.workloads.market.auctions.settlement import settle
from support.needs import shared
from support.panels import changed, experiment, row


def report(*arguments):
    done = CliRunner().invoke(app, ["report", *map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


def panel_file(folder, rows):
    with (folder / "panel.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(asdict(rows[0])))
        writer.writeheader()
        writer.writerows(map(asdict, rows))
    return folder / "panel.csv"


def test_the_papers_panel_gives_the_papers_findings(tmp_path):
    panel, prices = shared("marketbench/phase1.csv"), shared("marketbench/pricing.csv")
    findings = " ".join(report(panel, "--prices", prices, "--out", tmp_path / "paper.html")["findings"])
    assert "stated cost was 0.19 times the actual" in findings
    assert "would put google:models/gemini-3-pro-preview first, whose cash profit is -$0.267" in findings


def test_a_panel_is_grouped_by_tags_from_the_command_line_and_its_tables_are_written(tmp_path):
    rows = experiment(1, tasks=20)
    tags = ["--tag", "a0=open", "--tag", "a1=open", "--tag", "a2=closed"]
    done = report(panel_file(tmp_path, rows), *tags, "--tables", tmp_path / "tables")
    assert done["report"] == str(tmp_path / "panel.report.html")
    with (tmp_path / "tables" / "forecasts-by-tag.csv").open() as file:
        briers = {line["Tag"]: float(line["Brier"]) for line in csv.DictReader(file)}
    assert briers["open"] == pytest.approx(fmean((r.p - r.outcome) ** 2 for r in rows if r.agent != "a2"))
    assert briers["closed"] == pytest.approx(fmean((r.p - r.outcome) ** 2 for r in rows if r.agent == "a2"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--tag", "a0"], "AGENT=TAG"),
        (["--tag", "b7=open"], "no agent is named 'b7'"),
        (["--out", "panel.csv"], "not the name of an HTML file"),
        (["--penalty", "-1"], "penalty"),
        (["--arm", "nonesuch"], "nonesuch"),
        (["--reference", "nonesuch"], "nonesuch"),
        (["--figures", "panel.csv"], "give a folder"),
        (["nowhere"], "does not exist"),
        (["."], "not a run folder"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=said):
        report(panel_file(tmp_path, experiment(1, tasks=3)), *arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["panel.csv"]


@pytest.mark.parametrize(
    "rows",
    [
        [row("a", "t", 0.9, 0.1, 1, 0.1)],
        [row("a", "t", 0.0, 0.0, 0, 0.0), row("b", "u", 1.0, 0.0, 0, 0.0)],
        changed(experiment(1, tasks=4), p=None),
        changed(experiment(1, tasks=4), cost_usd=None),
        changed(experiment(1, tasks=4, cards={"none": 0, "other": 1}), stated_usd=None),
        [*experiment(1, tasks=4), *changed(experiment(1, tasks=4, agents=1), agent="mute", p=None)],
    ],
    ids=["one row", "no shared task", "no forecasts", "no costs", "no bids", "one silent agent"],
)
def test_a_thin_panel_keeps_every_table_and_draws_no_empty_chart(rows):
    summary = settle(rows)
    names = sorted({one.agent for one in rows})
    section = market_section(summary, Roster(names, tags={name: ("all", name) for name in names}), rows)
    assert all(table in section.tables() for table in summary.tables)
    assert all(
        plot.panels for block in section.blocks if isinstance(block, Chart) for plot in block.views.values()
    )
    assert section.findings
    assert not any(word in finding for finding in section.findings for word in ("None", "nan"))


def test_a_card_is_called_better_only_when_its_interval_says_so():
    def finding(bias):
        rows = experiment(2, tasks=250, agents=1, cards={"none": 3.0, "card": bias})
        return market_section(settle(rows), Roster(), []).findings[-1]

    assert "card/direct is clearly better in Brier score" in finding(0.0)
    assert finding(3.0).startswith("No card or style differs clearly")


def test_the_arm_and_the_reference_are_chosen_and_every_arm_has_its_reliability(tmp_path):
    rows = experiment(2, tasks=60, agents=1, cards={"none": 3.0, "card": 0.0})
    (source,) = read_sources([panel_file(tmp_path, rows)], ReportOptions(arm="card", reference="card"))
    brier = fmean((one.p - one.outcome) ** 2 for one in rows if one.card == "card")
    assert source.board.to_data()["agents"]["a0"]["measures"]["brier"]["value"] == pytest.approx(brier)
    assert "card and style card/direct, none/direct is clearly worse" in " ".join(source.sentences())
    charts = {chart.title: chart for chart in source.charts()}
    assert list(charts["Reliability diagrams"].views) == ["card/direct", "none/direct"]


@pytest.mark.parametrize("scripted", [False, True])
def test_the_page_takes_a_title_and_warns_of_scripts_only_when_it_shows_one(tmp_path, scripted):
    panel = panel_file(tmp_path, changed(experiment(1, tasks=3), scripted=scripted))
    page = Path(report(panel, "--title", "Week <12>")["report"]).read_text()
    assert "<h1>Week &lt;12&gt;</h1>" in page
    assert ("Agents marked <b>scripted</b>" in page) == scripted


def test_coming_first_is_qualified_while_intervals_overlap():
    rows = experiment(1, tasks=60, agents=1)
    rows += changed(rows, agent="twin")
    seer = [replace(one, agent="seer", p=float(one.outcome)) for one in rows if one.agent == "a0"]
    close, clear = (market_section(settle(one), Roster(), []).findings[1] for one in (rows, rows + seer))
    assert "The data allow it any place from 1 to 2." in close
    assert clear.startswith("seer has the lowest Brier score")
    assert "overlaps" not in clear


def test_tags_weigh_agents_alike_on_the_seeds_that_all_have():
    scores = {("a", 1): [10, 30], ("a", 2): [40], ("a", 3): [9000], ("b", 1): [0], ("b", 2): [20]}
    scores |= {("c", 1): [25], ("c", 2): [5], ("c", 3): [1]}
    records = [
        TrialRecord("", "arena", "episode", agent, f"seed-{seed}", 0, {}, "scored", score=score)
        for (agent, seed), repeats in scores.items()
        for score in repeats
    ]
    roster = Roster(["a", "b", "c"], frozenset("b"), {"a": ["x"], "b": ["x"], "c": ["y"]})
    (finding,), blocks = arena_by_tag(records, roster, roster.names, [])
    means = blocks[1].tables[0]
    assert [(tag, mean.value) for tag, mean, _ in means.rows] == [("x (partly scripted)", 20), ("y", 15)]
    assert finding.endswith("which may be chance.")


@pytest.mark.slow
def test_a_lead_that_the_data_cannot_show_is_not_claimed(finished_run):
    with Run(finished_run) as run:
        data = run.summaries()["arena"].data
    first, *others = data["agents"]
    for tied, words in (([others[0]], "cannot separate it from"), ([], "clearly ahead")):
        data["agents"][first] |= {"tied_with": tied, "rank": 1}
        data["ranks"][first] = [1, 1 + len(tied)]
        assert words in arena_section(Summary(data=data), Roster(), []).findings[0]


@pytest.mark.slow
def test_the_same_records_give_the_same_file_wherever_they_are(finished_run, tmp_path):
    copy = shutil.copytree(finished_run, tmp_path / "out")
    (copy / "report.html").unlink()
    assert write_report(copy).read_bytes() == (finished_run / "report.html").read_bytes()


@pytest.mark.slow
def test_a_crashed_run_is_reported_from_its_records_and_called_partial(finished_run):
    copy = shutil.copytree(finished_run, finished_run.with_name("crashed"))
    with Store(copy) as store:
        store.facts.ended = None
        store.facts.summaries = None
        store.query(
            "UPDATE trials SET status = 'pending', score = NULL, details = '{}' WHERE agent = 'baseline'"
        )
        store.commit()
    findings = report(copy)["findings"]
    assert any("of 2 agents ended above" in finding for finding in findings)
    assert "No episode of baseline (scripted) has a score." in findings
    assert "Partial results." in (copy / "report.html").read_text()


@pytest.mark.slow
def test_a_run_is_settled_again_under_other_terms_beside_another_source(finished_run, tmp_path):
    panel = panel_file(tmp_path, experiment(1, tasks=3))
    report(finished_run, panel, "--penalty", 0.5, "--out", tmp_path / "both.html")
    assert (tmp_path / "both.html").read_text().count("<h3>Auction, per task (penalty $0.5,") == 2


@pytest.mark.slow
def test_importances_are_drawn_only_where_the_search_gives_them(finished_run):
    with Run(finished_run) as run:
        small = run.summaries()["tune"]
    large = replace(small, data=small.data | {"importances": {"markup": 0.25, "stock": 0.75}})
    without, drawn = ({block.title: block for block in search_section(one).blocks} for one in (small, large))
    assert "Parameter importances" not in without
    assert list(drawn["Parameter importances"].views[""].rows) == ["stock", "markup"]


@pytest.mark.slow
def test_another_arm_changes_the_figures_and_loses_no_table(finished_run):
    plain, other = (read_sources([finished_run], ReportOptions(arm=arm))[0] for arm in (None, "history"))
    assert sorted(table.key for table in other.tables()) == sorted(table.key for table in plain.tables())
    assert "card and style history/direct" in " ".join(other.sections[1].opening_findings)


@pytest.mark.parametrize("stored_by_the_release", [False, True])
def test_a_plug_in_whose_keys_are_those_of_an_ablation_gets_a_plain_section(tmp_path, stored_by_the_release):
    table = Table("Levers", ["Lever", "Gain"], [["price", 3]])
    stored = summary_to_json(Summary([table], {"mechanisms": ["price"], "seeds": 3}))
    if stored_by_the_release:
        del stored["kind"], stored["tables"][0]["key"]
    with Store(tmp_path) as store:
        store.facts.ended = "finished"
        store.facts.summaries = {"levers": stored}
        store.commit()
    ((section,),) = (source.sections for source in read_sources([tmp_path]))
    assert (section.title, section.blocks) == ("levers", [table])


def test_a_report_that_cannot_be_written_is_told_and_loses_no_result(tmp_path, monkeypatch, capsys):
    Store(tmp_path).close()
    (tmp_path / "report.html").mkdir()
    monkeypatch.setattr(runs, "run_sweep", lambda *_: "the result")
    assert runs.run_with_progress(None, tmp_path) == "the result"
    assert "the report could not be written (IsADirectoryError" in capsys.readouterr().err
