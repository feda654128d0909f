"""Merged folders, against the same sweep run whole."""

import shutil

import pytest

from markethall.cluster.launch import plan_sweep, run_sweep
from markethall.cluster.merge.folders import merge_runs
from markethall.cluster.sweep.file import Sweep
from markethall.exports import run_tables
from markethall.results.errors import InputError
from markethall.results.store.run import Run
from markethall.results.store.writer import Store
from markethall.results.summary import summary_to_json
from markethall.results.text import strict_json
from markethall.verification import verify
from markethall.workloads.agent.transcript import transcript
from support.command import markethall, markethall_json
from support.endpoint import Endpoint, Says
from support.needs import ROOT
from support.sweeps import play, quiz

RELEASED = ROOT / "tests/fixtures/release-0.1.0"


def script(asked):
    size = len(asked.model) + len(asked.prompt)
    if asked.tools:
        budget = {"countries": ["US"], "daily_budget": size % 40}
        return Says(calls=[("set_ad_budget", budget), ("end_round", {})])
    return f'{{"p": 0.{size % 9 + 1}, "tokens": 100, "usd": 0.01}}\nAnswer: {2 * len(asked.model)}'


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint(script, cache=False) as serving:
        yield serving


@pytest.fixture
def lab(tmp_path, endpoint):
    """Plays part of a sweep of two models into a folder, and returns the folder."""

    def run(
        out, models=("a", "bb"), seeds="1-2", errs=lambda trial: False, agent=(), usd=10, arena=(), **market
    ):
        agents = {name: endpoint.agent(name, **dict(agent)) for name in models}
        sweep = quiz(tmp_path, 4, agents, **market) | {"limits": {"usd": usd}}
        sweep["arena"] = {"days": 1, "seeds": seeds, "reference": False, **dict(arena)}
        play(sweep, tmp_path, out=out, errs=errs)
        return tmp_path / out

    return run


def spend(*folders):
    total = 0
    for folder in folders:
        with Run(folder) as run:
            total += run.status().cost_usd
    return pytest.approx(total)


def timeless(rows):
    """Only the clock and the order of rows differ between two runs of the same trials."""
    unlike = ("call_id", "lease", "started_at", "seconds", "details")
    return sorted(repr({key: value for key, value in row.items() if key not in unlike}) for row in rows)


def files(folder):
    return {path: path.read_bytes() for path in folder.iterdir() if not path.name.endswith(("-shm", "-wal"))}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "whole"),
    [
        (
            {"models": ["a"], "cards": ["history"]},
            {"models": ["bb"], "cards": ["history"]},
            {"cards": ["history"]},
        ),
        ({"seeds": [1], "ids": ["q00", "q01"]}, {"seeds": [2], "ids": ["q02", "q03"]}, {}),
        ({"styles": ["direct"]}, {"styles": ["anchored"]}, {"styles": ["direct", "anchored"]}),
    ],
    ids=["by agent", "by seed and task", "by style, with attempts bought twice"],
)
def test_two_halves_give_the_tables_of_the_whole_and_buy_nothing(
    lab, tmp_path, endpoint, first, second, whole
):
    halves, together = [lab("one", **first), lab("two", **second)], lab("whole", **whole)
    before, served = [files(half) for half in halves], endpoint.served().calls
    merged = merge_runs(halves, tmp_path / "deeper/all")
    assert [files(half) for half in halves] == before
    assert merged.complete and merged.status.cost_usd == spend(*halves)
    assert verify(merged.folder).problems == []

    with Run(together) as run:
        expected = run_sweep(Sweep.from_data(run.sweep, tmp_path), together).summaries
    for name, summary in expected.items():
        assert strict_json(summary_to_json(merged.summaries[name])["tables"]) == strict_json(
            summary_to_json(summary)["tables"]
        )
    with Run(merged.folder) as ours, Run(together) as theirs:
        tables = run_tables(ours)
        for name, table in run_tables(theirs).items():
            if not merged.duplicates or name not in ("calls", "superseded"):
                assert timeless(tables[name].to_pylist()) == timeless(table.to_pylist()), name

    again = run_sweep(Sweep.load(merged.sweep_file), merged.folder)
    assert again.complete and again.status.cost_usd == merged.status.cost_usd
    assert endpoint.served().calls == served


def test_a_copy_and_an_earlier_merge_add_no_spend(lab, tmp_path):
    one, two = lab("one", ["a"], [1], sample=1), lab("two", ["a"], [1], sample=1)
    copy = shutil.copytree(one, tmp_path / "copy")
    assert merge_runs([one, copy], tmp_path / "same").status.cost_usd == spend(one)
    both = merge_runs([one, two], tmp_path / "both")
    assert (both.duplicates, both.status.scored, both.status.superseded) == (3, 3, 3)
    for number, order in enumerate([[both.folder, two], [two, both.folder]]):
        again = merge_runs(order, tmp_path / f"again-{number}")
        assert again.status.cost_usd == spend(one, two) and verify(again.folder).problems == []
    assert Sweep.load(tmp_path / "same/sweep.toml").limits.usd == 10
    assert Sweep.load(both.sweep_file).limits.usd == 20


def test_a_run_with_no_cap_adds_its_spend_to_the_others_cap(lab, tmp_path):
    capped, free = lab("one", ["a"], [1], sample=1), lab("two", ["bb"], [1], usd=None, sample=1)
    assert Sweep.load(merge_runs([capped, free], tmp_path / "all").sweep_file).limits.usd - 10 == spend(free)


def test_runs_in_different_secret_worlds_are_refused_without_showing_a_key(lab, tmp_path):
    one, two, three = (
        lab(name, [name], [1], arena={"world_key": key}, sample=1)
        for name, key in (("a", "first-secret"), ("b", "first-secret"), ("c", "second-secret"))
    )
    assert merge_runs([one, two], tmp_path / "same").complete
    for folders in ([one, three], [three, one]):
        with pytest.raises(InputError, match="Copy one sweep's world_key line") as refusal:
            merge_runs(folders, tmp_path / "all")
        assert "-secret" not in str(refusal.value)


def test_a_result_takes_the_place_of_an_error_and_gaps_are_left_to_run(lab, tmp_path):
    one = lab("one", ["a"], [1], sample=1, errs=lambda trial: trial.kind == "episode")
    merged = merge_runs(
        [one, lab("two", ["a"], [1], sample=1), lab("three", ["bb"], [2], sample=1)], tmp_path / "all"
    )
    assert (merged.status.state, merged.status.errored, merged.status.pending) == ("stopped", 0, 2)
    plan = plan_sweep(Sweep.load(merged.sweep_file), merged.folder)
    assert (plan.data["to_run"], plan.data["set_aside"]) == (2, [])


def test_a_merge_says_when_only_a_reference_episode_is_left(lab, tmp_path):
    halves = [lab("one", ["a"], [1], arena={"reference": True}, sample=1), lab("two", ["a"], [2], sample=1)]
    merged = merge_runs(halves, tmp_path / "all")
    assert merged.status.pending == 0 and "Only checks or reference episodes are left" in merged.notes[-1]


def test_different_agents_of_one_name_are_refused_or_renamed(lab, tmp_path):
    halves = [lab("one", ["a"], [1], sample=1), lab("bob", ["a"], [1], sample=1, agent={"temperature": 1})]
    with pytest.raises(InputError, match=r"named 'a': in .*bob, temperature changed from unset to 1.0"):
        merge_runs(halves, tmp_path / "all")
    merged = merge_runs(halves, tmp_path / "all", rename=True)
    assert merged.complete and merged.renamed == {str(halves[1]): {"a": "a@bob"}}
    assert merged.status.agents["a@bob"].cost_usd == spend(halves[1])
    assert plan_sweep(Sweep.load(merged.sweep_file), merged.folder).data["to_run"] == 0


def test_what_cannot_be_merged_leaves_nothing_behind(lab, tmp_path):
    one, longer = lab("one", ["a"], [1], sample=1), lab("two", ["bb"], [2], arena={"days": 2}, sample=1)
    before = set(tmp_path.iterdir())
    for folders, out, message in [
        (
            [one, longer],
            "all",
            r"no result of bb in \[arena\] .*, where arena.days changed from 2 to 1\. Only",
        ),
        ([one, one], "all", "two or more run folders"),
        ([one, tmp_path / "gone"], "all", "not a run folder"),
        ([one, longer], "one", "already exists"),
        ([one, longer], "one/all", "is inside"),
    ]:
        with pytest.raises(InputError, match=message):
            merge_runs(folders, tmp_path / out)
    with Store(one), pytest.raises(InputError, match="still running"):
        merge_runs([one, longer], tmp_path / "all")
    assert set(tmp_path.iterdir()) == before


def test_cards_made_from_half_the_history_are_said_to_be_set_aside(lab, tmp_path):
    halves = [
        lab(name, ["a"], [1], ids=ids, cards=["history"])
        for name, ids in (("one", ["q00", "q01"]), ("two", ["q02", "q03"]))
    ]
    merged = merge_runs(halves, tmp_path / "all")
    assert merged.status.pending == 4 and "sets aside 4 paid trials" in "".join(merged.notes)


@pytest.mark.slow
def test_the_command_merges_folders_of_the_first_release(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    told = markethall_json("merge", "stopped", "finished", "--out", "all", cwd=tmp_path)
    assert told["state"] == "finished" and told["cost_usd"] == spend(
        tmp_path / "stopped", tmp_path / "finished"
    )
    markethall("verify", tmp_path / "all")
    with Run(tmp_path / "all") as run:
        for record in run.records():
            paid = [str(call.call_id) for call in run.calls(record.trial_id) if call.accepted]
            assert [turn.call_id for turn in transcript(run.journal(record.trial_id)).turns] == paid
    assert (tmp_path / "all/report.html").exists()
