"""examples/own-agent on both benchmarks, while its program, a worker and the coordinator are killed."""

import base64
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import tomllib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import tomli_w

from markethall.cluster.launch import run_label
from markethall.dashboards.viewer.shop import read_days
from markethall.results.store.run import Run
from markethall.sandbox.engine import containers
from markethall.verification import verify
from markethall.workloads.agent import journal
from markethall.workloads.market.tasks import suite
from markethall.workloads.models.spec import Price
from support import programs, runs
from support.browser import fetch, viewing
from support.command import markethall
from support.endpoint import PRICE, Endpoint
from support.needs import ROOT

pytestmark = [pytest.mark.docker, pytest.mark.timeout(600)]

EXAMPLE = ROOT / "examples/own-agent"
ROW = suite.rows()[0]
FIX = f"echo {base64.b64encode(ROW['patch'].encode()).decode()} | base64 -d | git apply -"


class Saboteur:
    """A model that kills one of the run's processes while some of its calls are in flight."""

    def __init__(self, folder):
        self.folder, self.coordinator = folder, None
        self.programs_killed = 0
        self.left = {"episode": [self.kill_program], "attempt": [self.kill_worker, self.kill_coordinator]}

    def __call__(self, asked):
        kind = "episode" if "end_round" in asked.tools else "attempt"
        if asked.model == "ours" and asked.turn == 1 and self.left[kind]:
            self.left[kind].pop(0)()
        return (programs.shopkeeper() if kind == "episode" else programs.coder("git log", FIX))(asked)

    def containers(self):
        """Another run on this engine may have trials with the same ids."""
        with Run(self.folder / "out") as run:
            return containers(run_label(run.facts.run_id, self.folder / "out"))

    def kill_program(self):
        with Run(self.folder / "out") as run:
            episode = ours(run, "episode").trial_id
        for container in (one for one in self.containers() if one.trial == episode):
            top = subprocess.run(["docker", "top", container.id, "-o", "pid,args"], capture_output=True)
            for line in top.stdout.splitlines():
                if line.endswith(b"/run.py"):
                    os.kill(int(line.split()[0]), signal.SIGKILL)
                    self.programs_killed += 1

    def kill_worker(self):
        for pid in runs.descendants(self.coordinator.pid):
            if runs.command_line(pid).startswith("ray::Worker"):
                os.kill(pid, signal.SIGKILL)

    def kill_coordinator(self):
        self.coordinator.kill()


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("own") / "agent")
    sweep, saboteur = tomllib.loads((folder / "sweep.toml").read_text()), Saboteur(folder)
    with Endpoint(saboteur) as endpoint:
        for name, table in sweep["agents"].items():
            table |= endpoint.agent(name)
        sweep["arena"] |= {"seeds": [1], "reference": False, "sandbox": programs.container()}
        sweep["market"] |= {"sample": 1, "ids": [ROW["instance_id"]], "sandbox": programs.container()}
        cluster = {"min_free_disk_gb": 0.1, "preflight": False}
        (folder / "sweep.toml").write_text(tomli_w.dumps(sweep | {"cluster": cluster}))
        with runs.running(folder) as saboteur.coordinator:
            assert saboteur.coordinator.wait(400) == -signal.SIGKILL, (folder / "printed").read_text()
            runs.until(lambda: not saboteur.containers())
        runs.run(folder)
    assert not any(saboteur.left.values()) and not saboteur.containers()
    assert saboteur.programs_killed == 1
    return folder, endpoint


def ours(run, kind):
    (record,) = (record for record in run.trials(kind=kind) if record.agent == "ours")
    return record


def test_it_is_under_60_lines():
    assert len(Path(EXAMPLE, "agent/run.py").read_text().splitlines()) < 60


def test_it_scores_as_the_bare_model_does_that_makes_the_same_moves(played):
    with Run(played[0] / "out") as run:
        assert [record.score for record in run.trials(kind="attempt")] == [1, 1]
        bare, own = run.trials(kind="episode")
        assert (own.stop_reason, own.score) == ("completed", bare.score)


def test_no_spend_is_lost_and_that_of_a_restarted_attempt_counts_only_against_the_run(played):
    folder, endpoint = played
    calls = runs.rows(folder, "calls")
    answered, cut_off = (sum(call["state"] == state for call in calls) for state in ("answered", "cut_off"))
    assert answered + 2 <= endpoint.served().calls <= answered + cut_off
    assert sum(call["cost_usd"] or 0 for call in calls) >= Price(**PRICE).cost(endpoint.served().usage)
    with Run(folder / "out") as run:
        attempt = ours(run, "attempt")
        assert sum(map(journal.is_restart, run.journal(attempt.trial_id))) == 2
        assert [call.accepted for call in run.calls(attempt.trial_id)] == [False] * 4 + [True] * 3
        assert 0 < attempt.scored_cost_usd < attempt.cost_usd


def test_its_model_forecasts_knowing_its_scaffold(played):
    told = {asked.model: asked.prompt for asked in played[1].asked if not asked.tools}
    assert "a short loop whose only tool is a shell" in told["ours"]
    assert "a short loop" not in told["bare"]


def test_its_conversations_are_exported_with_its_tools(played):
    out = played[0] / "talk"
    markethall("export", played[0] / "out", "--format", "messages", "--agent", "ours", "--out", out)
    lines = {
        line["kind"]: line for line in map(json.loads, (out / "messages.jsonl").read_text().splitlines())
    }
    assert [tool["function"]["name"] for tool in lines["attempt"]["tools"]] == ["bash"]
    assert [message["role"] for message in lines["attempt"]["messages"]].count("assistant") == 3


def test_the_viewer_shows_its_conversation_and_the_days_of_an_unfinished_episode(played, tmp_path):
    out = shutil.copytree(played[0] / "out", tmp_path / "out")
    with Run(out) as run:
        attempt, episode = ours(run, "attempt"), ours(run, "episode")
        days = read_days(run, replace(episode, status="pending"))
    assert [(call.day, call.tool) for call in days.calls] == [(day, "end_round") for day in range(4)]
    with viewing(out) as url:
        assert "git log" in fetch(url, f"/trials/{attempt.trial_id}/transcript").text
        assert fetch(url, f"/trials/{attempt.trial_id}/output").status == 200


def test_verify_accepts_its_journals(played):
    found = verify(played[0] / "out")
    assert (found.problems, found.episodes_replayed) == ([], 2)


@pytest.mark.parametrize(
    ("kind", "entry", "named"),
    [
        ("attempt", "agent.restart", "does not replay"),
        ("attempt", "agent.opening", "does not replay"),
        ("attempt", "agent.reply", "the ledger paid for 3"),
        ("episode", "agent.reply", "the ledger paid for"),
        ("episode", "program.step", "lost the call that ended its episode"),
    ],
)
def test_verify_finds_an_entry_missing_from_its_journals(played, tmp_path, kind, entry, named):
    out = shutil.copytree(played[0] / "out", tmp_path / "out")
    with Run(out) as run:
        trial = ours(run, kind).trial_id
    step = "(SELECT max(step) FROM journal WHERE trial_id = :trial AND kind = :entry)"
    with closing(sqlite3.connect(out / "store.sqlite")) as store, store:
        chosen = {"trial": trial, "entry": entry}
        store.execute(f"UPDATE journal SET kind = 'lost' WHERE trial_id = :trial AND step = {step}", chosen)
    assert named in "\n".join(verify(out, replay_episodes=False).problems)
