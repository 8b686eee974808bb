"""Incidents on the page and in the report, in Chromium."""

import re
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as replace_in
from playwright.sync_api import expect

from streamdetect.cli import main
from streamdetect.inputs.formats import encode_points
from streamdetect.outputs.page.shapes import channel_of
from tests.monitoring.scene import closed, incident, opened
from tests.page.served import HOSTILE, as_shown, raised, served
from tests.points import START, by_time, detect, noise, series

WRONG = {"cpu": raised(40, 8), "load": raised(30, 8, seed=1), "heat": raised(20, 8, seed=2)}
BEGAN = START / 1e6 + 392 * 60


def fleet():
    """Three series of web-1 go wrong together, one of them in its second channel."""
    for number in range(1, 6):
        own = WRONG if number == 1 else {name: noise(400, 9 * number + len(name)) for name in WRONG}
        fan = np.column_stack([noise(400, number + 3), own["heat"]])
        yield series(fan, name="fan", channels=["flow", "heat"], host=f"web-{number}")
        yield from (series(own[name], name=name, host=f"web-{number}") for name in ("cpu", "load"))


def lines(tab):
    return [trace for trace in tab.drawn("#stack") if trace.get("hoverinfo") == "none"]


def check_the_incident(tab):
    expect(tab["#incidents a"]).to_have_count(1)
    expect(tab["#facts .label"]).to_have_text("host=web-1")
    expect(tab["#members a"]).to_have_count(3)
    assert sorted(line["y"][-60:] for line in lines(tab)) == sorted(
        each[-60:].tolist() for each in WRONG.values()
    )
    assert [(line.get("xaxis"), line["yaxis"]) for line in lines(tab)] == [
        (None, y) for y in ("y", "y2", "y3")
    ]
    start, end = tab.time_range("#stack")
    assert start < "2026-01-05 06:32" < "2026-01-05 06:39" < end

    tab.drag("#stack")
    expect(tab["#whole"]).to_be_visible()
    zoomed = tab.time_range("#stack")
    assert start < zoomed[0] and "?incident=" in tab.page.url

    tab["#members a"].filter(has_text="heat of fan").click()
    expect(tab["#channel"]).to_have_value("heat")
    expect(tab["#incident"]).to_be_hidden()
    tab.page.go_back()
    expect(tab["#summary"]).to_contain_text("web-1")
    expect(tab["#stack"]).to_be_visible()
    assert tab.time_range("#stack") == zoomed


def test_the_page_opens_on_the_incident(open_tab):
    with served() as site:
        site.send(by_time(*fleet()), seconds=20)
        check_the_incident(tab := open_tab(site.url))
        expect(tab["#summary"]).to_contain_text(
            re.compile(r"host web-1: .* went up \d+%, with 2 more series$")
        )
        expect(tab["#commands code"].last).to_have_text("""streamdetect silence '{host="web-1"}' --for 2h""")
        tab.page.goto("about:blank")


def test_the_report_opens_on_the_incident(open_tab, tmp_path):
    files = [tmp_path / f"{place}.jsonl" for place in range(15)]
    for file, batch in zip(files, fleet(), strict=True):
        file.write_bytes(b"\n".join(line for _, line in encode_points(batch)))
    assert main(["detect", *map(str, files), "--report", str(tmp_path / "out.html")]) == 0
    check_the_incident(open_tab((tmp_path / "out.html").as_uri()))


def test_names_stay_text_and_absent_series_are_explained(open_tab):
    with served() as site:
        site.send(*(series(raised(40), name=name) for name in HOSTILE))
        events = [opened(name, BEGAN) for name in (*HOSTILE, "absent")]
        told = incident(*events, scope={HOSTILE[1]: HOSTILE[0], "long": HOSTILE[-1]}, series_count=600)
        top = [replace_in(member, summary=member.name) for member in told.top]
        told = replace_in(told, summary=HOSTILE[2], top=top)
        old = closed(incident(opened(HOSTILE[0], BEGAN - 1e6)), BEGAN - 1e6)
        state_reader = site.rig.daemon.state_reader
        state_reader.status = replace(
            state_reader.status, open_incidents=[told], recent_incidents=[old], partitions=[0]
        )

        tab = open_tab(site.url, 360, 700)
        assert len(lines(tab)) == len(HOSTILE)
        expect(tab["#summary"]).to_have_text(HOSTILE[2])
        expect(tab["#facts"]).to_contain_text(f"{HOSTILE[1]}={HOSTILE[0]}")
        expect(tab["#facts"]).to_contain_text("600 series in all, led by these 8")
        assert tab["#members a"].all_text_contents()[:6] == list(map(as_shown, HOSTILE[:6]))
        expect(tab["#members p"]).to_contain_text("another instance scores it")
        assert (tab["img"].count(), tab["script"].count(), tab["a[href^=https]"].count()) == (0, 2, 0)
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 360
        tab.page.set_viewport_size({"width": 1360, "height": 700})
        tab.page.wait_for_function("() => document.getElementById('stack').layout.width > 360")
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 1360
        tab["#incidents a"].last.click()
        expect(tab["#members p"]).to_contain_text("no longer kept")
        expect(tab["#stack"]).to_be_hidden()
        tab.page.goto(f"{site.url}?incident=%3Cimg%3E")
        expect(tab["#facts"]).to_contain_text("neither open nor recent")
        tab.page.goto("about:blank")


def test_a_member_is_drawn_by_its_own_channel_however_long_the_names():
    channels, name = [f"{'sensor_' * 9}{end}" for end in ("flow", "heat")], "pump" * 30
    values = np.column_stack([noise(400, 1), raised(40)])
    (event, *_) = detect(series(values, name=name, channels=channels))
    member = replace_in(incident(event).top[0], summary=event.summary, event=None)
    assert channel_of(member, channels, []) == channels[1]


def test_an_instance_without_the_incident_stage_says_so():
    with served(instances=2) as site:
        assert site.ask("overview")["incidents"]["empty"] == "Not known yet: this instance is starting."
        site.send(series(raised(40)), seconds=20)
        [told] = site.rig.daemon.status.open_incidents
        site.server.close()
        site.rig.daemons.reverse()
        site.listen()
        overview = site.ask("overview")
        assert (overview["tiles"][0]["figure"], overview["incidents"]["marks"]) == ("elsewhere", [])
        assert (
            "covers partition 0" in site.ask("incident", id=told.id)["note"] == overview["incidents"]["empty"]
        )
