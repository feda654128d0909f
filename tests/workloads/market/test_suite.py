import pytest

from markethall.workloads.market.tasks import suite
from support.images import python_image
from support.sweeps import play


def with_skills(folder, skills, **section):
    agents = {name: {"strategy": "veteran", "params": {"skill": skill}} for name, skill in skills}
    return play({"agents": agents, "market": {"tasks": "builtin", **section}}, folder)


def test_there_are_twelve_dated_tasks_over_four_repositories():
    rows = suite.rows()
    assert len({row["instance_id"] for row in rows}) == len({row["created_at"] for row in rows}) == 12
    assert len({row["repo"] for row in rows}) == 4
    assert not any(suite.HIDDEN_TESTS in row["files"] for row in rows)


@pytest.mark.slow
def test_every_task_is_proven_and_every_near_miss_applies_but_fails(tmp_path):
    played = with_skills(tmp_path, skills=[("hopeless", -1)], sandbox={"backend": "local"})
    assert [record.score for record in played.records if record.kind == "check"] == [1] * 12
    attempts = [record for record in played.records if record.kind == "attempt"]
    assert [(record.score, record.details["reason"]) for record in attempts] == [(0, "tests_failed")] * 12
    assert all(record.details["patch_bytes"] for record in attempts)


@pytest.mark.docker
def test_the_suite_runs_in_docker_too(tmp_path):
    sandbox = {"image": python_image(), "pull": False}
    skills = [("hopeless", -1), ("flawless", 2)]
    played = with_skills(tmp_path, skills=skills, sandbox=sandbox, ids=["builtin__slate-8"])
    scores = {record.agent: record.score for record in played.records if record.kind == "attempt"}
    assert scores == {"hopeless": 0, "flawless": 1}
