"""The made-up fleet, and `demo --feed`."""

import json
import time
from collections import defaultdict
from contextlib import closing
from datetime import datetime

import numpy as np

from streamdetect.daemon.fleet import HISTORY, Fleet
from streamdetect.domain.times import MINUTE, SECOND, to_micros
from tests.broker.local import free_port
from tests.daemon.sites import Site
from tests.points import START, engine, of_type


def test_whenever_the_feed_starts_an_incident_opens_within_five_minutes():
    for now in START + np.arange(7) * 2 * MINUTE + 7 * SECOND:
        fleet = Fleet(0, 5 * SECOND, int(now))
        events = engine().step(fleet.points(fleet.first, fleet.steps_until(now + 5 * MINUTE)))
        assert any(to_micros(event.start) > now for event in of_type(events))


def test_a_restarted_feed_goes_on_where_it_was(broker, tmp_path):
    with closing(Site(broker, tmp_path)) as site:
        for seconds in (0.5, 1):
            assert site.command("demo", "--feed", "--seconds", seconds).exit_status() == 0
        times = defaultdict(list)
        for record in site.read(site.input):
            times[record.key].append(
                datetime.fromisoformat(json.loads(record.value)["timestamp"]).timestamp()
            )
    assert {step for own in times.values() for step in np.diff(own).tolist()} <= {
        5,
        255,
    }  # 255 is the silence.
    assert time.time() - 5 * HISTORY - 300 < min(map(min, times.values())) < max(map(max, times.values()))
    assert max(map(max, times.values())) <= time.time()


def test_the_feed_waits_for_its_broker_and_stops_when_asked(tmp_path):
    with closing(Site(f"127.0.0.1:{free_port()}", tmp_path)) as site:
        feed = site.command("demo", "--feed")
        feed.logs("Waiting for Kafka")
        feed.stop()
