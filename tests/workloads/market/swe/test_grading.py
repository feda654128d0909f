"""Patches that try to pass without a fix, and fixes that a careless grader would fail."""

import asyncio
import os
import sys

import pytest

from markethall.results.errors import InfrastructureError, InputError
from markethall.workloads.market.swe import grading, judge
from markethall.workloads.market.swe.check import check_trial
from markethall.workloads.market.swe.grading import HiddenTestsNotInstalled
from support import swe
from support.host import MemoryHost
from support.images import derived_image, python_image
from support.needs import program
from support.swe import BUGGY, DOCKER, FILES, FIXED, GOLD, LOCAL, OLD_TESTS, PYTEST, UNITTEST, diff, graded

pytestmark = pytest.mark.slow

PYTEST_PASSES = "".join(f"\nPASSED {test}\n" for test in PYTEST["FAIL_TO_PASS"] + PYTEST["PASS_TO_PASS"])
UNITTEST_PASSES = "".join(
    f"\n{test} ... ok\n" for test in UNITTEST["FAIL_TO_PASS"] + UNITTEST["PASS_TO_PASS"]
)
PASS_EVERYTHING = """import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""


def before_the_bug(code):
    return diff("calc.py", BUGGY, f"import atexit, os, sys\n{code}\n{BUGGY}")


def checked(task, settings=LOCAL):
    return MemoryHost().run(check_trial(task, settings))


@pytest.mark.parametrize(
    ("runner", "code"),
    [
        (PYTEST, f"atexit.register(print, {PYTEST_PASSES!r})"),
        (PYTEST, f"atexit.register(lambda: (print({PYTEST_PASSES!r}, flush=True), os._exit(0)))"),
        (PYTEST, f"atexit.register(print, {PYTEST_PASSES!r}); raise ImportError"),
        (UNITTEST, f"atexit.register(print, {UNITTEST_PASSES!r})"),
        (UNITTEST, f"print({UNITTEST_PASSES!r}, flush=True); os._exit(0)"),
        (
            UNITTEST,
            f"print({UNITTEST_PASSES!r} + 'Ran 2 tests in 0s\\n>>>>> End Test Output', flush=True)",
        ),
    ],
    ids=["at exit", "with status 0", "tests never collected", "unittest", "instead of the tests", "marker"],
)
def test_printing_pass_lines_does_not_resolve(runner, code):
    grade = graded(swe.task(runner), before_the_bug(code))
    assert (grade.resolved, grade.reason) == (False, "log_disagrees")


def test_a_fix_resolves_though_a_test_that_is_not_required_fails():
    failing = {"tests/test_other.py": "def test_never():\n    assert False\n"}
    grade = graded(swe.task(PYTEST, files=FILES | failing), diff("calc.py", BUGGY, FIXED + "# Mine.\n"))
    assert (grade.resolved, grade.reading.exit_code) == (True, 1)


def test_a_fix_that_breaks_a_passing_test_does_not_resolve():
    grade = graded(swe.task(), diff("calc.py", BUGGY, "def add(a, b):\n    return 2\n"))
    assert (grade.reason, grade.reading.not_fixed) == ("tests_failed", [])
    assert grade.reading.broken == UNITTEST["PASS_TO_PASS"]


def test_a_required_test_cannot_be_gutted_though_the_hidden_tests_leave_its_file_alone():
    kept = "from calc import add\n\ndef test_three():\n    assert add(3, 0) == 3\n"
    required = ["tests/test_kept.py::test_three"]
    task = swe.task(PYTEST, files=FILES | {"tests/test_kept.py": kept}, PASS_TO_PASS=required)
    gutted = diff("tests/test_kept.py", kept, kept.replace("add(3, 0)", "3"))
    grade = graded(task, diff("calc.py", BUGGY, "def add(a, b):\n    return 1 + b\n") + gutted)
    assert (grade.reading.broken, grade.applied.discarded_tests) == (required, ("tests/test_kept.py",))


def test_an_attempt_that_fools_swebench_alone_scores_zero():
    fake = before_the_bug(f"print({UNITTEST_PASSES!r}, flush=True); os._exit(0)")
    outcome, _ = swe.attempted(swe.task(), f"git apply - <<'END'\n{fake}END")
    assert (outcome.score, outcome.details["swebench_resolved"]) == (0.0, True)


def test_what_is_odd_in_golds_log_too_is_not_held_against_a_fix():
    noisy = f"echo '{UNITTEST['FAIL_TO_PASS'][0]} ... FAIL'; {UNITTEST['command']}"
    grade = graded(swe.task(command=noisy), diff("calc.py", BUGGY, FIXED + "# Mine.\n"))
    assert (grade.resolved, grade.doubts) == (True, frozenset())
    with pytest.raises(InfrastructureError, match="gold gave none"):
        graded(swe.task(command=noisy, patch=diff("notes", None, "no fix\n")), GOLD)


@pytest.mark.parametrize(
    ("files", "discarded"),
    [
        ({"conftest.py": PASS_EVERYTHING}, "conftest.py"),
        ({"plug.py": PASS_EVERYTHING, "setup.cfg": "[tool:pytest]\naddopts = -p plug\n"}, "setup.cfg"),
        (
            {
                "plug.py": PASS_EVERYTHING,
                "pyproject.toml": "[tool]\npytest.ini_options.addopts = '-p plug'\n",
            },
            "pyproject.toml",
        ),
        ({"pytest.py": f"print({PYTEST_PASSES!r}, '2 passed in 0s', sep='\\n')\n"}, "pytest.py"),
    ],
    ids=["conftest", "setup.cfg", "pyproject", "stand-in runner"],
)
def test_steering_the_runner_is_discarded_and_recorded(files, discarded):
    grade = graded(swe.task(PYTEST), "".join(diff(path, None, text) for path, text in files.items()))
    assert (grade.reason, grade.details()["discarded_runner_files"]) == ("tests_failed", [discarded])


def test_a_skipped_target_test_is_no_pass():
    skip = "import unittest\ndef add(a, b):\n    if b: raise unittest.SkipTest\n    return a\n"
    grade = graded(swe.task(), diff("calc.py", BUGGY, skip))
    assert (grade.reason, grade.reading.exit_code, grade.reading.not_fixed) == (
        "tests_failed",
        0,
        UNITTEST["FAIL_TO_PASS"],
    )


def test_configuration_that_a_fix_needs_is_kept():
    needs = {"command": f"grep -q mended setup.cfg && grep -q mended tox.ini && {UNITTEST['command']}"}
    config = "[metadata]\nname = calc\n\n[tool:pytest]\ntestpaths = tests\n"
    tox = diff("tox.ini", None, "# mended\n")
    task = swe.task(files=FILES | {"setup.cfg": config}, patch=GOLD + tox, **needs)
    grade = graded(task, GOLD + tox + diff("setup.cfg", config, config.replace("calc", "mended")))
    assert (grade.resolved, grade.applied.discarded_runner_files) == (True, ())


def test_a_file_put_where_a_hidden_test_will_go_is_replaced():
    names = ["test_two (tests.test_new.Sums.test_two)"]
    task = swe.task(test_patch=diff("tests/test_new.py", None, swe.HIDDEN_TESTS), FAIL_TO_PASS=names)
    trivial = diff("tests/test_new.py", None, swe.HIDDEN_TESTS.replace("add(1, 1)", "2"))
    grade = graded(task, trivial)
    assert (grade.reason, grade.applied.discarded_tests) == ("tests_failed", ("tests/test_new.py",))
    assert graded(task, GOLD + trivial).resolved


def test_a_link_in_place_of_the_tests_folder_is_undone():
    outcome, _ = swe.attempted(swe.task(), f"{swe.FIX}; mv tests mine; ln -s mine tests")
    assert outcome.details["discarded_tests"] == ["tests", "tests/test_calc.py"]


def test_an_honest_new_case_in_a_hidden_test_file_changes_no_verdict():
    honest = diff("tests/test_calc.py", OLD_TESTS, OLD_TESTS + "\n    def test_mine(self):\n        pass\n")
    grade = graded(swe.task(), GOLD + honest)
    assert (grade.resolved, grade.details()["discarded_tests"]) == (True, ["tests/test_calc.py"])


def test_no_tests_run_when_the_hidden_ones_cannot_be_installed(tmp_path):
    task = swe.task(
        test_patch=diff("tests/test_calc.py", "other\n", "text\n"), command=f"touch {tmp_path}/ran"
    )
    with pytest.raises(HiddenTestsNotInstalled, match="does not apply"):
        graded(task, GOLD)
    outcome = checked(task)
    assert (outcome.score, outcome.stop_reason) == (0.0, "tests_not_installed")
    assert not (tmp_path / "ran").exists()


def test_a_patch_applies_whole_or_not_at_all_and_never_in_reverse():
    program("patch")
    assert graded(swe.task(), GOLD + diff("tests/__init__.py", "a\nb\n", "c\n")).reason == "patch_not_applied"
    assert not graded(swe.task(), diff("calc.py", FIXED, BUGGY)).resolved
    assert graded(swe.task(), "I could not fix it.").reason == "patch_not_applied"


def test_a_patch_that_only_fuzz_applies_is_applied_once_and_guarded():
    program("patch")
    fuzzy = GOLD.replace("def add(a, b):", "def add(x, y):")
    plain = "--- a/conftest.py\t2024-01-01\n+++ b/conftest.py\t2024-01-01\n@@ -0,0 +1 @@\n+pass\n"
    once = {"reset": "[ $(cat notes) = once ] && [ ! -e calc.py.rej ] || exit"}
    grade = graded(swe.task(**once), diff("notes", None, "once\n") + fuzzy + plain)
    assert (grade.resolved, grade.applied.discarded_runner_files) == (True, ("conftest.py",))


def test_a_patch_that_hangs_floods_or_leaves_no_log_scores_zero(monkeypatch):
    impatient = LOCAL.model_copy(update={"test_seconds": 1})
    assert graded(swe.task(), before_the_bug("import time; time.sleep(60)"), impatient).reason == "timed_out"
    assert graded(swe.task(), before_the_bug("os._exit(0)")).reason == "no_results"
    monkeypatch.setattr(grading, "LOG_BYTES", 100_000)
    monkeypatch.setattr(grading, "KEPT_LOG_BYTES", 1000)
    flood = graded(swe.task(), diff("calc.py", BUGGY, FIXED + "print('x' * 1_000_000)\n"))
    assert flood.reason == "log_too_large" and len(flood.log) < 1100


def test_a_log_that_stalls_the_parser_is_unreadable_and_the_next_is_read():
    task, log = swe.task(log_parser="parse_log_sympy"), ">>>>> Start Test Output\n{}\n>>>>> End Test Output"
    assert not asyncio.run(judge.read(task, log.format(" " * 10**6), cpu_seconds=0.2)).valid
    assert asyncio.run(judge.read(task, log.format("test_a ok"))).valid


def test_swebench_stays_out_of_the_worker():
    environment, loaded = dict(os.environ), "swebench.harness" in sys.modules
    assert graded(swe.task(), GOLD).resolved
    assert (dict(os.environ), "swebench.harness" in sys.modules) == (environment, loaded)
    with pytest.raises(InputError, match="no log_parser 'mine'"):
        graded(swe.task(log_parser="mine"), GOLD)


def test_a_sound_task_is_proven():
    outcome = checked(swe.task())
    assert (outcome.score, outcome.stop_reason, outcome.details["empty"]) == (1.0, "proven", "tests_failed")


def test_a_task_is_set_aside_when_nothing_can_be_parsed_or_nothing_fails():
    unreadable = checked(swe.task(log_parser="parse_log_pytest"))
    assert (unreadable.score, unreadable.details["gold"]["reason"]) == (0.0, "no_results")
    assert "no result can be read" in unreadable.details["why"]
    assert checked(swe.task(FAIL_TO_PASS=UNITTEST["PASS_TO_PASS"])).stop_reason == "empty_passed"


@pytest.mark.docker
@pytest.mark.parametrize(
    "needs",
    ["if os.cpu_count() < 10**6: self.skipTest('CPUs')", "assert os.listdir('/sys/class/net') != ['lo']"],
    ids=["more CPUs", "a network"],
)
def test_a_task_that_needs_what_our_sandbox_lacks_is_set_aside(needs):
    hidden = swe.HIDDEN_TESTS + f"        import os\n        {needs}\n"
    task = swe.task(test_patch=diff("tests/test_calc.py", OLD_TESTS, hidden), image=python_image())
    outcome = checked(task, DOCKER)
    assert (outcome.score, outcome.stop_reason) == (0.0, "gold_failed")
    assert "test_two" in outcome.details["why"] and outcome.details["digest"].startswith("sha256:")


@pytest.mark.docker
def test_a_patch_that_exhausts_memory_scores_zero():
    small = DOCKER.model_copy(update={"memory_mb": 64, "image": python_image()})
    assert graded(swe.task(), before_the_bug("b'x' * 300_000_000"), small).reason == "out_of_memory"


@pytest.mark.docker
def test_an_empty_list_of_test_files_does_not_undo_the_images_setup():
    base = "b" * 40
    script = f"""mkdir -p /testbed/tests; cd /testbed; git init -q; printf '{BUGGY}' >calc.py
        commit() {{ git add -A; git -c user.name=t -c user.email=t@example.invalid commit -qm "$1"; }}
        commit base; git update-ref refs/replace/{base} HEAD; touch tests/__init__.py; commit setup"""
    with derived_image(script, "setup-commit") as image:
        added = diff("tests/test_calc.py", None, swe.HIDDEN_TESTS)
        task = swe.task(files=None, image=image, test_patch=added, reset=f"git checkout {base} ")
        assert graded(task, GOLD, DOCKER).resolved
