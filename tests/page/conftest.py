import os
import time

import pytest

from streamdetect.cli import main
from streamdetect.inputs.formats import encode_points
from streamdetect.outputs.page.live import Live
from tests.page.browser import Tab, find_chromium, launched
from tests.page.fleet import fleet
from tests.page.served import served
from tests.points import by_time


@pytest.fixture(scope="package")
def browser():
    if not find_chromium():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("NO CHROMIUM on the PATH, so the page and the report are untested")
    with launched() as started:
        yield started


@pytest.fixture(scope="package")
def warm_tab(browser):
    """One for all, since a new one takes seconds to compile the chart library."""
    return Tab(browser, permissions=["clipboard-read"])


@pytest.fixture
def open_tab(warm_tab):
    yield warm_tab.open
    warm_tab.leave()


@pytest.fixture(scope="module", params=["page", "report"])
def home(request, tmp_path_factory):
    """The address of the fleet's live page, and then that of its report."""
    if request.param == "page":
        with served() as site:
            site.send(by_time(*fleet()), seconds=20)
            yield site.url
        return
    points, report = (tmp_path_factory.mktemp("report") / name for name in ("in.jsonl", "out.html"))
    points.write_bytes(b"\n".join(line for _, line in encode_points(by_time(*fleet()))))
    assert main(["detect", str(points), "--report", str(report)]) == 0
    yield report.as_uri()


@pytest.fixture
def slow_search(monkeypatch):
    search = Live.search

    def slowly(live, query):
        time.sleep(0.5 if query else 0)
        return search(live, query)

    monkeypatch.setattr(Live, "search", slowly)
