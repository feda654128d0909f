from dataclasses import replace

import pytest

from markethall.results.store.writer import Store
from markethall.workloads.agent.transcript import transcript
from markethall.workloads.arena.workload import ArenaWorkload
from support.endpoint import PRICE, Endpoint
from support.host import Killed
from support.images import python_image
from support.shops import corner_episode, in_turn, one_trial, programmer, setup_of

pytestmark = pytest.mark.docker


def workspace(**settings):
    return {"image": python_image(), "pull": False} | settings


def test_a_resume_restores_the_files_and_replays_the_calls_without_running_a_script():
    direct = corner_episode(days=2)
    with Endpoint(programmer(direct)) as endpoint:
        trial, host = one_trial(endpoint.agent("m"), die_at_call=3, days=2, workspace=workspace())
        with pytest.raises(Killed):
            host.run(trial)
        host = host.resumed()
        outcome = host.run(trial)
    told = [step.observation.text for step in transcript(host.journal).steps if step.observation]
    assert [text for text in told if "exit" in text] == [f"played day {day}\n[exit 0]" for day in range(3)]
    assert outcome.score == direct.net_worth_cents / 100
    assert endpoint.served().calls == 3


def test_a_scripts_mistakes_are_observations_and_replay_too():
    def python(code):
        return "run_command", {"command": f"python3 -c 'import shop\n{code}'"}

    calls = [
        python('print(shop.borrow(amount=float("nan")))'),
        python("print([shop.get_state() for _ in range(9)][-1])"),
        ("run_command", {"command": "echo kept > a; ls /sys/class/net; sleep 30"}),
        ("run_command", {"command": "rm a; head -c 9000000 /dev/zero > big"}),
        ("run_command", {"command": "ls"}),
        ("write_file", {"path": ".", "content": "x"}),
        ("run_command", {"cmd": "ls"}),
        python("shop.end_round()"),
    ]
    with Endpoint(in_turn(calls)) as endpoint:
        box = workspace(command_seconds=3, script_calls_per_day=5)
        trial, host = one_trial(endpoint.agent("m"), die_at_call=2, days=1, workspace=box)
        with pytest.raises(Killed):
            host.run(trial)
        outcome = host.resumed().run(trial)
    told = [message.text for message in endpoint.asked[-1].messages if message.role == "tool"]
    expected = ["'error'", "used up", "lo\n[stopped after 3 s]", "over 8 MB", "a\n[exit 0]", "not written"]
    for text, part in zip(told, [*expected, "takes command", "now day 1"], strict=True):
        assert part in text
    assert "eth" not in told[2] and "big" not in told[4]
    assert (outcome.stop_reason, outcome.score) == ("completed", 79_800)


def test_an_episode_keeps_its_id_when_its_run_moves_to_a_cluster(tmp_path):
    agents = {"m": {"model": "openai/m", "base_url": "http://127.0.0.1:1/v1", "price": PRICE}}
    setup = setup_of({"seeds": [1], "workspace": workspace()}, agents, tmp_path)

    def episode(**where):
        proposed = ArenaWorkload(replace(setup, section="arena", **where)).propose([])
        return next(trial for trial in proposed if trial.agent == "m")

    here = episode()
    assert here.spec["image_digest"] and episode(remote=True).id == here.id

    # Release 0.1.0 gave no digest to the episodes of a cluster.
    released = replace(here, spec={key: value for key, value in here.spec.items() if key != "image_digest"})
    with Store(tmp_path) as store:
        store.plan("arena", [released])
        store.lease(released.id, "a node")
        store.commit()
    assert episode(remote=True).id == released.id != here.id
