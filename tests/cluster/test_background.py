"""Slow work is done beside the coordinator, which goes on granting calls."""

import threading

from support.counting import Counting
from support.simulation import Simulation, model, sweep_data

RELEASE = threading.Event()


class Slow(Counting):
    def propose(self, finished):
        assert not finished or RELEASE.wait(60)
        return super().propose(finished)


def test_calls_go_on_while_a_workload_takes_its_time_over_a_result(tmp_path):
    data = sweep_data({"a": model("a", concurrency=1)}, tasks=5, turns=3)
    data["counting"]["workload"] = f"{__name__}:Slow"
    with Simulation(tmp_path, data, threads=True) as run:
        run.wait(60)
        assert len(run.records("scored")) == 5
        assert run.coordinator.has_work  # The workload may yet propose more.
        RELEASE.set()
        run.loop.run()
        assert run.health.phase == "finished"
