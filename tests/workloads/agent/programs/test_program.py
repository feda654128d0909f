"""An agent's program as a sweep describes it: its part of a trial's id, and what is refused at once."""

import os

import pytest

from markethall.results.errors import InputError
from markethall.workloads.agent.programs.program import FILES_BYTES, program_of
from markethall.workloads.models.spec import Agent
from support.sweeps import quiz, workloads_of

MODEL = {"model": "m", "base_url": "http://127.0.0.1:1/v1"}
OWN = MODEL | {"command": ["python3", "{files}/run.py"], "files": "agent"}


def digest_in(folder, **files):
    (folder / "agent").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / "agent" / name).write_text(text)
    return program_of(Agent(name="a", **OWN), folder).digest


def test_the_id_follows_what_the_files_hold_and_not_where_or_when(tmp_path):
    first = digest_in(tmp_path / "here", run="print(1)")
    os.utime(tmp_path / "here/agent/run", (0, 0))
    assert digest_in(tmp_path / "here") == digest_in(tmp_path / "there", run="print(1)") == first
    assert digest_in(tmp_path / "here", run="print(2)") != first


def test_hidden_files_stay_out_of_the_sandbox(tmp_path):
    assert digest_in(tmp_path, run="print(1)") == digest_in(tmp_path, **{".env": "KEY=canary"})
    assert b"canary" not in program_of(Agent(name="a", **OWN), tmp_path).files


def test_files_past_the_limit_are_refused(tmp_path):
    digest_in(tmp_path, weights="")
    os.truncate(tmp_path / "agent/weights", FILES_BYTES + 1)
    with pytest.raises(InputError, match="more than 32 MB"):
        digest_in(tmp_path)


@pytest.mark.parametrize(
    ("table", "section", "said"),
    [
        (MODEL | {"program": "codx"}, {}, "codex"),
        (MODEL | {"program": "claude-code"}, {}, "not translated"),
        (MODEL | {"program": "mini-swe-agent"}, {}, "cannot take tools over MCP"),
        (MODEL | {"program": "codex", "command": ["codex"]}, {}, "not both"),
        (MODEL | {"command": ["{files}/run"]}, {}, "add files"),
        (OWN, {}, "is not a folder"),
        (MODEL | {"command": ["run"]}, {"sandbox": {"backend": "local"}}, "allow_on_host"),
        (MODEL | {"command": ["run"]}, {"sandbox": {"network": True}}, "never has a network"),
    ],
)
def test_a_program_that_could_not_run_is_refused_with_the_sweep(tmp_path, table, section, said):
    with pytest.raises(InputError, match=said):
        workloads_of({"agents": {"a": table}, "arena": section}, tmp_path)


def test_questions_cannot_be_given_to_a_program(tmp_path):
    with pytest.raises(InputError, match="is an agent program"):
        workloads_of(quiz(tmp_path, agents={"a": MODEL | {"program": "codex"}}), tmp_path)
