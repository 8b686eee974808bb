"""Which series and events a scrape holds."""

import re
import time

from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import generate_latest

from streamdetect.config import Config
from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import Decoder, Message
from streamdetect.outputs import labels, watchlist
from streamdetect.outputs.metrics import Metrics
from streamdetect.types.points import Source
from tests.monitoring.programs import DEPLOY
from tests.monitoring.scene import Scene, closed, incident, opened


def exported(metrics, name="series_value", label="series"):
    [family] = [each for each in metrics.registry.collect() if each.name == f"streamdetect_{name}"]
    return [sample.labels[label] for sample in family.samples]


def left_out(metrics, what):
    return metrics.registry.get_sample_value("streamdetect_export_left_out", {"what": what})


def scene_of(names, **settings):
    scene = Scene(metrics=settings)
    scene.known = {name: Source(name) for name in names}
    return scene, Metrics(scene)


def test_100_000_open_events_stay_under_the_caps():
    scene, metrics = scene_of([f"s{number}" for number in range(100_000)], watch=[{"name": "*"}])
    events = [opened(name, time.time()) for name in scene.known]
    events[77_777] = opened("s77777", 0, "critical")
    scene.report(open_events=events)
    text = generate_latest(metrics.registry).decode()
    assert text.count("\nstreamdetect_series_value{") == 500 == scene.rows_read
    assert text.count("\nstreamdetect_event_info{") == 200 and text.count("\n") < 4000
    assert 'streamdetect_export_left_out{what="series"} 99500' in text
    assert 'streamdetect_export_left_out{what="events"} 99800' in text
    assert text.count('series="s77777"') == 7


def test_events_and_the_watch_list_share_the_room():
    scene, metrics = scene_of(["w1", "w2", "w3", "a", "b", "c", "old"], watch=[{"name": "w*"}], max_series=4)
    now = time.time()
    recent = [closed(opened("old", now, "critical"), now)]
    scene.report(recent_events=recent)
    assert exported(metrics) == ["w1", "w2", "w3", "old"]
    events = [opened("a", now - 2), opened("b", now - 1), opened("c", now - 3, "critical")]
    scene.report(open_events=events, recent_events=recent)
    assert exported(metrics) == ["c", "b", "w1", "w2"]
    assert left_out(metrics, "series") == 3


def test_equal_newcomers_do_not_push_out_what_is_shown():
    scene, metrics = scene_of("abc", max_series=1, max_events=1)
    scene.report(open_events=(events := [opened("a", 1)]))
    assert exported(metrics) == ["a"]
    scene.report(open_events=[*events, opened("b", 2)])
    assert exported(metrics) == ["a"]
    scene.report(open_events=[*events, opened("c", 0, "critical")])
    assert exported(metrics) == exported(metrics, "event_info") == ["c"]


def test_old_silences_do_not_keep_out_a_new_one():
    scene, metrics = scene_of("ab", max_events=1)
    scene.report(open_events=[retired := opened("a", 1, kind="no_data")])
    assert exported(metrics, "event_info") == ["a"]
    scene.report(open_events=[retired, opened("b", 2, kind="no_data")])
    assert exported(metrics, "event_info") == ["b"]


def test_an_incident_is_exported_with_its_leading_series_though_they_have_no_event():
    scene, metrics = scene_of("abc", max_events=1)
    worst = incident(opened("b", 1, "critical"), opened("a", 1), scope={"zone": "c"})
    scene.report(open_incidents=[incident(opened("elsewhere", 2)), worst])
    metrics.show(scene.status)
    assert sorted(exported(metrics)) == ["a", "b"]
    assert (exported(metrics, "incident_info"), exported(metrics, "incident_info", "scope")) == (
        ["b"],
        ["zone=c"],
    )
    assert left_out(metrics, "incidents") == 1
    assert metrics.registry.get_sample_value("streamdetect_open_incidents", {"severity": "critical"}) == 1


def test_channels_count_against_the_cap():
    scene, metrics = scene_of("abcd", watch=[{}], max_series=5)
    scene.channels = ["in", "out"]
    assert exported(metrics) == ["a", "a", "b", "b", "c"]
    assert left_out(metrics, "series") == 2


def test_a_closed_event_is_exported_for_a_while_on_any_clock(monkeypatch):
    scene, metrics = scene_of(["stale", "late"])
    now = time.time()
    assert exported(metrics) == []  # It is still starting.
    scene.report(recent_events=(recent := [closed(opened("stale", now - 9000), now - 9000)]))
    assert exported(metrics) == []
    scene.report(recent_events=[*recent, closed(opened("late", now - 9000), now - 9000)])
    assert exported(metrics) == ["late"]
    monkeypatch.setattr(time, "time", lambda: now + 3700)
    assert exported(metrics) == []


def test_a_silent_series_has_its_event_but_no_value():
    scene, metrics = scene_of("ab", watch=[{}])
    scene.report(open_events=[opened("a", 0, kind="no_data")])
    assert (exported(metrics), exported(metrics, "event_info")) == (["b"], ["a"])


def test_the_watch_list_follows_the_series_and_the_config(monkeypatch):
    monkeypatch.setattr(watchlist, "_MOST_TRIALS", 20)
    scene, metrics = scene_of([], watch=[{"name": "cpu", "labels": {"host": "db-*"}}])
    hosts = [*(f"web-{number}" for number in range(12)), "db-1"]
    scene.known = {each.series: each for each in (Source("cpu", (("host", host),)) for host in hosts)}
    assert exported(metrics, label="host") == []  # One scrape does not get that far.
    assert exported(metrics, label="host") == ["db-1"]
    scene.known = {each.series: each for each in [Source("cpu", (("host", "db-2"),)), Source("disk")]}
    assert exported(metrics, label="host") == ["db-2"]
    scene.config = Config(metrics={"watch": [{"name": "d*"}]})
    assert exported(metrics) == ["disk"]


NAMES = st.text("aA_.1é", max_size=3) | st.sampled_from(["job", "exported_job", "exported_job_2", "x" * 9000])


@settings(derandomize=True, deadline=None)
@given(st.sets(NAMES), st.sampled_from([labels.classic_name, labels.snake_name]))
def test_every_label_gets_a_valid_name_of_its_own(names, rename):
    theirs = {name: f"{'v' * 600}{number}" for number, name in enumerate(sorted(names))}
    kept = labels.export_labels(theirs, {"job"}, rename)
    assert len(set(kept.values())) == len(theirs) and all(len(value) == 500 for value in kept.values())
    assert all(re.fullmatch(r"(?!__|job$)[a-zA-Z_][a-zA-Z0-9_]{0,120}", name) for name in kept)
    assert "a" not in theirs or kept["a"] == labels.clip(theirs["a"])


def test_each_reason_for_a_reject_is_there_from_the_start():
    reasons = exported(scene_of([])[1], "messages_rejected", "reason")
    rejects = (
        Decoder(InputConfig()).decode([Message(each) for each in (b"", b"{", b'{"value": "x"}')]).rejects
    )
    assert len(rejects) == 3 and {each.reason for each in rejects} < set(reasons)
    assert len(reasons) > 20


def test_the_manual_names_each_metric():
    manual = (DEPLOY.parent / "docs" / "monitoring.md").read_text()
    names = re.findall(
        r"# TYPE streamdetect_(?!process)(\w+)", generate_latest(scene_of([])[1].registry).decode()
    )
    assert [name for name in names if f"`{name}`" not in manual] == []
