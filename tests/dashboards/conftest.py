import pytest

from support import hostile_run, runs
from support.browser import Tab, chromium
from support.endpoint import Endpoint
from support.needs import program


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """One real run on Ray, shared by the tests of the report and the viewer."""
    folder = tmp_path_factory.mktemp("hostile")
    with Endpoint({"stand-in": hostile_run.script}) as endpoint:
        runs.write_sweep(folder, hostile_run.sweep_text(folder, endpoint))
        runs.run(folder)
    return folder / "out"


# Playwright holds an event loop while it is open, which would break other modules' asyncio.run.
@pytest.fixture(scope="module")
def browser():
    with chromium(program("chromium")) as opened:
        yield opened


@pytest.fixture
def tab(browser):
    opened = Tab(browser)
    yield opened
    opened.page.close()
