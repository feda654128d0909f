import pytest

from markethall.cluster.sweep.settings import ClusterSettings
from markethall.cluster.workers.placement import Node
from markethall.cluster.workers.protocol import Engine
from markethall.results.records import Needs

BOX = Needs(sandbox=True, image="task:1", memory_mb=4000)
ROOMY = Engine(memory_mb=10_000, free_disk_bytes=50 * 10**9, images=frozenset({"task:1"}))


@pytest.mark.parametrize(
    ("engine", "running", "needs", "obstacle"),
    [
        (ROOMY, 1, BOX, None),
        (None, 0, Needs(), None),
        (None, 3, Needs(sandbox=True), None),
        (None, 4, Needs(sandbox=True), "slots are full"),
        (None, 0, BOX, "no Docker engine"),
        (ROOMY, 2, BOX, "no room for a sandbox of 4000 MB"),
        (Engine(3000, None, frozenset()), 0, BOX, "no room"),
        (Engine(10_000, 10**9, frozenset()), 0, BOX, "1.0 GB of disk free"),
    ],
)
def test_a_sandbox_needs_an_engine_a_slot_memory_and_disk(engine, running, needs, obstacle):
    node = Node("id", "10.0.0.1", cpus=2, engine=engine, sandboxes=dict.fromkeys(range(running), BOX))
    found = node.obstacle([needs], ClusterSettings())
    assert found is None if obstacle is None else obstacle in found


def test_a_group_needs_room_for_all_its_sandboxes_at_once():
    node, small = Node("id", "10.0.0.1", cpus=2, engine=ROOMY), Needs(sandbox=True)
    assert node.obstacle([small] * 8, ClusterSettings()) is None
    assert "must run together" in node.obstacle([small] * 8, ClusterSettings(sandboxes_per_node=4))
    assert "3 sandboxes, with a total of 12000 MB" in node.obstacle([BOX] * 3, ClusterSettings())
    node.sandboxes[1] = small
    assert "slots are full" in node.obstacle([small] * 4, ClusterSettings())


def test_a_node_has_an_image_that_it_holds_or_is_already_pulling():
    node = Node("id", "10.0.0.1", cpus=2, engine=ROOMY, sandboxes={1: Needs(sandbox=True, image="task:2")})
    assert [node.has_image(f"task:{number}") for number in (1, 2, 3)] == [True, True, False]
