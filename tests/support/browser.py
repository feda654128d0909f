"""Debian's Chromium, kept off the network, and a viewer for it to look at."""

import http.client
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

from markethall.dashboards.viewer.server import Viewer

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE_MS = 60_000


@contextmanager
def chromium(path):
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=OFFLINE) as browser,
    ):
        yield browser


class Tab:
    """A page, with all that it asked for and all that went wrong in it."""

    def __init__(self, browser, **options):
        self.page = page = browser.new_page(**options)
        self.requests, self.faults = [], []
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("console", lambda message: self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("dialog", lambda dialog: (self.faults.append("a dialog opened"), dialog.dismiss()))

    def open(self, url):
        self.page.goto(url)
        return self.drawn()

    def drawn(self, mark="[data-drawn]"):
        self.page.locator(f".chart:not({mark})").last.wait_for(state="detached")
        return self.page

    def download(self, button):
        with self.page.expect_download() as saving:
            button.click()
        return saving.value.path().read_bytes().decode()

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")


@contextmanager
def viewing(folder):
    viewer = Viewer(folder, port=0)
    thread = threading.Thread(target=viewer.serve, daemon=True)
    thread.start()
    try:
        yield viewer.url
    finally:
        viewer.stop()
        thread.join(20)


def fetch(url, path, method="GET", **headers):
    """The path goes as it is written. The response has its body as `text`."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode(errors="replace")
        return response
    finally:
        connection.close()
