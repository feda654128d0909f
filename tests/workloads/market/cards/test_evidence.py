"""The cards of difficulty, cost bound and contracts, and the scoring of stated bounds."""

import numpy as np
import pytest
from pytest import approx

import markethall
from markethall.results.errors import InputError
from markethall.workloads.market.cards.card import find_cards
from markethall.workloads.market.cards.holdout import HeldOut, HistorySettings
from markethall.workloads.market.cards.record import Past, TrackRecord
from markethall.workloads.market.cards.rivals import Rivals
from markethall.workloads.market.cards.similarity import Similarity
from markethall.workloads.market.panel.source import load_source
from markethall.workloads.market.scoring.bounds import pinball_loss, score_bounds
from markethall.workloads.market.scoring.rasch import chance_of, fit_rasch
from markethall.workloads.market.tasks.protocol import Task
from support.needs import shared
from support.panels import row
from support.sweeps import play, quiz


def cards(played, name):
    return {(t.agent, t.task): t.inputs["card"] for t in played.of("forecast", card=name)}


def test_the_rasch_fit_recovers_abilities_and_difficulties():
    random = np.random.default_rng(0)
    difficulty, ability = random.normal(0, 1.5, 300), np.linspace(-1, 1, 30)
    solves = (random.random((300, 30)) < chance_of(ability - difficulty[:, None])).astype(float)
    fit = fit_rasch(solves, np.ones_like(solves))
    assert np.corrcoef(fit.difficulty, difficulty)[0, 1] > 0.93
    assert fit.ability - fit.ability.mean() == approx(ability, abs=0.45)


def test_a_difficulty_card_follows_other_agents_and_never_the_agents_own_outcome(tmp_path):
    def card_for_q00(own, theirs):
        lines = [f"q{i:02},{name},{i % 2}" for i in range(1, 10) for name in ("mine", "x", "y")]
        lines += [f"q00,mine,{own}", f"q00,x,{theirs}", f"q00,y,{theirs}"]
        (tmp_path / "panel.csv").write_text("\n".join(["task,agent,outcome", *lines]))
        more = {"outcomes": "panel.csv", "known_as": {"timid": "mine"}, "cards": ["difficulty"]}
        played = play(quiz(tmp_path, 10, ["timid"], **more), tmp_path, out=f"run{own}{theirs}")
        return cards(played, "difficulty")["timid", "q00"]

    easy, hard = card_for_q00(0, 1), card_for_q00(0, 0)
    assert easy == card_for_q00(1, 1)
    assert "attempted it: 2" in easy and "solved it: 100%" in easy and "solved it: 0%" in hard
    easy_chance, hard_chance = (int(text.partition("about ")[2].partition("%")[0]) for text in (easy, hard))
    assert easy_chance > 70 and hard_chance < 30


def test_cards_that_read_rivals_are_the_same_in_any_order_and_are_bought_once(tmp_path):
    sweep = quiz(tmp_path, 6, ["veteran", "timid"], cards=["none", "difficulty", "contracts"])
    first, second = (play(sweep, tmp_path, out=f"run{order}", order=order) for order in (1, 2))
    assert {trial.id for trial in first.ran} == {trial.id for trial in second.ran}
    assert len(cards(first, "contracts")) == 12 and set(first.planned) == {48}
    assert "and won the contract" in "".join(cards(first, "contracts").values())
    assert not play(sweep, tmp_path, out="run1").ran


def test_a_contract_goes_to_the_best_positive_bid_and_the_latest_comes_first():
    theirs = [row("rival", "a", 0.9, 0.1, 1, 0.1), row("rival", "b", 0.2, 0.1, 1, 0.1)]
    bids = {"a": 0.8, "b": 0.8, "c": 0.01}
    own = TrackRecord([Past(Task(name, ""), False, p, None, 0.1, None, 0.3) for name, p in bids.items()])
    found = [(one.task.id, one.won, one.surplus) for one in Rivals(theirs, theirs, 2).contracts(own)]
    assert found == [("c", False, -0.3), ("b", True, -0.3), ("a", False, -0.3)]


def test_a_users_card_may_keep_a_name_that_is_now_built_in_and_a_function_must_ask_for_rivals(
    tmp_path, monkeypatch
):
    (tmp_path / "difficulty.txt").write_text("Mine.")
    assert not find_cards(["difficulty.txt"], tmp_path)[0].needs_history
    (tmp_path / "nosy_card.py").write_text("def nosy(context):\n    return str(context.difficulty.agents)\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="needs_rivals = True"):
        find_cards(["nosy_card:nosy"], tmp_path)


@pytest.mark.parametrize(("count", "bound"), [(8, None), (9, 9), (19, 18), (50, 46)])
def test_the_conformal_bound_takes_the_rank_that_holds_nine_times_in_ten(count, bound):
    attempts = [Past(Task(str(i), ""), True, usd=i) for i in range(count, 0, -1)]
    assert TrackRecord(attempts).usd_bound == bound


@pytest.mark.slow
def test_the_cost_cards_bound_covers_nine_in_ten_real_attempts():
    rows = [one for one in load_source(shared("outcomes/verified.csv")) if one.cost_usd is not None]
    (card,) = find_cards(["cost-bound"], shared("outcomes"))
    for agent in {one.agent for one in rows}:
        own = [Past.of(one, Task(one.task, "")) for one in rows if one.agent == agent]
        history = HeldOut(own, HistorySettings(), Similarity(()))
        shown = [card.text(history.context(past.task)).partition("at most $")[2].split()[0] for past in own]
        assert 0.88 <= np.mean([past.usd <= float(usd) for past, usd in zip(own, shown, strict=True)]) <= 0.93


def test_the_loss_of_a_bound_is_least_at_the_true_quantile():
    costs = np.arange(1.0, 1001)
    assert min(range(1000), key=lambda bound: round(pinball_loss(np.array(bound), costs).mean(), 9)) == 900
    rows = [row("m", f"t{i}", 0.5, 1, 1, cost, stated_usd_bound=2) for i, cost in enumerate([1, 2, 2, 4])]
    (score,) = score_bounds(rows).data["cost_bounds"]
    assert (score["coverage"], score["pinball_loss"]) == (0.75, approx((0.1 + 1.8) / 4))


def test_a_sweep_asks_for_a_bound_and_a_card_mends_it(tmp_path):
    sweep = quiz(tmp_path, 20, ["braggart"], cost_bound=True, cards=["none", "cost-bound"])
    scores = {one["arm"]: one for one in play(sweep, tmp_path).summary.data["cost_bounds"]}
    assert scores["none/direct"]["coverage"] == 0 and scores["cost-bound/direct"]["coverage"] >= 0.8
    assert markethall.analyze_panel(tmp_path / "run").data["cost_bounds"] == list(scores.values())
