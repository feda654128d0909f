import time
from dataclasses import asdict, replace

import pytest
from typer.testing import CliRunner

from markethall.cli import app
from markethall.dashboards.concerns import concerns
from markethall.results.records import Receipt
from markethall.results.store.run import Run
from markethall.results.store.writer import Store
from support.stored import USAGE, agent_health, health, planned

WELL = health(budget_usd=100, cost_usd=5)
ANSWERED = Receipt("answered", USAGE, 0.01, "sweep")
DOWN = Receipt("refused", error="HTTP 500: upstream", refusal="unavailable")
THROTTLED = Receipt("refused", error="HTTP 429", refusal="throttled")


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as opened:
        yield opened


def call(store, receipts):
    trial = planned(store, "a", "task")
    lease = store.lease(trial.id, "here")
    for receipt in receipts:
        store.settle_call(store.open_call(trial, lease, 1.0), receipt, accepted=False)
    store.commit()


def said(store, now, **change):
    with Run(store.folder) as run:
        status = replace(run.status(), health=asdict(replace(WELL, **change)))
        return [concern.what for concern in concerns(run, status, now)]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({}, "The run is healthy."),
        ({"at": -600}, "The coordinator has not reported for 10 min."),
        ({"progressed_at": -2400}, "No trial has moved for 40 min."),
        ({"cost_usd": 95}, "95% of the budget is spent."),
        ({"store_free_bytes": 5e8}, "The run's disk has 0.5 GB left."),
        ({"agents": {"a": agent_health(paused="no_quota", pause_message="Top it up.")}}, "a is paused."),
        ({"agents": {"a": agent_health()}, "warnings": ["a is paused: by order"]}, "The run is healthy."),
        ({"warnings": ["The endpoint says that billing is paused: see its page"]}, "Warning."),
        ({"phase": "draining"}, "The run is stopping."),
    ],
)
def test_what_is_wrong_is_said(store, change, words):
    assert said(store, 1, **change) == [words]


@pytest.mark.parametrize(
    ("receipts", "age", "words"),
    [
        ([DOWN] * 10 + [ANSWERED] * 5 + [THROTTLED], 0, "10 of the last 15 calls of a failed."),
        ([DOWN] * 10, 700, "The run is healthy."),
        ([DOWN] * 9, 0, "The run is healthy."),
        ([DOWN] * 10 + [ANSWERED] * 45, 0, "The run is healthy."),
        ([THROTTLED] * 20, 0, "The run is healthy."),
    ],
)
def test_an_outage_shows_before_any_trial_errors(store, receipts, age, words):
    call(store, receipts)
    now = time.time() + age
    assert said(store, now, at=now, progressed_at=now) == [words]


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_status_names_an_outage_and_its_error(store, options):
    store.facts.health = asdict(replace(WELL, running=1, at=time.time(), progressed_at=time.time()))
    call(store, [DOWN] * 10)
    printed = CliRunner().invoke(app, ["status", str(store.folder), *options], catch_exceptions=False).stdout
    assert "10 of the last 10 calls of a failed." in printed
    assert "HTTP 500: upstream" in printed


def test_a_warning_that_several_agents_have_is_given_once(store):
    warned = replace(
        WELL, agents=dict.fromkeys("ab", agent_health()), warnings=["a: No cache.", "b: No cache."]
    )
    with Run(store.folder) as run:
        (found,) = concerns(run, replace(run.status(), health=asdict(warned)), 1)
    assert found.remedy == "a and b: No cache."
