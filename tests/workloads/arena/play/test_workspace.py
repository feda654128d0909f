import pytest

from markethall.workloads.agent.transcript import transcript
from support.endpoint import Endpoint
from support.host import Killed
from support.images import python_image
from support.shops import corner_episode, in_turn, one_trial, programmer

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
