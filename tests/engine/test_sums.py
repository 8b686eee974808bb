"""Sums, means and ratios over series."""

import numpy as np
import pytest

from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.engine.routing import homes
from streamdetect.types.points import Kind, Source
from streamdetect.types.times import MINUTE, SECOND, to_micros
from tests.points import START, by_time, detect, engine, noise, of_type, series

STEP, POINTS, FAULT = 15 * SECOND, 900, 800
SUM = {"match": {"name": "requests*"}, "aggregate": {"by": ["service"], "members": False}}
RATIO = {
    "match": {"name": "requests_total", "labels": {"code": "5*"}},
    "aggregate": {"by": ["service"], "over": {"name": "requests_total"}, "name": "error_rate"},
}


def pod(
    number,
    load,
    seed=0,
    first=0,
    end=POINTS,
    spread=True,
    name="requests_total",
    kind=Kind.UNSTATED,
    **labels,
):
    """A counter that grows by about `load` in each step, and is read at a second of its own."""
    random = np.random.default_rng([seed, number])
    times = (
        START
        + np.arange(POINTS) * STEP
        + spread * random.integers(STEP)
        + random.integers(SECOND // 5, size=POINTS)
    )
    totals = np.cumsum((load * random.normal(1, 0.02, POINTS))[first:end])
    return series(totals, times[first:end], name, kind, service="shop", pod=str(number), **labels)


def fleet(trouble, seed, spread):
    load = np.full(POINTS, 1500.0)
    load[FAULT : FAULT + 10] *= 0.8
    lives = [(0, POINTS)] * 4
    if trouble in ("rollout", "rollout with gaps", "rollout with overlap"):
        slip = {"rollout": 0, "rollout with gaps": 2, "rollout with overlap": -1}[trouble]
        lives = [life for at in range(500, 520, 5) for life in ((0, at), (at + slip, POINTS))]
    elif trouble == "scaling":
        lives, load[400:600] = [*lives, (400, 600)], 1200
    pods = [pod(number, load, seed, *life, spread) for number, life in enumerate(lives)]
    if trouble == "resets":
        for number, each in enumerate(pods):
            each.value[300 + 70 * number :] -= each.value[299 + 70 * number]
    elif trouble == "lost points":
        pods = [each[np.random.default_rng(n).random(POINTS) > 0.03] for n, each in enumerate(pods)]
    elif trouble == "outage":
        pods = [each[np.r_[:500, 560:POINTS]] for each in pods]
    return by_time(*pods)


def steps(events):
    return [(to_micros(event.time) - START) // STEP for event in of_type(events)]


@pytest.mark.parametrize("spread", [False, True])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "trouble",
    [
        "none",
        "resets",
        "lost points",
        "outage",
        "rollout",
        "rollout with gaps",
        "rollout with overlap",
        "scaling",
    ],
)
def test_a_sum_reports_a_fall_in_traffic_and_nothing_else(trouble, seed, spread):
    events = detect(fleet(trouble, seed, spread), rules=[SUM])
    assert steps(events) in ([FAULT + 1], [FAULT + 2])
    assert {event.series for event in events} == {'requests_total:sum{service="shop"}'}
    assert of_type(events)[0].expected == pytest.approx(400, rel=0.02)


def test_cuts_and_snapshots_change_no_sum():
    batch, detector, values = fleet("rollout", 0, True), engine(rules=[SUM]), []
    for start in range(0, len(batch), 97):
        values += detector.score(batch[start : start + 97])[1].value.tolist()
        detector.sweep()
        detector = Engine.restore(detector.config, detector.snapshot())
    assert values == engine(rules=[SUM]).score(batch)[1].value.tolist()


def test_one_member_with_a_wrong_clock_does_not_stop_the_sum():
    batch = fleet("none", 0, True)
    batch.time[(batch.index == 0) & (batch.time > START + 400 * STEP)] += 600 * MINUTE
    assert steps(detect(batch, rules=[SUM])) in ([FAULT + 1], [FAULT + 2])


def test_counters_that_nothing_marks_are_summed_as_rates():
    lives = [(0, POINTS), (0, 500), (500, POINTS)]
    pods = [pod(n, 1500, 0, *life, name="requests", kind=Kind.UNTYPED) for n, life in enumerate(lives)]
    assert engine(rules=[SUM]).score(by_time(*pods))[1].value == pytest.approx(200, rel=0.1)


def test_a_ratio_follows_the_errors_and_not_the_traffic():
    load, errors = np.full(POINTS, 1500.0), np.full(POINTS, 0.01)
    load[500:540], errors[FAULT:] = 4500, 0.02
    good = [pod(n, load * (1 - errors), code="200") for n in range(3)]
    bad = [pod(n, load * errors, code="503") for n in range(3)]
    events = detect(by_time(*good, *bad), rules=[RATIO, SUM])
    (event,) = [event for event in of_type(events) if event.name == "error_rate"]
    assert (event.labels["service"], event.expected) == ("shop", pytest.approx(0.01, rel=0.05))
    assert steps([event])[0] in (FAULT + 1, FAULT + 2)
    assert "requests_total:sum" in {event.name for event in events}


def test_hits_are_counted_by_the_minute():
    times = START + np.arange(3600) * SECOND
    hits = [
        series(np.ones(3600), times, "requests_total", Kind.HITS, code=code)[::every]
        for code, every in (("200", 1), ("500", 20))
    ]
    scores = engine(rules=[RATIO]).score(by_time(*hits))[1]
    assert scores.value[np.array(scores.series) == 'error_rate{code="5*"}'] == pytest.approx([3 / 63] * 57)


@pytest.mark.parametrize(("method", "value"), [("sum", 150), ("mean", 50)])
@pytest.mark.parametrize("interval", [None, "5m"])
def test_members_are_scored_beside_their_sum_and_by_their_own_rules(method, value, interval):
    members = [series(noise(300, host), name="cpu_percent", zone="a", host=str(host)) for host in range(3)]
    rules = [{"aggregate": {"by": "zone", "method": method, "interval": interval}}, {"sensitivity": 0.1}]
    detector, name = engine(rules=rules), f'cpu_percent:{method}{{zone="a"}}'
    events, scores = detector.score(by_time(*members))
    assert (events, len(set(scores.series))) == ([], 4)
    assert scores.value[np.array(scores.series) == name] == pytest.approx(value, rel=0.05)
    numbers = [
        detector.inspector.facts(each, START).rule_number for each in (name, members[0].sources[0].series)
    ]
    assert numbers == [1, 2]


def test_all_that_is_added_up_together_has_one_home():
    by_zone = {"match": {"name": "requests_total"}, "aggregate": {"by": ["service", "zone"]}}
    home = homes(Config(rules=[by_zone, RATIO]))

    def homes_of(service):
        labels = [
            (("code", code), ("service", service), ("zone", zone)) for code in ("200", "500") for zone in "ab"
        ]
        sources = [Source("requests_total", each) for each in labels]
        sources += [
            Source("requests_total:sum", labels[0][1:]),
            Source("error_rate", (("code", "5*"), labels[0][1])),
        ]
        return set(map(home, sources))

    assert (len(homes_of("shop")), len(homes_of("shop") | homes_of("mail"))) == (1, 2)
    assert home(Source("cpu", (("host", "a"),))) == 'cpu{host="a"}'


@pytest.mark.parametrize(
    "aggregate", [{}, {"by": [], "method": "max"}, {"interval": "1m", "over": {"name": "a"}}]
)
def test_keys_that_do_not_go_together_are_refused(aggregate):
    with pytest.raises(ValueError, match=r"rules\.0\.aggregate"):
        Config(rules=[{"aggregate": aggregate}])
