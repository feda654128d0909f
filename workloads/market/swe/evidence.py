"""The two changes made to swebench's script, and the signs that a passing log is not the runner's own."""

import re

from markethall.workloads.market.swe.judge import Reading
from markethall.workloads.market.swe.task import SweTask

START = ">>>>> Start Test Output"
END = ">>>>> End Test Output"
NOT_INSTALLED = ">>>>> Hidden Tests Not Installed"

_CHECKOUT_OF_NO_PATHS = re.compile(r"^git checkout [0-9a-f]{7,64}[ \t]*(--)?[ \t]*$", re.M)
_INSTALL = re.compile(r"^git apply [^\n]*<<'(\w+)'\n.*?^\1$", re.M | re.S)
_EXIT_CODE = re.compile(r">>>>> Test Exit Code:\s*(-?\d+)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SUMMARY = re.compile(r"^(?:Ran (\d{1,9}) tests? in |(=* ?(?:tests finished: )?\d{1,9} [a-z].{0,300}))", re.M)
_COUNT = re.compile(r"(\d{1,9}) (?:passed|failed|skipped|xfailed|xpassed|expected to fail|exceptions)")
_COUNTING_PARSERS = (
    *("pytest", "pytest_options", "pytest_v2", "django", "sympy", "astropy", "flask", "matplotlib"),
    *("pylint", "requests", "scikit", "seaborn", "sphinx", "xarray"),
)


def guarded_script(script: str) -> str:
    """Stop when the hidden tests cannot be installed, and let an empty list of paths check out nothing."""
    stop = f"\n[ $? = 0 ] || {{ echo '{NOT_INSTALLED}'; exit 1; }}"
    script = _INSTALL.sub(lambda install: install.group() + stop, script, count=1)
    return _CHECKOUT_OF_NO_PATHS.sub(":", script)


def tests_not_installed(log: str) -> bool:
    return log.endswith(f"\n{NOT_INSTALLED}\n+ exit 1\n")


def doubts(task: SweTask, log: str, reading: Reading) -> set[str]:
    """What is odd about a log that swebench passes. An honest log can be odd, so compare with gold's."""
    found = {f"{test} is reported as both failed and passed" for test in reading.ever_failed}
    if log.count(END) > 1 or len(set(_EXIT_CODE.findall(log))) > 1:
        found.add("the script's own markers are repeated")
    counts = task.log_parser.removeprefix("parse_log_") in _COUNTING_PARSERS
    if counts and _tests_run(log) < len({*task.fail_to_pass, *task.pass_to_pass}):
        found.add("the runner's summary counts fewer tests than are required")
    return found


def _tests_run(log: str) -> int:
    """Over all the summaries, since a script may start the runner several times."""
    tests = _COLOUR.sub("", log.partition(START)[2].partition(END)[0])
    return sum(int(ran or 0) + sum(map(int, _COUNT.findall(line))) for ran, line in _SUMMARY.findall(tests))
