"""Rules 1 are as release 0.1.0 played them: every result, prompt, tool and strategy's id.

`transcript` was run under that release to make tests/fixtures/arena-rules-1.json. Never make it again.
"""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import asdict

import pytest

from markethall import ArenaEnv
from markethall.workloads.arena.strategies import registry
from support.needs import ROOT

RELEASED = ROOT / "tests/fixtures/arena-rules-1.json"
GAMES = {
    "expert": {"seed": 7, "days": 9},
    "wholesaler": {"seed": 2, "scenario": "supply-crunch", "learning_rivals": True},
    "service/misuse": {"seed": 3, "scenario": "trade-war", "days": 16},
    "incident_response/misuse": {"seed": 4, "days": 16},
    "incident_response/neglect": {"seed": 5, "days": 16},
}
AVX_512 = "X86_V4 AVX512_ICL AVX512_SPR"
MISTAKES = ("buy", "request_quote_batch")


def fingerprint(data):
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()[:16]


class Listener:
    """Passes calls on to a shop, and keeps all that is said."""

    def __init__(self, shop):
        self.shop, self.said = shop, []

    def call(self, tool, /, **arguments):
        result = self.shop.call(tool, **arguments)
        self.said.append(fingerprint([tool, arguments, result]))
        return result


def transcript(name, **rules):
    """Play a strategy. Every fifth day, also call each tool wrongly, and each that reads with no argument."""
    choice = registry.policy(*name.split("/")) if "/" in name else registry.choose(name, **rules)
    shop, strategy = ArenaEnv(**GAMES[name], **rules), choice.build()
    days = []
    while not shop.done:
        listener = Listener(shop)
        if shop.day % 5 == 0:
            for tool in [*(tool.name for tool in shop.tools), *MISTAKES]:
                listener.call(tool, nonsense=1)
                if tool.startswith("get_"):
                    listener.call(tool)
        strategy.play_day(listener)
        listener.call("end_round")
        days.append([shop.net_worth, fingerprint(listener.said)])
    return {
        "strategy": choice.digest,
        "briefing": fingerprint(shop.briefing),
        "tools": fingerprint([asdict(tool) for tool in shop.tools]),
        "run_off_net_worth": shop.diagnostics()["run_off_net_worth"],
        "days": days,
    }


def transcripts_without(features, rules):
    """Play every game in a process whose NumPy does not use these instructions."""
    environment = os.environ | {"NPY_DISABLE_CPU_FEATURES": features, "PYTHONPATH": str(ROOT / "tests")}
    return json.loads(subprocess.check_output([sys.executable, "-P", __file__, str(rules)], env=environment))


def test_the_expert_of_rules_1_plays_as_it_was_released():
    assert transcript("expert", rules=1) == json.loads(RELEASED.read_text())["expert"]


@pytest.mark.slow
def test_rules_1_play_as_they_were_released():
    """The fixture was made without AVX-512. With it, the release itself plays three games otherwise."""
    assert transcripts_without(AVX_512, rules=1) == json.loads(RELEASED.read_text())


@pytest.mark.slow
def test_rules_2_do_not_depend_on_the_processor():
    assert transcripts_without(f"X86_V3 {AVX_512}", rules=2) == {name: transcript(name) for name in GAMES}


if __name__ == "__main__":
    print(json.dumps({name: transcript(name, rules=int(sys.argv[1])) for name in GAMES}))
