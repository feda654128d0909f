"""What a newcomer types first."""

import json
import re
import subprocess
import sys

import pytest

from markethall import __version__
from markethall.cluster.sweep.file import Sweep
from support.command import markethall, markethall_json

pytestmark = pytest.mark.slow


def test_version_and_help_import_nothing_heavy():
    assert markethall("--version").stdout == f"markethall {__version__}\n"
    probe = "import sys, markethall.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", probe], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"ray", "numpy", "pyarrow", "docker", "pydantic", "optuna"} & set(loaded)


def test_the_shell_completes_commands():
    asking = {
        "_MARKETHALL_COMPLETE": "complete_bash",
        "COMP_WORDS": "markethall market an",
        "COMP_CWORD": "2",
    }
    assert markethall(env=asking).stdout.split() == ["analyze"]


def test_init_writes_a_sweep_that_plans_and_never_overwrites(tmp_path):
    markethall("init", cwd=tmp_path)
    assert markethall_json("run", "sweep.toml", "--out", "out", "--dry-run", cwd=tmp_path)["to_run"] == 6
    written = (tmp_path / "sweep.toml").read_text()
    (tmp_path / "sweep.toml").write_text(re.sub(r"(?m)^# (\[|\w+ = )", r"\1", written))
    assert "File exists" in markethall("init", cwd=tmp_path, expect=2).stderr
    sweep = Sweep.load(tmp_path / "sweep.toml")
    assert len(sweep.agents) == 4 and list(sweep.workloads(tmp_path, remote=True, dry_run=True)) == [
        "arena",
        "market",
    ]


def test_doctor_names_each_problem_and_no_key(tmp_path):
    (tmp_path / "sweep.toml").write_text(
        '[limits]\nusd = 1\n[agents.known]\nmodel = "anthropic:claude-sonnet-4-5"\napi_key_env = "HELD"\n'
        '[agents.odd]\nmodel = "ours"\nbase_url = "http://127.0.0.1:1/v1"\napi_key_env = "NOT_SET"\n'
        "[arena]\nseeds = [1, 2]\n"
    )
    environment = {"HELD": "canary-key", "DOCKER_HOST": f"unix://{tmp_path}/no-engine.sock"}
    done = markethall("doctor", tmp_path / "sweep.toml", "--json", env=environment, expect=1)
    levels = {check["check"]: check["level"] for check in json.loads(done.stdout)["checks"]}
    assert {check: level for check, level in levels.items() if level != "ok"} == {
        "docker": "warning",
        "key of odd": "failed",
        "price of odd": "failed",
    }
    assert {"python", "ray", "disk", "key of known", "price of known", "sweep and images"} <= levels.keys()
    assert "canary" not in done.stdout + done.stderr


def test_the_demo_runs_both_workloads_with_no_docker_and_no_key(tmp_path):
    result = markethall_json(
        "demo", "--out", tmp_path, env={"DOCKER_HOST": f"unix://{tmp_path}/no-engine.sock"}
    )
    assert result["scored"] == result["planned"] == 4 * 5 + 3 * 4 + 3 * 12 * 3
    assert result["scripted_usd"] == pytest.approx(result["cost_usd"])
    assert all(name.startswith("scripted-") for name in result["agents"])
    assert {"arena", "tournament", "market"} == result["summaries"].keys()
    assert {"trials.parquet", "calls.parquet", "auctions.parquet", "report.html"} <= {
        p.name for p in tmp_path.iterdir()
    }
    exported = {name.rsplit("/", 1)[-1] for name in markethall_json("export", tmp_path)["files"]}
    assert {"auctions.csv", "training.jsonl", "predictions-scripted-veteran.jsonl"} <= exported
