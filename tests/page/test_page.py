"""The page in Chromium, on the daemon's own loop."""

import re
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page.served import HOSTILE, as_shown, raised, served
from tests.points import minutes, noise, series


@pytest.fixture(scope="module")
def site():
    with served() as site:
        recovered = noise(900)
        recovered[500:505] += 30
        site.send(
            series(raised(40, count=900), host="web-1"),
            series(recovered, host="web-2"),
            series(
                np.column_stack([noise(400, 1, 5), raised(30, 2)]), name="pump", channels=["flow", "heat"]
            ),
        )
        yield site


def values(tab):
    return next(trace["y"] for trace in tab.drawn() if trace.get("hoverinfo") == "none")


def test_it_draws_a_series_and_leads_to_the_others(site, open_tab):
    tab = open_tab(site.link('cpu{host="web-1"}'))
    assert values(tab) == raised(40, count=900).tolist()
    expect(tab["#name"]).to_have_text("cpuhost=web-1")
    expect(tab["#verdict"]).to_contain_text("Alerting: cpu on web-1 is")
    expect(tab["#legend"]).to_contain_text(re.compile(r"band[\d.]+ to [\d.]+score[\d.]+threshold0.50"))
    expect(tab["[aria-label='Open events'] a"]).to_have_count(2)

    tab["#chart"].hover(position={"x": 200, "y": 100})
    expect(tab["#legend"]).to_contain_text("2026-01-05 07:")

    tab["[aria-label='Recently closed'] a"].click()
    expect(tab["#name"]).to_have_text("cpuhost=web-2")
    start, end = tab.time_range()
    assert "2026-01-05 07" < start < "2026-01-05 08:20" < end < "2026-01-05 10"
    tab["#chart"].press("ArrowLeft")
    moved = tab.time_range()
    tab.page.reload()
    tab.drawn()
    assert tab.time_range() == moved != [start, end]
    tab.page.go_back()
    expect(tab["#name"]).to_have_text("cpuhost=web-1")


def test_channels_and_search_by_keyboard_on_a_narrow_dark_screen(site, open_tab):
    tab = open_tab(
        site.link('cpu{host="web-1"}'), viewport={"width": 360, "height": 700}, color_scheme="dark"
    )
    tab.drawn()
    tab.page.keyboard.type("/PUM")
    expect(tab.page.get_by_role("complementary").get_by_role("link")).to_have_count(1)
    tab.page.keyboard.press("Enter")
    expect(tab["#channel"]).to_have_value("heat")
    assert values(tab) == raised(30, 2).tolist()
    tab["#channel"].press("ArrowUp")
    expect(tab["#legend"]).to_contain_text(f"value{noise(400, 1, 5)[-1]:.4g}")
    assert tab.page.url.endswith("?series=pump&channel=flow")
    before = tab.time_range()
    tab["#chart"].press("+")
    assert before[0] < tab.time_range()[0] < tab.time_range()[1] < before[1]
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360


def test_it_starts_empty_and_updates_without_disturbing_the_user(open_tab):
    with served() as site:
        tab = open_tab(site.url)
        expect(tab["#name"]).to_have_text("No series yet")
        site.send(series(noise(400)))
        tab.drawn()
        box, whole = tab["#chart"].bounding_box(), tab.time_range()
        tab.page.mouse.move(box["x"] + 300, box["y"] + 100)
        tab.page.mouse.down()
        tab.page.mouse.move(box["x"] + 600, box["y"] + 100, steps=3)
        tab.page.mouse.up()
        expect(tab["#recent"]).to_have_attribute("aria-pressed", "false")
        zoomed = tab.time_range()
        assert whole[0] < zoomed[0] < zoomed[1] < whole[1]
        tab["#search"].fill("cp")
        tab["#search"].press("ArrowDown")

        site.send(series([99], minutes(401)[-1:]), series(raised(40), name="a_cpu"))
        expect(tab["#verdict"]).to_contain_text("Alerting: cpu is 99")
        expect(tab["#list a"]).to_have_count(2)
        expect(tab["#list a"].last).to_be_focused()
        expect(tab["#search"]).to_have_value("cp")
        assert (tab.time_range(), tab.faults) == (zoomed, [])
        tab["#chart"].dblclick()
        expect(tab["#recent"]).to_have_attribute("aria-pressed", "true")
        tab.page.goto("about:blank")


def test_it_follows_an_open_event_across_a_restart_of_the_daemon(open_tab):
    with served() as site:
        site.send(series(raised(40)))
        tab = open_tab(site.url)
        tab[".event"].click()
        expect(tab["#recent"]).to_have_attribute("aria-pressed", "false")
        drawn, zoomed = values(tab), tab.time_range()

        site.server.close()
        expect(tab["#trouble"]).to_contain_text(re.compile("unreachable.*What you see is from"))
        expect(tab["#badge"]).to_have_text("unreachable")
        assert values(tab) == drawn

        site.rig.restart()
        site.listen()
        expect(tab["#verdict"]).to_contain_text("cannot tell yet, because it is starting")
        expect(tab["#trouble"]).to_be_hidden()
        expect(tab["#tiles"]).not_to_contain_text("all quiet")

        site.send(series([91] * 5, minutes(405)[-5:]))
        expect(tab["#legend"]).to_contain_text("06:44:00value91")
        expect(tab["#badge"]).to_have_text("running")
        expect(tab[".event"]).to_have_count(1)
        assert values(tab) == drawn + [91] * 5
        assert tab.time_range()[0] == zoomed[0]
        assert tab.time_range()[1] > "2026-01-05 06:44"
        tab.page.goto("about:blank")
    tab.faults[:] = [fault for fault in tab.faults if "net::ERR_" not in fault]


def test_it_works_behind_a_path_prefix(site, open_tab):
    tab, asked = open_tab("about:blank"), []
    tab.home = site.url

    def proxy(route):
        url = urlsplit(route.request.url)
        asked.append(url.path)
        _, headers, body = site.request(f"{url.path.removeprefix('/alerts') or '/'}?{url.query}")
        route.fulfill(body=body, content_type=headers["Content-Type"])

    tab.page.route("**/*", proxy)
    tab.page.goto(f"{site.url}alerts?series=pump")
    assert values(tab) == raised(30, 2).tolist()
    assert {path.split("/")[1] for path in asked} == {"alerts"}


def test_names_stay_text(open_tab):
    with served() as site:
        batches = [series(raised(40), name=name) for name in HOSTILE]
        labelled = series(raised(40), channels=[HOSTILE[1]], **{HOSTILE[1]: HOSTILE[0] + '"\\'})
        site.send(*batches, labelled)
        tab = open_tab(site.link(labelled.sources[0].series))
        tab.drawn()
        expect(tab["#name .label"]).to_have_text(f'{HOSTILE[1]}={HOSTILE[0]}"\\')
        expect(tab["#channel"]).to_have_text(HOSTILE[1])
        for place, name in enumerate(sorted([*HOSTILE, "cpu"])):
            if name != "cpu":
                tab["#list a"].nth(place).click()
                expect(tab["#name"]).to_have_text(as_shown(name))
                expect(tab["#verdict"]).to_contain_text("Alerting")
                assert tab.page.evaluate("document.documentElement.scrollWidth") == 1360
        assert (tab["img"].count(), tab["script"].count(), tab["a[href^=https]"].count()) == (0, 2, 0)

        tab.page.evaluate("document.body.append(el('script', 'window.ran = true'))")
        assert tab.page.evaluate("window.ran") is None
        assert "Content Security Policy" in tab.faults.pop()
        tab.page.goto("about:blank")
