import json

import pytest

from markethall.results.errors import InputError
from markethall.results.records import Receipt, Usage
from markethall.results.store.run import Run
from markethall.results.store.writer import Store
from markethall.workloads.market.panel.from_run import panel_of, panel_rows, training_examples
from markethall.workloads.market.panel.rows import load_panel
from markethall.workloads.market.tasks import suite
from support.endpoint import Endpoint, Says
from support.images import write_rows
from support.needs import shared
from support.sweeps import play, quiz, workloads_of

LOCAL = {"backend": "local"}
MODEL = {"model": "m", "base_url": "http://127.0.0.1:9/v1"}


def test_errors_are_counted_bounded_and_kept_out_of_every_figure(tmp_path):
    """Ten tasks: four pass, one fails and five error."""

    def script(asked):
        number = int(asked.prompt.partition("What is ")[2].split()[0])
        return f'{{"p": 0.8, "tokens": 9, "usd": 0.1}}\nAnswer: {2 * number if number < 4 else "none"}'

    with Endpoint(script) as endpoint:
        sweep = quiz(tmp_path, 10, {"m": endpoint.agent("m")})
        summary = play(sweep, tmp_path, errs=lambda t: t.kind == "attempt" and t.task >= "q05").summary
    attempts = summary.data["coverage"]["m"]["attempts"]
    assert [attempts[name] for name in ("planned", "scored", "errored", "pending")] == [10, 5, 5, 0]
    assert (attempts["pass_rate"], attempts["bounds"]) == (0.8, [0.4, 0.9])
    table = summary.tables[0]
    assert table.columns[5].text(table.rows[0][5]) == "80% [40%, 90%]" and "no score" in table.note
    assert summary.data["pooled"]["brier"] == pytest.approx(0.16)
    assert len(summary.datasets["auctions"]) == 5


def test_a_stored_run_gives_its_panel_gap_and_training_examples(tmp_path):
    played = play(quiz(tmp_path, 5, repeats=2), tmp_path)
    attempts = {(r.agent, r.task, r.repeat): r for r in played.records if r.kind == "attempt"}
    with Run(tmp_path / "run") as run:
        panel, examples = panel_of(run), list(training_examples(run))
    assert len(panel) == len(examples) == 20
    for row in panel:
        attempt = attempts[row.agent, row.task, row.repeat]
        assert (row.outcome, row.cost_usd) == (attempt.score, attempt.scored_cost_usd)
        assert row.counted_tokens == attempt.scored_usage.total and row.scripted
    assert all(json.loads(one["reply"])["p"] == one["p"] and "<task>" in one["prompt"] for one in examples)
    rules = played.summary.data["allocation"]["rules"]
    gap = rules["full_information"]["surplus"] - rules["market"]["surplus"]
    assert gap > 0 and played.workloads["market"].gauges() == {"auction_gap_usd": pytest.approx(gap)}


def test_a_corrected_price_buys_no_attempt_and_settles_as_if_it_had_always_stood(tmp_path):
    with Endpoint(lambda asked: '{"p": 0.9, "tokens": 9, "usd": 0.1}\nAnswer: 2', cache=False) as endpoint:
        mistyped, right = (
            quiz(tmp_path, 3, {"m": endpoint.agent("m", price={"input": rate, "output": rate})})
            for rate in (3, 300)
        )
        play(mistyped, tmp_path)
        corrected, fresh = play(right, tmp_path), play(right, tmp_path, out="fresh")
    assert (len(corrected.of("forecast")), corrected.of("attempt")) == (3, [])
    for row, expected in zip(*(one.summary.datasets["auctions"] for one in (corrected, fresh)), strict=True):
        assert row["cost_usd"] == expected["cost_usd"] == pytest.approx(row["counted_tokens"] * 300e-6)
        assert row["cash_profit"] == expected["cash_profit"]


@pytest.mark.parametrize("own_price", [{}, {"price": {"input": 2, "output": 5}}])
def test_calls_lost_to_faults_are_no_part_of_what_an_attempt_cost(tmp_path, own_price):
    played = play(quiz(tmp_path, 3, {"a": {"strategy": "veteran", **own_price}}), tmp_path)
    lost = Receipt("answered", Usage(10**6, 0, 0, 10**6), 7.0, "sweep")
    with Store(tmp_path / "run") as store:
        store.settle_call(store.open_call(played.of("attempt")[0], 1, 9.0), lost, accepted=False)
        store.commit()
    with Run(tmp_path / "run") as run:
        assert max(record.cost_usd for record in run.trials()) > 7
        assert list(panel_of(run)) == panel_rows(played.records)


def test_a_sweeps_terms_reach_its_tables_and_its_auction_rows(tmp_path):
    summary = play(quiz(tmp_path, 6, penalty=0.25, max_reserve=3), tmp_path).summary
    rows = summary.datasets["auctions"]
    for row in rows:
        bid = (row["stated_usd"] + 0.25 * (1 - row["p"])) / row["p"]
        assert row["win_rate"] == pytest.approx(max(0, 3 - bid) / 3)
    assert summary.data["pooled"]["cash_profit"] == pytest.approx(
        sum(row["cash_profit"] for row in rows) / 12
    )


def test_an_endpoint_that_drops_a_questions_input_is_named(tmp_path):
    with Endpoint(lambda asked: Says("Answer: 0", usage=Usage(5, 0, 0, 5))) as endpoint:
        sweep = quiz(tmp_path, 0, {"m": endpoint.agent("m")})
        (tmp_path / "questions.csv").write_text(f"id,question,answer\nq,{'word ' * 1000},0\n")
        notes = play(sweep, tmp_path, errs=lambda trial: trial.kind == "forecast").summary.notes
    assert any("m, in 1 trials: its endpoint seems to have dropped input" in note for note in notes)


def test_a_schedule_is_forecast_and_attempted_at_each_budget(tmp_path):
    played = play(quiz(tmp_path, 8, ["veteran"], token_budgets=[1000, 50_000]), tmp_path)
    rows = {budget: [] for budget in (1000, 50_000)}
    for row in played.summary.datasets["forecasts"]:
        rows[row["token_budget"]].append(row)
        assert row["counted_tokens"] <= row["token_budget"] and row["stated_seconds"] is not None
    assert not any(row["outcome"] for row in rows[1000]) and any(row["outcome"] for row in rows[50_000])
    assert max(row["p"] for row in rows[1000]) < 0.2 < max(row["p"] for row in rows[50_000])
    assert played.summary.data["schedules"] and set(played.planned) == {32}


@pytest.mark.slow
def test_a_broken_task_is_set_aside_for_all_and_an_unproven_one_waits(tmp_path):
    good, broken, unlucky = suite.rows()[:3]
    write_rows(tmp_path / "rows.jsonl", [good, broken | {"patch": broken["near_miss"]}, unlucky])
    section = {"tasks": "rows.jsonl", "sandbox": LOCAL, "cards": ["none", "history"]}
    sweep = {"agents": {"veteran": {"strategy": "veteran"}}, "market": section}
    first = play(sweep, tmp_path, errs=lambda trial: trial.task == unlucky["instance_id"])
    assert {trial.task for trial in first.ran if not trial.auxiliary} == {good["instance_id"]}
    assert (first.planned[0], first.planned[-1]) == (9, 6)
    assert "gold patch fails" in first.summary.data["set_aside"][broken["instance_id"]]
    assert first.summary.data["coverage"]["veteran"]["attempts"]["pending"] == 1
    second = play(sweep, tmp_path)
    assert {trial.task for trial in second.ran} == {unlucky["instance_id"]}
    assert second.summary.data["coverage"]["veteran"]["attempts"]["passed"] == 2


@pytest.mark.slow
def test_forecasts_against_the_papers_panel_need_no_attempt_and_no_sandbox(tmp_path):
    panel, model = shared("marketbench/phase1.csv"), "openai:gpt-5-mini-2025-08-07"
    section = {
        "tasks": str(shared("swebench/SWE-bench_Lite.test.parquet")),
        "outcomes": str(panel),
        "known_as": {"m": model},
        "cards": ["none", "pass-rate"],
    }
    with Endpoint(lambda asked: '{"p": 0.9, "tokens": 9000, "usd": 0.1}') as endpoint:
        played = play({"agents": {"m": endpoint.agent("m")}, "market": section}, tmp_path)
    assert not any(trial.needs.sandbox for trial in played.ran) and endpoint.served().calls == 2 * 93
    assert set(played.planned) == {2 * 93}
    theirs = {row.task: (row.outcome, row.cost_usd) for row in load_panel(panel) if row.agent == model}
    with Run(tmp_path / "run") as run:
        assert {row.task: (row.outcome, row.cost_usd) for row in panel_of(run)} == theirs


def test_mending_an_imported_outcome_buys_no_forecast(tmp_path):
    sweep = quiz(tmp_path, 3, ["timid"], outcomes="panel.csv")
    for outcome in (0, 1):
        (tmp_path / "panel.csv").write_text(f"task,agent,outcome\nq00,timid,{outcome}\nq01,timid,0\n")
        played = play(sweep, tmp_path)
    assert not played.of("forecast") and played.summary.data["pooled"]["pass_rate"] == 0.5
    assert any("no outcome in panel.csv" in note for note in played.summary.notes)


def test_selection_filters_then_samples_and_a_larger_sample_holds_a_smaller(tmp_path):
    def chosen(**filters):
        return {
            trial.task for trial in workloads_of(quiz(tmp_path, **filters), tmp_path)["market"].propose([])
        }

    assert chosen(repos="topic1", ids=["q01", "q02", "q04"]) == {"q01", "q04"}
    assert len(chosen(sample=3)) == 3 and chosen(sample=3) < chosen(sample=6) != chosen(sample=6, seed=1)


def test_other_workloads_scripts_and_hybrids_do_not_play(tmp_path):
    hybrid = MODEL | {"strategy": "idle", "decides": ["pricing"]}
    agents = {"timid": {"strategy": "timid"}, "m": MODEL, "idle": {"strategy": "idle"}, "hybrid": hybrid}
    sweep = quiz(tmp_path, agents=agents) | {"arena": {"seeds": [1]}}
    assert list(workloads_of(sweep, tmp_path)["market"].players()) == ["timid", "m"]


def test_the_plan_states_the_smallest_detectable_effect_when_there_are_arms(tmp_path):
    notes = workloads_of(quiz(tmp_path, 30, cards=["none", "placebo"]), tmp_path)["market"].plan_notes()
    assert any("With 30 tasks, the smallest Brier difference" in note for note in notes)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"card": "none"}, "did you mean 'cards'"),
        ({"styles": ["blunt"]}, "'direct', 'anchored' or 'reflective'"),
        ({"cards": ["none", "none"]}, "twice"),
        ({"ids": ["q0"]}, "has no 'q0'; did you mean"),
        ({"repos": ["topic1"], "ids": ["q00"]}, "no task"),
        ({"subset": "easy"}, "no subset"),
        ({"source": "question"}, "did you mean 'questions'"),
        ({"source": "json:loads"}, "not a task source"),
        ({"token_budgets": [5000], "limits": {"tokens": 9000}}, "remove one"),
        ({"limits": {"usd": 1}}, "no price is known.*price ="),
        ({"max_reserve": 0}, "max_reserve"),
        ({"cards": ["history"], "history": {"sources": ["run"]}}, "this-run"),
        ({"source": "swebench", "tasks": "builtin", "sandbox": LOCAL}, "allow_on_host"),
        ({"source": "swebench", "tasks": "classic.jsonl"}, "SWE-bench/SWE-bench_Lite"),
        ({"source": "swebench"}, 'source = "questions"'),
    ],
)
def test_a_bad_section_gets_one_message_with_the_fix(tmp_path, settings, message):
    classic = {key: value for key, value in suite.rows()[0].items() if key not in ("files", "eval_script")}
    write_rows(tmp_path / "classic.jsonl", [classic])
    with pytest.raises(InputError, match=message):
        workloads_of(quiz(tmp_path, agents={"m": MODEL}, **settings), tmp_path)


OWN_BIDDER = """
from markethall import Bidder, Forecast, Say, ToolCall

class Fixer(Bidder):
    def forecast(self, task, card, token_budget):
        return Forecast(p=0.6, tokens=500, usd=0)

    def reply(self, task, request):
        fix = ToolCall("bash", {"command": "sed -i 's|day.month //|(day.month - 1) //|' almanac/days.py"})
        return Say(calls=[fix if len(request.messages) == 1 else ToolCall("submit", {})])
"""


@pytest.mark.slow
def test_a_users_own_bidder_forecasts_and_works_in_the_shell(tmp_path):
    (tmp_path / "own_fixer.py").write_text(OWN_BIDDER)
    section = {"tasks": "builtin", "ids": ["builtin__almanac-4"], "sandbox": LOCAL}
    played = play({"agents": {"mine": {"strategy": "own_fixer:Fixer"}}, "market": section}, tmp_path)
    (row,) = played.summary.datasets["forecasts"]
    assert (row["p"], row["outcome"], row["scripted"]) == (0.6, True, True)
    assert all("bidder" in trial.spec for trial in played.ran if not trial.auxiliary)


def test_tasks_start_in_one_seeded_shuffled_order_for_all_agents(tmp_path):
    def order(agent, **settings):
        trials = workloads_of(quiz(tmp_path, 40, **settings), tmp_path)["market"].propose([])
        return [trial.task for trial in trials if (trial.kind, trial.agent) == ("attempt", agent)]

    shuffled = order("timid")
    assert shuffled == order("braggart") != order("timid", seed=1)
    assert 6 <= sum(task < "q20" for task in shuffled[:20]) <= 14
