"""The daemon replays a record that raised, so no input may raise."""

import copy

import msgspec
import numpy as np
import pytest

from streamdetect import Detector
from streamdetect.incidents import linking
from streamdetect.incidents.cases import Affected, Case
from streamdetect.incidents.census import Census
from streamdetect.incidents.evidence import SIGNAL, Report
from streamdetect.incidents.groups import Groups
from streamdetect.types.incidents import Incident
from streamdetect.types.points import Source
from streamdetect.types.times import MINUTE
from tests.incidents.fleets import Fleet, detect

NAMES = ["cpu", "disk_used_percent", "hits_total", "free_bytes", "-", 'a"{\n', "n" * 200]
LABELS = [{}, {"": ""}, {"": "x"}, {"zone": ""}, {"zone": "a"}, {"note": "é" * 400}]
LEVELS = [0.0, 1.0, 50.0, 50.0, -50.0, 1e-300, 1e30, 1e150, 1e306]
ODD = [0.0, np.nan, np.inf, -1.7e308, 1.7e308, 5e-324]


def odd_series(random, count):
    """Each with its name, times, values and labels."""

    def pick(choices):
        return choices[random.integers(len(choices))]

    step, shared, trouble = pick([0.001, 1, 60, 60, 3600, 86_400]), pick(LABELS), random.integers(60, 250, 3)
    for number in range(count):
        points = np.arange(300)
        values = 1 + random.normal(0, pick([0, 0.001, 0.05, 1]), 300) + pick([0, 0, 0.003]) * points
        values[pick(trouble) :][: pick([1, 10, 300])] *= pick([1, 0, -1, 3, 20])
        values *= pick(LEVELS)
        values[pick(trouble) :][: pick([0, 0, 1, 30])] = pick(ODD)
        times = 1.8e9 + points * step + pick([0] * 12 + [-1e9, 7200, 1e9])
        times[pick(trouble) :] += pick([0] * 12 + [-3600, 40 * step, 1e8])
        alive = pick([slice(None)] * 3 + [slice(pick(trouble)), slice(pick(trouble), None), slice(1)])
        labels = shared | pick(LABELS) | pick([{}, {"host": f"h{number // 3}"}, {"host": f"h{number // 3}"}])
        yield pick(NAMES[: pick([2, 4, 7])]), points[alive], times[alive], values[alive], labels


def messages(seed, restores):
    random = np.random.default_rng(seed)
    detector, found = Detector(keep_incidents=True, expire_after=["7d", "1h"][seed % 2]), []
    with np.errstate(all="ignore"):
        made = list(odd_series(random, [1, 5, 14, 40, 60][seed % 5]))
    for start in range(0, 300, 50):
        for number, (name, points, times, values, labels) in enumerate(made):
            if (now := (points >= start) & (points < start + 50)).any():
                own = (
                    {"in": values[now], f"out{start // 200}": -values[now]}
                    if number % 9 == 8
                    else values[now]
                )
                detector.update_many(name, times[now], own, labels)
        found += detector.take_incidents()
        detector = copy.deepcopy(detector) if restores else detector
    detector.check_silence(4e9)
    return found + detector.take_incidents()


@pytest.mark.parametrize("seed", [*range(10), 11, 14, 37])
def test_odd_input_gives_sound_messages_and_the_same_after_restores(seed):
    found, latest = messages(seed, False), {}
    for each in found:
        assert msgspec.json.Decoder(Incident).decode(msgspec.json.encode(each)) == each
        last = latest.get(each.id)
        assert each.revision == (last.revision + 1 if last else 1) and not (last and last.type == "closed")
        assert each.start <= each.time and each.series_count >= len(each.top) > 0
        latest[each.id] = each
    assert messages(seed, True) == found


def test_the_longest_labels_fit_into_a_kafka_record():
    fleet = Fleet(0, 100)
    for number in range(3):
        fleet.add_server({"host": f"h{number}", "a": "\U0001f525" * 8000, "b": "\U0001f525" * 8000})
    fleet.scale({}, [], 80, 20, np.nan)
    fleet.add_hosts(1)
    (page,) = detect(fleet.batch())[0]
    assert page.series_count == 15 and len(msgspec.json.encode(page)) < 500_000


def test_a_limit_ahead_with_no_weight_is_not_linked_to_another_hosts_incident():
    def case(key, name, weight):
        report = Report(SIGNAL, key=key, step=MINUTE, weight=weight, open=True)
        label = ("host", f"h{key}")
        return Case.of([Affected.of(report, Source(name, (label,)), 0)], [label], Census(), 0)

    assert linking.link(case(1, "disk", 0.0), case(2, "cpu", 3.0), Groups(), Census(), 0) == linking.Link.NONE
