"""One real run of three scripted models and the example strategy, and all that can be done with it."""

import pyarrow.parquet as pq
import pytest

from markethall.cluster.sweep.file import Sweep
from markethall.results.errors import InputError
from markethall.results.store.run import Run
from markethall.workloads.agent.transcript import transcript
from markethall.workloads.arena.play.recording import find_episode, read_recording
from markethall.workloads.arena.studies.fork import ForkWorkload
from support.command import markethall, markethall_json
from support.endpoint import Endpoint, Says
from support.host import Killed, MemoryHost
from support.images import python_image
from support.needs import ROOT
from support.shops import CORNER, EXAMPLE, corner_episode, daily_actions, follower, programmer, setup_of

pytestmark = pytest.mark.docker

END = ("end_round", {})


def scripted_setup(episode):
    """The workspace plays the first three days; later days are called directly, which is quicker."""
    by_script, directly = programmer(episode), follower(episode)
    return lambda asked: by_script(asked) if asked.turn < 3 else directly(asked)


@pytest.fixture(scope="module")
def endpoint():
    direct = corner_episode()
    scripts = {
        "trader": follower(direct),
        "coder": scripted_setup(direct),
        "sitter": lambda _: Says(calls=[END]),
    }
    with Endpoint(scripts) as started:
        yield started


@pytest.fixture(scope="module")
def folder(endpoint, tmp_path_factory):
    home = tmp_path_factory.mktemp("arena")
    (home / "corner_shop.py").write_text((EXAMPLE / "corner_shop.py").read_text())
    (home / "few.toml").write_text("products = 4\n")
    formats = {"trader": "chat", "coder": "anthropic", "sitter": "chat"}
    (home / "sweep.toml").write_text(
        "".join(endpoint.toml(model, format) for model, format in formats.items())
        + f'[agents.corner]\nstrategy = "{CORNER}"\nparams = "few.toml"\n'
        + f'[arena]\nworkspace = {{ image = "{python_image()}", pull = false }}\n'
        + "[cluster]\npreflight = false\n"
    )
    markethall("run", home / "sweep.toml", "--out", home / "run")
    return home / "run"


def test_three_models_play_whole_episodes_one_of_them_through_a_script(folder):
    worth = corner_episode().net_worth_cents / 100
    trials = {row["agent"]: row for row in pq.read_table(folder / "trials.parquet").to_pylist()}
    scores = {name: row["score"] for name, row in trials.items()}
    assert scores == {"trader": worth, "coder": worth, "corner": worth, "sitter": 74_000}
    assert {(row["kind"], row["stop_reason"]) for row in trials.values()} == {("episode", "completed")}
    styles = {row["agent"]: row["style"] for row in pq.read_table(folder / "episodes.parquet").to_pylist()}
    assert styles["sitter"] == "idle" != styles["trader"]
    assert pq.read_table(folder / "net_worth_by_day.parquet").num_rows == 4 * 31
    with Run(folder) as run:
        steps = transcript(run.journal(trials["coder"]["trial_id"])).steps
        board = run.summaries()["arena"].data["agents"]
    assert "played day 2\n[exit 0]" in [step.observation.text for step in steps if step.observation]
    assert board["trader"]["tokens"] > 0 and board["trader"]["cost_usd"] == pytest.approx(
        trials["trader"]["cost_usd"]
    )


def test_explain_accounts_for_every_cent(folder):
    told = markethall_json("arena", "explain", folder, "--agent", "coder")
    parts = [*told["calls_dollars"].values(), *told["world_dollars"].values()]
    assert 80_000_00 + sum(round(100 * part) for part in parts) == corner_episode().net_worth_cents
    assert told["best"][0]["consequences"] and told["world_dollars"]["overhead"] == -6000
    assert "--agent (coder, corner" in markethall("arena", "explain", folder, expect=2).stderr


def fork_of(folder, source, day, table, **host):
    with Run(folder) as run:
        section = {"run": str(folder), "trial": find_episode(run, None, source, None).trial_id, "day": day}
    setup = setup_of(section, {"next": table})
    (trial,) = ForkWorkload(setup).propose([])
    return trial, MemoryHost(setup.agents["next"], **host)


def test_a_fork_restores_conversation_workspace_and_market_and_pays_only_for_later_days(folder, endpoint):
    before = endpoint.served("coder").calls
    trial, host = fork_of(folder, "coder", 2, endpoint.agent("coder"), die_at_call=1)
    with pytest.raises(Killed):
        host.run(trial)
    assert host.resumed().run(trial).score == corner_episode().net_worth_cents / 100
    assert endpoint.served("coder").calls - before == 29


def test_a_model_takes_over_from_a_strategy_and_the_same_calls_end_at_the_same_cent(folder):
    days = daily_actions(corner_episode())[25:]
    with Endpoint(lambda asked: Says(calls=[*days[asked.turn], END])) as endpoint:
        trial, host = fork_of(folder, "corner", 25, endpoint.agent("m"))
        assert host.run(trial).score == corner_episode().net_worth_cents / 100
    assert "It is day 25 of 30" in endpoint.asked[0].prompt
    with pytest.raises(InputError, match="past the episode's last"):
        fork_of(folder, "corner", 31, {"strategy": "idle"})


def test_the_fork_command_shares_the_past_and_not_the_future(folder, tmp_path):
    successors = ("--with", "idle", "--with", "corner")
    command = ("arena", "fork", folder, "--agent", "trader", "--day", 4, *successors, "--out", tmp_path)
    changes = {
        fork["agent"]: fork["change"] for fork in markethall_json(*command, cwd=folder.parent)["forks"]
    }
    assert changes["corner"] == 0 != changes["idle"]
    assert "with --sweep" in markethall(*command, cwd=tmp_path, expect=2).stderr
    with Run(tmp_path) as run:
        closes = read_recording(run, find_episode(run, None, "idle", None)).closes
    assert closes[:4] == list(corner_episode().net_worth_by_day[:4])


def test_the_papers_protocol_plans_ten_runs_of_fifteen_models(tmp_path):
    example = (ROOT / "examples" / "arena-paper.toml").read_text()
    local = f'workspace = {{ image = "{python_image()}", pull = false }}'
    assert example.count("workspace = true") == 1
    (tmp_path / "paper.toml").write_text(example.replace("workspace = true", local))
    markethall("run", tmp_path / "paper.toml", "--out", tmp_path / "run", "--dry-run")
    (workload,) = Sweep.load(tmp_path / "paper.toml").workloads(tmp_path / "run", dry_run=True).values()
    assert sum(trial.needs.sandbox for trial in workload.propose([])) == 150


def test_a_models_recorded_episode_is_ablated_with_no_model_call(folder, endpoint):
    before = endpoint.served().calls
    found = markethall_json("arena", "ablate", folder, "--agent", "coder", "--mechanism", "advertising")
    neglected = found["mechanisms"]["advertising"]["details"]["neglect"]
    assert found["recorded_net_worth"] == corner_episode().net_worth_cents / 100
    assert (neglected["change"], neglected["invalid_calls"]) == (0, 0), "it bought no ads either"
    assert found["mechanisms"]["advertising"]["misuse"] != found["recorded_net_worth"]
    assert endpoint.served().calls == before
