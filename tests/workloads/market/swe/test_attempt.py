"""Whole attempts: a scripted agent's commands, the patch that is taken, and its grade."""

import asyncio
import base64

import pytest

from markethall.results.errors import InputError
from markethall.sandbox import SandboxGone
from markethall.sandbox.engine import containers, remove_all
from markethall.sandbox.images import image_digest
from markethall.workloads.agent.transcript import transcript
from markethall.workloads.market.swe import attempt, workspace
from markethall.workloads.market.swe.attempt import attempt_trial
from markethall.workloads.market.swe.patches import apply_patch
from markethall.workloads.market.swe.workspace import TaskEnvironment, Workspace
from markethall.workloads.models.spec import Agent, Caps, Price
from support import swe
from support.host import Killed, MemoryHost
from support.images import derived_image, python_image
from support.swe import DOCKER, FILES, FIX, FIXED, LOCAL, attempted, told, typist_trial

pytestmark = pytest.mark.slow


def observations(host):
    return [step.observation.text for step in transcript(host.journal).steps if step.observation]


@pytest.mark.parametrize(
    "steps",
    [
        [FIX],
        [FIX, "git add -A"],
        [FIX, "git checkout -qb fix && git commit -qam fix"],
        [f"printf '{FIXED}' >sums.py; echo 'from sums import add' >calc.py"],
        [FIX, "rm -rf .git"],
    ],
    ids=["unstaged", "staged", "committed", "new module", "no repository left"],
)
def test_a_fix_resolves_however_it_is_left(steps):
    outcome, host = attempted(swe.task(), *steps)
    assert (outcome.score, outcome.stop_reason, outcome.details["reason"]) == (1.0, "submitted", "resolved")
    assert all(text.endswith("[exit code 0]") for text in observations(host)[:-1])
    assert b"calc.py" in host.attachments["patch"] and b"test_two" in host.attachments["test_log"]


def test_no_change_scores_zero_and_caches_are_no_change():
    outcome, host = attempted(swe.task(), "python3 -m unittest -q tests.test_calc; ls __pycache__")
    assert (outcome.score, outcome.details["reason"], host.attachments["patch"]) == (0.0, "empty_patch", b"")
    assert outcome.details["left_out"] == []


def test_the_work_so_far_is_graded_when_a_cap_ends_the_attempt():
    outcome, _ = attempted(swe.task(), FIX, "true", "git checkout calc.py", caps=Caps(calls=2))
    assert (outcome.stop_reason, outcome.score) == ("call_cap", 1.0)


def test_mistakes_are_told_to_the_agent_and_idling_ends_the_attempt():
    steps = [
        {"calls": [["edit", {}], ["bash", {"command": 3}]]},
        "echo begun; sleep 60",
        *[{"text": "Hm."}] * 3,
    ]
    outcome, host = attempted(swe.task(), *steps, settings=LOCAL.model_copy(update={"command_seconds": 0.5}))
    unknown, untyped, slow, *_ = observations(host)
    assert "no tool named 'edit'" in unknown and "needs one argument" in untyped
    assert slow.startswith("begun\n[killed after 0.5 seconds")
    assert (outcome.stop_reason, outcome.score) == ("no_tool_calls", 0.0)


def test_the_agent_is_shown_nothing_of_the_answer():
    _, host = attempted(
        swe.task(hints_text="a secret hint"), "grep -rIh '' .. | grep -e test_t[w]o -e 'a [+] b'"
    )
    assert observations(host)[0] == "[exit code 1]"
    assert not any(secret in told(host) for secret in ("test_two", "a + b", "secret hint"))


def test_graded_files_equal_the_agents_byte_for_byte():
    start = {
        ".gitattributes": "* text=auto eol=lf ident\n",
        "blanks.txt": "one\n\n\n",
        "open-ended.txt": "one",
        "windows.txt": "one\r\ntwo\r\n",
        "latin.txt": "caf\udce9 one\n",
        "folder/gone.txt": "one\n",
        "becomes-folder": "one\n",
    }
    png = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256))).decode()
    edits = (
        f"sed -i s/one/1/ *.txt; echo {png} | base64 -d >plot.png; printf 'lf $Id: x $ \\n' >'new \"é\".txt';"
        "rm -r folder becomes-folder; mkdir becomes-folder; ln -s ../latin.txt becomes-folder/link;"
        "echo file >folder; chmod +x calc.py; touch empty"
    )
    fingerprint = (
        "find . -name .git -prune -o -type f -exec cksum {} + -o -printf '%p %y %l\\n' | sort; ls -F"
    )

    async def both_trees():
        environment = TaskEnvironment(swe.task(files=FILES | start), LOCAL, {})
        async with Workspace.open(environment) as mine, environment.open() as graders:
            assert (await mine.run(edits)).exit_code == 0
            patch = (await mine.changes()).patch
            assert (await apply_patch(graders, environment.task, patch)).complaint is None
            assert await graders.read("windows.txt") == b"1\r\ntwo\r\n"
            return patch, (await mine.run(fingerprint)).output, (await graders.run(fingerprint)).output

    patch, agents, graded = asyncio.run(both_trees())
    assert agents == graded and b"plot.png" in graded
    assert b"+caf\xe9 1\n" in patch


def test_what_cannot_be_carried_is_listed_and_the_fix_still_counts():
    litter = "head -c 5000000 /dev/zero >big.bin; git init -q inner; touch inner/a notes.log; printf '\\xff'"
    outcome, host = attempted(swe.task(files=FILES | {".gitignore": "*.log\n"}), FIX, litter)
    assert outcome.score == 1.0
    assert sorted(outcome.details["left_out"]) == ["big.bin", "inner/", "notes.log"]
    assert observations(host)[1].startswith("\ufffd\n") and "big.bin" in observations(host)[1]


def test_bulky_new_files_give_way_before_the_fix_does(monkeypatch):
    monkeypatch.setattr(workspace, "PATCH_BYTES", 100_000)
    outcome, _ = attempted(swe.task(), f"{FIX}; seq 30000 >data.txt; echo x >small.txt")
    assert (outcome.score, outcome.details["left_out"]) == (1.0, ["data.txt"])


def test_a_command_that_wrecks_the_sandbox_is_undone_and_earns_no_error():
    outcome, host = attempted(swe.task(), FIX, "rm -rf ../scratch calc.py", "cat calc.py")
    assert "The sandbox has been replaced" in observations(host)[1]
    assert "a + b" in observations(host)[2] and outcome.score == 1.0


def test_a_killed_attempt_goes_on_from_its_files_and_reruns_nothing(tmp_path):
    count = f"echo ran >>{tmp_path}/count"
    steps = [f"{count}; {FIX}; echo kept >new.txt", count, "cat new.txt"]
    trial, host = typist_trial(swe.task(), *steps)
    host.die_at_call = 3
    with pytest.raises(Killed):
        host.run(trial)
    host = host.resumed()
    outcome = host.run(trial)
    assert (tmp_path / "count").read_text() == "ran\nran\n"
    assert len(host.receipts) == 2 and observations(host)[2].startswith("kept")
    assert "background processes have ended" in told(host)
    undisturbed = attempted(swe.task(), *steps)[1]
    assert (outcome.score, host.attachments["patch"]) == (1.0, undisturbed.attachments["patch"])


def test_a_crash_in_grading_costs_no_call_and_no_agent_sandbox(monkeypatch):
    def crash(*_, **__):
        raise Killed

    trial, host = typist_trial(swe.task(), FIX)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(attempt, "grade_patch", crash)
        host.run(trial)
    assert b"+    return a + b" in host.attachments["patch"]
    monkeypatch.setattr(Workspace, "open", crash)
    host = host.resumed()
    outcome = host.run(trial)
    assert (outcome.score, outcome.stop_reason, host.reservations) == (1.0, "submitted", [])


def test_a_worker_also_refuses_a_real_model_on_the_host():
    agent = Agent(name="real", model="ours", base_url="http://127.0.0.1:1/v1")
    with pytest.raises(InputError, match="allow_on_host"):
        MemoryHost(agent).run(attempt_trial(swe.task(), agent, LOCAL, Caps(), "local"))


def test_an_attempts_identity_holds_what_the_agent_meets_and_its_scoring_the_rest():
    agent = Agent(name="a", model="openai:gpt-5", price=Price(input=1, output=1))
    dearer = agent.model_copy(update={"price": Price(input=2, output=2)})

    def trial(task=None, agent=agent, caps=None, digest="one", repeat=0, **settings):
        return attempt_trial(
            task or swe.task(), agent, DOCKER.model_copy(update=settings), caps or Caps(), digest, repeat
        )

    new_attempts = [
        trial(),
        trial(digest="two"),
        trial(repeat=1),
        trial(memory_mb=512),
        trial(command_seconds=5),
        trial(caps=Caps(usd=1)),
        trial(caps=Caps(usd=1), agent=dearer),
        trial(caps=Caps(usd=1), agent=agent.model_copy(update={"prompt_cache": False})),
        trial(agent=agent.model_copy(update={"temperature": 0.5})),
        trial(swe.task(problem_statement="Another.")),
    ]
    assert len({one.id for one in new_attempts}) == len(new_attempts)
    for regraded in (trial(test_seconds=5), trial(network=True), trial(swe.task(PASS_TO_PASS=[]))):
        assert regraded.id == trial().id and regraded.scoring != trial().scoring
    for same in (trial(agent=dearer), trial(pull=True), trial(lifetime_seconds=9)):
        assert (same.id, same.scoring) == (trial().id, trial().scoring)


UNTIDY_IMAGE = f"""
mkdir -p /testbed/tests; cd /testbed; git init -q -b main
git config --global user.name t; git config --global user.email t@example.invalid
printf '{swe.BUGGY}' >calc.py; printf '{swe.OLD_TESTS}' >tests/test_calc.py; touch tests/__init__.py
echo '[tox]' >tox.ini; echo '*.cfg' >.gitignore; echo tracked >kept.cfg
git add -A; git add -f kept.cfg; git commit -qm task; git tag v1.0
{FIX}; export GIT_AUTHOR_DATE=@0\\ +0000 GIT_COMMITTER_DATE=@0\\ +0000
git commit -qam 'the fix'; git rev-parse HEAD >/fix-hash; git branch future; git tag v2.0
git clone -q --bare . /opt/store; echo /opt/store/objects >.git/objects/info/alternates
git reset -q --hard HEAD~; git gc -q
echo 'changed = yes' >>tox.ini; mkdir build; echo built >build/out; echo ignored >local.cfg
"""


@pytest.fixture(scope="module")
def untidy():
    """A task whose image holds the future, a modified file and an untracked folder."""
    with derived_image(UNTIDY_IMAGE, "untidy") as image:
        yield swe.task(files=None, image=image), {"settings": DOCKER, "digest": image_digest(image)}


@pytest.mark.docker
def test_the_future_cannot_be_read_and_an_untidy_image_does_no_harm(untidy):
    task, options = untidy
    look = (
        "git cat-file -e $(cat /fix-hash); echo read $?; ls -d /opt/store/objects 2>/dev/null;"
        "git log --all --reflog --format=%s; git describe --tags;"
        "git fsck --unreachable 2>&1; git status --short"
    )
    outcome, host = attempted(task, look, f"{FIX}; echo more >>kept.cfg; rm .gitignore", **options)
    assert observations(host)[0].splitlines() == ["read 1", "Starting point", "v1.0", "[exit code 0]"]
    patch = host.attachments["patch"]
    assert b"kept.cfg" in patch and b"tox.ini" not in patch and b"build/" not in patch
    assert (outcome.score, outcome.details["digest"]) == (1.0, options["digest"])


@pytest.mark.docker
def test_a_patch_from_elsewhere_keeps_the_images_own_changes(untidy):
    task = swe.task(
        files=None, image=untidy[0].image, reset="grep -q changed tox.ini && cat build/out || exit"
    )
    fuzzy = swe.GOLD.replace("def add(a, b):", "def add(x, y):")
    assert swe.graded(task, fuzzy, DOCKER).resolved


@pytest.mark.docker
def test_a_removed_container_stops_the_attempt_without_a_score_and_it_resumes():
    settings = DOCKER.model_copy(update={"image": python_image()})
    steps = [FIX, "ls /sys/class/net"]
    trial, host = typist_trial(swe.task(), *steps, settings=settings, digest=image_digest(python_image()))
    run = host.labels["run"] = f"test-{id(host)}"
    reserve = host.reserve

    async def remove_before_the_second_call(reservation):
        if host.reservations:
            assert remove_all(containers(run)) == 1
        return await reserve(reservation)

    host.reserve = remove_before_the_second_call
    with pytest.raises(SandboxGone):
        host.run(trial)
    assert len(host.receipts) == 2 and containers(run) == []
    host = host.resumed()
    assert host.run(trial).score == 1.0
    assert observations(host)[1] == "lo\n[exit code 0]"
