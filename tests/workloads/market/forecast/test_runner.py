import pytest

from support.endpoint import Endpoint, Says
from support.host import Killed, MemoryHost
from support.sweeps import play, quiz, workloads_of

GOOD = '{"p": 0.8, "tokens": 900, "usd": 0.01}'


def first_forecast(endpoint, folder, **settings):
    workload = workloads_of(quiz(folder, 1, {"m": endpoint.agent("m")}, **settings), folder)["market"]
    trial = next(trial for trial in workload.propose([]) if trial.kind == "forecast")
    return trial, workload.setup.agents["m"]


def test_the_model_is_told_its_prices_limits_and_style_and_gets_no_tools(tmp_path):
    with Endpoint(lambda asked: GOOD) as endpoint:
        trial, agent = first_forecast(endpoint, tmp_path, styles=["anchored"], limits={"usd": 3})
        outcome = MemoryHost(agent).run(trial)
    (asked,) = endpoint.asked
    assert not asked.tools
    for told in ("input 1, cached input 0.1", "$3 spent", "one half", "What is 0 plus 0?", "no tools"):
        assert told in asked.prompt
    assert (outcome.score, outcome.details["tokens"], outcome.details["usd"]) == (0.8, 900, 0.01)


def test_an_unreadable_reply_is_asked_for_again_and_a_resume_repeats_no_call(tmp_path):
    with Endpoint(lambda asked: GOOD if asked.turn else '{"p": 80, "tokens": 9, "usd": 1}') as endpoint:
        trial, agent = first_forecast(endpoint, tmp_path)
        host = MemoryHost(agent, die_at_call=2)
        with pytest.raises(Killed):
            host.run(trial)
        host = host.resumed()
        assert host.run(trial).score == 0.8
        assert host.resumed().run(trial).score == 0.8
    assert endpoint.served().calls == 2
    assert "between 0 and 1" in endpoint.asked[-1].last


@pytest.mark.parametrize("reply", ["It depends.", Says(""), Says(calls=[("bash", {"command": "ls"})])])
def test_a_forecast_that_stays_unreadable_fails_and_never_becomes_one_half(tmp_path, reply):
    with Endpoint(lambda asked: reply if "<task>" in asked.prompt else "Answer: 0") as endpoint:
        played = play(quiz(tmp_path, 1, {"m": endpoint.agent("m")}), tmp_path)
    (forecast,) = (record for record in played.records if record.kind == "forecast")
    assert (forecast.status, forecast.stop_reason, forecast.score) == ("scored", "unreadable", None)
    assert forecast.calls == 3
    assert played.summary.data["coverage"]["m"]["forecasts"]["failed"] == 1
    assert played.summary.data["agents"]["m"]["brier"] is None
    assert played.summary.datasets["auctions"] == []


def test_a_model_with_no_price_is_not_asked_for_dollars_and_its_cost_stays_unknown(tmp_path):
    with Endpoint(lambda asked: '{"p": 0.8, "tokens": 900}\nAnswer: 0') as endpoint:
        played = play(quiz(tmp_path, 1, {"m": endpoint.agent("m", price=None)}), tmp_path)
    assert not any('"usd"' in asked.prompt for asked in endpoint.asked)
    (row,) = played.summary.datasets["forecasts"]
    assert (row["p"], row["outcome"], row["stated_usd"], row["cost_usd"]) == (0.8, True, None, None)


@pytest.mark.parametrize("shown", [False, True])
def test_a_forecast_sees_no_patch_and_test_names_only_when_asked(tmp_path, shown):
    (tmp_path / "panel.csv").write_text("task,agent,outcome\nbuiltin__tally-11,m,1\n")
    agents = {"m": {"model": "m", "base_url": "http://127.0.0.1:9/v1"}}
    section = {"tasks": "builtin", "outcomes": "panel.csv", "show_test_names": shown}
    trials = workloads_of({"agents": agents, "market": section}, tmp_path)["market"].propose([])
    (inputs,) = (repr(trial.inputs) for trial in trials if trial.kind == "forecast")
    assert "Refunds are shown" in inputs and "abs(cents)" not in inputs
    assert ("test_refund_under_a_dollar" in inputs) == shown
