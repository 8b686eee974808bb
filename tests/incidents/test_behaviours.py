import re

import numpy as np
import pytest

from streamdetect.incidents import open_incidents
from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND
from tests.incidents.fleets import Fleet, detect, host, pages, shortfalls
from tests.incidents.scenarios import SCENARIOS, application, unrelated_series
from tests.points import noise, of_type, series


def played(name, hosts=24, **shape):
    fleet = Fleet(0, **shape)
    SCENARIOS[name](fleet, hosts)
    return fleet, *detect(fleet.batch())


@pytest.mark.parametrize("shape", [{}, {"step": 10 * SECOND, "staggered": True}], ids=["1m", "10s"])
@pytest.mark.parametrize("name", SCENARIOS)
def test_a_fleet_gives_its_pages(name, shape):
    fleet, incidents, _ = played(name, **shape)
    assert shortfalls(fleet, incidents) == []
    for id in {incident.id for incident in incidents}:
        own = [incident for incident in incidents if incident.id == id]
        assert [each.revision for each in own] == list(range(1, len(own) + 1))
        assert own[0].type == "opened" and {each.type for each in own[1:-1]} <= {"updated"}
        assert [each.time for each in own] == sorted(each.time for each in own)


def test_each_event_of_a_few_unrelated_series_is_an_incident():
    unrelated_series(fleet := Fleet(0))
    incidents, events = detect(fleet.batch())
    assert shortfalls(fleet, incidents) == []
    assert {(page.top[0].event, page.time) for page in pages(incidents)} == {
        (event.id, event.time) for event in of_type(events)
    }
    assert [each.reason for each in incidents if each.type == "closed"] == ["recovered"] * 5


@pytest.mark.parametrize("name, count", [("a_deploy", 18), ("a_process_restarts", 5)])
def test_retired_series_close_as_replaced(name, count):
    events = played(name)[2]
    assert [each.reason for each in of_type(events, "closed", "no_data")] == ["replaced"] * count
    assert len(of_type(events, "opened", "no_data")) == count


def test_a_page_for_a_host_closes_when_its_successor_comes():
    fleet = Fleet(0).add_hosts(24)
    fleet.scale(host(0), [], 300, 200, np.nan)
    fleet.add_server(host(24), "edge", slice(312, None))
    assert [(each.type, each.reason) for each in detect(fleet.batch())[0]] == [
        ("opened", None),
        ("closed", "replaced"),
    ]


@pytest.mark.parametrize("shared", [{}, {"cluster": "main"}])
@pytest.mark.parametrize("later", [4, 15, 100])
def test_a_dead_host_and_a_slow_one_page_after_most_series_have_retired(shared, later):
    fleet = Fleet(0)
    for number in range(60):
        fleet.add_server({"k8s.node": f"n{number}"} | shared, alive=slice(280 if number >= 24 else None))
    fleet.scale({"k8s.node": "n0"}, [], 280 + later, 200, np.nan)
    fleet.scale({"k8s.node": "n1"}, ["cpu", "delay", "failures"], 295 + later, 20, 3)
    assert [page.scope for page in pages(detect(fleet.batch())[0])] == [
        {},
        {"k8s.node": "n0"},
        {"k8s.node": "n1"},
    ]


@pytest.mark.parametrize("later, count", [(8, 1), (100, 2)])
def test_the_rest_of_a_silent_site_pages_again_only_much_later(later, count):
    fleet = Fleet(0).add_hosts(36)
    for place, number in enumerate(each for each in range(36) if host(each)["site"] == "y"):
        fleet.scale(host(number), [], 280 + later * (place >= 8), 200, np.nan)
    assert [page.scope for page in pages(detect(fleet.batch())[0])] == [{"site": "y"}] * count


def test_old_silences_give_way_to_new_pages(monkeypatch):
    monkeypatch.setattr(open_incidents, "MOST_OPEN", 2)
    fleet = Fleet(0).add_hosts(24)
    for number, start in enumerate((150, 200, 250)):
        fleet.scale(host(5 * number), [], start, 300, np.nan)
    fleet.scale(host(3), ["cpu", "delay", "failures"], 400, 20, 3)
    incidents = detect(fleet.batch())[0]
    assert [page.scope["k8s.node"] for page in pages(incidents)] == ["n0", "n5", "n10", "n3"]
    closed = [(each.scope["k8s.node"], each.reason) for each in incidents if each.type == "closed"]
    assert closed == [("n0", "expired"), ("n5", "expired")]


def test_the_summary_says_what_is_silent_and_what_follows():
    incidents = played("a_site_goes_down")[1]
    summary = next(each.summary for each in incidents if each.scope)
    assert re.match(
        r"site y has been silent for 6 min \(40 series\); \w+ on site=x and site=z is up \d+%", summary
    )
    assert (incidents[-1].type, incidents[-1].reason) == ("closed", "recovered")


def test_the_faulty_service_of_an_application_leads():
    right = 0
    for seed in range(1, 9):
        faulty = application(fleet := Fleet(seed, 600, SECOND))
        right += [page.top[0].labels["service"] for page in pages(detect(fleet.batch())[0])] == [faulty]
    assert right >= 6


def test_a_slow_leak_pages_once_and_its_end_does_not():
    fleet = Fleet(0, 12 * 24 * 8, 5 * MINUTE)
    for number in range(16):
        fleet.add_server(host(number), names=["heap"])
    start, length = 3 * DAY // fleet.step, 2 * DAY // fleet.step
    fleet.values[3][start : start + length] *= np.linspace(1, 2, length)
    (page,) = pages(detect(fleet.batch())[0])
    assert page.scope == {"k8s.node": "n3"} and 0 < fleet.point(page) - start < 12 * HOUR // fleet.step


def test_what_a_rule_mutes_is_no_evidence():
    SCENARIOS["one_host_goes_wrong"](fleet := Fleet(0), 24)
    assert detect(fleet.batch(), rules=[{"direction": "down"}])[0] == []


def test_an_incident_turns_critical_with_its_event():
    values = noise(700)
    values[600:] += np.linspace(6, 300, 100)
    incidents, events = detect(series(values))
    assert (
        [each.severity for each in incidents] == [each.severity for each in events] == ["warning", "critical"]
    )
