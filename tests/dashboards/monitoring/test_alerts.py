"""Each story is an hour of a run, a sample a minute, with all the alerts that fire at chosen minutes."""

import json

import pytest

from markethall.dashboards.monitoring import FILES
from support.prometheus import RULES, promtool

pytestmark = pytest.mark.slow

TARGET = {"job": "markethall", "instance": "127.0.0.1:9464"}
HEALTHY = {
    "up": "1x60",
    "run_active": "1x60",
    'run_phase{phase="running"}': "1x60",
    "coordinator_age_seconds": "0.5x60",
    "progress_age_seconds": "3x60",
    "workers_lost_total": "0x60",
    "run_budget_usd": "100x60",
    "run_cost_usd_total": "0+1x60",
    "store_free_bytes": "50000000000x60",
    'trials{agent="a",state="scored"}': "0+10x60",
    'trials{agent="a",state="running"}': "4x60",
    'trial_errors_total{agent="a"}': "0x60",
    'calls_total{agent="a",outcome="answered"}': "0+20x60",
}
ERRORS, SCORED = 'trial_errors_total{agent="a"}', 'trials{agent="a",state="scored"}'
RUNNING, HELD = 'trials{agent="a",state="running"}', 'agent_paused{agent="a",cause="operator"}'
STARTING = {'run_phase{phase="running"}': "0x60", 'run_phase{phase="starting"}': "1x60"}
AGEING = "0+60x60"


def gone(last_active, back=""):
    """The endpoint goes after minute 10. With `back`, run_active goes on so from minute 30."""
    series = dict.fromkeys(HEALTHY, "_")
    up = "1x10 0x18 1x30" if back else "1x10 0x50"
    return series | {"up": up, "run_active": f"1x9 {last_active} stale _x18 {back}".strip()}


def calls(outcome, values):
    return {f'calls_total{{agent="a",outcome="{outcome}"}}': values}


def stopped(cause, values="0x9 1 stale"):
    return {f'run_stopped{{cause="{cause}"}}': values}


def firing(name, summary=None, **labels):
    return [(name, labels, summary)]


STORIES = {
    "a healthy run": ({}, {5: [], 60: []}),
    "a run that was never started": (dict.fromkeys(HEALTHY, "_") | {"up": "0x60"}, {60: []}),
    "a run that finished": (gone(0), {11: [], 15: [], 60: []}),
    "a run that was interrupted": (gone(0) | stopped("interrupted"), {15: [], 60: []}),
    "a crash": (gone(1), {12: [], 14: firing("CoordinatorDown"), 60: firing("CoordinatorDown")}),
    "a crash and a resume": (gone(1, "1x30"), {29: firing("CoordinatorDown"), 31: []}),
    "a finished run, then a resume that crashes": (
        gone(0, "1x5 stale") | {"up": "1x10 0x18 1x5 0x30"},
        {29: [], 45: firing("CoordinatorDown")},
    ),
    "a stop at the cap, and a resume": (
        gone(0, "1x30") | stopped("budget", "0x9 1 stale _x18 0x30"),
        {25: firing("RunStoppedEarly", cause="budget"), 31: []},
    ),
    "a stuck coordinator is not also a stalled run": (
        {"coordinator_age_seconds": AGEING, "progress_age_seconds": AGEING},
        {2: [], 5: firing("CoordinatorStuck"), 60: firing("CoordinatorStuck")},
    ),
    "a slow start": (
        STARTING | {"coordinator_age_seconds": AGEING},
        {14: [], 18: firing("CoordinatorStuck")},
    ),
    "a stall": ({"progress_age_seconds": AGEING}, {30: [], 37: firing("RunStalled")}),
    "an agent held by order": ({"progress_age_seconds": AGEING, HELD: "1x60", RUNNING: "0x60"}, {60: []}),
    "a stall beside a held agent": (
        {"progress_age_seconds": AGEING, HELD: "1x60"},
        {60: firing("RunStalled")},
    ),
    "one trial in six errors": ({ERRORS: "0+2x60"}, {30: firing("TrialErrorRate", agent="a")}),
    "every trial errors": ({ERRORS: "0+1x60", SCORED: "0x60"}, {10: firing("TrialErrorRate", agent="a")}),
    "one trial in twenty errors": ({ERRORS: "0+1x60", SCORED: "0+19x60"}, {10: [], 60: []}),
    "a resume clears old errors": ({ERRORS: "40x20 0x40"}, {25: []}),
    "a third of the calls fail": (calls("unavailable", "0+10x60"), {20: firing("CallErrorRate", agent="a")}),
    "a tenth of the calls fail": (calls("unavailable", "0+2x60"), {20: []}),
    "throttling": (calls("throttled", "0+100x60"), {20: []}),
    "failures from before a resume": (calls("cut_off", "5000x60"), {20: []}),
    "the run's cap": (
        {"run_cost_usd_total": "50+1x45"},
        {39: [], 42: firing("BudgetNearlySpent", "The run has spent 92% of its cap.")},
    ),
    "an agent's cap": (
        {'cost_usd_total{agent="a"}': "9.5x60", 'agent_budget_usd{agent="a"}': "10x60"},
        {5: firing("BudgetNearlySpent", "a has spent 95% of its cap.", agent="a")},
    ),
    "a run that finished near its cap": ({"run_cost_usd_total": "95x60", "run_active": "0x60"}, {5: []}),
    "a wrong key": (
        {'agent_paused{agent="a",cause="unauthorized"}': "0x4 1x9 0x40"},
        {6: firing("AgentPaused", "a is paused: unauthorized.", agent="a", cause="unauthorized"), 20: []},
    ),
    "a lost worker": ({"workers_lost_total": "0x9 1x50"}, {9: [], 11: firing("WorkerLost"), 30: []}),
    "a resume resets lost workers": ({"workers_lost_total": "3x20 0x40"}, {25: []}),
    "a full run folder": (
        {"store_free_bytes": "1500000000x60"},
        {5: firing("DiskLow", "The run folder has 1.5GB of disk left.")},
    ),
    "a full node": (
        {'docker_free_bytes{node="n"}': "8000000000x60"},
        {5: firing("DiskLow", "Docker on n has 8GB of disk left.", node="n")},
    ),
}


def selector(name, labels, more=""):
    return name + "{" + ",".join(f"{key}={json.dumps(value)}" for key, value in labels.items()) + more + "}"


def rule_test(changes, expected):
    series, states, wordings = [], [], []
    for key, values in (HEALTHY | changes).items():
        name, _, own = key.removesuffix("}").partition("{")
        name = name if name == "up" else f"markethall_{name}"
        series.append({"series": selector(name, TARGET, own and f",{own}"), "values": values})
    for minute, alerts in expected.items():
        samples = []
        for name, own, summary in alerts:
            rule, at = RULES[name], {"eval_time": f"{minute}m"}
            labels = TARGET | own | rule["labels"]
            state = labels | {"alertname": rule["alert"], "alertstate": "firing"}
            samples.append({"labels": selector("ALERTS", state), "value": 1})
            if summary:
                alert = {"exp_labels": labels, "exp_annotations": rule["annotations"] | {"summary": summary}}
                wordings.append(at | {"alertname": rule["alert"], "exp_alerts": [alert]})
        states.append(
            {"expr": 'ALERTS{alertstate="firing"}', "eval_time": f"{minute}m", "exp_samples": samples}
        )
    return {"interval": "1m", "input_series": series, "promql_expr_test": states, "alert_rule_test": wordings}


@pytest.mark.parametrize("story", STORIES)
def test_just_the_right_alerts_fire(story, tmp_path):
    tests = {"rule_files": [str(FILES / "prometheus/alerts.yml")], "tests": [rule_test(*STORIES[story])]}
    (tmp_path / "test.yml").write_text(json.dumps(tests))
    assert "SUCCESS" in promtool("test", "rules", tmp_path / "test.yml")


def test_every_alert_fires_in_some_story_and_says_what_to_do():
    fired = {name for _, expected in STORIES.values() for alerts in expected.values() for name, *_ in alerts}
    assert fired == RULES.keys()
    for rule in RULES.values():
        assert rule["annotations"]["summary"] and rule["annotations"]["action"]
        assert "{{" not in rule["annotations"]["action"], "a name must not be put into a command"


def test_promtool_passes_the_config_and_rules():
    assert f"{len(RULES)} rules found" in promtool("check", "config", FILES / "prometheus/prometheus.yml")
