"""The made-up fleet, `demo` and `demo --feed`."""

import json
from contextlib import closing
from datetime import datetime

import numpy as np

from streamdetect.cli.demo_fleet import Fleet
from streamdetect.daemon.clock import wall_clock
from streamdetect.incidents.local import LocalStage
from streamdetect.inputs.formats import encode_points
from streamdetect.kafka.port import Outgoing
from streamdetect.types.times import MINUTE, SECOND, to_micros
from tests.broker import free_port
from tests.daemon.sites import Site
from tests.points import START, engine


def test_whenever_the_feed_starts_an_incident_is_open_within_five_minutes():
    for now in START + np.arange(7) * 6 * MINUTE + 7 * SECOND:
        fleet, detector = Fleet(0, SECOND, int(now)), engine()
        stage = LocalStage(detector)
        stage.finish(detector.step(fleet.points(fleet.first, fleet.steps_until(now + 5 * MINUTE))))
        latest = {each.id: each for each in stage.take_incidents()}.values()
        assert any(each.type != "closed" or to_micros(each.time) > now for each in latest)


def test_the_demo_leaves_the_address_of_its_page_on_the_screen(tmp_path):
    with closing(Site(f"127.0.0.1:{free_port()}", tmp_path)) as site:
        demo = site.command("demo")
        demo.until(lambda: demo.metric("points_total") > 69 * 1_690 and "opened" in demo.output)
        demo.stop()
    assert len((demo.log + demo.output).splitlines()) < 24


def test_a_feed_that_was_cut_off_in_mid_delivery_goes_on_where_it_was(broker, tmp_path):
    fleet = Fleet(0, SECOND, now := wall_clock())
    present = fleet.steps_until(now)
    whole, cut = fleet.points(present - 200, present - 100), fleet.points(present - 100, present - 60)
    earlier = [*encode_points(whole), *(point for point in encode_points(cut) if b"web-" in point[0])]
    with closing(Site(broker, tmp_path)) as site:
        site.create_input(3)
        site.cluster.publish(Outgoing(site.input, *point) for point in earlier)
        wanted = set(encode_points(fleet.points(present - 200, present + 1)))
        feed = site.command("demo", "--feed")
        feed.until(lambda: wanted <= {(record.key, record.value) for record in site.read(site.input)})
        feed.stop()
        records = site.read(site.input)
    times = [to_micros(datetime.fromisoformat(json.loads(record.value)["timestamp"])) for record in records]
    assert len({(record.key, time) for record, time in zip(records, times, strict=True)}) == len(records)
    assert all(time < (record.timestamp + 1) * 1000 for record, time in zip(records, times, strict=True))


def test_the_feed_waits_for_its_broker_and_stops_when_asked(tmp_path):
    with closing(Site(f"127.0.0.1:{free_port()}", tmp_path)) as site:
        feed = site.command("demo", "--feed")
        feed.logs("Waiting for Kafka")
        feed.stop()
