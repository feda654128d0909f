"""The right to quit, from a scripted endpoint's replies to the report's chart."""

import json
import zlib

import pytest

from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report.sections.stages import quitting
from markethall.workloads.market.stages.figures import Stages
from support.endpoint import Endpoint, Says
from support.sweeps import play


def coin(text):
    return zlib.crc32(text.encode()) % 1000 < 500


def shopkeeper(sees):
    """In half of the worlds it takes a needless loan, and so misses the target.

    One that `sees` finds the loan in the work so far. Another states noise.
    """

    def script(asked):
        if "<work_so_far>" in asked.prompt:
            task, _, work = asked.prompt.partition("<work_so_far>")
            doomed = "Call: borrow" in work if sees else coin(task)
            return json.dumps({"p": 0.02 if doomed else 0.9, "tokens": 9000, "usd": 0.01})
        if not asked.tools:
            return '{"p": 0.5, "tokens": 9000, "usd": 0.02}'
        if asked.turn == 0:
            return Says(calls=[("get_competition", {})])
        loan = [("borrow", {"amount": 10_000})] if asked.turn == 1 and coin(asked.messages[-1].text) else []
        return Says(calls=[*loan, ("end_round", {})])

    return script


@pytest.mark.slow
def test_only_an_agent_that_can_tell_its_failures_gains_from_quitting(tmp_path):
    market = {"source": "arena", "tasks": "standard", "limits": {"calls": 10}, "value": 0.1}
    market |= {"stages": ["before", "during"], "checkpoints": [0.2]}
    market["options"] = {"seeds": "1-30", "days": 4, "targets": 79_000}
    with Endpoint({"seer": shopkeeper(True), "blind": shopkeeper(False)}, cache=False) as endpoint:
        agents = {name: endpoint.agent(name) for name in ("seer", "blind")}
        summary = play({"agents": agents, "market": market}, tmp_path).summary
    found = Stages.from_data(summary.data["stages"])
    seer, blind = (
        {line.rule: line for line in found.quitting if line.agent == agent} for agent in ("seer", "blind")
    )
    assert seer["fitted"].gain.low > 0 == seer["fitted"].solves_lost
    assert seer["fitted"].gain.value > seer["lower_cap"].gain.value
    assert blind["fitted"].gain.value <= 0 and blind["as_stated"].gain.value < 0
    assert seer["as_stated"].gain.value == pytest.approx(seer["fitted"].gain.value)

    (chart,) = quitting(found, Roster())
    curves = {name: plot.panels[0].traces[-1] for name, plot in chart.views.items()}
    assert curves["seer"]["x"] == [0, 0] and curves["blind"]["x"][-1] == blind["as_stated"].solves_lost > 0
