"""Slow work is done beside the coordinator, which goes on granting calls."""

import asyncio
import random
import threading

from markethall.cluster.workers import protocol
from markethall.cluster.workers.host import PART_BYTES, Outbox
from markethall.results.records import Entry
from markethall.results.store.run import Run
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


def test_a_large_attachment_is_committed_in_parts_and_appears_whole_with_its_note(tmp_path):
    first, second = (random.Random(seed).randbytes(3 * PART_BYTES + seed) for seed in (0, 1))
    with Simulation(tmp_path, sweep_data({"a": model("a")}, tasks=1, turns=9)) as run:
        (lease,) = run.coordinator.leases.values()

        async def send(content):
            """Return the attachment and the number of notes after each commit."""
            outbox, seen = Outbox(), []
            outbox.send(protocol.Note(lease.number, Entry("saved", {})))
            outbox.send(protocol.Attach(lease.number, "work", content))
            while batch := await outbox.collect(0):
                assert sum(len(getattr(report, "content", b"")) for report in batch) <= PART_BYTES
                for report in batch:
                    run.coordinator.handle(report)
                run.store.commit()
                with Run(run.store.folder) as stored:
                    found = stored.attachment(lease.trial.id, "work")
                    assert stored.attachment_sizes(lease.trial.id) == ({"work": len(found)} if found else {})
                    seen.append((found, len(stored.journal(lease.trial.id))))
            return seen

        assert asyncio.run(send(first)) == [(None, 0)] * 3 + [(first, 1)]
        assert asyncio.run(send(second)) == [(first, 1)] * 4 + [(second, 2)]
        assert asyncio.run(send(b"small")) == [(b"small", 3)]
        assert run.store.query("SELECT count(*) FROM attachments") == [(1,)]
