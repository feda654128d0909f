"""Resuming, through real Ray and HTTP: what is paid for once is never paid for again."""

import os
import signal
from collections import Counter

import pytest

from support.command import markethall, markethall_json
from support.counting import TESTS_ON_PATH, adder, right_score, section
from support.endpoint import Endpoint
from support.runs import NO_PREFLIGHT, events, rows, run, running, status, until, write_sweep

pytestmark = pytest.mark.slow

KEY = "canary-7f3a9c1e5b"


def scores(folder):
    return {(row["agent"], row["task"]): row["score"] for row in rows(folder, "trials")}


def test_the_work_left_is_the_plan_minus_scored_trials(tmp_path):
    def script(asked):
        return "I give up" if asked.prompt == "task-1" else adder(asked)

    faults = tmp_path / "faults"
    faults.mkdir()
    for name in ("task-2.infrastructure", "task-3.bug", "task-4.exit"):
        (faults / name).touch()
    work = {"turns": 3, "faults": str(faults)}
    with Endpoint(script, key=KEY) as endpoint:
        first = endpoint.toml("m", api_key_env="LAB_KEY", concurrency=1)
        write_sweep(tmp_path, first, section(tasks=5, **work))
        result = run(tmp_path, expect=1, env={"LAB_KEY": KEY})

        assert [result[count] for count in ("planned", "scored", "errored", "pending")] == [5, 3, 2, 0]
        trials = {row["task"]: row for row in rows(tmp_path, "trials")}
        facts = {
            task: (row["status"], row["stop_reason"], row["score"], row["leases"])
            for task, row in trials.items()
        }
        assert facts == {
            "task-0": ("scored", "done", right_score("task-0", 3), 1),
            "task-1": ("scored", "gave_up", 0, 1),  # the model's own failure gets no second try
            "task-2": ("errored", "infrastructure", None, 4),
            "task-3": ("errored", "bug", None, 1),
            "task-4": ("scored", "done", right_score("task-4", 3), 2),  # its worker died before the result
        }
        assert endpoint.served().calls == 3 + 4 * 3 + 1  # the preflight takes three
        assert {group["cause"] for group in result["errors"]} == {"infrastructure", "bug"}
        assert "oops, with [key]" in events(tmp_path, "trial_errored")[-1]["trace"]
        assert not [path for path in (tmp_path / "out").iterdir() if KEY.encode() in path.read_bytes()]

        for fault in faults.iterdir():
            fault.unlink()
        warmer = endpoint.toml("m", name="warm", api_key_env="LAB_KEY", temperature=0.9)
        write_sweep(tmp_path, first, warmer, section(tasks=6, **work))
        plan = run(tmp_path, "--dry-run")
        assert (plan["planned"], plan["scored"], plan["to_run"]) == (12, 3, 9)
        result = run(tmp_path, env={"LAB_KEY": KEY})

        assert result["scored"] == 12
        assert result["agents"]["m"]["calls"] == 16 + 3  # the errored trials' calls were in their journals
        assert len({row["trial_id"] for row in rows(tmp_path, "trials")}) == 12
        served, calls = endpoint.served(), rows(tmp_path, "calls")
        assert len(calls) == served.calls
        for count in ("input_tokens", "cache_read_tokens", "output_tokens"):
            assert sum(call[count] for call in calls) == result[count] == getattr(served.usage, count)
        assert result["cost_usd"] == pytest.approx(sum(call["cost_usd"] for call in calls))

        before = scores(tmp_path)
        assert run(tmp_path)["scored"] == 12  # nothing is left, so it needs no key
        write_sweep(tmp_path, first, warmer, section(tasks=6, scoring="a new grader", **work))
        run(tmp_path, env={"LAB_KEY": KEY})
        assert len(events(tmp_path, "trial_scored")) == 2 + 12 + 12
        assert scores(tmp_path) == before
        assert endpoint.served() == served

    write_sweep(tmp_path, warmer, section(tasks=6, scoring="a new grader", **work))
    assert run(tmp_path)["superseded"] == len(rows(tmp_path, "superseded")) == 6
    assert len(rows(tmp_path, "calls")) == served.calls


def test_kills_and_interrupts_cost_only_the_calls_in_flight(tmp_path):
    tasks, turns, out = 4, 30, tmp_path / "out"
    hang_at = 10

    def script(asked):
        return adder(
            asked, latency=200 if asked.turn == hang_at else 0.2 if asked.turn in (12, 13, 14) else 0
        )

    def all_hang():
        return sum(asked.turn == hang_at for asked in endpoint.asked) == tasks

    with Endpoint(script, keep=1000) as endpoint:
        write_sweep(tmp_path, NO_PREFLIGHT, endpoint.toml("m"), section(tasks=tasks, turns=turns))
        with running(tmp_path):
            until(all_hang)
            assert markethall_json("status", out)["state"] == "live"
            second = markethall("run", tmp_path / "sweep.toml", "--out", out, env=TESTS_ON_PATH, expect=2)
            assert "another coordinator is running" in second.stderr
        assert "may be out of date" in markethall("status", out).stdout
        crashed = markethall_json("status", out)
        assert (crashed["state"], crashed["pending"], crashed["cut_off_calls"]) == ("crashed", tasks, tasks)

        hang_at = 20
        with running(tmp_path) as process:
            until(lambda: any(asked.turn == 12 for asked in endpoint.asked))
            os.killpg(process.pid, signal.SIGTERM)  # unlike SIGINT, never ignored by a background job
            assert process.wait(60) == 1
        drained = status(tmp_path)
        assert (drained.state, drained.cut_off_calls, drained.calls) == (
            "stopped",
            tasks,
            endpoint.served().calls,
        )
        assert {row["stop_reason"] for row in rows(tmp_path, "trials")} == {"interrupted"}

        hang_at = 29
        with running(tmp_path) as process:
            until(all_hang)
            os.killpg(process.pid, signal.SIGINT)
            until(lambda: status(tmp_path).health["phase"] == "draining")
            os.killpg(process.pid, signal.SIGINT)
            until(lambda: status(tmp_path).health["phase"] == "stopped")
            process.send_signal(signal.SIGINT)  # one more, while Ray shuts down
            process.wait(60)
        stopped = status(tmp_path)
        assert stopped.cut_off_calls == 2 * tasks and not stopped.health["warnings"]
        assert len(rows(tmp_path, "calls")) == stopped.calls

        hang_at = None
        result = run(tmp_path)

    assert scores(tmp_path) == {("m", f"task-{i}"): right_score(f"task-{i}", turns) for i in range(tasks)}
    asked = Counter((asked.prompt, asked.turn) for asked in endpoint.asked)
    assert {turn for (_, turn), times in asked.items() if times > 1} == {10, 29}
    calls = rows(tmp_path, "calls")
    assert Counter(call["state"] for call in calls) == {"answered": tasks * turns, "cut_off": 2 * tasks}
    assert len(calls) == endpoint.served().calls
    trials = rows(tmp_path, "trials")
    assert sum(row["cost_usd"] for row in trials) == pytest.approx(result["cost_usd"])
    scored_cost = sum(row["scored_cost_usd"] for row in trials)
    assert scored_cost == pytest.approx(result["cost_usd"] - result["cut_off_usd"])
    assert result["cut_off_usd"] > 0
