"""The shop as a source of the market's tasks."""

import pytest

from markethall.results.errors import InputError
from support.endpoint import Endpoint, Says
from support.sweeps import play, workloads_of

ARENA = {"seeds": [1, 2], "days": 3, "reference": False, "limits": {"calls": 8}}
MODEL = {"model": "m", "base_url": "http://127.0.0.1:9/v1"}


def idler(asked):
    if "end_round" in asked.tools:
        return Says(calls=[("end_round", {})])
    return '{"p": 0.7, "tokens": 9000, "usd": 0.02}'


@pytest.mark.slow
def test_an_episode_is_paid_for_once_and_counts_in_both_benchmarks(tmp_path):
    market = {"source": "arena", "tasks": "arena", "options": {"targets": [70_000, 90_000]}}
    with Endpoint(idler) as endpoint:
        sweep = {"agents": {"m": endpoint.agent("m")}, "market": market, "arena": ARENA}
        played = play(sweep, tmp_path)
        assert len(played.of("episode")) == 2 and endpoint.served().calls == 2 * 4 + 2
        episodes = {r.task: r for r in played.records if r.kind == "episode"}
        assert {record.workload for record in episodes.values()} == {"arena"}
        rows = {row["task"]: row for row in played.summaries["market"].datasets["auctions"]}
        assert {task: row["outcome"] for task, row in rows.items()} == {"seed-1": False, "seed-2": True}
        assert rows["seed-1"]["cost_usd"] == pytest.approx(episodes["seed-1"].cost_usd)
        prompts = [trial.inputs["question"] for trial in played.of("forecast")]
        assert all("It is day 0" in prompt and "8 model calls" in prompt for prompt in prompts)

        market |= {
            "options": {"targets": 60_000},
            "stages": ["before", "during"],
            "checkpoints": [0.25, 0.75],
        }
        again = play(sweep, tmp_path)
        assert (
            not again.of("episode")
            and len(again.of("review", checkpoint=0.25)) == len(again.of("review")) == 2
        )
        assert again.summaries["market"].data["pooled"]["pass_rate"] == 1

        options = {"seeds": [1, 2], "days": 3}
        alone = {"source": "arena", "tasks": "standard", "options": options, "limits": {"calls": 8}}
        played = play({"agents": sweep["agents"], "market": alone}, tmp_path)
        assert not played.of("episode") and played.summary.data["pooled"]["n"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("order", [0, 1])
def test_a_live_markets_winners_run_shops_and_share_the_arenas_episodes(tmp_path, order):
    live = {"source": "arena", "tasks": "arena", "options": {"targets": [70_000, 90_000]}}
    with Endpoint(idler) as endpoint:
        sweep = {"agents": {"m": endpoint.agent("m")}, "live": live, "arena": ARENA}
        played = play(sweep, tmp_path, order=order)
        options = {"seeds": [1, 2], "days": 3, **live["options"]}
        alone = {"source": "arena", "tasks": "standard", "options": options}
        for one in (
            played,
            play(sweep, tmp_path),
            play({"agents": sweep["agents"], "live": alone}, tmp_path, out="b"),
        ):
            contracts = one.summaries["live"].datasets["contracts"]
            assert {row["task"]: row["passed"] for row in contracts} == {"seed-1": False, "seed-2": True}
        assert len(played.of("episode")) == 2 and endpoint.served().calls == 2 * (2 * 4 + 2)


def test_an_episode_that_errors_is_no_failure(tmp_path):
    market = {"source": "arena", "tasks": "standard", "options": {"seeds": [1], "days": 1}}
    with Endpoint(idler) as endpoint:
        sweep = {"agents": {"m": endpoint.agent("m")}, "market": market}
        summary = play(sweep, tmp_path, errs=lambda trial: trial.kind == "episode").summary
    attempts = summary.data["coverage"]["m"]["attempts"]
    assert (attempts["errored"], attempts["scored"], attempts["bounds"]) == (1, 0, [0, 1])


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"tasks": "arena"}, "the sweep has none"),
        ({"options": {"world_key": "secret"}}, r"put it in an \[arena\] section"),
        ({"options": {"targets": [-1]}}, "targets"),
        ({"stages": ["after"]}, "no stage 'after'"),
        ({"stages": ["during"]}, "set calls, tokens or usd"),
        ({"token_budgets": [9000]}, "set limits.tokens"),
    ],
)
def test_a_bad_section_gets_one_message_with_the_fix(tmp_path, more, message):
    with pytest.raises(InputError, match=message):
        workloads_of(
            {"agents": {"m": MODEL}, "market": {"source": "arena", "tasks": "standard"} | more}, tmp_path
        )
