"""Reserving and settling, on a real store."""

import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markethall.cluster.coordinator.queues import Lease, TrialQueue
from markethall.cluster.spend.gate import Gate
from markethall.cluster.sweep.file import Sweep
from markethall.cluster.telemetry.events import EventLog
from markethall.cluster.workers.protocol import Reserve
from markethall.results.records import Receipt, Reservation, Trial, Usage
from markethall.results.store.writer import Store
from support.simulation import model, sweep_data


class Desk:
    """A gate, with its workers' ends of the line."""

    def __init__(self, store, cap, agent_cap=None):
        agents = {"a": model("a", usd=agent_cap), "b": model("b")}
        sweep = Sweep.from_data(sweep_data(agents, usd=cap), store.folder)
        self.told, self.store = [], store
        self.gate = Gate(store, sweep, EventLog(store.folder, self.told.append), time, self.refuse)
        self.budget, self.leases, self.granted, self.refused = self.gate.budget, {}, {}, []

    def send(self, answer):
        self.granted[answer.request] = answer.value

    def ask(self, agent, usd):
        trial = Trial("k", agent, str(len(self.leases)), "m:f", {})
        number = self.store.lease(trial.id, "here")
        queue = TrialQueue(agent, "k", False, False, 0.0, 0)
        lease = self.leases[number] = Lease(number, trial, queue, self, 0.0, 0.0, [], funded=True)
        self.gate.ask(lease, Reserve(number, number, Reservation(1, usd)))
        self.grant()
        return number

    def refuse(self, lease, account, dollars):
        self.refused.append(lease.number)
        self.gate.withdraw(lease)

    def grant(self):
        self.gate.grant([], ())

    def end(self, number, cost):
        """With no cost, the worker dies in the call."""
        lease, call = self.leases.pop(number), self.granted.pop(number)
        if cost is not None:
            self.gate.settle(lease, call, Receipt("answered", Usage(1), cost, "sweep"), accepted=True)
        self.gate.close(lease)
        self.grant()

    def charged(self, agent="%"):
        return self.store.query("SELECT total(cost_usd) FROM calls WHERE agent LIKE ?", [agent])[0][0]


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), st.floats(0.01, 0.4), st.none() | st.floats(0, 1), st.booleans())
    )
)
def test_the_ledger_never_passes_a_cap_even_counting_calls_in_flight(steps):
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        desk, reserved = Desk(store, cap=1.0, agent_cap=0.5), {}
        for agent, usd, share, settles in steps:
            reserved[desk.ask(agent, usd)] = usd
            if settles and desk.granted:
                number = min(desk.granted)
                desk.end(number, share and share * reserved[number])
            assert desk.charged() <= 1 + 1e-9 and desk.charged("a") <= 0.5 + 1e-9
            assert desk.charged() == pytest.approx(desk.budget.run.spent + desk.budget.run.held, abs=1e-9)


def test_a_call_waits_for_held_money_and_later_ones_do_not_overtake_it(tmp_path):
    with Store(tmp_path) as store:
        desk = Desk(store, cap=1.0)
        first, large, small, hopeless = (desk.ask("a", usd) for usd in (0.6, 0.6, 0.1, 1.1))
        assert (list(desk.granted), desk.refused) == ([first], [hopeless])
        desk.end(first, 0.2)
        assert list(desk.granted) == [large, small]


def test_the_cap_sees_what_was_spent_before_a_kill(tmp_path):
    with Store(tmp_path) as store:
        desk = Desk(store, cap=4.5)
        desk.end(desk.ask("a", 2.5), 2.0)
        desk.ask("a", 1.0)  # in flight at the kill
        store.commit()
    with Store(tmp_path) as store:
        desk = Desk(store, cap=4.5)
        desk.end(desk.ask("a", 1.0), 1.0)
        assert desk.charged() == desk.budget.run.spent == 4
        assert [desk.ask("b", 0.6)] == desk.refused


def test_an_endpoint_that_bills_past_its_reservation_gets_wider_ones(tmp_path):
    with Store(tmp_path) as store:
        desk = Desk(store, cap=2.5)
        for _ in range(2):
            desk.end(desk.ask("a", 0.1), 1.0)
        assert [desk.ask("a", 0.1)] == desk.refused
        assert "billed more than was reserved" in desk.told[0]


@pytest.mark.parametrize("keeps_the_fact", [True, False], ids=["now", "as version 0.1 stored it"])
def test_a_resumed_run_remembers_an_endpoint_that_overbills(tmp_path, keeps_the_fact):
    for _ in range(5):
        with Store(tmp_path) as store:
            desk = Desk(store, cap=2.5)
            if (call := desk.ask("a", 0.1)) not in desk.refused:
                desk.end(call, 1.0)
            if not keeps_the_fact:
                store.facts.overbilling = {}
            store.commit()
            charged = desk.charged()
    assert charged == 2.0


def test_a_served_name_that_changes_on_every_call_brings_only_a_few_warnings(tmp_path):
    with Store(tmp_path) as store:
        desk = Desk(store, None)
        for version in range(62):
            number = desk.ask("a", 0.01)
            receipt = Receipt("answered", Usage(1), 0.01, "sweep", served_model=f"m-{version}")
            desk.gate.settle(desk.leases[number], desk.granted[number], receipt, accepted=True)
    assert len(desk.told) == 3 and "now serves m-1, after m-0" in desk.told[0]
