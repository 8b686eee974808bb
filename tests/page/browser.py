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
    def __init__(self, browser, url, **options):
        self.page = page = browser.new_page(**{"viewport": {"width": 1360, "height": 860}} | options)
        self.home, self.faults, self.requests = url.partition("?")[0], [], []
        page.on("console", lambda line: line.type in ("error", "warning") and self.faults.append(line.text))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("dialog", lambda dialog: (self.faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", lambda request: self.requests.append(request.url))
        page.goto(url)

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
        box, mouse = self[chart].bounding_box(), self.page.mouse
        mouse.move(box["x"] + 300, box["y"] + 120)
        mouse.down()
        mouse.move(box["x"] + 600, box["y"] + 120, steps=3)
        mouse.up()

    def time_range(self, chart="#chart"):
        return self[chart].evaluate("chart => chart.layout.xaxis.range")

    def close(self):
        self.page.close()
        assert self.faults == [], self.faults
        assert [url for url in self.requests if not url.startswith(self.home)] == []
