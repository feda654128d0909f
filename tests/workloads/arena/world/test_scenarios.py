import pytest

from markethall.results.errors import InputError
from markethall.workloads.arena.play.episode import SCENARIOS, TOOLS, Episode, Scenario, load_scenario
from support.arena import check_books, new_episode, ok, open_for_business, rows

CATALOGUE = """\
Product,Category,Supplier,Country,Unit Cost,MOQ,Quality
Teapot,Kitchen,Acme,cn,$4.50,100,0.8
Teapot,kitchen,Bolt,VN,"$5.25",50,
Kite,toys,Acme,CN,2,,90%
"""


@pytest.mark.parametrize("name", SCENARIOS)
def test_built_in_scenarios_survive_json_and_run(name):
    scenario = load_scenario(name, days=3)
    assert scenario.name == name and Scenario.model_validate_json(scenario.model_dump_json()) == scenario
    episode = Episode(scenario, 1)
    episode.finish()
    assert episode.net_worth_cents == 79_400_00


@pytest.mark.slow
def test_the_calendar_repeats_over_a_year_of_365_days():
    episode = new_episode(days=365)
    for _ in range(331):
        ok(episode, "end_round")
    assert [row["day"] for row in rows(episode, "get_calendar")[:2]] == [333, 334]
    assert rows(episode, "get_news") and len(rows(episode, "get_rivals")) > 45
    episode.finish()
    assert episode.net_worth_cents == 7_000_00


def test_a_users_scenario_overlays_the_standard_one_and_carries_its_catalogue(tmp_path):
    (tmp_path / "goods.csv").write_text(CATALOGUE)
    (tmp_path / "mine.toml").write_text(
        'catalogue = "goods.csv"\nunreliable_suppliers = 0\n[events]\ncost_shock = 9\n'
    )
    loaded = load_scenario("mine.toml", folder=tmp_path, days=8)
    (tmp_path / "goods.csv").unlink()
    assert (loaded.name, loaded.events.cost_shock) == ("mine", 9)
    assert loaded.events.demand_surge == load_scenario().events.demand_surge

    episode = Episode(Scenario.model_validate_json(loaded.model_dump_json()), 1)
    offers = [(o["sku"], o["origin"], o["moq"], o["quality"]) for o in rows(episode, "get_supplier_catalog")]
    assert offers == [("KIT-1", "CN", 100, 0.8), ("KIT-1", "VN", 50, 0.75), ("TOY-1", "CN", 1, 0.9)]
    open_for_business(episode)
    episode.finish()
    check_books(episode)
    assert episode.facts.orders
    for name, tool in TOOLS.items():
        if tool.read_only and "required" not in tool.parameters:
            ok(episode, name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dayz = 3", "did you mean 'days'"),
        ("days = 366", "days: Input should be less than or equal to 365"),
        ("days = [", "not valid TOML"),
        ('tariffs = [{day = 1, origin = "CN", country = "USA", surcharge = 0.1}]', "did you mean 'US'"),
        ('catalogue = "absent.csv"', "absent.csv"),
    ],
)
def test_a_bad_scenario_names_the_cause(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_scenario(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Ball,toy,Acme,CN,1,1,1", "row 5.*did you mean 'toys'"),
        ("Ball,toys,Acme,CN,-1,1,1", "row 5"),
        ("Ball,toys,Acme,VN,1,1,1", "'Acme' has two origins"),
        ("Kite,sports,Bolt,VN,1,1,1", "'Kite' is in two categories"),
    ],
)
def test_a_bad_catalogue_names_the_cause(tmp_path, row, message):
    (tmp_path / "goods.csv").write_text(CATALOGUE + row)
    with pytest.raises(InputError, match=message):
        load_scenario(catalogue=tmp_path / "goods.csv")


def test_an_unknown_scenario_suggests_the_nearest():
    with pytest.raises(InputError, match="did you mean 'trade-war'"):
        load_scenario("trade_war")
