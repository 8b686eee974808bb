"""Silences, their matchers, and maintenance."""

import copy
import shlex
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pytest

from streamdetect import Detector, UsageError
from streamdetect.config import Config
from streamdetect.engine.open_events import OpenEvents
from streamdetect.engine.selector import Selector
from streamdetect.engine.windows import new_silence
from streamdetect.outputs.commands import commands
from streamdetect.types.points import Source
from streamdetect.types.times import MINUTE, to_datetime
from tests.points import START, by_time, detect, engine, minutes, noise, of_type, rows, series

ODD = Source("a b", (("path", 'C:\\new "x", y}\n'),))
FLEET = [
    Source("cpu", (("host", "web-1"), ("zone", "c"))),
    Source("cpu", (("host", "db"),)),
    Source("mem"),
    ODD,
]


@pytest.mark.parametrize(
    ("matcher", "places"),
    [
        ('{zone="c"}', [0]),
        ("{zone=c}", [0]),
        ("cpu", [0, 1]),
        (" cpu { zone != 'c' , } ", [1]),
        ('cpu{zone=""}', [1]),
        ('{host=~"web"}', []),
        (r'{host=~"web-\d|db"}', [0, 1]),
        (r'{host=~"web-\\d", zone="c"}', [0]),
        ('cpu{host!~"web.*"}', [1]),
        ('{__name__=~".+"}', [0, 1, 2, 3]),
        (FLEET[0].series, [0]),
        (ODD.series, [3]),
    ],
)
def test_a_matcher_reads_as_in_prometheus(matcher, places):
    assert [n for n, source in enumerate(FLEET) if Selector(matcher).covers(source)] == places


@pytest.mark.parametrize(
    ("matcher", "advice"),
    [
        *((each, "could mute everything") for each in ("", "{}", '{zone!="c"}', '{zone=~".*"}')),
        *((each, "lacks a brace") for each in ('zone="c"', '{zone="c"')),
        *(
            (each, "cannot read")
            for each in ("{zone}", '{zone=="c"}', '{a="b" c="d"}', "{zone=\u201cc\u201d}")
        ),
        ('{zone=~"*c"}', "no regular expression"),
        ("cpu_*", "__name__"),
    ],
)
def test_a_bad_matcher_gets_advice(matcher, advice):
    with pytest.raises(UsageError, match=advice):
        Selector(matcher)


@pytest.mark.parametrize("value", ["\x1b[0m\r\t", "a\u200bb\U000e0001", "\\x41 '`", "é"])
def test_the_command_that_the_page_offers_matches_its_series(value):
    source = Source(f"cpu {value}", ((f"host.{value}", value),))
    event = OpenEvents().no_data(source, START, START, START, 0)
    assert Selector(shlex.split(commands(event, Config()).silence)[2]).covers(source)


def test_no_pattern_takes_long():
    assert not Selector('{x=~"(a+)+b"}').covers(Source("", (("x", "a" * 5000),)))


def silenced(batch, start, length, size=10_000, **config):
    detector = engine(**config)
    detector.silence(new_silence('{zone="c"}', to_datetime(START + start * MINUTE), f"{length}m"))
    pieces = (batch[at : at + size] for at in range(0, len(batch), size))
    return [e for piece in pieces for e in detector.step(piece) + detector.sweep()] + detector.finish()


@pytest.mark.parametrize("size", [7, 10_000])
def test_a_silence_closes_what_is_open_and_what_is_still_wrong_then_alerts(size):
    values = noise(1500)
    values[800:1100] += 15
    events = silenced(by_time(series(values, zone="c"), series(values, zone="d")), 850, 120, size)
    own = [each for each in events if each.labels == {"zone": "c"} and each.type != "updated"]
    assert [each.reason for each in own] == [None, "silenced", None, "recovered"]
    assert rows(own)[:3] == [800, 850, 970]
    assert [each for each in events if each.labels == {"zone": "d"}] == detect(series(values, zone="d"))


def test_nothing_is_learned_in_a_silence():
    values = noise(2500)
    values[800:1400] += 15
    values[2000:2010] += 15
    assert rows(of_type(silenced(series(values, zone="c"), 800, 600))) == [2000]


def test_what_went_wrong_in_a_silence_alerts_although_it_has_happened_before():
    values = noise(1500)
    values[600:640] += 20
    values[1100:1300] += 19
    assert rows(of_type(silenced(series(values, zone="c"), 1000, 200))) == [600, 1200]


@pytest.mark.parametrize("start", [700, 2100, 6000])
@pytest.mark.parametrize(("fault", "lasts"), [(0, 0), (20, 10), (20, 999), (-20, 999)])
@pytest.mark.parametrize("shape", ["daily", "growing"])
def test_only_what_is_still_wrong_alerts_on_a_series_that_has_moved_on(shape, start, fault, lasts):
    at = np.arange(start + 180)
    values = noise(at.size, level=100) + (15 * np.sin(at * 2 * np.pi / 1440) if shape == "daily" else at / 20)
    values[start + 50 :][:lasts] += fault
    opened = rows(of_type(silenced(series(values, zone="c"), start, 120, size=997)))
    assert [row for row in opened if row >= start] == [start + 120] * (lasts > 70)


@pytest.mark.parametrize(
    ("level", "summary"), [(50, None), (90, "is up 8"), (None, "silent")], ids=["good", "bad", "dead"]
)
def test_a_deploy_in_a_silence_is_judged_at_its_end(level, summary):
    detector, events, incidents = Detector(keep_incidents=True), [], []
    detector.silence('{app="web"}', "2h", START + 200 * MINUTE)
    pods = [
        (app, f"{app}-old-{n}", 0, 220 if app == "web" else 340, 50)
        for app in ("web", "db")
        for n in range(8)
    ]
    pods += [("web", f"web-new-{n}", 220, 340, level) for n in range(8) if level]
    points = [
        (at, app, pod, value)
        for seed, (app, pod, first, last, usual) in enumerate(pods)
        for at, value in enumerate(noise(last - first, seed, usual), first)
    ]
    for start, end in pairwise([0, 200, 310, *range(311, 341)]):
        at, apps, names, values = map(np.array, zip(*(p for p in points if start <= p[0] < end), strict=True))
        events += detector.update_many("cpu", START + at * MINUTE, values, {"app": apps, "pod": names})
        events += detector.check_silence(START + (end - 1) * MINUTE)
        incidents += [each for each in detector.take_incidents() if each.type == "opened"]
    assert [summary in each.summary for each in incidents] == [True] * bool(summary)
    assert sum(each.reason == "replaced" for each in events) == 8 * bool(level)


@pytest.mark.parametrize("seed", range(6))
def test_a_young_series_that_was_silenced_for_its_fault_alerts_again(seed):
    values = noise(300, seed)
    values[190:] += 12
    assert rows(of_type(silenced(series(values, minutes(1500)[::5], zone="c"), 1000, 120)))[-1] == 1120


def test_no_bucket_has_a_silenced_point():
    values = noise(6000)
    values[4003:4013] += 80
    assert silenced(series(values, zone="c"), 4003, 10, rules=[{"aggregate": {"interval": "5m"}}]) == []


@pytest.mark.parametrize(("ends", "story"), [(860, [975]), (800, [804, 850, 975])])
def test_a_series_that_is_still_gone_after_a_silence_alerts(ends, story):
    events = silenced(by_time(series(noise(ends), zone="c"), series(noise(1200, 1))), 850, 120, size=5)
    assert rows(events) == story and len({each.id for each in events}) == len(story) // 2 + 1


def test_a_detector_keeps_its_silences_and_can_end_them():
    detector, values, times = Detector(), noise(1000), minutes(1000)
    values[800:] += 15
    detector.update_many("cpu", times[:790], values[:790])
    silence = detector.silence("cpu", timedelta(days=1))
    detector = copy.deepcopy(detector)
    assert detector.update_many("cpu", times[790:900], values[790:900]) == []
    assert detector.skipped == {"silenced": 110}
    detector.end_silence(silence.id)
    assert rows(of_type(detector.update_many("cpu", times[900:], values[900:]))) == [900]


def test_a_rule_that_only_sets_maintenance_hides_no_later_rule():
    values = noise(2500)
    values[[700, 1300]] += 30
    values[1900] -= 30
    window = {"maintenance": [{"start": "11:00", "end": "12:00"}]}
    upward = {"match": {"name": "cpu"}, "direction": "up"}
    assert rows(of_type(detect(series(values), rules=[window, upward]))) == [1300]
    assert rows(of_type(detect(series(values), rules=[upward, window]))) == [700, 1300]
    assert rows(of_type(detect(series(values), rules=[window | {"sensitivity": 0.5}, upward]))) == [
        1300,
        1900,
    ]
