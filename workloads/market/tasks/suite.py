"""The built-in suite: small bug-fix tasks, turned from readable files into SWE-bench rows.

Each folder of `data/suite` is a repository. `repository.toml` holds its files with no bug in them, and
every other file is a task: the issue, the lines that are swapped for buggy ones, and the hidden tests.
"""

import difflib
import re
import tomllib
from collections.abc import Iterator, Mapping
from importlib import resources
from typing import Any

from markethall.results.records import digest

OWNER = "builtin"
HIDDEN_TESTS = "tests/test_issue.py"
_REPOSITORY = "repository.toml"
_EVAL_SCRIPT = "eval.sh"


def rows() -> list[dict[str, Any]]:
    """SWE-bench rows. `files` is the starting tree; `difficulty` and `near_miss` serve scripted agents."""
    folder = resources.files(__package__) / "data" / "suite"
    script = (folder / _EVAL_SCRIPT).read_text("utf-8")
    found = []
    for repo in (entry for entry in folder.iterdir() if entry.is_dir()):
        tables = {file.name: tomllib.loads(file.read_text("utf-8")) for file in repo.iterdir()}
        files = tables.pop(_REPOSITORY)
        for name, task in tables.items():
            found.append(_row(repo.name, name.removesuffix(".toml"), files, task, script))
    return sorted(found, key=lambda row: row["created_at"])


def _row(
    repo: str, number: str, files: Mapping[str, str], task: Mapping[str, Any], script: str
) -> dict[str, Any]:
    path, fixed = task["file"], files[task["file"]]
    if fixed.count(task["fixed"]) != 1:
        raise ValueError(f"{repo}/{number}.toml: the fixed lines must occur exactly once in {path}")
    buggy = fixed.replace(task["fixed"], task["buggy"])
    start = {**files, path: buggy}
    test_patch = _diff(HIDDEN_TESTS, None, task["tests"])
    return {
        "instance_id": f"{OWNER}__{repo}-{number}",
        "repo": f"{OWNER}/{repo}",
        "version": "1",
        "base_commit": digest(start),
        "created_at": f"{task['date']}T00:00:00Z",
        "problem_statement": task["issue"],
        "patch": _diff(path, buggy, fixed),
        "test_patch": test_patch,
        "FAIL_TO_PASS": list(_test_names(task["tests"])),
        "PASS_TO_PASS": list(_test_names(files[f"tests/test_{repo}.py"])),
        "eval_script": script.replace("@TEST_PATCH@\n", test_patch).replace("@REPO@", repo),
        "log_parser": "parse_log_django",
        "eval_type": "pass_and_fail",
        "files": start,
        "difficulty": task["difficulty"],
        "near_miss": _diff(path, buggy, fixed.replace(task["fixed"], task["near_miss"])),
    }


def _test_names(source: str) -> Iterator[str]:
    return (match[1] for match in re.finditer(r"def (test_\w+)\(", source))


def _diff(path: str, before: str | None, after: str) -> str:
    header = f"diff --git a/{path} b/{path}\n" + ("new file mode 100644\n" if before is None else "")
    lines = difflib.unified_diff(
        (before or "").splitlines(keepends=True),
        after.splitlines(keepends=True),
        "/dev/null" if before is None else f"a/{path}",
        f"b/{path}",
    )
    return header + "".join(lines)
