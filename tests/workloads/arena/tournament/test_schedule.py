"""Who meets whom, and what a changed sweep buys."""

from collections import Counter
from itertools import combinations

import pytest

from markethall.cluster.sweep.file import Sweep
from markethall.cluster.sweep.plan import Plan
from markethall.results.errors import InputError
from markethall.results.store.writer import Store
from markethall.workloads.arena.tournament import schedule
from support.matches import tournament


def meetings(lineups):
    return Counter(pair for one in lineups for pair in combinations(sorted(one), 2))


@pytest.mark.parametrize(("count", "seats"), [(3, 2), (5, 4), (7, 3), (9, 4), (12, 8), (20, 4)])
def test_every_pair_meets_on_every_seed_and_about_equally_often(count, seats):
    agents = [f"a{n}" for n in range(count)]
    by_seed = schedule.mixed(agents, seats, range(12), {})
    for lineups in by_seed.values():
        assert len(meetings(lineups)) == count * (count - 1) // 2
        assert {len(set(lineup)) for lineup in lineups} == {seats}
    overall = meetings(lineup for lineups in by_seed.values() for lineup in lineups).values()
    assert max(overall) <= 1.5 * min(overall)
    assert by_seed == schedule.mixed(agents[::-1], seats, range(12), {})


def test_agents_take_the_seats_in_turn_and_fill_those_that_are_spare():
    by_seed = schedule.mixed(["a", "b", "c"], 4, range(3), {})
    assert ["".join(lineup) for (lineup,) in by_seed.values()] == ["abca", "bcab", "cabc"]


def test_a_new_agent_adds_only_matches_in_which_it_plays(tmp_path):
    def planned(names):
        agents = {name: {"strategy": "idle"} for name in names}
        data = {"agents": agents, "tournament": {"seeds": [1, 2, 3], "seats": 3, "solo": False}}
        workloads = Sweep.from_data(data, tmp_path).workloads(tmp_path / "run")
        with Store(tmp_path / "run") as store:
            proposals = Plan(workloads, store.records()).begin()
            store.clear_plan()
            proposals.record(store)
            store.commit()
        return {trial.id: trial for trial in proposals.to_run}

    before, after = planned("bcdef"), planned("abcdef")
    new = [trial for trial in after.values() if trial.id not in before]
    assert before.keys() < after.keys() and after.keys() == planned("abcdef").keys()
    assert {trial.group for trial in new} == {trial.group for trial in new if trial.agent == "a"}


def lineups_of(workload):
    seats = [trial for trial in workload.propose([]) if trial.kind == "seat"]
    return [[t.agent for t in seats if t.group == group] for group in dict.fromkeys(t.group for t in seats)]


def test_a_mirror_seats_copies_and_a_field_is_the_same_for_all():
    agents = ["baseline", "idle"]
    mirror = tournament(agents, seeds=[3], seating="mirror", seats=3)
    assert lineups_of(mirror) == [["baseline"] * 3, ["idle"] * 3]
    field = tournament(agents, seeds=[3], seating="field", field=["random", "idle"])
    assert lineups_of(field) == [["baseline", "random (scripted field)", "idle"]]


def test_a_seats_id_changes_with_its_rivals_and_with_messages():
    def first_seat(agents, **section):
        return next(t.id for t in tournament(agents, seeds=[2], **section).propose([]) if t.agent == "a")

    a = {"a": {"strategy": "baseline"}}
    ids = [first_seat(a | {"b": {"strategy": rival}}) for rival in ("idle", "random", "idle")]
    assert ids[0] == ids[2] != ids[1]
    assert first_seat(a | {"b": {"strategy": "idle"}}, messages=True) != ids[0]


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ({"seats": 1}, "seats"),
        ({"seats": 9}, "seats"),
        ({"seating": "mirrror"}, "mirror"),
        ({"seating": "field"}, "needs the rivals"),
        ({"field": ["expert"]}, "only with seating"),
        ({"seating": "field", "field": ["expret"]}, "expert"),
        ({"seating": "field", "field": ["idle"]}, "nobody to rate"),
        ({"seating": "field", "field": ["random", "random"], "seats": 2}, "needs 3 seats"),
        ({"rules": 1}, "rules 2"),
    ],
)
def test_a_wrong_section_is_refused_with_its_cause(section, words):
    with pytest.raises(InputError, match=words):
        tournament(["idle"], **section)
