"""Pulling and evicting, against a stand-in for the engine's API. No registry is ever asked."""

import json
import os
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from markethall.results.errors import InfrastructureError, InputError
from markethall.sandbox import SandboxSettings
from markethall.sandbox.container import _plain_socket
from markethall.sandbox.engine import engine_info
from markethall.sandbox.images import ensure_image, evict_images, image_digest, own_image_digest
from markethall.sandbox.require import require_engine
from markethall.workloads.market.swe.check import check_trial
from support import swe

MB = 10**6


class StandIn(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, body, status=200):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def local(self, name):
        images = self.server.local.values()
        return next((i for i in images if name in (i["Id"], *i["RepoTags"], *i["RepoDigests"])), None)

    def do_GET(self):
        engine, path = self.server, re.sub(r"^/v[\d.]+", "", unquote(urlsplit(self.path).path))
        name = path.split("/", 2)[-1].removesuffix("/json")
        fixed = {
            "/version": {"ApiVersion": "1.41"},
            "/info": {"ServerVersion": "0", "NCPU": 3, "MemTotal": 8000 * MB, "DockerRootDir": engine.root},
            "/images/json": list(engine.local.values()),
            "/containers/json": [{"ImageID": engine.local[name]["Id"]} for name in engine.in_use],
        }
        fixed["/info"]["Architecture"] = "aarch64"
        if engine.limited and path.startswith("/distribution/"):
            return self.answer({"message": "slow down"}, 429)
        found = engine.registry.get(name) if path.startswith("/distribution/") else self.local(name)
        found = fixed.get(path, found)
        self.answer({"message": f"{name} not found"}, 404) if found is None else self.answer(found)

    def do_POST(self):
        engine, query = self.server, dict(parse_qsl(urlsplit(self.path).query))
        name = f"{query['fromImage']}:{query['tag']}"
        if name not in engine.registry:
            return self.answer({"message": "pull access denied"}, 404)
        if engine.limited:
            engine.limited -= 1
            return self.answer({"message": "toomanyrequests: You have reached your pull rate limit."}, 500)
        engine.pulls.append(name)
        half = engine.registry[name] // 2
        events = [
            {"status": "Downloading", "id": layer, "progressDetail": {"current": done, "total": half}}
            for layer in "ab"
            for done in (half // 2, half)
        ]
        if engine.break_off:
            events.append({"error": "connection reset"})
        elif half < 10**12:
            engine.local[name] = image(name, size=half * 2, pulled=True)
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        chunks = [*(json.dumps(event).encode() for event in events), b""]
        self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks))

    def do_DELETE(self):
        gone = self.local(unquote(urlsplit(self.path).path).split("/images/")[1])
        del self.server.local[gone["RepoTags"][0]]
        self.answer([])


def image(name, *, size=MB, pulled=False, build="1"):
    digests = [f"{name.partition(':')[0]}@sha256:abc"] if pulled else []
    return {"Id": f"sha256:{name}{build}", "RepoTags": [name], "RepoDigests": digests, "Size": size}


@pytest.fixture
def engine(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    server.registry = {f"lab/{name}:1": 100 * MB for name in "abcd"}
    server.local, server.pulls, server.in_use, server.break_off = {}, [], [], False
    server.limited = 0
    server.root = str(tmp_path)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("markethall.sandbox.images.SPARE_DISK_BYTES", 0)
    yield server
    server.shutdown()
    server.server_close()


def test_a_missing_image_is_pulled_with_progress_and_a_disk_estimate(engine, caplog):
    seen = []
    caplog.set_level("INFO", "markethall")
    assert image_digest("lab/a:1") is None
    assert ensure_image("lab/a:1", seen.append) == "lab/a@sha256:abc" == image_digest("lab/a:1")
    assert [state.downloaded_bytes // MB for state in seen] == [25, 50, 75, 100]
    assert str(seen[-1]) == "pulling lab/a:1: 100 of 100 MB, about 0.3 GB on disk"
    assert caplog.messages[0] == str(seen[0])
    info = engine_info()
    assert {"lab/a:1", "lab/a@sha256:abc"} <= info.images
    assert (info.cpus, info.memory_bytes) == (3, 8000 * MB) and info.free_disk_bytes > 0


def test_many_trials_that_need_one_image_pull_it_once(engine):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ensure_image, ["lab/a:1"] * 4))
    assert engine.pulls == ["lab/a:1"]


def test_a_wrong_name_is_the_users_and_a_broken_pull_is_not(engine):
    with pytest.raises(InputError, match="lab/z:1 is missing and cannot be pulled: pull access denied"):
        ensure_image("lab/z:1")
    with pytest.raises(InputError, match="pulling is off"):
        ensure_image("lab/a:1", pull=False)
    with pytest.raises(InfrastructureError, match="docker save"):
        ensure_image("sha256:0123")
    assert engine.pulls == []
    engine.break_off = True
    with pytest.raises(InfrastructureError, match="connection reset"):
        ensure_image("lab/a:1")


def test_a_pull_that_would_fill_the_disk_is_stopped(engine):
    engine.registry["lab/huge:1"] = 10**16
    with pytest.raises(InfrastructureError, match=r"GB are free"):
        ensure_image("lab/huge:1")


def test_only_unused_images_that_we_pulled_are_evicted_oldest_first(engine, tmp_path):
    engine.local["theirs:1"] = image("theirs:1", size=900 * MB, pulled=True)
    for name in ("theirs:1", *engine.registry):
        ensure_image(name)
    for record in tmp_path.glob("markethall/pulled/*.json"):
        age = list(engine.registry).index(json.loads(record.read_text())["name"])
        os.utime(record, (age, age))
    ensure_image("lab/a:1")
    engine.in_use = ["lab/b:1"]
    assert evict_images(400 * MB) == []
    assert evict_images(300 * MB) == ["lab/c:1"]
    engine.local["lab/d:1"]["RepoTags"].append("adopted:1")
    assert evict_images(0) == ["lab/a:1"]
    assert set(engine.local) == {"theirs:1", "lab/b:1", "lab/d:1"}


def test_a_proof_outlasts_eviction_but_not_a_rebuilt_image(engine):
    def proof():
        return check_trial(swe.task(image="lab/a:1"), swe.DOCKER).id

    before = proof()
    ensure_image("lab/a:1")
    assert own_image_digest("lab/a:1") is None and proof() == before
    assert evict_images(0) == ["lab/a:1"] and proof() == before
    engine.local["lab/a:1"] = image("lab/a:1", build="2")
    built = proof()
    engine.local["lab/a:1"] = image("lab/a:1", build="3")
    assert len({before, built, proof()}) == 3


def test_missing_images_are_announced_or_refused_before_any_pull(engine):
    engine.local["here:1"] = image("here:1")
    assert require_engine(SandboxSettings(), ["here:1"]) == []
    [note] = require_engine(SandboxSettings(), ["here:1", "lab/a:1", "lab/b:1"])
    assert note.startswith("2 missing image(s) will be pulled: up to about 6 GB")
    with pytest.raises(InputError, match=r"(?s)typo/a:1 is missing and cannot be pulled.*docker login"):
        require_engine(SandboxSettings(), ["lab/a:1", "typo/a:1"])
    with pytest.raises(InputError, match="pulling is off: lab/a:1"):
        require_engine(SandboxSettings(pull=False), ["lab/a:1"])
    assert engine.pulls == []


def test_no_engine_is_said_plainly(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    assert engine_info() is None
    with pytest.raises(InputError, match=r"no Docker engine answers\. Start Docker"):
        require_engine(SandboxSettings(), ["any"])


def test_a_docker_package_that_hides_its_socket_elsewhere_is_named():
    ours, theirs = socket.socketpair()
    with ours, theirs, pytest.raises(InputError, match="Python package `docker`"):
        _plain_socket(ours.makefile("rb", buffering=0))


def test_a_registrys_pull_limit_is_waited_out_and_stops_no_run(engine, monkeypatch):
    monkeypatch.setattr("markethall.sandbox.images.PULL_LIMIT_WAITS", [0.01] * 3)
    engine.limited = 2
    assert "will be pulled" in require_engine(SandboxSettings(), ["lab/a:1"])[0]
    assert ensure_image("lab/a:1") == "lab/a@sha256:abc"
    engine.limited = 3
    with pytest.raises(InfrastructureError, match="pull limit"):
        ensure_image("lab/b:1")


def test_an_official_image_for_another_processor_is_named_before_it_is_pulled(engine):
    notes = require_engine(SandboxSettings(), ["swebench/sweb.eval.x86_64.a_1776_b-1:latest"], offline=True)
    assert "built for amd64, and need emulation on this arm64 machine" in notes[1]
