"""Which files a patch touches, which of them it may not change, and applying it."""

import codecs
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from markethall.sandbox import Sandbox
from markethall.workloads.market.swe.scripts import script
from markethall.workloads.market.swe.task import SweTask, as_bytes

_RUNNER_FILE = re.compile(
    rb"""(.*/)?( conftest\.py | \.?pytest\.(ini|toml) | tox\.(ini|toml) | toxfile\.py | runtests\.py
               | (environment|user)customize(\.py|/.*) | [^/]*\.pth | \.gitattributes
               | [^/]*\.(dist|egg)-info/entry_points\.txt )
       | tests/test_sqlite\.py | bin/test | (_?pytest|unittest|tox)(\.py|/.*)""",
    re.VERBOSE | re.DOTALL,
)
"""Files that configure, start or stand in for a test runner."""
_PACKAGING_FILE = re.compile(rb"(.*/)?(setup\.cfg|pyproject\.toml)", re.DOTALL)
"""A fix may need these, so they are put back only when a part that steers the test runner has changed."""
_TEST_FILE = re.compile(r"(unit)?test.*\.py|.*_test\.py")

_QUOTED = rb'"(?:[^"\\\n]|\\.)*"'
_HEADER = re.compile(rb"^[ \t]*(diff --git|---|\+\+\+|\*\*\*|Index:|(?:rename|copy) (?:from|to)) (.+)", re.M)
_NEW_OR_DELETED = re.compile(rb"^diff --git (.+)\n(new|deleted) file mode ", re.M)
_LONGEST_PATH = 4096


@dataclass(frozen=True)
class Applied:
    """What came of applying a patch: git's complaint, or the files whose changes were discarded."""

    complaint: str | None = None
    """Why it did not apply. None when it did."""
    discarded_tests: tuple[str, ...] = ()
    discarded_runner_files: tuple[str, ...] = ()


def touched_paths(patch: bytes) -> set[bytes]:
    """Every path that git or patch might change. A line that only looks like a header adds a harmless one."""
    found = set()
    for kind, rest in _HEADER.findall(patch):
        prefixed = not kind.startswith((b"rename", b"copy"))
        for name in _names(kind, rest.rstrip(b"\r")) if len(rest) < 3 * _LONGEST_PATH else ():
            found.add(posixpath.normpath(name.split(b"/", 1)[-1].lstrip(b"/") if prefixed else name))
    return {path for path in found if _inside(path) and path != b"dev/null"}


def _names(kind: bytes, rest: bytes) -> Iterator[bytes]:
    yield from map(_unquoted, re.findall(_QUOTED, rest))
    if rest.startswith(b'"'):
        return
    if kind == b"diff --git":
        first, second = rest[: len(rest) // 2], rest[len(rest) // 2 + 1 :]
        yield from [second] if first.split(b"/", 1)[-1] == second.split(b"/", 1)[-1] else rest.split()
    else:
        yield rest.partition(b"\t")[0]
        if b"\t" not in rest and not kind.startswith((b"rename", b"copy")):
            yield from rest.split()[:1]


def _unquoted(name: bytes) -> bytes:
    try:
        return codecs.escape_decode(name[1:-1])[0]  # type: ignore[return-value,unused-ignore]
    except ValueError:
        return b""


def _inside(path: bytes) -> bool:
    return not {b"", b".", b"..", b".git"} & set(path.split(b"/")) and b"\0" not in path


def _created_paths(patch: bytes) -> set[bytes]:
    changes: dict[bytes, set[bytes]] = {b"new": set(), b"deleted": set()}
    for names, change in _NEW_OR_DELETED.findall(patch):
        changes[change] |= touched_paths(b"diff --git " + names)
    return changes[b"new"] - changes[b"deleted"]


def hidden_test_paths(task: SweTask) -> set[bytes]:
    """What the hidden tests change, and the files that hold the required tests."""
    listed = {test.partition("::")[0] for test in task.fail_to_pass + task.pass_to_pass if "::" in test}
    # A doctest is named after a source file, which a fix may well need to change.
    named = {as_bytes(path) for path in listed if _TEST_FILE.fullmatch(posixpath.basename(path))}
    return touched_paths(as_bytes(task.test_patch)) | (named - touched_paths(as_bytes(task.patch)))


def guarded_paths(task: SweTask, touched: Collection[bytes]) -> tuple[set[bytes], set[bytes]]:
    """Return the touched paths to discard: hidden tests, and the runner's files unless gold edits them."""
    hidden = hidden_test_paths(task)
    runner = {path for path in touched if _RUNNER_FILE.fullmatch(path)} - touched_paths(as_bytes(task.patch))
    tests = _with_parents(hidden) & set(touched)
    return tests, (_with_parents(runner) & set(touched)) - tests


def _with_parents(paths: set[bytes]) -> set[bytes]:
    """A patch can put a link where a folder was."""
    return paths | {path[: slash.start()] for path in paths for slash in re.finditer(b"/", path)}


async def apply_patch(sandbox: Sandbox, task: SweTask, patch: bytes, commands: Sequence[str] = ()) -> Applied:
    """Apply a patch for grading: by the first of `commands` that works, or with none, byte for byte."""
    touched = touched_paths(patch)
    tests, runner = guarded_paths(task, touched)
    shared = set(filter(_PACKAGING_FILE.fullmatch, touched)) - touched_paths(as_bytes(task.patch)) - tests
    paths = sorted(touched if commands else tests | runner | shared)
    complaint, discarded = await _apply(
        sandbox,
        patch,
        paths=paths,
        guarded=[i for i, path in enumerate(paths) if path in tests or path in runner],
        shared=[i for i, path in enumerate(paths) if path in shared],
        commands=commands,
    )
    return Applied(
        complaint,
        tuple(_shown(path) for path in discarded if path in tests),
        tuple(_shown(path) for path in discarded if path not in tests),
    )


async def apply_whole(sandbox: Sandbox, patch: bytes) -> str | None:
    """Apply one of our own patches byte for byte, discarding nothing. Returns git's complaint, if any."""
    return (await _apply(sandbox, patch))[0]


async def _apply(
    sandbox: Sandbox, patch: bytes, **lists: Sequence[str | bytes | int]
) -> tuple[str | None, list[bytes]]:
    command = script("apply", sandbox, created=sorted(_created_paths(patch)), **lists)
    first, *discarded = (await sandbox.capture(command, stdin=patch)).split(b"\0")
    return (None, discarded[:-1]) if first == b"applied" else (_shown(first), [])


def _shown(text: bytes) -> str:
    return text.decode(errors="backslashreplace")
