from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markethall.workloads.arena.analysis.attribution import by_account, by_cause, by_mechanism, whole_cents
from markethall.workloads.arena.analysis.explain import decisions
from markethall.workloads.arena.analysis.skills import skills_of, style_of
from markethall.workloads.arena.play.autopilot import play
from markethall.workloads.arena.play.episode import SCENARIOS, TOOLS, Episode, load_scenario
from markethall.workloads.arena.play.recording import Recording
from markethall.workloads.arena.strategies import registry
from markethall.workloads.arena.studies.ablate import replace_mechanism
from support.shops import corner, corner_episode, daily_actions


def assert_adds_up(episode):
    profit, causes = episode.net_worth_cents - 80_000_00, by_cause(episode)
    assert sum(causes.values()) == profit
    assert sum(by_mechanism(episode, causes).values()) == profit
    assert sum(by_account(episode).values()) == profit
    for decision in decisions(episode):
        assert episode.calls[decision.call].ok and not TOOLS[decision.tool].read_only
        assert sum(round(step.dollars * 100) for step in decision.consequences) == causes[decision.call]


@pytest.mark.slow
@pytest.mark.parametrize("name", registry.BUILT_IN)
@settings(max_examples=2)
@given(seed=st.integers(0, 2**40), days=st.integers(12, 20), scenario=st.sampled_from(SCENARIOS))
def test_every_cent_of_a_strategys_episode_has_a_cause(name, seed, days, scenario):
    assert_adds_up(play(registry.choose(name), seed, load_scenario(scenario, days=days)))


@given(st.dictionaries(st.integers(), st.integers(-(10**9), 10**9)))
def test_rounding_keeps_the_total_and_moves_no_part_by_a_cent(worths):
    cents = whole_cents(worths)
    assert sum(cents.values()) == sum(worths.values()) // 100
    assert all(abs(100 * cents[key] - worth) < 100 for key, worth in worths.items())


def test_a_sale_is_shared_by_purchase_and_price_and_a_fine_is_the_listings_alone():
    episode = Episode(load_scenario(days=12), 1)
    permit = episode.call("get_certifications")["rows"][0]
    sku, country = permit["sku"], permit["country"]
    offer = max(
        episode.call("get_supplier_catalog", {"skus": [sku]})["rows"], key=lambda row: row["unit_cost"]
    )
    episode.call("buy_supplier", {"offer_id": offer["offer_id"], "quantity": offer["stock"] // 2})
    episode.call("list_product_on", {"listings": [{"sku": sku, "country": country, "price": 1}]})
    episode.finish()
    chains = {d.tool: {step.kind: step.dollars for step in d.consequences} for d in decisions(episode)}
    facts = episode.facts
    assert facts.fines_cents > 0
    assert chains["list_product_on"]["fine"] == pytest.approx(-facts.fines_cents / 100, abs=0.011)
    assert "fine" not in chains["buy_supplier"]
    discount_returned = 0.15 * facts.goods_sold_cents / 100
    shared = chains["buy_supplier"]["sale"] - discount_returned
    assert shared == pytest.approx(chains["list_product_on"]["sale"], abs=0.05)


def test_a_purchase_cancelled_for_free_leaves_no_decision_behind():
    episode = Episode(load_scenario(days=2), 1)
    episode.call("end_round")
    offer = episode.call("get_supplier_catalog")["rows"][0]
    bought = episode.call("buy_supplier", {"offer_id": offer["offer_id"], "quantity": offer["moq"]})
    assert episode.call("cancel_purchase", {"purchase_id": bought["purchase_id"]})["fee"] == 0
    freight = bought["paid"] - bought["quantity"] * bought["unit_cost"]
    assert [abs(d.dollars) for d in decisions(episode)] in ([], pytest.approx([freight] * 2, abs=0.01))


def test_skills_and_styles_of_a_worked_example():
    facts = replace(
        Episode(load_scenario(days=1), 1).facts,
        inventory_by_day=(40_000_00, 20_000_00, 0),
        units_bought=1000,
        units_sold=950,
        orders=20,
        violations=1,
        revenue_cents=100_000_00,
        goods_sold_cents=40_000_00,
        order_costs_cents=18_000_00,
        refunds_cents=2_000_00,
        inquiries={"converted": 4, "declined": 2, "incomplete": 1, "false": 1, "unanswered": 2, "open": 5},
        rfqs_answered=4,
        rfqs_won=1,
        ad_spend_cents=1_000_00,
        ad_revenue_cents=3_000_00,
        calls=50,
        failed_calls=5,
    )
    skills = skills_of(facts)
    assert list(vars(skills).values()) == [0.5, 2, 0.5, 0.4, 0.95, 0.4, 0.75, 0.25, 0.95, 3, 0.1, 0]
    changes = {
        "premium house": {},
        "idle": {"sell_through": None},
        "underinvested": {"capital_deployment": 0.22},
        "stranded": {"sell_through": 0.3},
        "loss maker": {"order_margin": -0.1},
        "volume wholesaler": {"order_margin": 0.15},
        "service specialist": {"order_margin": 0.3, "buyer_conversion": 0.84},
        "fast turner": {"capital_turns": 4},
        "well-rounded": {"order_margin": 0.3},
    }
    assert [style_of(replace(skills, **change)) for change in changes.values()] == list(changes)
    assert style_of(replace(skills, order_margin=0.3), lost_money=True) == "loss maker"


@pytest.mark.slow
def test_replacing_a_mechanism_by_its_own_policy_changes_nothing_and_by_none_breaks_what_follows():
    recording = Recording.of(corner_episode(days=14), 1)
    for mechanism in ("pricing", "sourcing"):
        same = replace_mechanism(recording, mechanism, corner(products=4))
        assert (same.change, same.invalid_calls) == (0, 0) and same.replaced_calls > 0

    episode = Episode(load_scenario(days=1), 1)
    offer = episode.call("get_supplier_catalog")["rows"][0]
    episode.call("list_product_on", {"listings": [{"sku": offer["sku"], "country": "US", "price": 9}]})
    episode.call("set_route", {"skus": [offer["sku"]], "origin": "CN"})
    episode.finish()
    without = replace_mechanism(Recording.of(episode, 1), "pricing", registry.choose("idle"))
    assert (without.replaced_calls, without.replayed_calls, without.invalid_calls) == (1, 1, 1)


def test_ads_are_credited_with_the_margin_on_the_sales_that_they_added():
    episode = Episode(load_scenario(days=3), 1)
    for tool, arguments in daily_actions(corner_episode(days=3))[0]:
        episode.call(tool, arguments)
    countries = [row["country"] for row in episode.call("get_listings", {"limit": 1000})["rows"]]
    episode.call("set_ad_budget", {"countries": sorted(set(countries)), "daily_budget": 100})
    episode.finish()
    (ads,) = [decision for decision in decisions(episode) if decision.tool == "set_ad_budget"]
    chain, facts = {step.kind: step.dollars for step in ads.consequences}, episode.facts
    margin = 1 - (facts.goods_sold_cents + facts.order_costs_cents) / facts.revenue_cents
    assert chain["advertising"] == pytest.approx(-facts.ad_spend_cents / 100, abs=0.011)
    assert chain["sale"] == pytest.approx(margin * facts.ad_revenue_cents / 100, rel=0.3)
    assert_adds_up(episode)
