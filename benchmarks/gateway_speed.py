"""The CPU that the gateway adds to an agent program's call of 100 kB. It needs Docker, on this machine.

python benchmarks/gateway_speed.py [--calls 200]

A program in a container posts a conversation of 100 messages, which grows no longer but is never the same.
Counted are the worker and the relay inside the container, from the first reply to the last.
The endpoint is a process of its own. The coordinator's commit is the same as for any call, and is left out.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support import programs
from support.endpoint import PRICE, Asked

TESTS = Path(__file__).parents[1] / "tests"
TARGET_MS = 20
PROGRAM = """
import glob

def relay_seconds():
    for folder in glob.glob("/proc/[0-9]*"):
        if open(folder + "/cmdline").read().split("\\0")[1:3] == ["-E", "-S"]:
            user, system = open(folder + "/stat").read().rpartition(")")[2].split()[11:13]
            return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

history = [{{"role": ("user", "assistant")[n % 2], "content": f"{{n}} " + "word " * 200}} for n in range(100)]
for number in range({calls} + 1):
    assert ask(messages=[*history, {{"role": "user", "content": str(number)}}], stream={stream})[0] == 200
    if number == 0:
        before = relay_seconds()
print(relay_seconds() - before)
"""


def reply(asked: Asked) -> str:
    return "word " * 200


def measure(url: str, calls: int, stream: bool) -> tuple[float, float]:
    """Return the milliseconds for each call, in the worker and in the relay."""
    program = programs.python(PROGRAM.format(calls=calls, stream=stream))
    trial, host = programs.attempt({"model": "m", "base_url": url, "price": PRICE} | program)
    moments, settle = [], host.settle

    async def timed(*arguments: object) -> None:
        moments.append(time.process_time())
        await settle(*arguments)

    host.settle = timed
    host.run(trial)
    assert len(moments) == calls + 1, programs.printed(host)
    return (moments[-1] - moments[0]) * 1000 / calls, float(programs.printed(host)) * 1000 / calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=200)
    calls, worst = parser.parse_args().calls, 0.0
    command = [sys.executable, "-m", "support.endpoint", "gateway_speed:reply"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).resolve().parent)}
    with subprocess.Popen(command, cwd=TESTS, env=environment, stdout=subprocess.PIPE, text=True) as endpoint:
        try:
            url = endpoint.stdout.readline().strip()
            for name, stream in (("whole reply", False), ("stream of 200 events", True)):
                worker, relay = measure(url, calls, stream)
                print(f"{name}: {worker + relay:.1f} ms a call ({worker:.1f} worker, {relay:.1f} relay)")
                worst = max(worst, worker + relay)
        finally:
            endpoint.terminate()
    sys.exit(0 if worst < TARGET_MS else f"over the target of {TARGET_MS} ms")


if __name__ == "__main__":
    main()
