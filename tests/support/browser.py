"""A running dashboard, and a real Chromium that notes what a page should never do."""

import contextlib
import shutil

import httpx
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

_QUIET = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
WRITE_TOKEN = "mightier than the sword"
MARKS = ".plot .role-mark > :is(path, line, text)"


@contextlib.contextmanager
def serving(sweepyard):
    """The link that `sweepyard dashboard` prints."""
    sweepyard.environment["SWEEPYARD_DASHBOARD_WRITE_TOKEN"] = WRITE_TOKEN
    with sweepyard.start("dashboard", "--port", 0) as server:
        try:
            link = server.stdout.readline().strip()
            assert link.startswith("http://127.0.0.1:"), server.stderr.read()
            httpx.get(link, timeout=120, trust_env=False).raise_for_status()
            yield link
        finally:
            server.terminate()
        assert not (said := server.stderr.read()), said


class Browser:
    def __init__(self, page):
        self.page, self.errors, self.requests = page, [], []
        page.set_default_timeout(60_000)
        page.on("console", lambda said: said.type == "error" and self.errors.append(said.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("dialog", lambda dialog: (self.errors.append("a script ran"), dialog.dismiss()))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, url):
        answer = self.page.goto(url)
        assert answer.ok, f"{url}: {answer.status}"
        return self.charts()

    def follow(self, selector):
        with self.page.expect_navigation():
            self.page.locator(selector).first.click()
        return self.charts()

    def charts(self):
        """Their titles, once each has marks in it."""
        figures = self.page.locator("figure.chart").all()
        for figure in figures:
            figure.locator(MARKS).first.wait_for(state="attached")
        return [figure.locator("h3").inner_text() for figure in figures]

    def sign_in(self, name):
        self.follow("header >> text=Sign in")
        self.page.fill("[name=token]", WRITE_TOKEN)
        self.page.fill("[name=author]", name)
        self.follow("button:text('Sign in')")

    def wait_for(self, text):
        self.page.locator("main").get_by_text(text).first.wait_for()

    def check_accessible(self):
        """No serious finding of axe-core, in either theme, and nothing wider than a phone."""
        page = self.page
        for theme, width in (("light", 1280), ("dark", 390)):
            page.set_viewport_size({"width": width, "height": 900})
            page.evaluate("theme => { document.documentElement.dataset.theme = theme }", theme)
            page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
            found = Axe().run(page).response["violations"]
            serious = [each for each in found if each["impact"] in ("serious", "critical")]
            assert [(e["id"], e["nodes"][0]["html"]) for e in serious] == [], page.url
        page.set_viewport_size({"width": 1280, "height": 900})

    @property
    def text(self):
        return self.page.locator("main").inner_text()


@contextlib.contextmanager
def browsing(**options):
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        yield Browser(chromium.new_context(**options).new_page())
