"""What a cap counts: spend from before a resume, and no call that was refused."""

from markethall.cluster.spend.budget import Budget
from markethall.results.records import Receipt, Trial
from markethall.results.store.writer import Store


def test_an_agents_cap_sees_its_own_earlier_spend_and_no_other_agents():
    budget = Budget(10.0, {"a": 3.0, "b": 3.0}, {"a": 2.5, "b": 1.0})
    assert budget.exhausted("a", 1.0) is budget.agents["a"]
    assert budget.exhausted("b", 1.0) is None


def test_a_refused_call_is_free_and_one_of_unknown_cost_keeps_its_reservation(tmp_path):
    receipts = Receipt("refused", refusal="throttled"), Receipt("cut_off"), Receipt("answered")
    with Store(tmp_path) as store:
        calls = [store.open_call(Trial("k", "a", "t", "m:f", {}), 1, 0.5) for _ in receipts]
        charged = [store.settle_call(*pair, accepted=False) for pair in zip(calls, receipts, strict=True)]
    assert charged == [0.0, 0.5, 0.5]
