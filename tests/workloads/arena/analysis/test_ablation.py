from statistics import fmean

import pytest

from markethall.results.errors import InputError
from markethall.workloads.arena.play.autopilot import play
from markethall.workloads.arena.play.episode import load_scenario
from markethall.workloads.arena.play.recording import Recording
from markethall.workloads.arena.strategies.registry import VARIANTS, choose, policy
from markethall.workloads.arena.studies.ablate import AblationWorkload, ablate_recording
from support.shops import run_here, setup_of


@pytest.mark.slow
def test_policies_are_compared_on_the_seeds_that_all_three_played():
    section = {"seeds": 3, "first_seed": 7, "days": 2, "mechanisms": ["pricing", "service"]}
    workload = AblationWorkload(setup_of(section, {}))
    records = run_here(workload)
    assert len(records) == 3 * 5, "the intended policy is the same for both, and is played once"
    kept = [record for record in records if (record.agent, record.task) != ("pricing/misuse", "seed-9")]
    rows = workload.summarise(kept).data["mechanisms"]
    assert (rows["pricing"]["seeds"], rows["service"]["seeds"]) == (2, 3)
    for variant in VARIANTS:
        played = [play(policy("pricing", variant), seed, load_scenario(days=2)) for seed in (7, 8)]
        assert rows["pricing"][variant] == pytest.approx(fmean(e.net_worth_cents / 100 for e in played))
    row = rows["pricing"]
    assert row["over_misuse"] == pytest.approx(row["intended"] - row["misuse"])
    assert workload.summarise([]).data["mechanisms"]["pricing"]["holds"] is False
    assert workload.summarise(records[:5]).tables[0].rows[0][-1] == "too few seeds; about 3 needed"


def test_goods_that_no_replayed_call_lists_show_as_unsold():
    recording = Recording.of(play(choose("idle"), 1, load_scenario(days=1)), 1)
    data = ablate_recording(recording, ["sourcing"], "idle").data
    intended = data["mechanisms"]["sourcing"]["details"]["intended"]
    assert intended["change"] < 0
    assert (intended["invalid_calls"], intended["sell_through"], data["recorded_sell_through"]) == (
        0,
        0,
        None,
    )


def test_an_unknown_mechanism_is_named():
    with pytest.raises(InputError, match="'pricing'"):
        AblationWorkload(setup_of({"mechanisms": ["pricng"]}, {}))
