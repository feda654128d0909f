"""A task, as one row of a SWE-bench data set describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from markethall.results.records import digest


@dataclass(frozen=True)
class SweTask:
    """An agent may see `repo`, `problem_statement` and the starting tree, and nothing else."""

    instance_id: str
    repo: str
    problem_statement: str = field(repr=False)
    created_at: str = ""
    version: str = ""
    image: str | None = None
    """Holds the starting tree in /testbed. Without one, `files` does, and any stock image serves."""
    files: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The starting tree as path and text. It becomes a git repository of one commit."""
    patch: str = field(default="", repr=False)
    test_patch: str = field(default="", repr=False)
    eval_script: str = field(default="", repr=False)
    """It starts in the task's folder, with `python3` on its path."""
    fail_to_pass: tuple[str, ...] = field(default=(), repr=False)
    pass_to_pass: tuple[str, ...] = field(default=(), repr=False)
    log_parser: str = ""
    eval_type: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The row's other columns."""

    @cached_property
    def question_digest(self) -> str:
        """Of all that the agent is given, but for the image."""
        return digest([self.repo, self.problem_statement, dict(self.files)])

    @cached_property
    def answer_digest(self) -> str:
        """Of all that decides a patch's verdict, but for the image."""
        return digest([self.swebench_row(), self.patch, self.test_patch, dict(self.files)])

    def swebench_row(self) -> dict[str, Any]:
        """What swebench needs to make its script and give its verdict."""
        return {
            "instance_id": self.instance_id,
            "repo": self.repo,
            "version": self.version,
            "image": "",
            "eval_script": self.eval_script,
            "FAIL_TO_PASS": list(self.fail_to_pass),
            "PASS_TO_PASS": list(self.pass_to_pass),
            "log_parser": self.log_parser,
            "eval_type": self.eval_type,
        }


def as_bytes(patch: str) -> bytes:
    """JSON can hold a byte that is not UTF-8 only as a lone surrogate, which this turns back."""
    try:
        return patch.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return patch.encode(errors="replace")
