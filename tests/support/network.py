"""Hosts of our own on one machine: network namespaces joined by a bridge, with no route out."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from support.needs import missing, program

SUBNET = "10.213.0"


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


@dataclass(frozen=True)
class Host:
    namespace: str
    hub: str
    number: int

    @property
    def address(self):
        return f"{SUBNET}.{self.number}"

    def command(self, *words):
        return ["ip", "netns", "exec", self.namespace, *map(str, words)]

    def processes(self):
        """Command lines by id. Everything in the namespace was started by us."""
        found = {}
        for pid in map(int, ip("netns", "pids", self.namespace).split()):
            with suppress(OSError):
                found[pid] = Path(f"/proc/{pid}/cmdline").read_bytes().replace(b"\0", b" ").decode()
        return {pid: line for pid, line in found.items() if line}

    def kill_all(self):
        for _ in range(100):
            if not (pids := self.processes()):
                return
            for pid in pids:
                send(pid, signal.SIGKILL)
            time.sleep(0.1)

    def connect(self, up):
        ip("-n", self.hub, "link", "set", f"port{self.number}", "up" if up else "down")


def send(pid, number):
    with suppress(ProcessLookupError):
        os.kill(pid, number)


def hosts_of(name, count):
    """The hub, which holds the bridge, then the others."""
    return [Host(f"{name}-{number}", f"{name}-1", number) for number in range(1, count + 2)]


@contextmanager
def network(count):
    """Yields the name to give `hosts_of`."""
    program("ip")
    if os.geteuid() != 0:
        missing("network namespaces need root")
    name = f"markethall-test-{os.getpid()}"
    hub, *others = hosts_of(name, count)
    made = []
    try:
        for host in [hub, *others]:
            try:
                ip("netns", "add", host.namespace)
            except subprocess.CalledProcessError as error:
                missing(f"network namespaces cannot be made here: {error.stderr}")
            made.append(host)
            ip("-n", host.namespace, "link", "set", "lo", "up")
        ip("-n", hub.namespace, "link", "add", "net", "type", "bridge")
        for host in others:
            peer = ["peer", "name", "net", "netns", host.namespace]
            ip("-n", hub.namespace, "link", "add", f"port{host.number}", "type", "veth", *peer)
            ip("-n", hub.namespace, "link", "set", f"port{host.number}", "master", "net", "up")
        for host in made:
            ip("-n", host.namespace, "address", "add", f"{host.address}/24", "dev", "net")
            ip("-n", host.namespace, "link", "set", "net", "up")
        yield name
    finally:
        for host in made:
            host.kill_all()
            ip("netns", "delete", host.namespace)
