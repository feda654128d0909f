"""All that is asked of swebench. It runs as a process of its own, which `judge` starts and talks to.

Importing swebench takes seconds and loads any `.env` file into the environment, and its parsers can
hold the interpreter for minutes on an odd log. None of that may happen in a worker.
"""

import json
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

_MAY_REPORT_A_FAILURE = re.compile(r"FAIL|ERROR| [EF]\s*$")
_UNITTEST_FAILURE = re.compile(r"^(?:FAIL|ERROR): (\w+ \([\w.]+\)).*\n(.*)", re.M)


def plan(row: Mapping[str, Any]) -> dict[str, Any]:
    from swebench.harness.log_parsers import PARSER_REGISTRY
    from swebench.harness.run_evaluation import GIT_APPLY_CMDS
    from swebench.harness.utils import make_test_spec

    return {
        "script": make_test_spec(row).eval_script,
        "apply_commands": GIT_APPLY_CMDS,
        "parser_known": row["log_parser"] in PARSER_REGISTRY,
    }


def read(row: Mapping[str, Any], log: str) -> dict[str, Any]:
    """swebench's verdict on a log, and what is needed to tell why."""
    from swebench.harness.constants import END_TEST_OUTPUT, START_TEST_OUTPUT
    from swebench.harness.grading import get_eval_report, parse_test_exit_code
    from swebench.harness.log_parsers import PARSER_REGISTRY
    from swebench.harness.utils import make_test_spec

    spec = make_test_spec(row)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        path.write_bytes(log.encode())
        prediction = {"instance_id": spec.instance_id, "model_patch": ""}
        report = get_eval_report(spec, prediction, str(path), include_tests_status=True)[spec.instance_id]
        tests = path.read_text().partition(START_TEST_OUTPUT)[2].partition(END_TEST_OUTPUT)[0]

    def parse(text: str) -> dict[str, str]:
        return dict(PARSER_REGISTRY[spec.log_parser](text, spec))

    status = report.get("tests_status", {})
    return {
        "resolved": report["resolved"],
        "valid": report["patch_successfully_applied"],
        "exit_code": parse_test_exit_code(log),
        "parsed": len(parse(tests)),
        "not_fixed": status.get("FAIL_TO_PASS", {}).get("failure", []),
        "broken": status.get("PASS_TO_PASS", {}).get("failure", []),
        "ever_failed": sorted(_ever_failed(tests, parse) & {*spec.FAIL_TO_PASS, *spec.PASS_TO_PASS}),
    }


def _ever_failed(tests: str, parse: Callable[[str], dict[str, str]]) -> set[str]:
    """A parser lets the last line about a test win, so here it is shown one line at a time."""
    lines = filter(_MAY_REPORT_A_FAILURE.search, tests.split("\n"))
    failed = {name for line in lines for name, status in parse(line).items() if status in ("FAILED", "ERROR")}
    return failed.union(*_UNITTEST_FAILURE.findall(tests))


def _out_of_time(*_: object) -> None:
    raise TimeoutError


def serve() -> None:
    """Answer one JSON line with another, until stdin closes."""
    answers, sys.stdout = sys.stdout, sys.stderr
    signal.signal(signal.SIGPROF, _out_of_time)
    for line in sys.stdin:
        request = json.loads(line)
        answer: dict[str, Any] | None = plan(request["row"])
        if "log" in request:
            signal.setitimer(signal.ITIMER_PROF, request["cpu_seconds"])
            try:
                answer = read(request["row"], request["log"])
            except (TimeoutError, LookupError, ValueError):  # The parsers' own ways to fail on an odd line.
                answer = None
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    serve()
