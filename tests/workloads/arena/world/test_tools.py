import json
import re

import pytest

from markethall.workloads.arena.mechanisms import MECHANISMS
from markethall.workloads.arena.play.episode import TOOLS, render
from markethall.workloads.arena.tools import tools_under
from markethall.workloads.arena.tools.definition import reads
from markethall.workloads.arena.tools.reference import as_data, as_markdown
from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.versions import RULE_SETS
from support.arena import new_episode, ok, rows
from support.command import markethall_json
from support.needs import ROOT

NAMED_IN_THE_PAPER = """get_state get_orders end_round get_trends get_competition get_supplier_catalog
get_supplier_flags buy_supplier get_supplier_relations request_quote get_supplier_quotes respond_quote
list_product_on update_listing set_price_tiers get_ad_status set_ad_budget get_certifications
get_compliance_status apply_certification get_inquiries reply_inquiry get_rfqs respond_rfq get_return_requests
respond_to_return dispute_return resolve_dispute borrow repay_loan factor_ar"""


def test_there_are_over_60_tools_with_the_papers_names_and_an_action_for_each_mechanism():
    assert len(TOOLS) > 60 and set(NAMED_IN_THE_PAPER.split()) <= set(TOOLS)
    assert set(MECHANISMS) <= {tool.mechanism for tool in TOOLS.values() if not tool.read_only}


@pytest.mark.parametrize("version", RULE_SETS)
def test_schemas_are_small_and_plain(version):
    tools = tools_under(version).values()
    text = json.dumps([[tool.name, tool.description, tool.parameters] for tool in tools])
    assert len(text) / len(tools) < 300
    assert not re.search(r'"(\$ref|\$defs|anyOf|oneOf|allOf|null)"', text)


@pytest.mark.slow
def test_the_command_prints_every_tool():
    assert markethall_json("arena", "tools") == as_data()


def test_the_reference_page_is_current():
    assert (ROOT / "docs/arena-tools.md").read_text() == as_markdown(brief=True)
    assert all(tool.description in as_markdown() for name, tool in TOOLS.items() if "_batch" not in name)


def test_the_numbers_on_the_rules_page_are_the_codes():
    stated = dict(re.findall(r"`(\w+) ?= ?([^`]+)`", (ROOT / "docs/arena-rules.md").read_text()))
    numbers = vars(rules) | vars(RULE_SETS[2])
    assert len(stated) > 20 and stated == {name: repr(numbers[name]) for name in stated}


def test_pages_cover_a_list_once():
    episode, seen, offset = new_episode(), [], 0
    while offset is not None:
        result = ok(episode, "get_competition", skus=["ele-1", "TOY-2"], limit=7, offset=offset)
        seen, offset = seen + result["rows"], result.get("next_offset")
    assert len(seen) == 20 and seen == rows(episode, "get_competition", skus=["ELE-1", "TOY-2"])


@pytest.mark.parametrize(
    ("tool", "arguments", "lesson"),
    [
        ("get_trend", {}, "did you mean 'get_trends'"),
        ("get_trends", {"sku": "ELE-1"}, "sku: unknown argument. Usage: get_trends(skus?"),
        ("get_trends", {"country": "USA"}, "did you mean 'US'"),
        ("get_trends", "[]", "must be a JSON object"),
        ("buy_supplier", {"offer_id": "O1", "quantity": 1}, "minimum order of"),
        ("update_listing", {"listings": [{"sku": "ELE-1", "country": "US"}]}, "Use list_product_on first"),
        (
            "list_product_on",
            {"listings": [{"sku": "ELE-1", "country": "US", "price": 9, "qty": 1}]},
            "listings.0.qty",
        ),
    ],
)
def test_a_bad_call_teaches(tool, arguments, lesson):
    assert lesson in new_episode().call(tool, arguments)["error"]


def test_the_forms_that_models_send_are_accepted():
    assert (
        len(
            rows(new_episode(), "get_trends", skus="ELE-1", days=3.0, country=None, offset="0")[0]["interest"]
        )
        == 3
    )


def test_after_the_end_only_reading_works():
    episode = new_episode(days=1)
    ok(episode, "write_note", title="plan", text="a|b\nc")
    episode.finish()
    assert "episode is over" in episode.call("end_round")["error"]
    assert render(ok(episode, "read_notes")) == "title|text\nplan|a\\|b\\nc"


def test_results_render_as_lines_and_tables():
    result = {"cash": 12.0, "rows": [{"a": 1.5, "b": None}, {"a": True, "c": ["x", "y"]}], "waiting": {}}
    assert render(result) == "cash: 12\na|b|c\n1.5||\nyes||x,y\nwaiting: none"


def test_an_argument_of_two_types_has_no_schema():
    @reads("core")
    def vague(context, amount: int | str | None = None):
        """Takes either."""

    with pytest.raises(TypeError, match="one type"):
        vague.parameters  # noqa: B018
