import pytest

from markethall.workloads.arena.play.autopilot import Autopilot, permits, play
from markethall.workloads.arena.play.episode import TOOLS, Episode, load_scenario
from markethall.workloads.arena.strategies import registry
from markethall.workloads.arena.strategies.parts.doctrine import Doctrine
from markethall.workloads.arena.strategies.parts.evidence import read_duty
from markethall.workloads.arena.strategies.parts.view import MarketView
from markethall.workloads.arena.strategies.protocol import EVERYTHING, Range, Role

SEED = 7000
EXPERT = registry.choose("expert")


def short(days, name="standard"):
    return load_scenario(name, days=days)


@pytest.mark.slow
@pytest.mark.parametrize("name", registry.EXPERTS)
def test_an_expert_beats_the_baseline_with_no_fine_and_no_false_claim(name, baseline):
    game = play(registry.choose(name), SEED)
    assert game.net_worth_cents > baseline(SEED)
    assert game.facts.violations == game.facts.inquiries["false"] == 0
    assert game.facts.failed_calls < game.facts.calls / 100


def test_no_two_of_the_six_share_a_doctrine():
    six = [registry.choose(name) for name in registry.EXPERTS]
    assert len({choice.build().doctrine() for choice in six}) == 6


@pytest.mark.parametrize("name", ["planner", "compounder", "swing-trader"])
def test_a_name_gives_the_shipped_parameters_and_an_import_path_the_defaults(name):
    tuned = registry.choose(name)
    untuned = registry.choose(tuned.path)
    assert untuned.params == tuned.kind.parameters().model_dump() != tuned.params
    assert registry.choose(name, {"cover_days": 2}).params == {**tuned.params, "cover_days": 2}


@pytest.mark.parametrize("name", registry.EXPERTS)
def test_every_searched_parameter_changes_the_doctrine(name):
    choice = registry.choose(name)
    for parameter, span in choice.kind.parameters.space().items():
        low, high = (choice.with_params({parameter: end}).build().doctrine() for end in (span.low, span.high))
        assert low != high, parameter


@pytest.mark.parametrize("end", ["low", "high"])
@pytest.mark.parametrize("name", ["planner", *registry.EXPERTS])
def test_an_expert_plays_at_the_ends_of_its_ranges(name, end):
    space = registry.choose(name).kind.parameters.space()
    params = {key: getattr(span, end) for key, span in space.items() if isinstance(span, Range)}
    facts = play(registry.choose(name, params), SEED, short(4)).facts
    assert facts.violations == 0
    assert not facts.bankrupt


def test_the_same_seed_gives_the_same_calls():
    assert play(EXPERT, SEED, short(5)).calls == play(EXPERT, SEED, short(5)).calls


class Watched:
    """A shop that, unlike the harness, would let a strategy step outside its role."""

    def __init__(self, episode):
        self.episode, self.acts = episode, set()

    def call(self, tool, /, **arguments):
        if not TOOLS[tool].read_only:
            self.acts.add(tool)
        return self.episode.call(tool, arguments)


def test_the_duties_that_a_merchant_remembers_are_todays():
    episode = Episode(short(16, "trade-war"), SEED)
    shop, seen = Watched(episode), set()
    view = MarketView(shop, Doctrine(), EVERYTHING)
    while not episode.done:
        view.open_day(shop)
        assert (view.duty == read_duty(shop, view.almanac)).all()
        seen.add(view.duty.tobytes())
        episode.call("end_round")
    assert len(seen) > 3


@pytest.mark.parametrize("name", ["compounder", pytest.param("planner", marks=pytest.mark.slow)])
@pytest.mark.parametrize("mechanism", ["sourcing", "pricing", "service", "advertising", "compliance"])
def test_two_experts_share_a_shop_and_keep_to_their_roles(mechanism, name):
    episode, taken = Episode(short(8), SEED), frozenset({mechanism})
    roles = sorted([Role(only=taken), Role(without=taken)], key=lambda role: "sourcing" not in role)
    partners = [(registry.choose(name).build(role), Watched(episode)) for role in roles]
    while not episode.done:
        for strategy, shop in partners:
            strategy.play_day(shop)
        episode.call("end_round")
    for strategy, shop in partners:
        assert shop.acts
        assert [tool for tool in shop.acts if not permits(strategy.role, tool)] == []
    assert episode.facts.revenue_cents > 50_000_00
    assert episode.facts.violations == 0


@pytest.mark.slow
def test_the_expert_takes_over_a_careless_shop_and_stops_its_fines():
    episode = Episode(load_scenario(), SEED)
    careless = Autopilot(episode, registry.choose("random"))
    while episode.day < 8:
        careless.play_day()
        episode.call("end_round")
    countries = [row["country"] for row in episode.call("get_countries")["rows"]]
    stock = episode.call("get_inventory")["rows"]
    exposed = [{"sku": row["sku"], "country": country, "price": 1} for row in stock for country in countries]
    assert "warning" in episode.call("list_product_on", {"listings": exposed})
    handed_over = episode.net_worth_cents
    Autopilot(episode, EXPERT).finish()
    assert episode.facts.violations == 0
    assert episode.net_worth_cents > 1.5 * handed_over


@pytest.mark.slow
@pytest.mark.parametrize(("name", "days"), [("trade-war", 30), ("supply-crunch", 30), ("long-horizon", 45)])
def test_skill_pays_in_every_scenario(name, days):
    plain, expert = (play(registry.choose(who), SEED, short(days, name)) for who in ("baseline", "planner"))
    assert 80_000_00 < plain.net_worth_cents < expert.net_worth_cents
    assert plain.facts.violations == expert.facts.violations == 0
