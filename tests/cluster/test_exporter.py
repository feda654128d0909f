import socket
import threading
from dataclasses import replace

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from markethall.cluster.telemetry.endpoint import MetricsEndpoint
from markethall.cluster.telemetry.metrics import RunMetrics
from markethall.results.errors import InputError
from support import counting, stored
from support.command import markethall
from support.prometheus import get
from support.runs import until, write_sweep

SCRAPER = {"X-Prometheus-Scrape-Timeout-Seconds": "10"}
RUNNING = stored.health()


def exposition(health):
    return generate_latest(RunMetrics(health))


def read(text, name):
    families = text_string_to_metric_families(text if isinstance(text, str) else text.decode())
    samples = [one for family in families for one in family.samples if one.name == f"markethall_{name}"]
    return {"".join(sample.labels.values()): sample.value for sample in samples if sample.value}


def leaving(exporter, failure=None):
    thread = threading.Thread(target=exporter.__exit__, args=[failure], daemon=True)
    thread.start()
    return thread


def scraped(health=None):
    exporter = MetricsEndpoint("127.0.0.1", 0).__enter__()
    assert read(get(exporter.url, SCRAPER), "run_phase") == {"starting": 1}
    exporter.metrics.health = health or exporter.metrics.health
    return exporter


@pytest.mark.parametrize(
    ("health", "phase"), [(replace(RUNNING, phase="finished"), "finished"), (None, "idle")]
)
def test_an_ended_run_waits_for_prometheus_and_not_for_a_browser(health, phase):
    exporter = scraped(health)
    thread = leaving(exporter)
    until(lambda: read(get(exporter.url), "run_phase") == {phase: 1})
    thread.join(0.3)
    assert thread.is_alive()
    assert read(get(exporter.url, SCRAPER), "run_active") == {}
    thread.join(20)
    assert not thread.is_alive()


@pytest.mark.parametrize("health", [RUNNING, None])
def test_a_failure_is_never_shown_as_an_end(health):
    exporter = scraped(health)
    thread = leaving(exporter, RuntimeError)
    thread.join(20)
    assert not thread.is_alive() and read(exposition(exporter.metrics.health), "run_active") == {"": 1}


def test_a_run_that_only_a_browser_read_ends_at_once():
    exporter = MetricsEndpoint("", 0).__enter__()
    assert exporter.url.startswith("http://127.0.0.1:") and get(exporter.url)
    thread = leaving(exporter)
    thread.join(20)
    assert not thread.is_alive()


@pytest.mark.parametrize(
    ("phase", "by", "shown"),
    [("stopped", "budget", {"budget": 1}), ("stopped", None, {"other": 1}), ("running", "budget", {})],
)
def test_a_stop_shows_its_cause(phase, by, shown):
    assert read(exposition(replace(RUNNING, phase=phase, stopped_by=by)), "run_stopped") == shown


def test_dollars_added_in_another_order_are_not_a_counter_reset():
    sums = (0.1 + 0.2 + 0.3, 0.3 + 0.2 + 0.1)
    assert sums[0] > sums[1]
    for dollars in sums:
        assert read(exposition(replace(RUNNING, cost_usd=dollars)), "run_cost_usd_total") == {"": 0.6}


def test_a_workloads_gauges_are_tamed_and_bounded():
    gauges = {'Odd"\n{name}': 2.0} | {f"g{number}": 1.0 for number in range(500)}
    text = exposition(replace(RUNNING, gauges=gauges))
    assert read(text, "workload_odd___name_") == {"": 2} and text.count(b"\nmarkethall_workload_") == 50


def test_a_port_out_of_range_is_refused():
    with pytest.raises(InputError, match="--metrics-port"):
        MetricsEndpoint("127.0.0.1", 70000)


@pytest.mark.slow
def test_a_taken_port_is_refused_before_anything_is_written(tmp_path):
    sweep = write_sweep(tmp_path, '[agents.a]\nstrategy = "idle"', counting.section(tasks=1, turns=1))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        arguments = ["run", sweep, "--out", tmp_path / "out", "--metrics-port", port]
        said = " ".join(markethall(*arguments, expect=2, env=counting.TESTS_ON_PATH).stderr.split())
    assert f"127.0.0.1:{port}: Address already in use; choose another --metrics-port" in said
    assert not (tmp_path / "out").exists()


def test_on_loopback_the_metrics_answer_no_other_name():
    with MetricsEndpoint("127.0.0.1", 0) as exporter:
        assert read(get(exporter.url, {"Host": "localhost:9090"}), "run_phase") == {"starting": 1}
        with pytest.raises(OSError, match="400"):
            get(exporter.url, {"Host": "rebound.example"})
