"""The page in Chromium, on the daemon's own loop."""

import re
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page.fleet import spiked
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


def test_it_draws_a_series_and_leads_to_the_others(site, open_tab):
    tab = open_tab(site.link('cpu{host="web-1"}'))
    assert tab.values() == raised(40, count=900).tolist()
    expect(tab["#name"]).to_have_text("cpuhost=web-1")
    expect(tab["#verdict"]).to_contain_text("Alerting: cpu on web-1 reached")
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
    tab = open_tab(site.link('cpu{host="web-1"}'), 360, 700, "dark")
    tab.drawn()
    tab.page.keyboard.type("/PUM")
    expect(tab.page.get_by_role("complementary").get_by_role("link")).to_have_count(1)
    tab.page.keyboard.press("Enter")
    expect(tab["#channel"]).to_have_value("heat")
    assert tab.values() == raised(30, 2).tolist()
    tab["#channel"].press("ArrowUp")
    expect(tab["#legend"]).to_contain_text(f"value{noise(400, 1, 5)[-1]:.4g}")
    assert tab.page.url.endswith("?series=pump&channel=flow")
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360


def test_it_starts_empty_and_updates_without_disturbing_the_user(open_tab):
    with served() as site:
        tab = open_tab(site.url)
        expect(tab["#name"]).to_have_text("No series yet")
        site.send(series(noise(400)))
        tab.drawn()
        whole = tab.time_range()
        tab.drag("#chart")
        expect(tab["#recent"]).to_have_attribute("aria-pressed", "false")
        zoomed = tab.time_range()
        assert whole[0] < zoomed[0] < zoomed[1] < whole[1]
        tab["#search"].fill("cp")
        tab["#search"].press("ArrowDown")

        site.send(series([99], minutes(401)[-1:]), series(raised(40), name="a_cpu"))
        tab.refresh()
        expect(tab["#verdict"]).to_contain_text("Alerting: cpu reached 99")
        expect(tab["#list a"]).to_have_count(2)
        expect(tab["#list a"].last).to_be_focused()
        expect(tab["#search"]).to_have_value("cp")
        assert (tab.time_range(), tab.faults) == (zoomed, [])
        tab["#chart"].dblclick()
        expect(tab["#recent"]).to_have_attribute("aria-pressed", "true")
        tab.page.goto("about:blank")


def test_it_follows_an_open_event_across_a_restart_of_the_daemon(open_tab):
    with served() as site:
        site.send(series(raised(40)), series(noise(400), name="other"))
        tab = open_tab(site.url)
        tab[".event"].click()
        expect(tab["#recent"]).to_have_attribute("aria-pressed", "false")
        drawn, zoomed = tab.values(), tab.time_range()

        site.server.close()
        tab.refresh()
        expect(tab["#trouble"]).to_contain_text(re.compile("unreachable.*What you see is from"))
        expect(tab["#badge"]).to_have_text("unreachable")
        assert tab.values() == drawn
        tab["#list a"].last.click()
        expect(tab["#name"]).to_have_text("other")
        expect(tab["#blank"]).to_have_text("It cannot be shown until the daemon answers.")
        expect(tab["#figure"]).to_be_hidden()
        tab.page.go_back()

        site.rig.restart()
        site.listen()
        tab.refresh()
        expect(tab["#verdict"]).to_contain_text("cannot tell yet, because it is starting")
        expect(tab["#trouble"]).to_be_hidden()
        expect(tab["#tiles .figure"]).to_have_text(["unknown"] * 3 + ["0", "unknown", "none"])
        expect(tab["#tables"]).to_have_text("Open eventsNot known yet.Recently closedNot known yet.")
        expect(tab["#found"]).to_have_text("Not known yet.")

        site.send(series([91] * 5, minutes(405)[-5:]))
        expect(tab["#legend"]).to_contain_text("06:44:00 UTCvalue91")
        expect(tab["#badge"]).to_have_text("running")
        expect(tab[".event"]).to_have_count(1)
        assert tab.values() == drawn + [91] * 5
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
    assert tab.values() == raised(30, 2).tolist()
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


def test_what_it_says_of_an_event_stays_true_as_the_event_goes_on_and_closes(open_tab):
    with served() as site:
        site.send(series(raised(40)), series(raised(40, seed=1), name="other"))
        tab = open_tab(site.link("cpu"))
        row = tab[".event"].filter(has_text="cpu")
        site.send(series([75] * 6, minutes(406)[-6:]))
        tab.refresh()
        expect(row).to_contain_text(re.compile(r"cpu reached \d+, above its usual 47 to 53; latest value 75"))
        expect(row).to_contain_text("06:37:00 UTCopen for 8 min")

        row.click()
        site.send(series(noise(45), minutes(451)[-45:]))
        tab.refresh()
        expect(tab["[aria-label='Recently closed'] .event"]).to_be_focused()
        expect(tab["#reasons"]).to_contain_text("The chosen event: cpu went back to normal")
        tab.drawn()
        view = tab.time_range()
        site.send(series(noise(100), minutes(551)[-100:]))
        tab.refresh()
        assert (len(tab.values()), tab.time_range()) == (551, view)
        tab.page.goto("about:blank")


def test_it_opens_on_a_lone_silence_and_stays_once_touched(open_tab):
    with served(rules=[{"match": {"name": "gone"}, "no_data": "1s"}]) as site:
        site.send(series(spiked(900, 500)), series(noise(400), name="gone"), seconds=20)
        reader = site.rig.daemon.state_reader
        assert reader.status.recent_incidents
        reader.status = replace(reader.status, open_incidents=[])
        tab = open_tab(site.url)
        expect(tab["#name"]).to_have_text("gone")
        tab["#all"].click()
        site.send(series([99] * 3, minutes(903)[-3:]), seconds=20)
        tab.refresh()
        expect(tab["[aria-label='Open events']"]).to_contain_text("cpu reached 99")
        expect(tab["#name"]).to_have_text("gone")
        tab.page.goto("about:blank")


def test_a_command_is_copied_as_it_stands(site, open_tab):
    tab = open_tab(site.link('cpu{host="web-1"}'))
    tab["[aria-label='Copy the command: Silence it']"].click()
    copied = tab.page.evaluate("navigator.clipboard.readText()")
    assert copied == """streamdetect silence 'cpu{host="web-1"}' --for 2h"""
    event = next(each for each in site.rig.events() if each["labels"] == {"host": "web-1"})
    expect(tab["#answers code"].first).to_have_text(f"streamdetect feedback {event['id']} fine")
