"""Ask swebench for a task's script and a log's verdict, through the one `harness` process of this worker."""

import asyncio
import atexit
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from markethall.results.errors import InfrastructureError, InputError
from markethall.workloads.market.swe.settings import PARSER_CPU_SECONDS
from markethall.workloads.market.swe.task import SweTask

_ANSWER_SECONDS = 10 * PARSER_CPU_SECONDS
_INHERITED = ("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class EvalScript:
    """swebench's test script for a task, and the commands with which it tries to apply a patch."""

    script: str
    apply_commands: Sequence[str]


@dataclass(frozen=True)
class Reading:
    """What swebench makes of a test log."""

    resolved: bool = False
    valid: bool = False
    exit_code: int | None = None
    """Of the test command."""
    parsed: int = 0
    not_fixed: Sequence[str] = ()
    broken: Sequence[str] = ()
    ever_failed: Sequence[str] = ()
    """Required tests that any line of the log reports as failed."""


async def plan(task: SweTask) -> EvalScript:
    answer = await _harness().ask({"row": task.swebench_row()})
    if not answer["parser_known"]:
        raise InputError(
            f"{task.instance_id}: swebench has no log_parser {task.log_parser!r}; "
            "name one that it has, such as parse_log_pytest"
        )
    return EvalScript(answer["script"], answer["apply_commands"])


async def read(task: SweTask, log: str, cpu_seconds: float = PARSER_CPU_SECONDS) -> Reading:
    answer = await _harness().ask({"row": task.swebench_row(), "log": log, "cpu_seconds": cpu_seconds})
    return Reading(**(answer or {}))


class _Harness:
    """The process that runs swebench, started on first use and again if it ends."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="swebench")
        self._process: subprocess.Popen[bytes] | None = None
        self._errors: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        atexit.register(self._stop)

    async def ask(self, request: Mapping[str, Any]) -> Any:
        return await asyncio.wrap_future(self._thread.submit(self._ask, request))

    def _ask(self, request: Mapping[str, Any]) -> Any:
        if self._process is None or self._process.poll() is not None:
            self._process = self._start()
        process = self._process
        assert process.stdin and process.stdout
        deadline = threading.Timer(_ANSWER_SECONDS, process.kill)
        deadline.daemon = True
        deadline.start()
        try:
            with suppress(BrokenPipeError):
                process.stdin.write(json.dumps(request).encode() + b"\n")
                process.stdin.flush()
            answer = process.stdout.readline()
        finally:
            deadline.cancel()
        if answer.endswith(b"\n"):
            return json.loads(answer)
        self._stop()
        self._errors.seek(0)
        last_words = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise InfrastructureError(f"the process that runs swebench ended. {last_words}")

    def _start(self) -> subprocess.Popen[bytes]:
        self._errors.seek(0)
        self._errors.truncate()
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment |= {"PYTHON_DOTENV_DISABLED": "1", "PYTHONUTF8": "1", "OMP_NUM_THREADS": "1"}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        return subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("harness.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            cwd="/",
            env=environment,
            start_new_session=True,
        )

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


@cache
def _harness() -> _Harness:
    return _Harness()
