"""Run one sweep undisturbed, then on three Ray nodes under a stream of faults, and compare the two.

`disturb` makes the hosts. This module then runs again on their hub, where it serves the model endpoint.
"""

import base64
import json
import os
import random
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from markethall.results.store.run import Run
from markethall.sandbox.engine import containers, remove_all
from markethall.workloads.market.tasks import suite
from support import shops
from support.command import COMMAND
from support.counting import TESTS_ON_PATH, adder
from support.endpoint import Endpoint, Says
from support.images import python_image
from support.network import hosts_of, network, send
from support.runs import until

FAULTS = (
    "kill_actor",
    "freeze_worker",
    "restart_endpoint",
    "remove_container",
    "cut_off_node",
    "kill_node",
    "kill_coordinator",
)
KEY = "canary-5d41402abc"
LEASE_SECONDS = 6
PIECES = 6


def disturb(folder, faults, *, seed=0):
    """Returns what was found. It judges nothing: see `failures`."""
    image = python_image()
    with network(3) as name:
        command = hosts_of(name, 3)[0].command(
            sys.executable, "-m", "support.chaos", name, folder, faults, seed, image
        )
        subprocess.run(command, check=True, env=os.environ | TESTS_ON_PATH, timeout=600 + 60 * faults)
    return json.loads((Path(folder) / "found.json").read_text())


def failures(found):
    checks = {
        "every fault was made while work was left": found["faults"].keys() == set(FAULTS),
        "the scores equal the undisturbed run's": found["differing_scores"] == [] and found["scored"] > 0,
        "every trial was scored": found["scored"] == found["planned"] == found["undisturbed_scored"],
        "no reply was journalled twice or lost": found["accepted_calls"] == found["undisturbed_calls"],
        "the ledger holds each call served": 0
        <= found["served_calls"] - found["answered_calls"]
        <= found["cut_off_calls"],
        "no process is left": found["processes_left"] == [],
        "no container is left": found["containers_left"] == 0,
        "the key is in no file": found["files_with_key"] == [],
    }
    return [check for check, held in checks.items() if not held]


def coder(asked):
    """Builds its patch a piece at a time, so that a lost or repeated step fails the task."""
    if not asked.tools:
        return json.dumps({"p": 0.8, "tokens": 9000, "usd": 0.01})
    row = next(row for row in suite.rows() if row["problem_statement"].strip()[:60] in asked.prompt)
    encoded = base64.b64encode(row["patch"].encode()).decode()
    size = len(encoded) // PIECES + 1
    steps = [f"printf %s '{encoded[i * size : (i + 1) * size]}' >> fix.part" for i in range(PIECES)]
    steps.append("base64 -d fix.part | git apply - && rm fix.part")
    return Says(
        calls=[("bash", {"command": steps[asked.turn]}) if asked.turn < len(steps) else ("submit", {})]
    )


class Chaos:
    def __init__(self, name, folder, faults, seed, image):
        self.hub, self.head, *self.workers = hosts_of(name, 3)
        self.folder, self.faults, self.random = Path(folder), int(faults), random.Random(int(seed))
        self.made = Counter()
        self.totals = {}
        self.endpoint = Endpoint(self.answer, host=self.hub.address, key=KEY)
        self.keeper = shops.follower(shops.corner_episode())
        self.image = image
        self.nodes = {}
        self.coordinator = None
        self.ray_folder = tempfile.TemporaryDirectory(prefix="mh-", dir="/tmp")
        self.environment = os.environ | {"PYTHONUNBUFFERED": "1", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
        self.log = (self.folder / "printed.log").open("ab")

    def answer(self, asked):
        """A model that is ahead of the faults is slowed, so that every fault meets work of both kinds."""
        if "ping" in asked.tools:
            return adder(asked)
        says = (self.keeper if asked.model == "keeper" else coder)(asked)
        says = Says(says) if isinstance(says, str) else says
        if not self.totals or self.made.total() >= self.faults:
            return says
        done = self.endpoint.served(asked.model).calls / self.totals[asked.model] - 1
        ahead = done > 0.7 * (self.made.total() + 1) / self.faults
        return Says(says.text, says.calls, latency=12.0 if ahead else 0.2)

    def sweep(self):
        ids = [row["instance_id"] for row in suite.rows()][: max(4, self.faults // 4)]
        return f"""
            [limits]
            usd = 500
            [cluster]
            lease_seconds = {LEASE_SECONDS}
            retries = 10
            sandboxes_per_node = 1
            min_free_disk_gb = 0.1
            {self.endpoint.toml("keeper", api_key_env="CHAOS_KEY", concurrency=4)}
            {self.endpoint.toml("coder", "anthropic", api_key_env="CHAOS_KEY")}
            [arena]
            agents = ["keeper"]
            seeds = {list(range(1, 4 + self.faults // 5))}
            [market]
            agents = ["coder"]
            tasks = "builtin"
            ids = {json.dumps(ids)}
            repeats = {1 + self.faults // 25}
            sandbox = {{ image = "{self.image}", pull = false, memory_mb = 512, lifetime_seconds = 30 }}
        """

    def start(self, host, *words, key=False):
        """Only the coordinator is given the key."""
        environment = self.environment | ({"CHAOS_KEY": KEY} if key else {})
        return subprocess.Popen(
            host.command(*words), stdout=self.log, stderr=self.log, env=environment, cwd="/"
        )

    def run(self, host, out, *more):
        return self.start(
            host, *COMMAND, "run", self.folder / "sweep.toml", "--out", self.folder / out, *more, key=True
        )

    def keep_up(self):
        """Start again whatever has ended, as a service manager would. Workers cannot see the run folder."""
        for host in self.workers:
            if host not in self.nodes or self.nodes[host].poll() is not None:
                host.kill_all()
                private = (
                    f'mount -t tmpfs none {self.ray_folder.name} && mount -t tmpfs none "$0" && exec "$@"'
                )
                join = [*COMMAND, "node", "--address", f"{self.head.address}:6379", "--cpus", 1]
                self.nodes[host] = self.start(host, "sh", "-c", private, self.folder, *join)
        if self.coordinator is None or self.coordinator.poll() not in (None, 0):
            self.coordinator = self.run(self.head, "disturbed", "--address", f"{self.head.address}:6379")

    def wait(self, condition):
        assert self.nodes[self.head].poll() is None, "the head has ended"
        return until(lambda: self.keep_up() or condition(), seconds=400)

    def busy(self, hosts):
        """Hosts that run trials now, each with the id of one of its actors."""
        if not Run.exists(self.folder / "disturbed"):
            return []
        with Run(self.folder / "disturbed") as run:
            used = {
                node
                for (node,) in run.query(
                    "SELECT node FROM leases JOIN calls USING (lease) WHERE state = 'in_flight'"
                )
            }
        return [(host, pid) for host in hosts if host.address in used for pid in actors(host)]

    def kill_actor(self):
        send(self.random.choice(self.wait(lambda: self.busy([self.head, *self.workers])))[1], signal.SIGKILL)

    def freeze_worker(self):
        _, pid = self.random.choice(self.wait(lambda: self.busy([self.head, *self.workers])))
        send(pid, signal.SIGSTOP)
        time.sleep(LEASE_SECONDS + 2)
        send(pid, signal.SIGCONT)

    def restart_endpoint(self):
        self.wait(lambda: self.endpoint.in_flight)
        self.endpoint.stop()
        time.sleep(self.random.uniform(0.2, 2))
        self.endpoint.start()

    def remove_container(self):
        remove_all([self.random.choice(self.wait(self.containers))])

    def cut_off_node(self):
        host, _ = self.random.choice(self.wait(lambda: self.busy(self.workers)))
        host.connect(False)
        time.sleep(LEASE_SECONDS + self.random.uniform(1, 6))
        host.connect(True)

    def kill_node(self):
        self.random.choice(self.wait(lambda: self.busy(self.workers)))[0].kill_all()

    def kill_coordinator(self):
        self.coordinator.kill()
        self.coordinator.wait()

    def containers(self):
        with Run(self.folder / "undisturbed") as run:
            ours = {record.trial_id for record in run.trials()}
        return [
            container for container in containers() if container.trial in ours and container.run != "test"
        ]

    def play(self):
        with self.endpoint, self.ray_folder:
            (self.folder / "sweep.toml").write_text(self.sweep())
            assert self.run(self.hub, "undisturbed").wait() == 0, (self.folder / "printed.log").read_text()
            self.totals = {model: self.endpoint.served(model).calls for model in ("keeper", "coder")}
            head = ["--head", "--host", self.head.address, "--cpus", 1, "--temp-dir", self.ray_folder.name]
            self.nodes[self.head] = self.start(self.head, *COMMAND, "node", *head)
            until(lambda: b"Ray runtime started" in (self.folder / "printed.log").read_bytes())
            for fault in self.order():
                served = self.endpoint.served().calls
                self.wait(lambda served=served: self.endpoint.served().calls > served)
                time.sleep(self.random.uniform(0, 1))
                assert self.coordinator.poll() != 0, "the work ran out before the faults did"
                getattr(self, fault)()
                self.made[fault] += 1
                print(f"fault {self.made.total()}: {fault}", file=sys.stderr)
            self.wait(lambda: self.coordinator.poll() == 0)
            found = self.compare()
            for host in self.nodes:
                host.kill_all()
        (self.folder / "found.json").write_text(json.dumps(found))

    def order(self):
        rounds = [self.random.sample(FAULTS, len(FAULTS)) for _ in range(self.faults // len(FAULTS) + 1)]
        return [fault for one in rounds for fault in one][: self.faults]

    def compare(self):
        deadline = time.monotonic() + 60
        while (left := [pid for host in self.nodes for pid in actors(host)]) and time.monotonic() < deadline:
            time.sleep(0.5)
        with Run(self.folder / "undisturbed") as calm, Run(self.folder / "disturbed") as rough:
            expected, got = map(results, (calm, rough))
            calls, status = rough.calls(), rough.status()
            files = [path for root in (self.folder, Path(self.ray_folder.name)) for path in root.rglob("*")]
            return {
                "faults": self.made,
                "planned": status.planned,
                "scored": status.scored,
                "undisturbed_scored": calm.status().scored,
                "solved": sum(record.score == 1 for record in rough.trials(kind="attempt")),
                "attempts": len(rough.trials(kind="attempt")),
                "differing_scores": [key for key in expected if got.get(key) != expected[key]],
                "nodes_used": len(rough.query("SELECT DISTINCT node FROM leases")),
                "leases": sum(record.leases for record in rough.trials()),
                "undisturbed_calls": len(calm.calls()),
                "served_calls": self.endpoint.served().calls - sum(self.totals.values()),
                "accepted_calls": sum(call.accepted for call in calls),
                "answered_calls": sum(call.state == "answered" for call in calls),
                "cut_off_calls": status.cut_off_calls,
                "processes_left": left,
                "containers_left": len(self.containers()),
                "files_with_key": [
                    str(path) for path in files if path.is_file() and KEY.encode() in path.read_bytes()
                ],
            }


def results(run):
    return {one.trial_id: (one.stop_reason, one.score) for one in run.trials() if not one.auxiliary}


def actors(host):
    return [pid for pid, line in host.processes().items() if line.startswith("ray::Worker")]


if __name__ == "__main__":
    Chaos(*sys.argv[1:]).play()
