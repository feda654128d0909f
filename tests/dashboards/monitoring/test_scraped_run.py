"""A real Prometheus watches one real run, which is held, killed, resumed and finished."""

import json
import re
import threading
import time
from types import SimpleNamespace

import pytest

from markethall.dashboards.monitoring import FILES
from support import counting
from support.endpoint import Endpoint, Fault
from support.images import python_image
from support.needs import ROOT
from support.prometheus import RULES, free_port, get, prometheus, promtool
from support.runs import NO_PREFLIGHT, running, status, until, write_sweep

pytestmark = pytest.mark.docker

HOSTILE = 'x"} 1 \\n{{ $value }} <script>é$(id)'
OTHER_SECTIONS = """
[limits]
usd = 100
[agents.veteran]
strategy = "veteran"
[tune]
strategy = "expert"
days = 2
candidates = 1
seeds = 1
validation_seeds = 2
test_seeds = 2
[market]
tasks = "builtin"
ids = ["builtin__slate-8"]
agents = ["veteran"]
"""
BOARDS = [json.loads(path.read_text()) for path in sorted((FILES / "grafana/dashboards").glob("*.json"))]
QUERIES = [
    target["expr"] for board in BOARDS for panel in board["panels"] for target in panel.get("targets", ())
]
LASTING = ("cost_usd_total", "run_cost_usd_total", "scripted_usd_total", "tokens_total", "calls_total")


def scripts(begun, mended):
    slow_down = Fault(429, retry_after=0.3)

    def steady(asked):
        return counting.adder(asked) if begun.is_set() else slow_down

    return {
        "steady": steady,
        "throttled": lambda asked: slow_down if asked.turn and not mended.is_set() else steady(asked),
        "locked": lambda asked: counting.adder(asked) if mended.is_set() else Fault(401),
    }


def look(server, target, moment):
    """All that the tests need from the run while it is live."""

    def filled(query):
        return query.replace("$run", target).replace("$agent", ".*").replace("$__rate_interval", "5m")

    variables = {}
    for variable in (
        one for board in BOARDS for one in board["templating"]["list"] if one["type"] == "query"
    ):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        variables[variable["query"]] = server.api(f"label/{label}/values", **{"match[]": filled(series)})
    return SimpleNamespace(
        text=get(f"http://{target}/metrics"),
        drawn={query: server.query(filled(query), moment) for query in QUERIES},
        variables=variables,
        alerts=until(lambda: [one for one in server.api("alerts")["alerts"] if "cause" in one["labels"]]),
        cost=server.value("markethall_run_cost_usd_total", moment),
    )


def wait_for(server, process, folder, *queries):
    """The time of a scrape at which they all hold. On a busy machine, a later one may time out."""

    def has_come():
        assert process.poll() is None, (folder / "printed").read_text()
        for _, moment in server.query("timestamp(markethall_run_active)"):
            if all(server.query(query, moment) for query in queries):
                return moment
        time.sleep(0.2)

    return until(has_come, 200)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("scraped"), free_port()
    target, begun, mended = f"127.0.0.1:{port}", threading.Event(), threading.Event()
    sandbox = f'sandbox = {{ image = "{python_image()}", pull = false }}'
    with Endpoint(scripts(begun, mended)) as endpoint, prometheus(folder / "prometheus", target) as server:
        agents = [
            endpoint.toml("steady", usd=5),
            endpoint.toml("throttled"),
            endpoint.toml("locked", name=HOSTILE),
        ]
        write_sweep(
            folder, NO_PREFLIGHT, *agents, counting.section(tasks=1, turns=3), OTHER_SECTIONS, sandbox
        )
        with running(folder, "--metrics-port", port) as process:
            wait_for(server, process, folder, 'markethall_run_phase{phase="running"} == 1')
            begun.set()
            moment = wait_for(
                server,
                process,
                folder,
                "markethall_workload_auction_gap_usd",
                "markethall_workload_search_best_value",
                'markethall_trials{agent="steady", state="scored"} == 1',
                'markethall_agent_throttled{agent="throttled"} == 1',
                'ALERTS{alertname="MarkethallAgentPaused"}',
            )
            live = look(server, target, moment)
        until(lambda: server.query("up == 0"))
        down_after_kill = server.query(RULES["CoordinatorDown"]["expr"])
        mended.set()
        with running(folder, "--metrics-port", port) as process:
            assert process.wait(200) == 0, (folder / "printed").read_text()
        until(lambda: server.query("up == 0"))
        yield SimpleNamespace(
            server=server, target=target, live=live, down_after_kill=down_after_kill, status=status(folder)
        )


def test_promtool_passes_the_metrics(story):
    assert promtool("check", "metrics", text=story.live.text) == ""


def test_every_grafana_query_returns_data(story):
    assert len(story.live.drawn) > 40
    assert [query for query, found in story.live.drawn.items() if not found] == []
    runs, agents = story.live.variables.values()
    assert runs == [story.target] and set(agents) == {"steady", "throttled", "veteran", HOSTILE}


def test_the_rules_and_the_docs_name_the_metrics_that_are_served(story):
    served = set(re.findall(r"^# TYPE markethall_(\w+)", story.live.text, re.MULTILINE))
    assert {
        name for rule in RULES.values() for name in re.findall(r"markethall_(\w+)", rule["expr"])
    } <= served
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/monitoring.md").read_text()))
    assert (served | RULES.keys()) - documented == set()


def test_a_hostile_name_stays_text_in_labels_and_alerts(story):
    [alert] = [one for one in story.live.alerts if one["labels"]["alertname"] == "MarkethallAgentPaused"]
    assert alert["labels"]["agent"] == HOSTILE
    assert alert["annotations"]["summary"] == f"{HOSTILE} is paused: unauthorized."


def test_counters_go_on_after_a_resume_and_end_at_the_ledgers_figures(story):
    server, ledger = story.server, story.status
    assert server.value("changes(markethall_run_start_timestamp_seconds[1h])") == 1
    for name in LASTING:
        assert server.value(f"sum(resets(markethall_{name}[1h]))") == 0, name
    cost = server.value("last_over_time(markethall_run_cost_usd_total[1h])")
    assert 0 < story.live.cost < cost == pytest.approx(ledger.cost_usd, abs=1e-6)
    assert (
        server.value('sum(last_over_time(markethall_tokens_total{kind="output"}[1h]))')
        == ledger.output_tokens
    )


def test_a_killed_coordinator_is_down_and_a_finished_one_is_not(story):
    assert story.down_after_kill
    assert story.server.value('last_over_time(markethall_run_phase{phase="finished"}[1h])') == 1
    assert [name for name, rule in RULES.items() if story.server.query(rule["expr"])] == []
