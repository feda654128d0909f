"""The agent in examples/own-agent, on both benchmarks."""

from pathlib import Path

import pytest

from markethall.workloads.agent.transcript import transcript
from support import programs, shops, swe
from support.endpoint import Endpoint

pytestmark = [pytest.mark.slow, pytest.mark.docker]


def test_it_is_under_60_lines():
    assert len(Path(programs.EXAMPLE["files"], "run.py").read_text().splitlines()) < 60


def test_it_resolves_a_task():
    with Endpoint(programs.coder("cat calc.py", swe.FIX), key=programs.KEY) as endpoint:
        trial, host = programs.attempt(endpoint.agent("m", **programs.EXAMPLE))
        outcome = host.run(trial)

    assert (outcome.score, outcome.stop_reason) == (1, "program_exited")
    read = transcript(host.journal)
    assert "add subtracts." in read.prompt
    assert swe.BUGGY in read.turns[0].actions[0].observation.text


def test_it_keeps_a_shop_to_the_score_of_its_calls_alone():
    played = shops.corner_episode(days=3)
    days = [[*calls, ("end_round", {})] for calls in shops.daily_actions(played)]
    with Endpoint(programs.shopkeeper(*days)) as endpoint:
        table = endpoint.agent("m", **programs.EXAMPLE)
        trial, host = shops.one_trial(table, days=3, sandbox=programs.container())
        outcome = host.run(trial)

    assert (outcome.stop_reason, outcome.score) == ("completed", played.net_worth_cents / 100)
