"""The search's logic, fed scores from a known function. Real episodes are in test_tune_command.py."""

import tomllib

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from markethall.results.errors import InputError
from markethall.workloads.arena.studies.tune.settings import TuneSettings
from markethall.workloads.arena.studies.tune.workload import TuneWorkload
from support.search import search as run_search
from support.shops import CORNER, corner, setup_of

SMALL = {
    "strategy": CORNER,
    "candidates": 24,
    "seeds": 6,
    "validation_seeds": 3,
    "test_seeds": 4,
    "race": False,
}


def hill(params, seed):
    """Highest at a price level of 1.2, and a seed moves all candidates alike."""
    return 100_000 - 400_000 * (params["price_level"] - 1.2) ** 2 + 5_000 * (seed % 7)


def search(out, score=hill, order=0, **settings):
    return run_search(out, SMALL | settings, score, order)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["tpe", "cmaes", "random"])
def test_it_climbs_and_its_samples_do_not_depend_on_the_order_of_results(tmp_path, sampler):
    workload, summary, records = search(tmp_path, sampler=sampler)
    _, again, same = search(tmp_path, order=1, sampler=sampler)
    assert (again.data, same.keys()) == (summary.data, records.keys())
    history = summary.data["history"]
    assert history[0]["params"] == corner().params
    assert len({str(row["params"]) for row in history}) == 24
    assert summary.data["params"]["price_level"] == pytest.approx(1.2, abs=0.06)
    assert summary.data["test"]["gain"] == pytest.approx(hill(summary.data["params"], 0) - 84_000)
    assert workload.gauges() == {"search_best_value": history[-1]["best"]}
    assert workload.upcoming()[0].count == 0


def test_pruning_saves_episodes_and_estimates_on_the_scale_of_full_values(tmp_path):
    _, pruned, fewer = search(tmp_path, sampler="random")
    _, whole, more = search(tmp_path, sampler="random", prune=False)
    assert any(row["state"] == "pruned" for row in pruned.data["history"])
    assert len(fewer) < len(more)
    values = [[row["value"] for row in summary.data["history"]] for summary in (pruned, whole)]
    assert values[0] == pytest.approx(values[1])
    assert next(iter(whole.data["importances"])) == "price_level"


def test_validation_chooses_and_the_test_seeds_only_report(tmp_path):
    def misleading(params, seed):
        level = params["price_level"]
        return level if seed < 100_000 else -abs(level - 1) if seed < 200_000 else 10 * level

    _, summary, records = search(tmp_path, misleading, sampler="random")
    assert (summary.data["winner"], summary.data["test"]["gain"]) == (0, 0)
    assert {r.spec["strategy"] for r in records.values() if r.spec["seed"] > 200_000} == {corner().digest}


def test_more_candidates_extend_the_same_search(tmp_path):
    short, long = (search(tmp_path, candidates=count)[1].data["history"] for count in (14, 18))
    assert [row["params"] for row in short] == [row["params"] for row in long[:14]]


def test_the_files_hold_the_winner_and_every_candidate_after_a_torn_copy(tmp_path):
    (tmp_path / "study.journal").write_text('{"op_code":')
    (tmp_path / "study.journal.lock").symlink_to("study.journal")
    _, summary, _ = search(tmp_path, sampler="random", only=["price_level"], params={"products": 3})
    written = tomllib.loads((tmp_path / "params.toml").read_text())
    assert written == summary.data["params"] and written["products"] == 3
    storage = JournalStorage(JournalFileBackend(str(tmp_path / "study.journal")))
    study = optuna.load_study(study_name=CORNER, storage=storage)
    assert [trial.params for trial in study.trials] == [row["params"] for row in summary.data["history"]]


def test_a_candidate_that_raises_fails_alone(tmp_path):
    _, summary, _ = search(
        tmp_path, lambda p, s: None if p["products"] > 20 else hill(p, s), sampler="random"
    )
    history = summary.data["history"]
    assert [row["state"] == "failed" for row in history] == [
        row["params"]["products"] > 20 for row in history
    ]
    assert summary.data["test"] and "Oops" in summary.notes[1]


def test_an_errored_episode_holds_the_search_and_enters_no_value(tmp_path):
    workload, summary, _ = search(tmp_path, lambda p, s: "errored" if s == 1005 else hill(p, s))
    assert summary.data["winner"] is None and workload.gauges() == {}
    assert workload.upcoming()[0].count > 0 and not (tmp_path / "params.toml").exists()


def test_worst_tail_is_the_mean_of_the_worst_seeds(tmp_path):
    assert TuneSettings(strategy="x", objective="worst-tail").value([9, 1, 8, 3, 7, 6]) == 2
    _, summary, _ = search(tmp_path, objective="worst-tail", candidates=2)
    assert summary.data["history"][0]["value"] == pytest.approx(84_000 + 2_500)
    assert summary.data["test"]["defaults"] == pytest.approx(
        84_000 + 5_000 * min(s % 7 for s in range(201_000, 201_004))
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"strategy": "idle"}, "no parameter"), ({"only": ["product"]}, "'products'"), ({"seeds": 0}, "seeds")],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        TuneWorkload(setup_of(SMALL | settings, {}))
