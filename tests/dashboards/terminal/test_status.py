from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from markethall.cli import app
from markethall.dashboards.terminal.status import other_warnings
from markethall.results.records import Outcome, Trial
from markethall.results.store.run import Run
from markethall.results.store.writer import Store
from markethall.results.summary import Caution
from support.browser import fetch, viewing
from support.stored import planned

REFUSED = "the endpoint refused the request, and trying again would not help it. HTTP 400: "


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as opened:
        yield opened


def status(store):
    store.commit()
    return CliRunner().invoke(app, ["status", str(store.folder)], catch_exceptions=False).stdout


@pytest.mark.parametrize(("usd", "said"), [(20, "of its cap of $20.00."), (None, "and has no cap.")])
def test_the_cap_is_shown_before_the_coordinator_has_reported(store, usd, said):
    store.facts.sweep = {"limits": {"usd": usd}, "agents": {"a": {"model": "a", "usd": 7.5}}}
    planned(store, "a", "task")
    printed = status(store)
    assert said in printed
    assert "$7.50" in printed


@pytest.mark.parametrize(
    ("first", "second", "groups"),
    [
        (REFUSED + "unknown parameter temperature", REFUSED + "unknown parameter reasoning", 2),
        ("HTTP 500", "HTTP 503", 2),
        ("exit code 1", "exit code 2", 2),
        ("cannot connect to 127.0.0.1:8001", "cannot connect to 127.0.0.1:8002", 2),
        ("no model gpt-4o-2024-08-06", "no model gpt-4o-2025-08-06", 2),
        ("the image of task-1 is gone", "the image of task-2 is gone", 1),
        ("failed (req_011CQ7xk2Lm9ab)", "failed (req_011CZZ8b1Qr4cd)", 1),
        ("131,500 tokens after 1.5 s", "140200 tokens after 22.0 s", 1),
    ],
)
def test_different_errors_stay_apart_and_the_same_error_is_one(store, first, second, groups):
    for agent, task, message in (("a", "task-1", first), ("b", "task-2", second)):
        store.fail(planned(store, agent, task).id, "infrastructure", message)
    printed = status(store)
    with Run(store.folder) as run:
        assert len(run.status().errors) == groups
    assert first in printed
    assert (second in printed) == (groups == 2)
    assert ("2 trials of a and b errored" in printed) == (groups == 1)


def test_forecasts_that_could_not_be_read_are_a_warning_while_the_run_is_live(store):
    for task, score in enumerate([0.5, None, None]):
        trial = Trial("forecast", "a", str(task), "", {"card": "none", "style": "direct"})
        store.plan("market", [trial])
        store.score(trial.id, Outcome("done", score, {} if score else {"problem": "it gives no p"}))
    printed = status(store)
    assert "The run is live" in printed
    assert "Warning: a: 2 of 3 forecasts could not be read: it gives no p (2)." in printed
    assert "2 unreadable" in printed
    with viewing(store.folder) as url:
        assert "2 of 3 forecasts could not be read" in fetch(url, "/").text
        assert fetch(url, "/trials").text.count('<span class="badge warn">unreadable</span>') == 2


def test_what_a_preflight_found_is_said_once():
    health = SimpleNamespace(warnings=["a: It cuts input.", "b: It cuts input.", "A worker was lost."])
    stored = [Caution("It cuts input. This was seen in its preflight.", "a")]
    assert other_warnings(health, stored) == ["b: It cuts input.", "A worker was lost."]
