import threading

import pytest
from playwright.sync_api import expect

from markethall.results.store.run import Run
from support import runs
from support.browser import PATIENCE_MS, Tab, viewing
from support.counting import adder, section
from support.endpoint import Endpoint
from support.hostile_run import ISSUE, MARKUP, MODEL, SAID

pytestmark = pytest.mark.slow
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def url(finished_run):
    with viewing(finished_run) as address:
        yield address


def trial_of(folder, kind, agent):
    with Run(folder) as run:
        return next(record for record in run.trials(kind=kind) if record.agent == agent)


def test_it_follows_a_live_run_and_opens_a_transcript(tab, tmp_path):
    enough = threading.Event()
    page = tab.page

    def script(asked):
        return "That will do." if enough.is_set() else adder(asked, text=f"turn {asked.turn}", latency=0.4)

    with Endpoint({"adder": script}) as endpoint:
        runs.write_sweep(tmp_path, endpoint.toml("adder"), runs.NO_PREFLIGHT, section(tasks=1, turns=10_000))
        with runs.running(tmp_path) as process:
            runs.until(
                lambda: (status := runs.status(tmp_path)) and status.calls and status.health.get("running")
            )
            with viewing(tmp_path / "out") as address:
                tab.open(address)
                expect(page.locator("h1")).to_contain_text("live")
                page.locator("#agents a[href*=running]").click()
                page.get_by_role("link", name="task-0").click()
                page.get_by_role("link", name="Transcript").click()
                expect(page.locator("#turn-1")).to_contain_text("added")

                tab.open(f"{page.url}?page=last")
                page.evaluate("window.sameDocument = true")
                newest = page.locator(".turn").last
                expect(newest).not_to_have_id(newest.get_attribute("id"))
                enough.set()
                expect(page.locator("main")).to_contain_text("The conversation ended: gave_up.")
                expect(page.locator(".badge.scored")).to_be_visible()
                assert page.evaluate("window.sameDocument")
                assert process.wait(60) == 0
                assert tab.faults == []
                expect(tab.open(address).locator("main")).to_contain_text("The run has finished")


def test_a_page_says_so_when_the_viewer_is_gone(tab, finished_run):
    tab.page.clock.install()
    with viewing(finished_run) as address:
        tab.open(f"{address}/trials")
    assert tab.page.get_by_role("alert").count() == 0
    tab.page.clock.run_for(11_000)
    expect(tab.page.get_by_role("alert")).to_contain_text("Not up to date")


def test_filters_and_sorting_live_in_the_url(tab, url):
    page = tab.open(f"{url}/trials")
    with page.expect_navigation():
        page.get_by_label("agent").select_option("baseline")
    with page.expect_navigation():
        page.get_by_label("workload").select_option("arena")
    page.get_by_role("link", name="Score").click()
    assert page.url == f"{url}/trials?agent=baseline&workload=arena&sort=-score"
    scores = [
        int(text.strip("$").replace(",", "")) for text in page.locator("td:nth-child(6)").all_inner_texts()
    ]
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)


def test_every_page_shows_hostile_text_as_text_and_fits_a_phone(tab, url, finished_run):
    attempt, forecast, episode = (
        f"/trials/{trial_of(finished_run, kind, MODEL).trial_id}"
        for kind in ("attempt", "forecast", "episode")
    )
    pages = {
        "/": [MODEL, "baseline scripted"],
        "/trials": [MODEL],
        attempt: [MODEL, "tests_failed"],
        f"{attempt}/transcript": [ISSUE, SAID + r"\x1b[2J\u202e"],
        f"{attempt}/tools": [f"echo '{MARKUP}'"],
        f"{attempt}/calls": ["Dollars per call", "turn 2"],
        f"{attempt}/patch": [f"+{MARKUP}"],
        f"{attempt}/log": ["Not fixed:", "FAIL"],
        f"{forecast}/forecast": [ISSUE, "<script>alert(2)</script>", "90%", "failed"],
        f"{episode}/compare": ["baseline scripted"],
        f"/compare?a={episode[8:]}&b={attempt[8:]}": [SAID, "different tasks", "different prompts"],
        f"{episode}/shop?day=2": ["Day 2: closed at $79,600.00", "refused", "<img src=x"],
    }
    tab.page.set_viewport_size({"width": 400, "height": 700})
    for path, wanted in pages.items():
        text = tab.open(url + path).locator("main").text_content()
        assert [words for words in wanted if words not in text] == [], path
        assert tab.page.locator("img, .injected, main script:not([type])").count() == 0, path
        assert not tab.overflows(), path
    assert tab.faults == []
    assert all(request.startswith(url) for request in tab.requests)


def test_a_scripted_shop_is_shown_day_by_day_with_what_each_call_was_worth(tab, url, finished_run):
    record = trial_of(finished_run, "episode", "baseline")
    page = tab.open(f"{url}/trials/{record.trial_id}/shop")
    assert page.locator("#day .toned").count() > 0
    page.locator(".days a").last.click()
    expect(page.locator("#day h3")).to_contain_text(f"Day 6: closed at ${record.score:,.2f}")
    assert tab.faults == []


def test_two_shops_are_set_side_by_side_from_a_trials_page(tab, url, finished_run):
    model, baseline = (trial_of(finished_run, "episode", agent) for agent in (MODEL, "baseline"))
    page = tab.open(f"{url}/trials/{model.trial_id}/compare")
    page.locator("#rivals").get_by_role("link", name="baseline").click()
    page.locator(".days a").last.click()
    expect(page.locator("#day .second")).to_contain_text(f"Day 6: closed at ${baseline.score:,.2f}")
    expect(page.locator("#day .first")).to_contain_text(f"Day 6: closed at ${model.score:,.2f}")
    left, right = (page.locator(f"#day .{side}").bounding_box() for side in ("first", "second"))
    assert (left["y"], left["x"] + left["width"] <= right["x"]) == (right["y"], True)
    bars = (
        tab.drawn()
        .locator('.chart[data-file^="where"] .plot')
        .evaluate("plot => plot.data.flatMap(t => t.x)")
    )
    assert sum(filter(None, bars)) == pytest.approx(model.score - baseline.score)
    tab.page.set_viewport_size({"width": 400, "height": 700})
    tab.open(page.url.partition("#")[0])
    assert not tab.overflows()
    assert tab.faults == []


@pytest.mark.parametrize(("kind", "wanted"), [("episode", "Day 6: closed at"), ("attempt", f"+{MARKUP}")])
def test_a_saved_trial_opens_offline_with_its_text_as_text(
    browser, tab, url, finished_run, tmp_path, kind, wanted
):
    page = tab.open(f"{url}/trials/{trial_of(finished_run, kind, MODEL).trial_id}")
    saved = tmp_path / "trial.html"
    saved.write_text(tab.download(page.get_by_role("link", name="Save as a page")))
    reader = Tab(browser, offline=True, viewport={"width": 400, "height": 700})
    with reader.open(saved.as_uri()) as page:
        assert all(words in page.locator("main").text_content() for words in (MODEL, SAID, wanted))
        assert page.locator("img, .injected, main script:not([type]), a:not([href^='#'])").count() == 0
        assert not reader.overflows()
    assert (reader.faults, reader.requests) == ([], [saved.as_uri()])
