"""The public API, the examples of plugging in, and what ships in the package."""

import asyncio
import csv
import json
import shutil
import tomllib

import numpy
import pyarrow
import pytest

import markethall
from support.command import markethall_json
from support.counting import adder
from support.endpoint import Endpoint, Says
from support.needs import ROOT

EXAMPLES = ROOT / "examples"


def test_every_public_name_resolves_and_no_other():
    assert all(getattr(markethall, name) for name in markethall.__all__)
    assert markethall.Upcoming.__name__ == "Upcoming"
    assert not hasattr(markethall, "Coordinator")


def test_every_folder_of_source_is_a_package_so_that_the_wheel_finds_it():
    folders = {
        path.parent
        for top in ("markethall", "cluster", "dashboards", "results", "sandbox", "workloads")
        for path in (ROOT / top).rglob("*.py")
        if not {"data", "templates"} & set(path.relative_to(ROOT).parts)
    }
    assert [folder for folder in folders if not (folder / "__init__.py").exists()] == []


def install_as_a_package(folder):
    """Lay the example out as pip would, with an entry point."""
    shutil.copy(EXAMPLES / "custom-workload" / "haggle.py", folder)
    info = folder / "haggle-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: haggle\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[markethall.workloads]\nhaggle = haggle:Haggle\n")


def script(asked):
    if "offer" in asked.tools:
        return Says(calls=[("offer", {"dollars": 50 + 10 * asked.turn})])
    return adder(asked) if "ping" in asked.tools else Says(calls=[("end_round", {})])


@pytest.mark.slow
def test_a_notebook_runs_a_plug_in_and_a_local_model_and_reads_the_results(tmp_path, monkeypatch):
    install_as_a_package(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    sweep, out = tomllib.loads((EXAMPLES / "local-vllm.toml").read_text()), tmp_path / "out"

    async def cell():
        return markethall.run_sweep(sweep | {"haggle": {"sellers": 2}}, out)

    with Endpoint(script) as endpoint:
        sweep["agents"]["qwen"]["base_url"] = endpoint.url
        result = asyncio.run(cell())

    assert result.complete
    assert result.summaries["haggle"].data == {"mean_saving": {"qwen": 40}}  # the sellers take 70 and 50
    tables = markethall.load_run(out)
    episodes = [row for row in tables["trials"].to_pylist() if row["kind"] == "episode"]
    assert [row["score"] for row in episodes if row["agent"] == "qwen"] == [74_000] * 3
    assert tables["calls"].num_rows == endpoint.served().calls
    assert "Haggling" in (out / "report.html").read_text()

    dearer = tmp_path / "dearer.toml"
    dearer.write_text(endpoint.toml("m", name="qwen", price={"input": 0.5, "output": 2.0}) + "[arena]")
    files = markethall_json("export", out, "--format", "csv", "--reprice", dearer)["files"]
    assert {f"{out}/export/{name}.csv" for name in tables} == set(files)
    with (out / "export" / "calls.csv").open() as file:
        assert all(
            float(r["repriced_usd"]) == pytest.approx(10 * float(r["cost_usd"])) for r in csv.DictReader(file)
        )


@pytest.mark.slow
def test_the_workload_example_plans_from_its_own_folder(tmp_path):
    plan = markethall_json("run", EXAMPLES / "custom-workload" / "sweep.toml", "--out", tmp_path, "--dry-run")
    assert plan["to_run"] == 10 and plan["estimated_usd"] > 0


def test_a_panel_file_is_analysed(tmp_path):
    rows = [("a", 0.9, 1), ("b", 0.6, 0)]
    panel = [
        {
            "task_id": task,
            "model": "m",
            "p_success": p,
            "estimated_tokens": 1000,
            "outcome": y,
            "actual_cost_usd": 0.1,
        }
        for task, p, y in rows
    ]
    (tmp_path / "panel.json").write_text(json.dumps(panel))
    (tmp_path / "prices.csv").write_text("model,input_usd_per_1m_tokens,output_usd_per_1m_tokens\nm,1,3\n")
    figures = markethall.analyze_panel(tmp_path / "panel.json", prices=tmp_path / "prices.csv").data
    assert figures["pooled"]["brier"] == pytest.approx((0.01 + 0.36) / 2)
    assert figures["pooled"]["token_ratio"] == pytest.approx(0.02)


@pytest.mark.parametrize("form", [list, pyarrow.Table.from_pylist])
def test_a_panel_in_memory_is_read_and_checked_like_a_file(form):
    rows = [
        {"task": f"t{y}", "model": "m", "p": numpy.float64(0.9), "outcome": numpy.int64(y)} for y in (0, 1)
    ]
    assert markethall.analyze_panel(form(rows)).data["pooled"]["brier"] == pytest.approx((0.81 + 0.01) / 2)
    with pytest.raises(markethall.InputError, match="the table, row 3: a duplicate of row 1"):
        markethall.analyze_panel(form(rows + rows))


def test_what_is_no_panel_is_refused():
    with pytest.raises(markethall.InputError, match="give a path, an Arrow table"):
        markethall.analyze_panel(7)
