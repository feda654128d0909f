"""Whole sweeps through the command line and Ray, with models served over HTTP on loopback."""

import re
import shutil
import tomllib
import zlib

import pyarrow.parquet as pq
import pytest

from support.command import markethall, markethall_json
from support.endpoint import Endpoint, Says
from support.images import real_rows, write_rows
from support.needs import ROOT, shared
from support.sweeps import play, quiz

pytestmark = pytest.mark.slow
COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")


def table(run, name):
    return pq.read_table(run / f"{name}.parquet").to_pylist()


def coder(rows, solves, p):
    def script(asked):
        if "<task>" in asked.prompt:
            return f'{{"p": {p}, "tokens": 4000, "usd": 0.01}}'
        if "ping" in asked.tools or not asked.tools:  # A preflight.
            return Says(calls=[("ping", {})]) if asked.tools and not asked.turn else "ready"
        row = next(row for row in rows if row["problem_statement"].strip()[:60] in asked.prompt)
        command = (
            f"git apply - <<'PATCH_END'\n{row['patch']}PATCH_END" if solves(row) else "git log --oneline"
        )
        return Says(calls=[("submit", {}) if asked.turn else ("bash", {"command": command})])

    return script


@pytest.mark.docker
@pytest.mark.timeout(1800)
def test_three_models_go_from_a_sweep_file_to_settled_auctions_on_real_rows(tmp_path):
    rows, run = real_rows(), tmp_path / "run"
    write_rows(tmp_path / "rows.jsonl", rows)
    scripts = {
        "able": coder(rows, lambda row: True, 0.9),
        "patchy": coder(rows, lambda row: row is rows[0], 0.5),
        "idle": coder(rows, lambda row: False, 0.99),
    }
    with Endpoint(scripts) as endpoint:
        agents = map(endpoint.toml, scripts, ["anthropic", "google", "responses"])
        section = '[market]\ntasks = "rows.jsonl"\nlimits = { usd = 1 }\nsandbox = { pull = false }\n'
        (tmp_path / "sweep.toml").write_text("".join([*agents, section]))
        markethall("run", tmp_path / "sweep.toml", "--out", run, timeout=1700)
    assert not endpoint.invalid
    calls, auctions = table(run, "calls"), table(run, "auctions")
    for name in scripts:
        for count in COUNTS:
            stored = sum(call[count] for call in calls if call["agent"] == name)
            assert stored == getattr(endpoint.served(name).usage, count)
    assert len(calls) == endpoint.served().calls and len(auctions) == 3 * len(rows)
    solved = {name: sum(row["outcome"] for row in auctions if row["agent"] == name) for name in scripts}
    assert solved == {"able": len(rows), "patchy": 1, "idle": 0}
    figures = markethall_json("market", "analyze", run)["agents"]
    assert [figures[name]["brier"] for name in scripts] == pytest.approx([0.01, 0.25, 0.9801])
    assert (
        figures["able"]["cash_profit"]
        > 0
        == figures["patchy"]["cash_profit"]
        > figures["idle"]["cash_profit"]
    )


def overconfident(reads_card):
    """It answers three sums in ten, and says nine in ten unless it reads its pass rate from a card."""

    def script(asked):
        question = re.search(r"What is (\d+) plus", asked.prompt)
        if not question:
            return "ready"
        if "<task>" not in asked.prompt:
            return f"Answer: {2 * int(question[1]) if zlib.crc32(question[1].encode()) % 10 < 3 else -1}"
        rate = reads_card and re.search(r"Pass rate: (\d+%)", asked.prompt)
        return f'{{"p": "{rate[1] if rate else "90%"}", "tokens": 300, "usd": 0.001}}'

    return script


def test_a_model_that_reads_its_card_improves_and_one_that_ignores_it_does_not(tmp_path):
    quiz(tmp_path, 40)
    section = (
        '[market]\nsource = "questions"\ntasks = "questions.csv"\ncards = ["none", "placebo", "history"]\n'
    )
    with Endpoint({"reader": overconfident(True), "deaf": overconfident(False)}) as endpoint:
        (tmp_path / "sweep.toml").write_text(endpoint.toml("reader") + endpoint.toml("deaf") + section)
        markethall("run", tmp_path / "sweep.toml", "--out", tmp_path / "run")
    differences = markethall_json("market", "compare", tmp_path / "run")["differences"]
    brier = {(one["agent"], one["arm"]): one for one in differences if one["metric"] == "brier"}
    assert brier["reader", "history/direct"]["high"] < 0
    for unmoved in (("deaf", "history/direct"), ("reader", "placebo/direct")):
        assert brier[unmoved]["value"] == 0


def test_the_papers_protocol_plans_six_models_on_its_93_tasks(tmp_path):
    tasks = shared("swebench/SWE-bench_Lite.test.parquet")
    text = (ROOT / "examples/marketbench.toml").read_text()
    local = text.replace("SWE-bench/SWE-bench_Lite", str(tasks)) + "sandbox = { pull = false }\n"
    (tmp_path / "sweep.toml").write_text(local)
    plan = markethall_json("run", tmp_path / "sweep.toml", "--out", tmp_path / "run", "--dry-run")
    assert plan["planned"] == 6 * 93 * 3
    assert any("smallest Brier difference" in note for note in plan["notes"])
    assert not (tmp_path / "run").exists()


def test_the_card_study_shows_a_gain_only_for_the_agent_that_reads(tmp_path):
    folder = shutil.copytree(ROOT / "examples/card-study", tmp_path / "study")
    summary = play(tomllib.loads((folder / "sweep.toml").read_text()), folder).summary
    differences = summary.data["comparison"]["differences"]
    brier = {(one["agent"], one["arm"]): one["value"] for one in differences if one["metric"] == "brier"}
    assert brier["braggart", "blunt/direct"] < 0 == brier["stubborn", "blunt/direct"]


def test_the_documented_plug_ins_run_on_workers_from_a_package_of_their_own(tmp_path):
    pages = "".join((ROOT / "docs" / name).read_text() for name in ("market-sweeps.md", "cards.md"))
    site, info = tmp_path / "site", tmp_path / "site/mine-1.dist-info"
    info.mkdir(parents=True)
    (site / "mine.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", pages, re.DOTALL)))
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[markethall.task_sources]\nanagrams = mine:Anagrams\n[markethall.cards]\nstreak = mine:failures\n"
    )
    (tmp_path / "words.txt").write_text("stop tops evil level market auction\n")
    (tmp_path / "sweep.toml").write_text(
        '[agents.reverser]\nstrategy = "mine:Reverser"\nparams = { confidence = 0.75 }\n'
        '[market]\nsource = "anagrams"\ntasks = "words.txt"\ncards = ["none", "streak"]\n'
        '[live]\nsource = "mine:Anagrams"\ntasks = "words.txt"\n'
    )
    markethall("run", tmp_path / "sweep.toml", "--out", tmp_path / "run", env={"PYTHONPATH": str(site)})
    forecasts = [row for row in table(tmp_path / "run", "forecasts") if row["card"] == "streak"]
    assert {row["task"]: row["outcome"] for row in forecasts if not row["outcome"]} == {"level": False}
    assert len(forecasts) == 6 and all(
        row["p"] == 0.75 and "You failed" in row["card_text"] for row in forecasts
    )
    assert sum(row["passed"] for row in table(tmp_path / "run", "contracts")) == 5
