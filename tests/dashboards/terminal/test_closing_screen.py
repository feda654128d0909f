import json
import re
import shutil
from pathlib import Path

import pytest
from rich.cells import cell_len
from typer.testing import CliRunner

from markethall.cli import app
from markethall.results.summary import Caution, Summary, Table
from support.scoreboards import lab_agents, lab_summary, write_run

RELEASED = Path(__file__).parents[2] / "fixtures" / "release-0.1.0" / "finished"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def summary(*arguments):
    return CliRunner().invoke(app, ["summary", "run", *arguments], catch_exceptions=False).stdout


def screen(agents, **summaries):
    (write_run(Path("run"), agents, summaries, usd=50) / "report.html").touch()
    lines = summary().splitlines()
    assert len(lines) <= 40
    assert max(map(cell_len, lines)) <= 100
    assert lines[-1] == "Report: run/report.html"
    return lines


def test_five_models_at_two_levels_end_on_one_screen_with_the_answer_and_the_warning():
    agents = lab_agents("abcde")
    cut = [Caution("Its server drops the start of long prompts.", name, "input cut") for name in agents][:2]
    lines = screen(agents, arena=lab_summary(agents, warnings=cut))
    rows = [line for line in lines if re.match(r"[a-e]-(low|high) ", line)]
    assert len(rows) == 10
    assert all(re.search(r"\$[\d,]+ .* \d+% .* 0\.\d{3} .* \$0\.01", row) for row in rows)
    assert [row.split()[0] for row in rows if row.endswith("input cut")] == ["a-high", "a-low"]
    assert "It has spent $0.1000 of its cap of $50.00." in lines
    assert lines[lines.index("Does high reasoning beat low?") + 1].startswith("  Worth: Yes. +$1")
    assert "Warning: a-low and a-high: Its server drops the start of long prompts." in lines


@pytest.mark.parametrize("stem", ["m", "provider/" + "long-name-" * 12, "模型" * 30, "a\n\x1b[2Jb"])
def test_a_crowded_run_still_fits_and_says_what_it_leaves_out(stem):
    agents = lab_agents(f"{stem}{number}" for number in range(20))
    warnings = [Caution(f"Fault {i}. " + "word " * 90, name, "unreadable") for i, name in enumerate(agents)]
    plug_in = Summary([Table("Sums", ["Task"], [[str(row)] for row in range(99)])], notes=["A note."])
    text = "\n".join(screen(agents, arena=lab_summary(agents, warnings=warnings), sums=plug_in))
    assert re.search(r"and \d+ more agents", text)
    assert "Fault 0." in " ".join(text.split())
    assert re.search(r"and \d+ more warnings: see --all", text)
    assert "\x1b" not in text
    everything = summary("--all")
    assert all(words in everything for words in ("Fault 39.", "Sums", "A note.", "19-high"))


def test_a_section_with_no_measure_shows_its_table():
    lines = screen({"a": {"model": "a"}}, sums=Summary([Table("Sums", ["Task", "Sum"], [["t1", 42]])]))
    assert lines[lines.index("Sums") + 2].split() == ["t1", "42"]


def test_a_folder_of_the_release_gets_a_scoreboard_of_its_stored_figures():
    shutil.copytree(RELEASED, "run")
    printed = json.loads(summary("--json"))
    measures, stored = printed["scoreboard"]["agents"]["model"]["measures"], printed["summaries"]
    assert measures["net_worth"]["value"] == stored["arena"]["agents"]["model"]["net_worth"]
    assert measures["brier"]["value"] == stored["market"]["agents"]["model"]["brier"]
    assert "veteran (scripted)" in summary()
