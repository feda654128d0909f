"""The makers' own programs, fetched from PyPI and run in containers, against the scripted endpoint."""

import base64

import pytest

from markethall.workloads.agent.transcript import transcript
from markethall.workloads.market.swe.loading import tasks_from_rows
from support import programs, shops, swe
from support.endpoint import Endpoint
from support.images import real_rows

pytestmark = [pytest.mark.slow, pytest.mark.docker, pytest.mark.timeout(900)]

MODELS = {"chat": "local", "responses": "gpt-5.5", "anthropic": "claude-opus-4-6", "google": "gemini-3-pro"}


@pytest.mark.parametrize(
    ("program", "format"), [("codex", "responses"), ("claude-code", "anthropic"), ("mini-swe-agent", "chat")]
)
def test_each_preset_resolves_a_real_row_in_the_tasks_own_environment(program, format):
    (row,) = real_rows("pallets__flask-4992")
    patch = base64.b64encode(row["patch"].encode()).decode()
    look = "python -c 'import sys, flask; print(sys.prefix, flask.__file__)'; git status --short; echo ."
    with Endpoint(
        programs.coder(look, f"echo {patch} | base64 -d | git apply -"), key=programs.KEY
    ) as endpoint:
        table = endpoint.agent(MODELS[format], format, program=program)
        trial, host = programs.attempt(table, settings=swe.DOCKER, task=tasks_from_rows([row])[0])
        outcome = host.run(trial)

    ended = outcome.score, outcome.stop_reason, outcome.details["flags"]
    assert ended == (1, "program_exited", []), programs.printed(host)
    programs.assert_ledger_matches(host, endpoint)
    seen = transcript(host.journal).turns[0].actions[0].observation.text.replace("\\n", "\n")
    assert "/opt/miniconda3/envs/testbed /testbed/src/flask/__init__.py\n." in seen
    assert host.attachments["patch"].count(b"diff --git") == 1
    assert outcome.details["left_out"] == []


@pytest.mark.parametrize(("program", "format"), [("codex", "responses"), ("claude-code", "anthropic")])
def test_each_preset_with_mcp_plays_an_episode_to_the_same_score_as_its_calls_alone(program, format):
    played = shops.corner_episode(days=2)
    days = [[*calls, ("end_round", {})] for calls in shops.daily_actions(played)]
    with Endpoint(programs.shopkeeper(*days)) as endpoint:
        table = endpoint.agent(MODELS[format], format, program=program)
        trial, host = shops.one_trial(table, days=2, sandbox=programs.container())
        outcome = host.run(trial)

    assert (outcome.stop_reason, outcome.score) == ("completed", played.net_worth_cents / 100)
    assert outcome.details["days_cut_short"] == 0
    programs.assert_ledger_matches(host, endpoint)
