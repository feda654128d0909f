"""What a preflight finds out about an endpoint, and how that reaches those who read the results."""

import shutil
from dataclasses import replace

import pytest

from markethall.cluster.coordinator.preflights import Preflights
from markethall.cluster.launch import record_plan
from markethall.cluster.sweep.file import Sweep
from markethall.cluster.sweep.plan import Plan
from markethall.results.errors import InfrastructureError, InputError
from markethall.results.records import Trial, Usage
from markethall.results.store.run import Run
from markethall.results.store.writer import Store
from markethall.workloads.agent.checks import PREFLIGHT_RUNNER
from markethall.workloads.agent.findings import endpoint_findings
from markethall.workloads.models.spec import Agent
from support.command import markethall as command
from support.conversation import host_at
from support.endpoint import Endpoint, Fault, Says
from support.needs import ROOT
from support.sweeps import play, quiz, workloads_of

UNPARSED = '<tool_call>{"name": "ping", "arguments": {"word": "1572"}}</tool_call>'


def obliging(asked, **says):
    if "count from 1" in asked.last:
        return Says(" ".join(map(str, range(1, 101))), **says)
    return Says("done", **says) if asked.turn or not asked.tools else Says(calls=[("ping", {})], **says)


def preflight(host, like=None, **spec):
    return host.run(Trial("preflight", "a", "", PREFLIGHT_RUNNER, spec, inputs={"like": like})).details


@pytest.fixture(scope="module")
def episode(tmp_path_factory):
    data = {"agents": {"a": Endpoint(None, port=9).agent("m")}, "arena": {"seeds": [1]}}
    trials = workloads_of(data, tmp_path_factory.mktemp("arena"))["arena"].propose([])
    return next(trial for trial in trials if trial.agent == "a")


def test_a_sound_endpoint_is_sent_a_real_trials_tools_and_sizes_and_raises_nothing(serve, format, episode):
    endpoint = serve(lambda asked: obliging(asked, reasoning="Hm."))
    host = host_at(endpoint, format, stream=True, reasoning="low")
    assert preflight(host, episode) == {"flags": [], "warnings": []}
    first, padded, last = endpoint.asked
    assert first.system == episode.inputs["game"].briefing
    assert {"end_round", "ping"} < set(first.tools) and len(first.tools) > 70
    assert padded.prompt_tokens == pytest.approx(episode.inputs["game"].limits.context_tokens, rel=0.1)
    assert [asked.max_tokens for asked in endpoint.asked] == [8000, 8000, 32]
    assert last.stream


def without_usage(asked):
    return obliging(asked, edit=lambda body: body | {"usage": None})


def keeps_8000_tokens(asked):
    return obliging(asked, usage=Usage(100, min(asked.prompt_tokens, 8000) - 100, 0, 20))


def rambles(asked):
    return obliging(asked, usage=Usage(100, asked.prompt_tokens - 100, 0, 300))


@pytest.mark.parametrize(
    ("script", "server", "settings", "flag"),
    [
        (lambda asked: "No.", {}, {}, "no_tool_call"),
        (obliging, {}, {"reasoning": "high"}, "reasoning_ignored"),
        (lambda asked: obliging(asked, reasoning="Hm."), {}, {"reasoning": "off"}, "reasoning_ignored"),
        (rambles, {}, {}, "max_tokens_ignored"),
        (without_usage, {}, {}, "usage_missing"),
        (without_usage, {}, {"stream": True}, "usage_missing"),
        (obliging, {"cache": False}, {}, "no_cache_hit"),
        (keeps_8000_tokens, {}, {}, "input_truncated"),
        (obliging, {"window": 16_000}, {}, "window_reached"),
    ],
)
def test_each_sign_is_found_and_no_other(serve, episode, script, server, settings, flag):
    details = preflight(host_at(serve(script, **server), **settings), episode)
    assert (details["flags"], len(details["warnings"]), "stream" in details) == ([flag], 1, False)


def test_a_declared_window_is_not_passed(serve, episode):
    endpoint = serve(obliging, window=16_000)
    assert preflight(host_at(endpoint, context_window=16_000), episode)["flags"] == []


def test_no_tool_is_asked_for_where_none_is_needed(serve):
    endpoint = serve(lambda asked: "No.")
    assert preflight(host_at(endpoint), tools=False)["flags"] == []
    assert not any(asked.tools for asked in endpoint.asked)


@pytest.mark.parametrize(
    "when_streamed",
    [
        lambda asked: Fault(400, "Streaming is not supported for this model"),
        lambda asked: Fault(400, "Extra inputs are not permitted"),
        lambda asked: Fault(500),
        lambda asked: UNPARSED,
        without_usage,
    ],
    ids=["says so", "refuses", "fails", "leaves calls in the text", "does not count"],
)
def test_an_endpoint_that_cannot_stream_is_used_without(serve, when_streamed):
    endpoint = serve(lambda asked: (when_streamed if asked.stream else obliging)(asked))
    host = host_at(endpoint, stream=True)
    preflights = Preflights({"a": host.agent}, {})
    trial = preflights.required_by(Trial("work", "a", "", "", {}, host.agent.identity()))
    details = host.run(trial).details
    assert "stream_refused" in details["flags"] and "usage_missing" not in details["flags"]
    assert preflights.agent("a").streams
    preflights.passed(trial, details)
    assert not preflights.agent("a").streams
    assert preflights.agent("a").identity() == host.agent.identity()


@pytest.mark.parametrize(
    ("second_turn", "error", "words"),
    [
        (Fault(400), InputError, "400"),
        (Fault(413), InfrastructureError, "413"),
        (Fault(500), InfrastructureError, "500"),
        (UNPARSED, InfrastructureError, "tool parser"),
    ],
)
def test_an_endpoint_that_breaks_on_the_second_turn_fails(serve, second_turn, error, words):
    endpoint = serve(lambda asked: second_turn if asked.turn else obliging(asked))
    with pytest.raises(error, match=words):
        preflight(host_at(endpoint))


def test_a_window_too_small_for_the_tools_fails(serve, episode):
    with pytest.raises(InputError, match="even the first prompt"):
        preflight(host_at(serve(obliging, window=2000)), episode)


def test_a_folder_of_the_first_release_keeps_its_preflights_and_its_requests(episode):
    agents = {"a": Agent(name="a", model="anthropic:claude-haiku-4-5")}
    old, new = Preflights(agents, {}, first_requests=True), Preflights(agents, {})
    assert (old.required_by(episode).task, new.required_by(episode).task) == ("tools", "episode")
    assert (old.agent("a").first_requests, new.agent("a").first_requests) == (True, False)


def test_a_claude_in_a_folder_of_the_first_release_is_said_to_think_only_once(tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/release-0.1.0/stopped", tmp_path / "old")
    agents = {"claude": {"model": "anthropic:claude-haiku-4-5", "reasoning": "low"}}
    sweep = Sweep.from_data({"agents": agents, "arena": {}}, tmp_path)
    for folder, labels in [("old", ["thinks once"]), ("new", [])]:
        with Store(tmp_path / folder) as store:
            record_plan(sweep, Plan(workloads_of(sweep.to_data(), tmp_path), {}).begin(), store)
            store.commit()
        with Run(tmp_path / folder) as run:
            assert [caution.label for caution in endpoint_findings(run)] == labels


def test_a_sign_in_the_trials_is_a_warning_about_that_agent_alone(serve, tmp_path):
    answer = '{"p": 0.5, "tokens": 100, "usd": 0.01}\nAnswer: 0'
    uncounted = Says(answer, edit=lambda body: body | {"usage": None})
    endpoint = serve({"sound": lambda asked: answer, "silent": lambda asked: uncounted})
    play(quiz(tmp_path, 2, {name: endpoint.agent(name) for name in ("sound", "silent")}), tmp_path)
    with Run(tmp_path / "run") as run:
        (caution,) = endpoint_findings(run)
    assert (caution.agent, caution.label) == ("silent", "usage unknown")
    assert "seen in 4 trials" in caution.text


@pytest.mark.slow
def test_findings_stand_beside_the_agent_on_the_closing_screen_in_status_and_in_the_report(tmp_path):
    def shopkeeper(asked):
        return obliging(asked) if "ping" in asked.tools else Says(calls=[("end_round", {})])

    slips = iter([UNPARSED.replace("ping", "end_round")])
    scripts = {
        "sound": shopkeeper,
        "deaf": shopkeeper,
        "unparsed": lambda asked: (
            shopkeeper(asked) if "ping" in asked.tools else next(slips, shopkeeper(asked))
        ),
        "whole": lambda asked: Fault(400, "Not permitted") if asked.stream else shopkeeper(asked),
        "uncached": lambda asked: replace(shopkeeper(asked), usage=Usage(asked.prompt_tokens, 0, 0, 20)),
    }
    settings = {"deaf": {"reasoning": "high"}, "whole": {"stream": True}}
    with Endpoint(scripts) as endpoint:
        agents = "".join(endpoint.toml(name, **settings.get(name, {})) for name in scripts)
        (tmp_path / "sweep.toml").write_text(f"{agents}[arena]\nseeds = [1, 2]\ndays = 2\n")
        screen = command("run", "sweep.toml", "--out", "run", cwd=tmp_path).stdout
        assert sum(asked.stream for asked in endpoint.asked) == 1
    expected = {"deaf": "reasoning ignored", "unparsed": "calls unparsed", "uncached": "no cache"}
    with Run(tmp_path / "run") as run:
        assert {one.agent: one.label for one in endpoint_findings(run)} == expected
    status = command("status", tmp_path / "run").stdout
    command("report", tmp_path / "run")
    report = (tmp_path / "run" / "report.html").read_text()
    for agent, label in expected.items():
        assert any(agent in line and label in line for line in screen.splitlines())
        assert label in report
    assert "tool parser" in status and "reasoning setting" in status and "from a cache" in status
