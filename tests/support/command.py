"""Run the installed command as a user does."""

import json
import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "markethall"]


def markethall(*arguments, expect=0, env=None, cwd=None, timeout=280):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=timeout,
    )
    assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done


def markethall_json(*arguments, **options):
    return json.loads(markethall(*arguments, "--json", **options).stdout)
