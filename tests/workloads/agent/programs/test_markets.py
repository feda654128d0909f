"""An agent program among bare models in the markets."""

import base64

import pytest

from markethall.workloads.market.tasks import suite
from support import programs
from support.endpoint import Endpoint
from support.sweeps import play

pytestmark = pytest.mark.docker

ROW = suite.rows()[0]
PLUG_IN = """
import markethall

LOOP = markethall.Preset("the lab's loop", (), 'exec python3 "$MARKETHALL_FILES/run.py"')
"""


def test_a_plug_ins_preset_wins_a_contract_in_the_live_market_and_does_the_work(tmp_path):
    def timid(asked):
        return '{"p": 0.01, "tokens": 900000, "usd": 0.9}'

    (tmp_path / "lab_presets.py").write_text(PLUG_IN)
    coder = programs.coder(
        f"echo {base64.b64encode(ROW['patch'].encode()).decode()} | base64 -d | git apply -"
    )
    with Endpoint({"m": coder, "timid": timid}) as endpoint:
        ours = endpoint.agent("m", program="lab_presets:LOOP", files=programs.EXAMPLE["files"])
        live = {"tasks": "builtin", "ids": [ROW["instance_id"]], "sandbox": programs.container()}
        played = play({"agents": {"ours": ours, "bare": endpoint.agent("timid")}, "live": live}, tmp_path)

    assert [one["agent"] for one in played.summary.datasets["contracts"]] == ["ours"]
    (attempt,) = (record for record in played.records if record.kind == "attempt")
    assert (attempt.score, played.summary.data["cost"]) == (1, pytest.approx(attempt.cost_usd))
    assert any("the lab's loop" in asked.prompt for asked in endpoint.asked if not asked.tools)


def test_its_model_forecasts_its_shop_before_and_during_the_episode(tmp_path):
    def model(asked):
        return programs.shopkeeper()(asked) if asked.tools else '{"p": 0.7, "tokens": 9000, "usd": 0.02}'

    options = {"seeds": [1], "days": 3, "limits": {"calls": 8}, "sandbox": programs.container()}
    market = {"source": "arena", "tasks": "standard", "options": options}
    market |= {"stages": ["before", "during"], "checkpoints": [0.25]}
    with Endpoint(model) as endpoint:
        ours = endpoint.agent("m", **programs.EXAMPLE, scaffold="a short loop")
        played = play({"agents": {"ours": ours}, "market": market}, tmp_path)

    assert {record.status for record in played.records} == {"scored"}
    prompts = [asked.prompt for asked in endpoint.asked if not asked.tools]
    before, during = sorted(prompts, key=lambda prompt: "partway through" in prompt)
    assert "the model behind a short loop" in before and "Call: end_round" in during
