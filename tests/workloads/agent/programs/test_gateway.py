"""Small programs of our own, in containers, at the edges of what the gateway allows."""

import json
import re
import subprocess
import time
from types import SimpleNamespace

import pytest

from markethall.results.errors import InputError
from markethall.results.records import Usage
from markethall.workloads.agent import journal
from markethall.workloads.agent.programs import clock
from markethall.workloads.agent.transcript import transcript
from support import programs, shops, swe
from support.command import COMMAND
from support.endpoint import Endpoint, Fault, Says
from support.host import Killed
from support.network import hosts_of, network
from support.programs import KEY, printed, python

pytestmark = pytest.mark.docker

FIX = f"os.system({swe.FIX!r})\n"


def attempt(endpoint, code, table=None, **caps):
    trial, host = programs.attempt(endpoint.agent("m", **python(code), **table or {}), **caps)
    return host.run(trial), host


def episode(endpoint, code, days=2, table=None, **section):
    agent = endpoint.agent("m", **python(code), **table or {})
    return shops.one_trial(agent, days=days, sandbox=programs.container(), **section)


def test_32_threads_with_no_output_limit_never_pass_a_dollar_and_the_work_so_far_is_scored():
    def as_long_as_allowed(asked):
        return Says("word", usage=Usage(asked.prompt_tokens, output_tokens=asked.max_tokens), latency=0.5)

    loop = """
import threading
def loop():
    while True:
        ask()
for _ in range(32):
    threading.Thread(target=loop).start()
"""
    with Endpoint(as_long_as_allowed) as endpoint:
        outcome, host = attempt(endpoint, FIX + loop, {"max_tokens": 2000}, usd=1.0)

    assert (outcome.stop_reason, outcome.score) == ("cost_cap", 1)
    assert 0.98 < host.agent.price.cost(endpoint.served().usage) <= 1.0
    assert endpoint.most_in_flight > 16
    programs.assert_ledger_matches(host, endpoint)


def echo(asked):
    said = f"you sent {asked.headers['authorization']}"
    return Fault(400, said) if asked.last == "fail" else said


@pytest.fixture(scope="module")
def snoop():
    """The host of a program that printed all that it could find."""
    dump = r"""
print(ask("fail"), ask())
os.system("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; ls /sys/class/net")
os.system("find /var/tmp /tmp /root /opt /testbed /workspace -type f -not -path '*/.git/*' -exec cat {} +")
"""
    with pytest.MonkeyPatch.context() as patch, Endpoint(echo, key=KEY) as endpoint:
        patch.setenv("OPENAI_API_KEY", KEY)
        return attempt(endpoint, dump)[1]


def test_a_program_finds_no_key_in_its_environment_its_files_or_its_replies(snoop):
    with Endpoint(echo, key=KEY) as endpoint, pytest.raises(InputError, match="its key in a streamed reply"):
        attempt(endpoint, "ask(stream=True)")

    found = printed(snoop)
    assert found.count("you sent Bearer [key]") == 2 and "OPENAI_API_KEY=trial-" in found
    assert "add subtracts." in found and "eth0" not in found
    assert KEY not in found + swe.told(snoop)
    assert "test_two" not in found


def test_another_trials_token_is_refused_and_another_model_and_a_providers_tool_are_removed(snoop):
    token = re.search(r"OPENAI_API_KEY=(trial-\w+)", printed(snoop))[1]
    with Endpoint({"m": lambda asked: "hello"}) as endpoint:
        code = f"""
print(ask(key={token!r})[0], post(os.environ["OPENAI_BASE_URL"] + "/embeddings", {{}})[0])
print(ask(model="dearer", tools=[{{"type": "web_search"}}])[0])
"""
        outcome, host = attempt(endpoint, code)

    assert printed(host).split() == ["401", "404", "200"]
    assert (endpoint.served().calls, endpoint.asked[-1].model) == (1, "m")
    assert "tools" not in endpoint.asked[-1].body
    assert outcome.details["flags"] == ["removed:model", "removed:web_search"]


def test_the_endpoints_faults_never_reach_the_program_and_a_call_that_it_repeats_is_paid_once():
    code = """
print(ask("first")[0])
try:
    ask("slow", timeout=0.3)
except OSError:
    time.sleep(0.5)
    print(ask("slow")[0])
"""
    with Endpoint(lambda asked: Says("hello", latency=2.5 if asked.last == "slow" else 0)) as endpoint:
        endpoint.fail(Fault(429, retry_after=0))
        endpoint.fail(Fault(503, retry_after=0))
        _, host = attempt(endpoint, code)

    assert printed(host).split() == ["200", "200"]
    assert endpoint.served().calls == 2
    programs.assert_ledger_matches(host, endpoint)


@pytest.mark.parametrize(
    ("code", "table", "caps", "stop_reason"),
    [
        ("ask(); os.kill(os.getpid(), 9)", {}, {}, "program_crashed"),
        ("ask(); time.sleep(600)", {"idle_timeout": 60}, {}, "program_idle"),
        ("ask(); time.sleep(600)", {}, {"seconds": 60}, "time_cap"),
        ("ask(); sys.exit(ask('word ' * 9000)[0])", {}, {}, "context_overflow"),
    ],
)
def test_however_a_working_program_ends_its_patch_is_graded(monkeypatch, code, table, caps, stop_reason):
    """From its first call on, the program's clock runs 200 times as fast, so that nobody waits for it."""
    calls = []

    def hurried():
        now = time.monotonic()
        return now + 199 * (now - calls[0]) if calls else now

    def hello(asked):
        calls.append(time.monotonic())
        return "hello"

    if "sleep" in code:
        monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=hurried))
    with Endpoint(hello, window=8000) as endpoint:
        outcome, _ = attempt(endpoint, FIX + code, table, **caps)
    assert (outcome.stop_reason, outcome.score, outcome.details["flags"]) == (stop_reason, 1, [])


def test_a_program_that_crashes_on_a_request_that_the_gateway_refused_is_an_error():
    with (
        Endpoint(lambda asked: "hello") as endpoint,
        pytest.raises(InputError, match="the gateway refused: previous_response_id"),
    ):
        attempt(endpoint, 'ask(); assert ask(previous_response_id="r")[0] == 200')


def test_a_program_that_goes_on_after_a_refused_request_is_flagged():
    with Endpoint(lambda asked: "hello") as endpoint:
        outcome, _ = attempt(endpoint, 'ask(previous_response_id="r"); ask()')
    assert (outcome.stop_reason, outcome.details["flags"]) == ("program_exited", ["request_refused"])


def test_a_shopkeeper_whose_every_call_is_turned_away_is_an_error_even_if_it_exits_cleanly():
    with Endpoint(lambda asked: "hello") as endpoint:
        trial, host = episode(endpoint, 'shop("get_state"); ask(key="its-own")')
        with pytest.raises(InputError, match="the key is not this trial's"):
            host.run(trial)


def test_a_program_that_does_not_start_is_an_error_that_quotes_it():
    with (
        Endpoint(lambda asked: "hello") as endpoint,
        pytest.raises(InputError, match="named 'no_such_module'"),
    ):
        attempt(endpoint, "import no_such_module")


def test_a_program_that_never_loads_its_tools_is_an_error_even_at_a_cap():
    with Endpoint(lambda asked: "hello") as endpoint:
        trial, host = episode(endpoint, "while True: ask()", limits={"calls": 2})
        with pytest.raises(InputError, match="without loading its tools"):
            host.run(trial)


def test_a_program_has_the_daily_allowance_of_any_model():
    code = 'while True: print(shop("get_state").splitlines()[-1])'
    with Endpoint(lambda asked: "hello") as endpoint:
        trial, host = episode(endpoint, code, limits={"calls_per_day": 10})
        outcome = host.run(trial)

    assert (outcome.stop_reason, outcome.details["days_cut_short"]) == ("completed", 3)
    assert outcome.details["tool_calls"] == 3 * 11


def test_an_interrupted_episode_goes_on_from_its_shop_with_a_recap():
    played = shops.corner_episode(days=3)
    code = f"""
days = json.loads({json.dumps(shops.daily_actions(played))!r})
while True:
    day = int(re.search(r"day\\W+(\\d+)", shop("get_state"))[1])
    ask(open(os.environ["MARKETHALL_PROMPT_FILE"]).read())
    for name, arguments in [*days[day], ("end_round", {{}})]:
        shop(name, **arguments)
"""
    with Endpoint(lambda asked: "hello") as endpoint:
        trial, host = episode(endpoint, code, days=3, die_at_call=3)
        with pytest.raises(Killed):
            host.run(trial)
        outcome = host.resumed().run(trial)

    assert (outcome.stop_reason, outcome.score) == ("completed", played.net_worth_cents / 100)
    assert endpoint.served().calls == 4
    assert "day 2" in endpoint.asked[2].prompt.lower().removeprefix(endpoint.asked[0].prompt.lower()[:500])
    assert "older turns" not in endpoint.asked[0].prompt and "started again" in endpoint.asked[0].prompt


def test_an_interrupted_attempt_starts_afresh_with_its_whole_cap():
    code = "assert not os.path.exists('mark'); open('mark', 'w'); ask('a'); ask('b')\n" + FIX
    with Endpoint(lambda asked: "hello") as endpoint:
        trial, host = programs.attempt(endpoint.agent("m", **python(code)), die_at_call=2, calls=2)
        with pytest.raises(Killed):
            host.run(trial)
        again = host.resumed()
        outcome = again.run(trial)

    assert (outcome.stop_reason, outcome.score, endpoint.served().calls) == ("program_exited", 1, 3)
    assert sum(map(journal.is_restart, again.journal)) == 1
    assert len(transcript(again.journal).turns) == 2


def test_doctor_starts_a_program_on_the_local_back_end_and_names_one_that_fails(tmp_path):
    """It runs in a network namespace, since that back end isolates nothing. No endpoint listens there."""
    model = 'model = "m"\nbase_url = "http://127.0.0.1:1/v1"\nprice = { input = 1, output = 1 }'
    sandbox = 'sandbox = { backend = "local", allow_on_host = ["ours", "broken"] }'
    (tmp_path / "sweep.toml").write_text(
        f"""
        [agents.ours]
        {model}
        command = ["python3", "{{files}}/run.py"]
        files = "{programs.EXAMPLE["files"]}"
        [agents.broken]
        {model}
        command = ["no-such-command"]
        [arena]
        {sandbox}
        [market]
        agents = ["ours"]
        tasks = "builtin"
        {sandbox}
        """
    )
    with network(1) as name:
        command = hosts_of(name, 1)[1].command(*COMMAND, "doctor", tmp_path / "sweep.toml", "--json")
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(tmp_path)}
        done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path)

    found = {one["check"]: one for one in json.loads(done.stdout)["checks"] if "program" in one["check"]}
    assert {check: one["level"] for check, one in found.items()} == {
        "program of ours (attempt)": "ok",
        "program of ours (episode)": "ok",
        "program of broken (episode)": "failed",
    }
    assert "no-such-command: not found" in found["program of broken (episode)"]["detail"]
