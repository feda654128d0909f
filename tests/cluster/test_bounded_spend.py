"""Endpoints that misbehave on every call, through real Ray and HTTP."""

import pytest

from markethall.results.records import Usage
from markethall.workloads.models import constants
from support.counting import adder, section
from support.endpoint import Endpoint, Fault, Says
from support.runs import NO_PREFLIGHT, events, rows, run, write_sweep

pytestmark = pytest.mark.slow

KEY = "canary-51c9e07b3d"


def test_calls_that_pass_their_reservations_together_widen_them_once(tmp_path):
    """Each call bills about twice its worst case."""
    with Endpoint(lambda asked: adder(asked, usage=Usage(20, 0, 0, 2000), latency=0.3)) as endpoint:
        agent = endpoint.toml("m", max_tokens=700)
        write_sweep(
            tmp_path, "[limits]\nusd = 5", NO_PREFLIGHT, agent, section(tasks=24, turns=2, guess=False)
        )
        assert run(tmp_path)["scored"] == 24
    calls = rows(tmp_path, "calls")
    assert calls[0]["reserved_usd"] < calls[0]["cost_usd"]
    assert max(call["reserved_usd"] for call in calls) < 1.5 * calls[0]["cost_usd"]


def test_billed_bodies_with_no_reply_earn_no_more_retries_and_an_echoed_key_is_in_no_output(tmp_path):
    """Each lease meets one such body, and then as many broken connections as end it."""

    def script(asked):
        if asked.prompt == "task-1":
            return Fault(400, f"Bad request from {KEY}")
        seen.append(asked)
        if len(seen) > 40:
            return adder(asked)
        if len(seen) % (constants.CUT_OFF_TRIES + 1) == 1:
            return Says("lost", edit=lambda body: body | {"choices": [], "echo": KEY})
        return Fault(504, f"Timed out for {KEY}")

    seen = []
    with Endpoint(script, key=KEY) as endpoint:
        agent = endpoint.toml("m", api_key_env="LAB_KEY")
        write_sweep(tmp_path, NO_PREFLIGHT + "retries = 1", agent, section(tasks=2, turns=1))
        result = run(tmp_path, expect=1, env={"LAB_KEY": KEY})
    assert (result["errored"], len(events(tmp_path, "trial_retried")), endpoint.served().calls) == (2, 1, 2)
    assert "Bad request from [key]" in str(result) and KEY not in str(result)
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    tables = [str(rows(tmp_path, path.stem)) for path in files if path.suffix == ".parquet"]
    assert not [path for path in files if KEY.encode() in path.read_bytes()]
    assert "[key]" in str(tables) and KEY not in str(tables)
