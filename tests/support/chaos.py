"""Run one sweep undisturbed, then on three Ray nodes under a stream of faults, and compare the two.

`disturb` makes the hosts. This module then runs again on their hub, where it serves the model endpoint.
"""

import base64
import itertools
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

from markethall.cluster.launch import run_label
from markethall.results.records import Usage
from markethall.results.store.run import Run
from markethall.sandbox.engine import containers, remove_all
from markethall.verification import verify
from markethall.workloads.market.tasks import suite
from support import shops
from support.command import COMMAND
from support.counting import TESTS_ON_PATH, adder
from support.endpoint import PRICE, Endpoint, Says
from support.images import python_image
from support.network import hosts_of, network, send
from support.programs import EXAMPLE
from support.runs import until

FAULTS = (
    "kill_actor",
    "freeze_worker",
    "restart_endpoint",
    "remove_container",
    "cut_off_node",
    "kill_node",
    "kill_coordinator",
    "reach_cap",
)
MODELS = ("keeper", "coder", "outsider", "rival")
"""A streamed shopkeeper, a streamed coder, a model inside an agent program, and the seats of matches."""
ROOMY_CAP = 500
KEY = "canary-5d41402abc"
LEASE_SECONDS = 6
PIECES = 4
DAYS = 15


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
        "each answered call is in the ledger as the endpoint billed it": found["misbilled_calls"] == 0,
        "each other call that it billed is covered by a reservation": found["uncovered_calls"] == 0,
        "no cap was passed": found["caps"] != []
        and all(billed <= charged <= cap for billed, charged, cap in found["caps"]),
        "verify finds nothing wrong": found["problems"] == [],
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
    if asked.turn < len(steps):
        return Says(calls=[("bash", {"command": steps[asked.turn]})])
    return Says(calls=[("submit", {})]) if "submit" in asked.tools else "It is fixed."


def outsider(asked):
    """A program's episode resumes in a new conversation, so this shopkeeper keeps no place in it."""
    return Says(calls=[("end_round", {})]) if "end_round" in asked.tools else coder(asked)


def dollars(usage):
    return sum(getattr(usage, f"{kind}_tokens") * price for kind, price in PRICE.items()) / 1e6


class BillingEndpoint(Endpoint):
    """Keeps the usage of each call that it has billed."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.bills = []

    def _meter(self, asked, says):
        self.bills.append(usage := super()._meter(asked, says))
        return usage


class Chaos:
    def __init__(self, name, folder, faults, seed, image):
        self.hub, self.head, *self.workers = hosts_of(name, 3)
        self.folder, self.faults, self.random = Path(folder), int(faults), random.Random(int(seed))
        self.made = Counter()
        self.totals, self.accepted = Counter(), Counter()
        self.caps, self.capped = [], False
        self.endpoint = BillingEndpoint(self.answer, host=self.hub.address, key=KEY)
        keeper = shops.follower(shops.corner_episode())
        self.scripts = dict(zip(MODELS, (keeper, coder, outsider, keeper), strict=True))
        self.image = image
        self.nodes = {}
        self.coordinator = None
        self.ray_folder = tempfile.TemporaryDirectory(prefix="mh-", dir="/tmp")
        self.environment = os.environ | {"PYTHONUNBUFFERED": "1", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
        self.log = (self.folder / "printed.log").open("ab")

    def answer(self, asked):
        """A model that is ahead of the faults is slowed, so that every fault meets work of every kind."""
        if "ping" in asked.tools:
            return adder(asked)
        says = self.scripts[asked.model](asked)
        says = Says(says) if isinstance(says, str) else says
        if not self.totals or self.capped or self.made.total() >= self.faults:
            return says
        done = self.accepted[asked.model] / self.totals[asked.model]
        lead = done - 0.7 * (self.made.total() + 1) / self.faults
        wait = min(8 + 6 * self.faults * lead, 240) if lead > 0 else 0.2
        if asked.stream:
            return Says(says.text, says.calls, edit_stream=lambda events: [*events[:2], wait, *events[2:]])
        return Says(says.text, says.calls, latency=wait)

    def write_sweep(self, cap=ROOMY_CAP):
        ids = [row["instance_id"] for row in suite.rows()][: max(3, self.faults // 20)]
        seeds = list(range(1, 3 + self.faults // 33))
        keyed = {"api_key_env": "CHAOS_KEY"}
        sandbox = f'{{ image = "{self.image}", pull = false, memory_mb = 512, lifetime_seconds = 30 }}'
        (self.folder / "sweep.toml").write_text(f"""
            [limits]
            usd = {cap}
            [cluster]
            lease_seconds = {LEASE_SECONDS}
            retries = 10
            sandboxes_per_node = 1
            min_free_disk_gb = 0.1
            {self.endpoint.toml("keeper", stream=True, concurrency=4, **keyed)}
            {self.endpoint.toml("coder", "anthropic", stream=True, **keyed)}
            {self.endpoint.toml("outsider", **EXAMPLE, **keyed)}
            {self.endpoint.toml("rival", "responses", concurrency=4, **keyed)}
            [arena]
            agents = ["keeper", "outsider"]
            seeds = {seeds}
            days = {DAYS}
            sandbox = {sandbox}
            [tournament]
            agents = ["rival"]
            seating = "mirror"
            seats = 2
            solo = false
            seeds = {seeds}
            days = {DAYS}
            [market]
            agents = ["coder", "outsider"]
            tasks = "builtin"
            ids = {json.dumps(ids)}
            sandbox = {sandbox}
        """)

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
        return until(lambda: self.keep_up() or self.count_progress() or condition(), seconds=600)

    def count_progress(self):
        time.sleep(0.2)
        if Run.exists(self.folder / "disturbed"):
            self.accepted = accepted_calls(self.folder / "disturbed")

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

    def reach_cap(self):
        """Resume under a cap that a few more calls reach, and compare it with the ledger and the bill."""
        self.kill_coordinator()
        with Run(self.folder / "disturbed") as run:
            smallest = min(call.reserved_usd for call in run.calls()[-20:])
            cap = round(charged(run) + smallest + 0.004, 4)
        self.write_sweep(cap)
        self.capped = True
        self.keep_up()
        self.coordinator.wait(600)
        with Run(self.folder / "disturbed") as run:
            self.caps.append((sum(map(dollars, self.endpoint.bills)), charged(run), cap))
        self.capped = False
        self.write_sweep()

    def containers(self):
        with Run(self.folder / "disturbed") as run:
            return containers(run_label(run.facts.run_id, run.folder))

    def play(self):
        with self.endpoint, self.ray_folder:
            self.write_sweep()
            assert self.run(self.hub, "undisturbed").wait() == 0, (self.folder / "printed.log").read_text()
            self.totals = accepted_calls(self.folder / "undisturbed")
            self.endpoint.bills.clear()
            head = ["--head", "--host", self.head.address, "--cpus", 1, "--temp-dir", self.ray_folder.name]
            self.nodes[self.head] = self.start(self.head, *COMMAND, "node", *head)
            until(lambda: b"Ray runtime started" in (self.folder / "printed.log").read_bytes())
            served = self.endpoint.served().calls
            for fault in self.order():
                self.wait(lambda served=served: self.endpoint.served().calls > served)
                time.sleep(self.random.uniform(0, 1))
                if fault != "remove_container":  # It may cause no new call for a while.
                    served = self.endpoint.served().calls
                assert self.coordinator.poll() != 0, "the work ran out before the faults did"
                getattr(self, fault)()
                self.made[fault] += 1
                print(f"{time.strftime('%X')} fault {self.made.total()}: {fault}", file=sys.stderr)
            self.endpoint.stop()  # The calls that are held back are made again, and answered at once.
            self.endpoint.start()
            self.wait(lambda: self.coordinator.poll() == 0)
            found = self.compare()
            for host in self.nodes:
                host.kill_all()
        (self.folder / "found.json").write_text(json.dumps(found))

    def order(self):
        """Reaching a cap takes two starts of the coordinator, so only every sixth round has it."""
        order = []
        for number in range(self.faults):
            kinds = [fault for fault in FAULTS if fault != "reach_cap" or number % 6 == 0]
            order += self.random.sample(kinds, len(kinds))
        return order[: self.faults]

    def compare(self):
        deadline = time.monotonic() + 60
        while (left := [pid for host in self.nodes for pid in actors(host)]) and time.monotonic() < deadline:
            time.sleep(0.5)
        with Run(self.folder / "undisturbed") as calm, Run(self.folder / "disturbed") as rough:
            expected, got = map(results, (calm, rough))
            calls, status = rough.calls(), rough.status()
            answered = Counter(usage_of(call) for call in calls if call.state == "answered")
            billed = Counter(self.endpoint.bills)
            reserved = [call.cost_usd for call in calls if call.state == "cut_off"]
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
                "kinds": Counter(f"{one.agent} {one.kind}" for one in rough.trials() if not one.auxiliary),
                "undisturbed_calls": len(resumable_calls(calm)),
                "accepted_calls": len(resumable_calls(rough)),
                "billed_calls": billed.total(),
                "answered_calls": answered.total(),
                "misbilled_calls": (answered - billed).total(),
                "uncovered_calls": uncovered(map(dollars, (billed - answered).elements()), reserved),
                "billed_usd": sum(map(dollars, self.endpoint.bills)),
                "charged_usd": charged(rough),
                "caps": self.caps,
                "problems": verify(rough.folder).problems,
                "cut_off_calls": status.cut_off_calls,
                "processes_left": left,
                "containers_left": len(self.containers()),
                "files_with_key": [
                    str(path) for path in files if path.is_file() and KEY.encode() in path.read_bytes()
                ],
            }


def results(run):
    return {one.trial_id: (one.stop_reason, one.score) for one in run.trials() if not one.auxiliary}


def accepted_calls(folder):
    with Run(folder) as run:
        return Counter(dict(run.query("SELECT agent, count(*) FROM calls WHERE accepted GROUP BY agent")))


def resumable_calls(run):
    """The accepted calls, but for programs' episodes, which after a fault ask again for the day's move."""
    left_out = {one.trial_id for one in run.trials(kind="episode") if one.agent == "outsider"}
    return [call for call in run.calls() if call.accepted and call.trial_id not in left_out]


def usage_of(call):
    return Usage(call.input_tokens, call.cache_read_tokens, call.cache_write_tokens, call.output_tokens)


def charged(run):
    return sum(call.reserved_usd if call.state == "in_flight" else call.cost_usd for call in run.calls())


def uncovered(bills, reservations):
    """Count the bills that are left when each is paired with a reservation at least as large."""
    pairs = itertools.zip_longest(
        sorted(bills, reverse=True), sorted(reservations, reverse=True), fillvalue=0
    )
    return sum(bill > reservation for bill, reservation in pairs)


def actors(host):
    return [pid for pid, line in host.processes().items() if line.startswith("ray::Worker")]


if __name__ == "__main__":
    Chaos(*sys.argv[1:]).play()
