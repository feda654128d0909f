import json
import re
import signal
import subprocess
import time
from dataclasses import asdict
from urllib.parse import quote, urlsplit

import pytest
from typer.testing import CliRunner

from markethall.cli import app
from markethall.dashboards.viewer.server import Viewer
from markethall.results.errors import InputError
from markethall.results.records import Outcome
from markethall.results.store.writer import Store
from support.browser import fetch, viewing
from support.command import COMMAND
from support.stored import agent_health, converse, health, planned

SECRET = "not for the viewer"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Task N scores N and costs (120 - N) cents."""
    out = tmp_path_factory.mktemp("viewer") / "out"
    with Store(out) as store:
        for number in range(120):
            trial = planned(store, "ab"[number % 2], f"task-{number:03}", "sum")
            converse(store, trial, 1, cost=(120 - number) / 100)
            store.score(trial.id, Outcome("done", number))
        store.fail(planned(store, "a", "broken").id, "infrastructure", "100% of the disk is gone")
        long = planned(store, "b", "long")
        converse(store, long, 60, cost=None, output="x" * 5000 + "the end \ud800")
        store.attach(long.id, '../a"b.html', b"<script>alert(1)</script>")
        store.attach(long.id, "patch", b"+caf\xe9\n")
        store.commit()
    for place in (out, out.parent):
        (place / "secret.txt").write_text(SECRET)
    return out


@pytest.fixture(scope="module")
def url(folder):
    with viewing(folder) as address:
        yield address


@pytest.fixture(scope="module")
def long(url):
    return re.search(r'href="(/trials/\w+)"', fetch(url, "/trials?q=long").text)[1]


def tasks(url, query):
    return re.findall(r'<a href="/trials/\w+">([^<]+)</a>', fetch(url, f"/trials?{query}").text)


def test_trials_are_filtered_sorted_and_paged_by_the_url(url):
    assert tasks(url, "page=3")[-3:] == ["task-119", "broken", "long"]
    assert tasks(url, "agent=b&status=scored&sort=-score&page=2") == [
        f"task-{n:03}" for n in range(19, 0, -2)
    ]
    assert tasks(url, "sort=-cost")[:2] == ["task-000", "task-001"]
    assert tasks(url, "sort=-calls")[0] == "long"
    assert tasks(url, "status=errored") == tasks(url, f"q={quote('100% OF')}") == ["broken"]
    assert tasks(url, "agent=" + quote("a' OR 1 --")) == []


def test_what_is_unknown_sorts_last_and_is_never_shown_as_zero(url, long):
    assert tasks(url, "sort=score&page=last")[-2:] == ["broken", "long"]
    assert tasks(url, "sort=cost&page=last")[-1] == "long"
    assert "$0.00" not in fetch(url, f"{long}/calls").text


def test_a_trial_that_a_dead_run_had_started_is_not_called_running(url):
    assert tasks(url, "status=running") == []
    assert tasks(url, "status=pending") == ["long"]
    assert "The run crashed." in fetch(url, "/").text


def test_a_paused_agents_trial_is_not_called_running(tmp_path):
    with Store(tmp_path) as store, viewing(tmp_path) as url:
        store.set_fact("starts", [{"at": 0}])
        for agent in ("busy", "paused"):
            store.lease(planned(store, agent, f"of-{agent}").id, "here")
        agents = {"busy": agent_health(running=1), "paused": agent_health(running=0)}
        store.facts.health = asdict(health(at=time.time(), agents=agents))
        store.lease(planned(store, "paused", "since-the-report").id, "here")
        store.commit()
        assert tasks(url, "status=running") == ["of-busy", "since-the-report"]


def test_a_long_transcript_is_paged_searched_and_never_cut_without_a_way_to_the_rest(url, long):
    def turns(query):
        return re.findall(r'id="turn-(\d+)"', fetch(url, f"{long}/transcript?{query}").text)

    assert turns("page=last") == turns("page=99") == [str(number) for number in range(51, 61)]
    assert turns("q=FILE-42") == ["42"]
    assert "1,009 more characters" in fetch(url, f"{long}/transcript").text
    assert r"the end \ud800" in fetch(url, f"{long}/transcript?turn=7").text
    assert "+caf\ufffd" in fetch(url, f"{long}/patch").text


@pytest.mark.parametrize("query", ["sort=rowid;", "page=-1", "page=%C2%B2", "status=x", "scope=1"])
def test_a_bad_query_is_explained(url, query):
    response = fetch(url, f"/trials?{query}")
    assert (response.status, f"{query.split('=')[0]} must be" in response.text) == (400, True)


@pytest.mark.parametrize("host", ["example.test", "127.0.0.1.example.test", "localhost.test:80", ""])
@pytest.mark.parametrize("path", ["/", "/report", "/static/viewer.js", "/nowhere"])
def test_a_foreign_host_header_is_refused(url, host, path):
    response = fetch(url, path, Host=host)
    assert (response.status, response.text) == (400, "Invalid host header")


def test_a_forwarded_port_is_served(url):
    assert fetch(url, "/", Host="localhost:9999").status == 200


def test_no_url_reaches_a_file(url, folder, long):
    outside = str(folder.parent / "secret.txt")
    names = [
        "secret.txt",
        "../secret.txt",
        "..%2Fsecret.txt",
        "%2e%2e/%2e%2e/secret.txt",
        outside,
        "store.sqlite",
    ]
    for start in ("/", "/static/", "/trials/", f"{long}/", f"{long}/files/"):
        for name in [*names, quote(outside, safe=""), "%00"]:
            response = fetch(url, start + name)
            assert (response.status, SECRET in response.text) == (404, False), start + name


def test_an_attachment_is_only_ever_a_download(url, long):
    response = fetch(url, f"{long}/files/..%2Fa%22b.html")
    assert response.text == "<script>alert(1)</script>"
    assert response.headers["content-type"] == "application/octet-stream"
    assert re.fullmatch(r'attachment; filename="[\w.-]+"', response.headers["content-disposition"])


@pytest.mark.parametrize("path", ["/", "/nowhere", "/report"])
def test_every_answer_forbids_inline_scripts_and_frames(url, path):
    policy = dict(
        part.split(" ", 1) for part in fetch(url, path).headers["content-security-policy"].split("; ")
    )
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert "unsafe" not in policy["script-src"]


def test_it_changes_nothing(url, folder, long):
    before = (folder / "store.sqlite").read_bytes()
    assert [fetch(url, long, method).status for method in ("GET", "POST", "PUT", "DELETE")] == [
        200,
        405,
        405,
        405,
    ]
    assert fetch(url, "/report").status == 200
    assert (folder / "store.sqlite").read_bytes() == before
    assert not (folder / "report.html").exists()


def test_a_taken_port_and_a_wrong_folder_are_explained(url, folder):
    with pytest.raises(InputError, match="choose another --port"):
        Viewer(folder, urlsplit(url).port)
    with pytest.raises(InputError, match="not a run folder"):
        Viewer(folder.parent, 0)


@pytest.mark.slow
def test_the_command_serves_on_loopback_until_it_is_interrupted(folder):
    command = [*COMMAND, "view", str(folder), "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = json.loads("".join(process.stdout.readline() for _ in range(3)))["url"]
            assert urlsplit(address).hostname == "127.0.0.1"
            assert fetch(address, "/").status == 200
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()


def test_two_conversations_are_paired_turn_by_turn_until_the_longer_ends(url, long):
    short = re.search(r'href="/trials/(\w+)"', fetch(url, "/trials?q=task-000").text)[1]
    address = f"/compare?a={short[:8]}&b={long.removeprefix('/trials/')}"
    first, last = fetch(url, address).text, fetch(url, f"{address}&page=last").text
    assert re.search(r'first differ in <a href="[^"]+#turn-2">', first)
    assert (first.count("cat file-1<"), first.count("cat file-2<")) == (2, 1)
    assert "step 60" in last
    assert "Only two episodes can be compared by day" in fetch(url, f"{address}&by=day").text
    faulty = ["/compare", f"/compare?a={short}&b=nothing", f"{address}&by=week"]
    assert [fetch(url, path).status for path in faulty] == [400, 404, 400]


def test_a_trial_is_saved_whole_by_the_command(folder, long, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trial = long.removeprefix("/trials/")[:8]
    done = CliRunner().invoke(app, ["view", str(folder), "--trial", trial, "--json"], catch_exceptions=False)
    assert json.loads(done.stdout) == {"page": f"b-long-{trial}.html"}
    page = (tmp_path / f"b-long-{trial}.html").read_text()
    assert page.count("x" * 5000 + "the end") == 60
    assert len(page) < 1_000_000


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--trial", "nothing"], "no trial whose id starts"),
        (["--trial", "0", "--out", "store.sqlite"], "not the name of an HTML file"),
        (["--out", "page.html"], "--out goes with --trial"),
    ],
)
def test_a_page_that_cannot_be_saved_says_why(folder, arguments, said):
    with pytest.raises(InputError, match=said):
        CliRunner().invoke(app, ["view", str(folder), *arguments], catch_exceptions=False)
