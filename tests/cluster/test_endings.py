"""A run outlives its terminal, and a summary that fails costs nothing else."""

import os
import pty
import signal
import subprocess

import pytest

from markethall.cluster.publish import has_failed, publish, summarise
from markethall.results.records import Outcome, Trial
from markethall.results.store.writer import Store
from markethall.results.summary import Summary
from markethall.workloads.protocol import Workload
from support.command import COMMAND, markethall, markethall_json
from support.counting import TESTS_ON_PATH, adder, section
from support.endpoint import Endpoint
from support.runs import NO_PREFLIGHT, rows, status, until, write_sweep


def start(folder, output):
    command = [*COMMAND, "run", folder / "sweep.toml", "--out", folder / "out"]
    environment = os.environ | TESTS_ON_PATH | {"TERM": "xterm"}
    process = subprocess.Popen(command, stdout=output, stderr=output, env=environment, start_new_session=True)
    os.close(output)
    return process


@pytest.mark.slow
def test_a_dropped_terminal_drains_the_run_and_a_closed_pipe_does_not_stop_it(tmp_path):
    with Endpoint(lambda asked: adder(asked, latency=0.3 if asked.turn < 10 else 0)) as endpoint:
        write_sweep(tmp_path, NO_PREFLIGHT, endpoint.toml("m"), section(tasks=2, turns=20))
        terminal, output = pty.openpty()
        with start(tmp_path, output) as process:
            until(lambda: os.read(terminal, 65536) and endpoint.served().calls)
            os.close(terminal)
            for _ in range(2):  # One is from the terminal, and one from its shell.
                process.send_signal(signal.SIGHUP)
        drained = status(tmp_path)
        assert (drained.state, drained.cut_off_calls) == ("stopped", 0)
        assert len(rows(tmp_path, "calls")) == endpoint.served().calls < 40

        pipe, output = os.pipe()
        os.close(pipe)
        with start(tmp_path, output):
            pass
        assert len(rows(tmp_path, "calls")) == endpoint.served().calls == 40
    markethall("copy", tmp_path / "out", tmp_path / "copy")
    found = markethall_json("verify", tmp_path / "copy")
    assert (found["sound"], found["calls"], found["conversations_replayed"]) == (True, 40, 2)


class Summarising(Workload):
    def summarise(self, records):
        return self.setup()


def out_of_memory():
    raise MemoryError("too many agents")


@pytest.mark.parametrize(
    "faulty", [out_of_memory, lambda: Summary(datasets={"mixed": [{"a": 1}, {"a": "x"}]})]
)
def test_a_failed_summary_costs_neither_the_tables_nor_another_summary(tmp_path, faulty):
    workloads = {
        "bad": Summarising(faulty),
        "good": Summarising(lambda: Summary(datasets={"mine": [{"a": 1}]})),
    }
    trial = Trial("sum", "m", "task", "m:f", {})
    with Store(tmp_path / "out") as store:
        store.plan("bad", [trial])
        store.score(trial.id, Outcome("done", 7))
        summaries = publish(store, lambda run: summarise(run, workloads))
        assert store.facts.summaries is None
    assert [has_failed(summary) for summary in summaries.values()] == [True, False]
    assert "[bad] could not be summarised" in summaries["bad"].warnings[0].text
    assert (rows(tmp_path, "trials")[0]["score"], rows(tmp_path, "mine")) == (7, [{"a": 1}])
