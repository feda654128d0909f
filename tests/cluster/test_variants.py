"""A short sweep: defaults, varied settings, ranges of seeds and system prompts."""

import tomllib

import pytest

from markethall.cluster.sweep.file import Sweep
from markethall.results.errors import InputError
from markethall.results.parquet import arrow_tables
from markethall.results.store.run import Run
from markethall.results.variants import Contrast, contrasts
from support.endpoint import Endpoint, Says
from support.sweeps import play, quiz

LOCAL = '[defaults]\nbase_url = "http://127.0.0.1:1/v1"\n'
ONE = LOCAL + '[agents.m]\nmodel = "m"\n'
ANSWER = '{"p": 0.5, "tokens": 100, "usd": 0.01}\nAnswer: 0'


def load(text, folder):
    return Sweep.from_data({"arena": {"days": 1}} | tomllib.loads(text), folder)


def trial_ids(sweep):
    return {trial.id for trial in sweep.workloads(sweep.folder / "out")["arena"].propose([])}


def test_a_short_sweep_plans_the_same_trials_as_one_written_out(tmp_path):
    short = """
        [defaults]
        base_url = "http://127.0.0.1:1/v1"
        max_tokens = 900
        vary = { reasoning = ["low", "high"] }
        [agents]
        a = { model = "a" }
        b = { model = "b", max_tokens = 500, reasoning = "off" }
        idle = { strategy = "idle" }
        [arena]
        seeds = "1-3, 7"
        agents = ["a", "b", "idle"]
    """
    long = """
        [agents]
        a-low = { model = "a", base_url = "http://127.0.0.1:1/v1", max_tokens = 900, reasoning = "low" }
        a-high = { model = "a", base_url = "http://127.0.0.1:1/v1", max_tokens = 900, reasoning = "high" }
        b = { model = "b", base_url = "http://127.0.0.1:1/v1", max_tokens = 500, reasoning = "off" }
        idle = { strategy = "idle" }
        [arena]
        seeds = [1, 2, 3, 7]
    """
    sweep = load(short, tmp_path)
    assert list(sweep.agents) == ["a-low", "a-high", "b", "idle"]
    assert trial_ids(sweep) == trial_ids(load(long, tmp_path))
    assert Sweep.from_data(sweep.to_data(), tmp_path) == sweep


def test_variants_are_paired_when_they_differ_in_one_setting(tmp_path):
    vary = 'extra = { seed = 1 }\nvary = { reasoning = ["low", "high"], extra.top_p = [0.5, 1] }'
    sweep = load(ONE + vary, tmp_path)
    assert sweep.agents["m-high-top_p=0.5"].extra == {"seed": 1, "top_p": 0.5}
    assert contrasts(sweep.to_data()["agents"]) == [
        Contrast(
            "reasoning",
            "low",
            "high",
            (("m-low-top_p=0.5", "m-high-top_p=0.5"), ("m-low-top_p=1", "m-high-top_p=1")),
        ),
        Contrast(
            "extra.top_p",
            "0.5",
            "1",
            (("m-low-top_p=0.5", "m-low-top_p=1"), ("m-high-top_p=0.5", "m-high-top_p=1")),
        ),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LOCAL + "max_token = 1", "defaults: unknown key 'max_token'; did you mean 'max_tokens'"),
        (ONE + "vary = { reasonning = [1] }", "agents.m.vary: unknown setting 'reasonning'; did you mean"),
        (ONE + 'vary = { reasoning = "low" }', "vary.reasoning: give a list of values"),
        (ONE + 'vary = { reasoning = ["low", "low"] }', "lists a value twice"),
        (ONE + 'vary = { model = ["x"] }', "model is both set and varied"),
        (ONE + 'vary = { append_prompt = ["Be brief."] }', "give each a short name"),
        (ONE + 'vary = { reasoning = ["low"] }\n[agents.m-low]\nmodel = "x"', "two agents are named 'm-low'"),
        (ONE + f"vary = {{ max_tokens = {[*range(1, 41)]}, usd = {[*range(1, 41)]} }}", "has 1,600 agents"),
        (ONE + 'append_prompt = { file = "gone.md" }', "gone.md: no such file"),
        (
            ONE + 'system_prompt = { arena = "x" }',
            "system_prompt.arena: .*'episode', 'attempt' or 'forecast'",
        ),
        (ONE + 'reasoning = "hihg"', r"^agents.m.reasoning: Input should be 'off', .*, or a whole number$"),
        (ONE + "price = 3", "^agents.m.price: Input should be a table$"),
        (ONE + 'reasoning = ["low", "high"]', "takes one value; to try each, write vary.reasoning"),
        (ONE + "price = { input = 3 }", "^agents.m.price.output: this key is missing$"),
        (ONE + 'tags = "x"', "^agents.m.tags: Input should be a list$"),
        (ONE + "[arena]\nseeds = 20", 'a range in quotes, such as "1-20"'),
        (ONE + '[arena]\nseeds = "9-1"', "runs backwards"),
        (ONE + '[arena]\nseeds = "1-5, 3"', "seed 3 is listed twice"),
        (ONE + '[arena]\nseeds = "1-99999999999999999999"', "limit of 100,000 numbers"),
        (ONE + '[arena]\nseeds = "1-1000"\nrepeats = 100000', r"\[arena\] has 100,000,000 trials"),
    ],
)
def test_a_mistake_is_named_in_the_words_of_the_file(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        trial_ids(load(text, tmp_path))


def test_prompts_reach_only_their_kind_of_trial_and_are_columns(tmp_path):
    def script(asked):
        return Says(calls=[("end_round", {})]) if asked.tools else ANSWER

    (tmp_path / "frugal.md").write_bytes(b"\xef\xbb\xbfSpend little.\r\n")
    with Endpoint(script) as endpoint:
        frugal = {"plain": "", "frugal": {"episode": {"file": "frugal.md"}}}
        agent = endpoint.agent("m", system_prompt={"attempt": "Add up."}, vary={"append_prompt": frugal})
        sweep = quiz(tmp_path, 1, {"m": agent}) | {"arena": {"days": 1, "reference": False}}
        played = play(sweep, tmp_path)
        plain, extended = sorted({asked.system for asked in endpoint.asked if asked.tools}, key=len)
        assert extended == plain + "\n\nSpend little."
        short, forecasting = sorted({asked.system for asked in endpoint.asked if not asked.tools}, key=len)
        assert short == "Add up." and "Spend little" not in forecasting

        (tmp_path / "frugal.md").write_text("Spend nothing.")
        assert [(one.agent, one.kind) for one in play(sweep, tmp_path).ran] == [("m-frugal", "episode")]

    with Run(tmp_path / "run") as run:
        tables = arrow_tables(run, played.summaries.values())
    for name in ("trials", "episodes"):
        rows = tables[name].select(["agent", "model", "variant_of", "append_prompt"]).to_pylist()
        assert {tuple(row.values()) for row in rows} == {
            ("m-plain", "m", "m", "plain"),
            ("m-frugal", "m", "m", "frugal"),
        }
