"""The stage as the daemon drives it: several shards, any interleaving, restarts and a wall clock."""

import msgspec
import numpy as np
import pytest

from streamdetect.engine.core import Engine
from streamdetect.incidents import census, merge, thinning
from streamdetect.incidents.collector import Collector
from streamdetect.incidents.correlator import Correlator
from streamdetect.incidents.evidence import Evidence
from streamdetect.types.errors import DamagedStateError
from streamdetect.types.times import DAY, MINUTE, SECOND, to_micros
from tests.incidents.fleets import Fleet, correlate, detect, evidence, host, pages, pieces, shortfalls, split
from tests.incidents.scenarios import SCENARIOS
from tests.points import START, engine, noise, series

MIXED = ["a_site_goes_down", "a_bad_deploy", "a_fault_spreads", "a_rolling_restart", "the_collector_stops"]


def made(name, seed=0, hosts=24, **shape):
    SCENARIOS[name](fleet := Fleet(seed, **shape), hosts)
    return fleet


def interleaved(records, seed):
    order = np.random.default_rng(seed).permutation([n for n, own in enumerate(records) for _ in own])
    queues = [iter(own) for own in records]
    return [(shard, next(queues[shard])) for shard in order.tolist()]


@pytest.mark.parametrize("seed, name", list(enumerate(MIXED)))
def test_shards_batches_order_and_restarts_do_not_matter(seed, name):
    batch = made(name, seed, staggered=seed % 2 == 1).batch()
    expected, correlator, incidents = correlate(evidence(batch)), Correlator(8), []
    for number, (shard, record) in enumerate(interleaved(evidence(batch, 8, 97 + 60 * seed), seed)):
        sent = msgspec.msgpack.decode(msgspec.msgpack.encode(record), type=Evidence)
        incidents += correlator.take(shard, sent).incidents
        if number % 7 == 0:
            correlator = Correlator.restore(8, correlator.save())
    assert expected and incidents + correlator.finish().incidents == expected


def test_a_large_fleet_is_judged_by_a_sample(monkeypatch):
    for module, name, value in (
        (thinning, "SAMPLE", 256),
        (census, "SAMPLE", 256),
        (thinning, "MOST_SIGNALS", 64),
    ):
        monkeypatch.setattr(module, name, value)
    fleet = made("a_site_goes_down", hosts=240, points=220)
    incidents = correlate(evidence(fleet.batch()))
    assert shortfalls(fleet, incidents) == []
    assert correlate(evidence(fleet.batch(), 4, 9000)) == incidents


def test_a_silent_fleet_sends_only_a_sample(monkeypatch):
    for module, name in ((thinning, "SAMPLE"), (census, "SAMPLE"), (thinning, "MOST_CHANGES")):
        monkeypatch.setattr(module, name, 200)
    live = Live(2)
    live.feed(Fleet(0, 40, SECOND).add_hosts(1000).batch(), SECOND)
    live.sent = 0
    live.wait(60 * SECOND)
    (page,) = live.incidents
    assert page.scope == {} and 4000 < page.series_count < 6000 and live.sent < 1000


def test_a_restored_collector_goes_on_as_it_would_have():
    batch, scorer, records = made("a_bad_deploy").batch(), engine(), []
    collector = Collector(scorer, data_clock=True)
    for number, piece in enumerate(pieces(batch, 1 << 14)):
        scorer.step(piece), scorer.sweep()
        if number % 2:
            scorer.reconfigure(scorer.config, START)
        else:
            scorer, saved = Engine.restore(scorer.config, scorer.snapshot()), collector.save()
            collector = Collector(scorer, saved=saved, data_clock=True)
        records += collector.take()
    assert correlate([records + collector.finish()]) == correlate(evidence(batch)) != []


def test_series_from_before_the_collector_are_not_new():
    fleet, scorer = made("one_host_goes_wrong"), engine()
    batch = fleet.batch()
    early = batch.time < START + 250 * MINUTE
    scorer.step(batch[early])
    collector = Collector(scorer, data_clock=True)
    scorer.step(batch[~early]), scorer.sweep()
    assert shortfalls(fleet, correlate([collector.finish()])) == []


def test_a_shard_that_runs_ahead_holds_no_more_than_a_limit(monkeypatch):
    monkeypatch.setattr(merge, "MOST_WAITING", 1000)
    first, _ = evidence(made("one_host_goes_wrong", hosts=48).batch(), 2, 500)
    correlator = Correlator(2)
    for record in first:
        correlator.take(0, record)
        assert correlator._state.merge.shards[0].count <= 1000


@pytest.mark.parametrize("goes_on", [True, False])
def test_a_published_incident_is_adopted_after_lost_state(goes_on):
    (records,) = evidence(made("one_host_goes_wrong").batch(), size=120)
    correlator, rest = Correlator(), iter(records)
    page = next(found[0] for record in rest if (found := correlator.take(0, record).incidents))
    if not goes_on:
        (rest,) = evidence(made("healthy").batch())
    correlator = Correlator()
    assert correlator.reconcile([page], START) == [] and correlator.open_incidents() == [page]
    later = [each for record in rest for each in correlator.take(0, record).incidents]
    assert {each.id for each in later} == {page.id}
    assert later[-1].reason == ("recovered" if goes_on else "state_lost")


def test_damaged_state_is_refused():
    with pytest.raises(DamagedStateError):
        Correlator.restore(1, Correlator().save()[:-1])


class Live:
    """Shards that are swept every second of a wall clock, which is years from the data's."""

    def __init__(self, shards):
        self.engines = [engine() for _ in range(shards)]
        self.collectors = [Collector(each, shards) for each in self.engines]
        self.correlator, self.now = Correlator(shards), START + 1000 * DAY
        self.incidents, self.heard, self.records, self.sent = [], [], 0, 0

    def feed(self, batch, pause, ticks=None):
        ticks = batch.time if ticks is None else ticks
        for tick in np.unique(ticks):
            for shard, own in enumerate(split(batch[ticks == tick], len(self.engines))):
                if len(own):
                    self.engines[shard].step(own, self.now)
                    self.send(shard, None)
            self.wait(pause, pause)

    def wait(self, span, every=SECOND):
        for _ in range(span // every):
            self.now += every
            for shard, each in enumerate(self.engines):
                each.sweep(self.now)
                self.send(shard, self.now)

    def send(self, shard, now):
        for record in self.collectors[shard].take(now):
            found = self.correlator.take(shard, record).incidents
            self.incidents += found
            self.heard += [self.now] * len(found)
            self.records, self.sent = self.records + 1, self.sent + len(record.sources)


def test_a_lone_series_pages_within_seconds_and_idle_shards_say_little():
    live, values = Live(8), noise(301)
    values[-1] = 90
    live.feed(series(values), SECOND // 100)
    spiked, live.records = live.now, 0
    live.wait(20 * SECOND)
    (page,) = live.incidents
    assert live.heard[0] - spiked <= 5 * SECOND and to_micros(page.time) == START + 300 * MINUTE
    assert live.records <= 8 * 11


@pytest.mark.parametrize("offset", [400 * DAY, 20 * MINUTE, -20 * MINUTE, -START + DAY])
def test_a_wrong_clock_on_one_host_does_not_move_the_others(offset):
    fleet = Fleet(0, 130, 10 * SECOND).add_hosts(24)
    fleet.scale(host(1), ["cpu", "delay", "throughput"], 120, 10, 3)
    batch, live = fleet.batch(), Live(2)
    ticks = batch.time.copy()
    batch.time[batch.index < 5] += offset
    live.feed(batch, 10 * SECOND, ticks)
    assert [(fleet.point(page), page.scope) for page in pages(live.incidents)] == [(120, {"k8s.node": "n1"})]


def test_a_replay_gives_the_pages_of_a_backtest_also_after_newer_data():
    fleet, live = made("one_host_goes_wrong", points=250), Live(3)
    newer = series(noise(50), START + 30 * DAY + np.arange(50) * MINUTE)
    live.feed(newer, SECOND // 2)
    live.feed(fleet.batch(), SECOND // 2)
    assert [(page.id, page.time, page.scope) for page in pages(live.incidents)] == [
        (page.id, page.time, page.scope) for page in pages(detect(fleet.batch())[0])
    ]
