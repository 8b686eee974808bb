"""The summaries of events."""

import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from streamdetect.engine.wording import summarise
from streamdetect.types.events import Blame, Event
from streamdetect.types.points import Source
from streamdetect.types.times import to_datetime
from tests.points import START, by_time, detect, noise, of_type, series

FINITE = st.floats(allow_nan=False, allow_infinity=False)
RESOURCE = {
    "cloud.region": "eu-west-1",
    "container.image.name": "registry.example.com/shop/checkout",
    "host.arch": "amd64",
    "k8s.namespace.name": "shop-production",
    "k8s.node.name": "ip-10-0-41-7.eu-west-1.compute.internal",
    "k8s.pod.name": "checkout-7d9f8b6c5d-x2k4q",
    "k8s.pod.uid": "0b1f6c1e-52d7-4c0a-9f0e-6a1d2c3b4a59",
    "os.type": "linux",
    "service.name": "checkout",
    "service.version": "1.42.0",
    "state": "used",
    "telemetry.sdk.language": "python",
    "telemetry.sdk.name": "opentelemetry",
}


def summary(value=97.0, lower=35.0, upper=47.9, name="cpu", labels=None, **more):
    labels = dict(sorted((labels or {}).items()))
    fields = {
        "id": "5d",
        "revision": 1,
        "type": "opened",
        "kind": "anomaly",
        "series": Source(name, tuple(labels.items())).series,
        "time": to_datetime(START),
        "start": to_datetime(START),
        "score": 0.9,
        "severity": "warning",
        "direction": "up" if value > upper else "down",
        "summary": "",
    }
    return summarise(Event(name=name, labels=labels, value=value, lower=lower, upper=upper, **fields | more))


def subject(labels, name="cpu"):
    return summary(name=name, labels=labels).removesuffix(" is 97, above its usual 35 to 48")


def test_the_summary_in_the_manual():
    said = summary(name="cpu_usage", labels={"host": "web-1"})
    assert said == "cpu_usage on web-1 is 97, above its usual 35 to 48"


@pytest.mark.parametrize(
    ("numbers", "said"),
    [
        ((0.9234, 0.1812, 0.3149), "0.92, above its usual 0.18 to 0.31"),
        ((58.21, 46.83, 53.17), "58, above its usual 47 to 53"),
        ((19.1, 19.104, 19.731), "19.1, below its usual 19.104 to 19.7"),
        ((48.04, 35.02, 47.93), "48, above its usual 35 to 47.9"),
        ((105.27, 100.41, 100.63), "105.3, above its usual 100.4 to 100.6"),
        ((1234567.891, 0.1812, 0.3149), "1,234,568, above its usual 0.18 to 0.31"),
        ((10.01, 10, 10), "10.01, above its usual 10"),
        ((500, 9.9999999, 10.0000001), "500, above its usual 10"),
        ((20, -1e-12, 1e-12), "20, above its usual 0"),
        ((214, 0, 9.9e-9), "214, above its usual 0"),
        ((4e12, 0.1812, 0.3149), "4,000,000,000,000, above its usual 0.18 to 0.31"),
        ((-0.001, 35, 47.9), "0, below its usual 35 to 48"),
        ((9.7e-9, 3.512e-9, 4.79e-9), "9.7e-9, above its usual 3.5e-9 to 4.8e-9"),
        ((3.4028e38, 35, 47.9), "3.4e+38, above its usual 35 to 48"),
    ],
)
def test_numbers_have_the_digits_that_it_takes_and_no_more(numbers, said):
    assert summary(*numbers) == f"cpu is {said}"


@given(FINITE, FINITE, FINITE, st.booleans())
@example(0.1, 0.3, 0.1 + 0.2, True)
@example(-1.79e308, 0.0, 1.797e308, True)
@example(0.0, 5e-324, 5e-324, False)
@example(-1.4e15, -2e10, 3.4e18, False)
@example(1.0, 999_999_999_999_999.9, 1e15, True)
def test_a_value_outside_its_band_reads_as_outside(a, b, c, above):
    least, middle, most = sorted((a, b, c))
    value, lower, upper = (most, least, middle) if above else (least, middle, most)
    said = summary(value, lower, upper)
    if lower <= value <= upper:
        assert " is running " in said
        return
    shown, side, band = re.fullmatch(r"cpu is (\S+), (above|below) its usual (.*)", said).groups()
    shown, *band = (Decimal(text.replace(",", "")) for text in (shown, *band.split(" to ")))
    assert side == ("above" if above else "below")
    assert shown > max(band) if above else shown < min(band)


def test_a_closing_summary_shows_the_value_outside_too():
    said = summary(19.1, 19.13, 19.73, type="closed", reason="recovered", end=to_datetime(START))
    assert said == "cpu is back to normal; it was 19.1, against its usual 19.13 to 19.7"


def test_a_closing_summary_names_the_channel_that_its_numbers_are_of():
    said = summary(name="pump", channels=[Blame("flow", 1.0)], type="closed", end=to_datetime(START))
    assert said == "flow of pump is back to normal; it was 97, against its usual 35 to 48"


@pytest.mark.parametrize(
    ("labels", "said"),
    [
        ({"a": "prod", "b": "box1", "c": "core", "d": "idle"}, "cpu on prod, box1, core, idle"),
        ({"host": "box1", "plugin": "cpu", "type": "cpu", "type_instance": "idle"}, "cpu on box1, idle"),
        ({"code": "500", "host": "web-1"}, "cpu on code=500, web-1"),
        ({"le": "+Inf", "quantile": "0.99"}, "cpu on le=+Inf, quantile=0.99"),
        ({"cached": "true", "queue": "default", "zone": "c"}, "cpu on cached=true, queue=default, zone=c"),
        ({"class": "5xx", "result": "ok", "window": "5m"}, "cpu on class=5xx, result=ok, window=5m"),
        ({"from": "paris", "to": "paris"}, "cpu on from=paris, to=paris"),
        ({"instance": "10.0.0.7:9100", "peer": "10.0.0.8"}, "cpu on 10.0.0.7:9100, 10.0.0.8"),
        ({"host": "web\n1", "rack": ""}, "cpu on web 1"),
    ],
)
def test_labels_are_kept_and_named_where_a_value_alone_is_unclear(labels, said):
    assert subject(labels) == said


def test_of_too_many_labels_those_stay_that_say_where_and_what():
    said = subject(RESOURCE)
    assert all(RESOURCE[key] in said for key in ("k8s.pod.name", "k8s.node.name", "service.name", "state"))
    assert RESOURCE["k8s.pod.uid"] not in said


def test_siblings_read_differently_even_if_they_differ_in_what_is_cut():
    siblings = [RESOURCE, *(RESOURCE | {key: "another"} for key in RESOURCE)]
    siblings += [{"path": f"/{'a' * 50}/{middle}/{'z' * 50}"} for middle in ("old", "new")]
    assert len({subject(labels) for labels in siblings}) == len(siblings)


@pytest.mark.parametrize("count", [1, 5, 300])
@pytest.mark.parametrize("length", [1, 30, 5000])
def test_a_summary_is_one_short_line_whatever_the_names(count, length):
    labels = {f"{i}{'k' * length}": f"{i}\n{'7' * length}" for i in range(count)}
    said = summary(name="n" * length, labels=labels, channels=[Blame("c\n" * length, 1.0)])
    assert said.splitlines() == [said]
    assert len(said) < 320
    assert said.endswith(" is 97, above its usual 35 to 48")


def test_a_summary_does_not_depend_on_which_other_series_exist():
    values = noise(700) + 400 * (np.arange(700) == 650)
    used = series(values, name="memory", cluster="prod", host="box1", plugin="ram", state="used")
    free = series(noise(700, 1), name="memory", cluster="prod", host="box1", plugin="ram", state="free")
    (alone,), (beside,) = (of_type(detect(batch)) for batch in (used, by_time(used, free)))
    assert alone.summary == beside.summary
    assert alone.summary.startswith("memory on prod, box1, ram, used is ")
