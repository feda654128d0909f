import pytest

from markethall.results.errors import InputError
from markethall.workloads.market.trials import MarketTrials
from support.sweeps import play, quiz, workloads_of

AGENTS = ["braggart", "timid", "veteran"]
LINKED = {"reputation": True, "escrow": True, "endowment": 0.7, "batch": 3}


def live(folder, **settings):
    return quiz(folder, 12, AGENTS, "live", **settings)


def attempts(played):
    return {(trial.task, trial.agent) for trial in played.of("attempt")}


@pytest.mark.parametrize("rules", [{}, LINKED])
def test_only_winners_attempt_and_the_books_hold_what_they_spent(tmp_path, rules):
    played = play(live(tmp_path, rules=rules), tmp_path)
    data, contracts = played.summary.data, played.summary.datasets["contracts"]
    assert len(played.of("forecast")) == 36 and data["tasks"]["pending"] == 0
    assert attempts(played) == {(one["task"], one["agent"]) for one in contracts}
    assert {one["round"] for one in contracts} == {1, 2}
    spent = sum(record.cost_usd for record in played.records if record.kind == "attempt")
    assert data["cost"] == pytest.approx(spent) and sum(data["balances"].values()) == pytest.approx(
        0, abs=1e-9
    )
    assert (played.planned[0], played.planned[-1]) == (48, 36 + len(contracts))
    assert attempts(play(live(tmp_path, rules=rules), tmp_path, out="other", order=5)) == attempts(played)


@pytest.mark.parametrize("rules", [{}, LINKED])
@pytest.mark.parametrize("kind", ["forecast", "attempt"])
def test_an_error_and_its_retry_waste_no_attempt(tmp_path, rules, kind):
    sweep = live(tmp_path, rules=rules)
    first = play(sweep, tmp_path, errs=lambda t: (t.kind, t.agent) == (kind, "braggart") and t.task < "q06")
    assert any(record.status == "errored" for record in first.records)
    second, faultless = play(sweep, tmp_path), play(sweep, tmp_path, out="faultless")
    assert attempts(first) | attempts(second) == attempts(faultless)
    assert second.summary.data["balances"] == faultless.summary.data["balances"]


def test_nobody_works_for_a_bounty_below_cost(tmp_path):
    played = play(live(tmp_path, value=0.0001), tmp_path)
    assert not attempts(played) and played.summary.data["tasks"]["no_award"] == 12


def test_a_live_card_takes_its_history_from_an_earlier_run(tmp_path):
    with pytest.raises(InputError, match="history from elsewhere"):
        workloads_of(live(tmp_path, card="history"), tmp_path)
    play(quiz(tmp_path, 12, AGENTS), tmp_path, out="earlier")
    played = play(live(tmp_path, card="history", history={"sources": ["earlier"]}), tmp_path)
    assert all("Pass rate" in row["card_text"] for row in played.summary.datasets["bids"])


def test_a_live_market_beside_a_full_sweep_keeps_its_own_trials(tmp_path):
    played = play(quiz(tmp_path, 12, AGENTS) | live(tmp_path), tmp_path)
    assert played.summaries["live"].data["tasks"]["pending"] == 0
    assert len(played.summaries["market"].datasets["auctions"]) == 36


def test_a_folder_begun_under_the_authors_formula_keeps_it_and_buys_nothing_again(tmp_path, monkeypatch):
    with monkeypatch.context() as release:  # Release 0.1.0 put no mark in its forecasts.
        release.setattr(
            MarketTrials, "forecast_marks", property(lambda _: {}, lambda *_: None), raising=False
        )
        begun = play(live(tmp_path, rules={"formula": "authors"}), tmp_path)
    resumed, fresh = play(live(tmp_path), tmp_path), play(live(tmp_path), tmp_path, out="fresh")
    assert not resumed.ran and resumed.summary.data["balances"] == begun.summary.data["balances"]
    formulas = [one.summary.data["settings"]["formula"] for one in (resumed, fresh)]
    assert formulas == ["authors", "payoff"]
