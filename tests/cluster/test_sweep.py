"""What is refused before anything is spent, and what a trial's identity depends on."""

import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markethall.cluster.launch import RunOptions, plan_sweep, run_sweep
from markethall.cluster.sweep import plan
from markethall.cluster.sweep.file import Sweep
from markethall.results.errors import InputError
from markethall.results.records import Trial
from support.counting import section
from support.runs import write_sweep

WORK = section(tasks=3, turns=2)
LOCAL = '[agents.m]\nmodel = "ours"\nbase_url = "http://127.0.0.1:1/v1"\n'
PRICED = LOCAL + "price = { input = 1.0, output = 4.0 }\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[agents.m\n", "not valid TOML"),
        (LOCAL, "nothing to run"),
        (LOCAL + "[markt]\n", r"unknown section \[markt\]; did you mean 'market'"),
        (LOCAL + "max_token = 5\n" + WORK, "agents.m: unknown key 'max_token'; did you mean 'max_tokens'"),
        (LOCAL + "concurrency = true\n" + WORK, "concurrency cannot be true"),
        ("usd = 5\n" + WORK, "usd must be a .section., or stand inside one"),
        ("[limits]\nusd = -1\n" + WORK, "limits.usd: Input should be greater than 0"),
        ("[limits]\nusd = nan\n" + WORK, "limits.usd: Input should be a finite number"),
        ('[agents.gpt-5.2]\nmodel = "openai:gpt-5.2"\n' + WORK, r'needs quotes: \[agents."gpt-5.2"\]'),
        ('[agents]\nmodel = "x"\n' + WORK, r"write \[agents.NAME\]"),
        ('[agents."a\\u001b[2J"]\nstrategy = "idle"\n' + WORK, "printable characters"),
        ('[agents.m]\nstrategy = "idle"\nparams = "gone.toml"\n' + WORK, "gone.toml"),
        (
            '[agents.i]\nstrategy = "idle"\n[agents.m]\nstrategy = "veteran"\n[arena]\nseeds = [1]',
            "agents.m: no section",
        ),
        (LOCAL + '[mine]\nworkload = "nowhere:Mine"\n', "'nowhere:Mine' cannot be imported"),
        (LOCAL + '[mine]\nworkload = "json:dumps"\n', "not a subclass of markethall.Workload"),
        (LOCAL + 'api_key_env = "NO_SUCH_KEY"\n' + WORK, "export NO_SUCH_KEY="),
        ("[limits]\nusd = 5\n" + LOCAL + WORK, "no price is known for ours, so a dollar cap cannot hold"),
        (LOCAL + "usd = 5\n" + WORK, "no price is known"),
    ],
)
def test_a_bad_sweep_is_refused_by_cause_and_leaves_no_folder(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        run_sweep(Sweep.load(write_sweep(tmp_path, text)), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("address", "message"), [("auto", "HOST:PORT"), ("127.0.0.1:1", "no Ray head answers")]
)
def test_a_bad_address_is_refused(tmp_path, address, message):
    with pytest.raises(InputError, match=message):
        run_sweep(
            Sweep.load(write_sweep(tmp_path, LOCAL, WORK)), tmp_path / "out", RunOptions(address=address)
        )


def test_a_key_written_into_the_sweep_is_never_echoed(tmp_path):
    for line in ('api_key = "sk-canary-1234"', 'api_key_env = "sk-canary-1234"'):
        with pytest.raises(InputError) as refusal:
            Sweep.load(write_sweep(tmp_path, LOCAL + line, WORK))
        assert "canary" not in str(refusal.value)


def test_a_sweep_over_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "MAX_TRIALS", 2)
    with pytest.raises(InputError, match="limit of 2 trials"):
        plan_sweep(Sweep.load(write_sweep(tmp_path, LOCAL, WORK)), tmp_path / "out")


def test_a_dry_run_states_the_bill_and_its_assumptions_and_writes_nothing(tmp_path):
    sweep = write_sweep(tmp_path, "[limits]\nusd = 0.0001", PRICED + 'api_key_env = "NO_SUCH_KEY"', WORK)
    planned = plan_sweep(Sweep.load(sweep), tmp_path / "out")
    assert planned.data["estimated_usd"] == pytest.approx(3 * (200 * 1.0 + 20 * 4.0) / 1e6)
    assert planned.data["lines"][0]["basis"] == "guess: 2 calls, 200 tokens in, 20 out"
    assert "may stop early" in planned.notes[1] and "NO_SUCH_KEY is not set" in planned.notes[2]
    assert not (tmp_path / "out").exists()


def test_a_dry_run_never_gives_an_unknown_bill_as_nothing(tmp_path):
    unpriced = plan_sweep(Sweep.load(write_sweep(tmp_path, LOCAL, WORK)), tmp_path / "out")
    assert unpriced.notes[0] == "3 of 3 trials are left to run, for an unknown bill."
    no_guess = write_sweep(tmp_path, PRICED, section(tasks=3, turns=2, guess=False))
    assert "a pilot will show" in plan_sweep(Sweep.load(no_guess), tmp_path / "out").data["lines"][0]["basis"]


def ids(tmp_path, text):
    (workload,) = Sweep.load(write_sweep(tmp_path, text)).workloads(tmp_path / "out").values()
    return {trial.id for trial in workload.propose([])}


def test_an_identity_holds_what_can_change_a_result_and_nothing_else(tmp_path):
    plain = ids(tmp_path, LOCAL + WORK)
    operational = 'concurrency = 3\napi_key_env = "K"\ntags = ["x"]\nusd = 9\nrequests_per_minute = 5\n'
    assert ids(tmp_path, "[limits]\nusd = 3\n" + PRICED + operational + WORK) == plain
    for change in ("temperature = 0.5\n", "max_tokens = 100\n", 'reasoning = "high"\n'):
        assert ids(tmp_path, LOCAL + change + WORK).isdisjoint(plain)


def test_identities_never_drift_between_releases(tmp_path):
    """If this fails, every stored run would be paid for again."""
    assert Trial("k", "a", "t", "m:f", {}).id == "949b1b02750a7ff3e504a989"
    assert Sweep.load(write_sweep(tmp_path, LOCAL, WORK)).agents["m"].identity() == "54b78c32478c5b5e166d5e32"


SAMPLE = tomllib.loads(
    f"[limits]\nusd = 5\n[cluster]\nretries = 1\n{PRICED}[arena]\nseeds = [1]\ndays = 2\nlimits = {{}}"
)
VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=4,
)


def places(table, path=()):
    for key, value in table.items():
        yield (*path, key)
        yield from places(value, (*path, key)) if isinstance(value, dict) else ()


def replaced(table, path, value):
    return {**table, path[0]: replaced(table[path[0]], path[1:], value) if path[1:] else value}


@settings(max_examples=300)
@given(st.sampled_from(list(places(SAMPLE))), VALUES)
def test_any_value_anywhere_gives_a_sweep_or_a_message(tmp_path_factory, place, value):
    folder = tmp_path_factory.getbasetemp()
    try:
        sweep = Sweep.from_data(replaced(SAMPLE, place, value), folder)
        sweep.workloads(folder / "out", dry_run=True)
    except InputError as error:
        assert str(error).strip()
    else:
        assert Sweep.from_data(sweep.to_data(), folder).agents == sweep.agents
