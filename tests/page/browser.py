"""Headless Chromium, and tabs that note whatever goes wrong in them."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-lcd-text",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]

expect.set_options(timeout=30_000)


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def launched():
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS)) as browser,
    ):
        yield browser


class Tab:
    def __init__(self, browser, **options):
        self.page = page = browser.new_page(**options)
        self.home, self.faults, self.requests = "", [], []
        page.on("console", lambda line: line.type in ("error", "warning") and self.faults.append(line.text))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("dialog", lambda dialog: (self.faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, url, width=1360, height=860, theme="light"):
        self.home = url.partition("?")[0]
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.emulate_media(color_scheme=theme)
        self.page.goto(url)
        return self

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def drawn(self, chart="#chart"):
        """Wait for the chart, and return the traces that plotly was given."""
        self[f"{chart} .scatterlayer .js-line"].first.wait_for(state="attached")
        return self[chart].evaluate("chart => chart.data")

    def values(self, chart="#chart"):
        return next(trace["y"] for trace in self.drawn(chart) if trace.get("hoverinfo") == "none")

    def shaded(self, name):
        """The axes that have such a shade, each with its first and last time."""
        return {
            each["yaxis"]: (each["x"][0], each["x"][-2]) for each in self.drawn() if each.get("name") == name
        }

    def refresh(self):
        """The live page's next turn, without the wait."""
        self.page.evaluate("app.refresh()")

    def visit(self, query):
        """As if by the history, which needs no new load."""
        self.page.evaluate(
            "to => { history.pushState(null, '', to); dispatchEvent(new Event('popstate')) }", query
        )

    def drag(self, chart):
        box, mouse = self[f"{chart} .nsewdrag"].first.bounding_box(), self.page.mouse
        mouse.move(box["x"] + 300, box["y"] + 40)
        mouse.down()
        mouse.move(box["x"] + 600, box["y"] + 40, steps=3)
        mouse.up()

    def time_range(self, chart="#chart"):
        return self[chart].evaluate("chart => chart.layout.xaxis.range")

    def leave(self):
        """There must have been no error on the console, and no request to anywhere else."""
        self.page.goto("about:blank")
        self.page.unroute_all()
        faults, requests, self.faults, self.requests = self.faults, self.requests, [], []
        assert faults == [], faults
        assert [url for url in requests if not url.startswith(self.home)] == []
