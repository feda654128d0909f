import asyncio
import os
import signal
import subprocess

import httpx2
import pyarrow.parquet as pq
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from markethall.results.store.run import Run
from markethall.workloads.arena.play.episode import TOOLS
from support.command import COMMAND, markethall, markethall_json
from support.shops import corner_episode, daily_actions

pytestmark = pytest.mark.slow

TOKEN = "a-test-token"


async def play(server, days):
    async with Client(server) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == {*TOOLS, "get_briefing"}
        assert "$80,000" in (await client.call_tool("get_briefing")).content[0].text
        assert (await client.call_tool("borrow", {"amount": "much"})).is_error
        for calls in days:
            for call in calls:
                await client.call_tool(*call)
            closed = await client.call_tool("end_round")
        return closed.structured_content


def over_stdio(out, *options):
    return StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], "arena", "serve", "--out", str(out), *options]
    )


def test_the_official_client_scores_what_the_same_calls_do_across_a_restart(tmp_path):
    direct = corner_episode()
    days, worth = daily_actions(direct), direct.net_worth_cents / 100
    assert asyncio.run(play(over_stdio(tmp_path), days[:20]))["day"] == 20
    with Run(tmp_path) as run:
        assert (run.status().pending, run.status().state) == (1, "stopped")
    assert asyncio.run(play(over_stdio(tmp_path), days[20:]))["net_worth"] == worth
    (row,) = pq.read_table(tmp_path / "trials.parquet").to_pylist()
    assert (row["agent"], row["status"], row["score"]) == ("outside", "scored", worth)
    with Run(tmp_path) as run:
        assert run.summaries()["arena"].data["agents"]["outside"]["net_worth"] == worth
        assert run.status().state == "finished"
        assert ("outside", "unmetered") in [
            (one.agent, one.label) for one in run.summaries()["arena"].warnings
        ]
    assert markethall_json("arena", "explain", tmp_path)["net_worth"] == worth
    markethall("report", tmp_path)
    assert f"{worth:,.0f}" in (tmp_path / "report.html").read_text()
    assert "do not compare" in markethall("arena", "serve", "--out", tmp_path, "--days", 5, expect=2).stderr


def test_http_wants_the_token_and_a_killed_episode_can_be_scored(tmp_path):
    command = [*COMMAND, "arena", "serve", "--out", tmp_path, "--http", "0", "--days", "4"]
    environment = os.environ | {"MARKETHALL_SERVE_TOKEN": TOKEN}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            url, bearer = server.stderr.readline().split()[-1], {"Authorization": f"Bearer {TOKEN}"}
            assert url.startswith("http://127.0.0.1:") and TOKEN not in server.stderr.readline()
            refused = [{}, {"Authorization": "Bearer wrong"}, bearer | {"Host": "elsewhere.test"}]
            statuses = [
                httpx2.post(url, headers=h, json={}, trust_env=False, timeout=30).status_code for h in refused
            ]
            assert statuses == [401, 401, 421]

            async def two_days():
                async with httpx2.AsyncClient(headers=bearer, trust_env=False, timeout=30) as http:
                    return await play(streamable_http_client(url, http_client=http), [[], []])

            assert asyncio.run(two_days())["day"] == 2
        finally:
            server.send_signal(signal.SIGKILL)
    markethall("arena", "serve", "--out", tmp_path, "--finish")
    with Run(tmp_path) as run:
        assert [(trial.stop_reason, trial.score) for trial in run.trials()] == [("agent_left", 79_200)]
    assert not any(TOKEN.encode() in file.read_bytes() for file in tmp_path.iterdir())
