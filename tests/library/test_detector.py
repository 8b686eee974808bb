"""The Python API gives what `detect` gives, however the points are passed."""

import copy
import os
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import msgspec
import narwhals
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect import Detector, Event, StreamdetectError, UsageError, hindsight, to_frame
from streamdetect.cli import main
from tests.points import minutes, noise

COUNT = 420
SECONDS = minutes(COUNT) // 10**6
MOMENTS = pd.to_datetime(SECONDS, unit="s")


def spiky(seed=0):
    values = noise(COUNT, seed).round(3)
    values[330 + seed] += 40
    return values


def fleet():
    """A long table with two channels: a has a spike, b also a silence, and c stops for good."""
    a, b, c = (
        pd.DataFrame({"timestamp": MOMENTS, "series": "pump", "Host": host, "flow": spiky(seed)}).assign(
            pressure=noise(COUNT, 9 + seed).round(3)
        )
        for seed, host in enumerate("abc")
    )
    a.loc[100, "flow"] = np.nan
    return pd.concat([a, b.drop(range(60, 80)), c[:200]]).sort_values("timestamp", kind="stable")


def ordered(events):
    return sorted(events, key=lambda event: (event.time, event.series, event.revision))


@pytest.fixture(scope="module")
def detected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detect")
    fleet().to_csv(path := folder / "series.csv", index=False)
    program = "import sys; from streamdetect.cli import main; sys.exit(main())"
    options = ["--format", "jsonl", "--scores", folder / "scores.csv"]
    done = subprocess.run(
        [sys.executable, "-c", program, "detect", path, *options], capture_output=True, check=True
    )
    events = [msgspec.json.decode(line, type=Event) for line in done.stdout.splitlines()]
    assert [event.kind for event in events if event.type == "opened"] == ["no_data"] * 2 + ["anomaly"] * 2
    return events, pd.read_csv(folder / "scores.csv")


@pytest.fixture(scope="module")
def lone():
    events = Detector().update_many("cpu", SECONDS, spiky())
    assert [(event.type, event.start.timestamp()) for event in events] == [
        (type, SECONDS[330]) for type in ("opened", "closed")
    ]
    return events


def as_points(detector, rows):
    return [
        event
        for time, name, host, flow, pressure in rows.itertuples(index=False)
        for event in detector.update(name, time, {"flow": flow, "pressure": pressure}, {"host": host})
    ]


FORMS = [
    as_points,
    lambda detector, rows: detector.update_frame(narwhals.from_native(rows)),  # It acts as Polars does.
    lambda detector, rows: detector.update_frame(rows),
    lambda detector, rows: detector.update_frame(rows.sort_values(["Host", "timestamp"], ascending=False)),
    lambda detector, rows: detector.update_frame(rows.convert_dtypes().set_index(["Host", "timestamp"])),
    lambda detector, rows: detector.update_frame({name: rows[name].tolist() for name in rows}),
    lambda detector, rows: detector.update_many(
        rows.series, rows.timestamp, rows[["flow", "pressure"]], {"host": rows.Host.astype("category")}
    ),
]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 1_020), st.sampled_from(FORMS), st.booleans()), max_size=6))
def test_events_and_scores_are_those_of_detect_for_any_cuts_forms_and_restarts(detected, plan):
    frame, detector, events, scores, start = fleet(), Detector(keep_scores=True), [], [], 0
    for end, form, restart in [*sorted(plan, key=lambda step: step[0]), (len(frame), FORMS[2], False)]:
        events += form(detector, frame[start:end])
        scores.append(to_frame(detector.take_scores()))
        detector, start = copy.deepcopy(detector) if restart else detector, end
    assert ordered(events) == ordered(detected[0])
    assert [event.labels for event in detector.open_events] == [{"host": "c"}]
    ours, theirs = (each.sort_values("series", kind="stable") for each in (pd.concat(scores), detected[1]))
    assert list(ours) == list(theirs)
    np.testing.assert_array_equal(ours.loc[:, "value":].astype(float), theirs.loc[:, "value":])


BERLIN = MOMENTS.tz_localize("UTC").tz_convert("Europe/Berlin")
TIMES = {
    "naive": MOMENTS.to_pydatetime().tolist(),
    "aware": [time.astimezone(ZoneInfo("Asia/Tokyo")) for time in BERLIN.to_pydatetime()],
    "iso": [time.isoformat() for time in BERLIN],
    "numpy text": np.datetime_as_string(MOMENTS.to_numpy()),
    "pandas text": pd.Series(MOMENTS.astype(str), dtype="string"),
    "zoned": pd.Series(BERLIN),
    "zoned ns": BERLIN.as_unit("ns"),
    "periods": MOMENTS.to_period("min"),
    "float": SECONDS * 1.0,
    "digits": SECONDS.astype(str).tolist(),
    "decimal": list(map(Decimal, SECONDS.tolist())),
    "int32": SECONDS.astype(np.int32),
    "uint64": SECONDS.astype(np.uint64) * 10**9,
    "nullable": pd.Series(SECONDS * 1_000, dtype="Int64"),
    "range": range(SECONDS[0], SECONDS[-1] + 1, 60),
    **{f"epoch {power}": SECONDS * 10**power for power in (3, 6, 9)},
    **{unit: MOMENTS.to_numpy().astype(f"M8[{unit}]") for unit in ("m", "s", "ms", "us", "ns")},
}


@pytest.mark.parametrize("form", TIMES)
def test_times_in_any_form(lone, form):
    times, values, detector = TIMES[form], spiky(), Detector()
    assert Detector().update_many("cpu", times, values) == lone
    assert Detector().update_frame(pd.DataFrame({"time": times, "value": values}), "cpu") == lone
    assert [e for point in zip(times, values, strict=True) for e in detector.update("cpu", *point)] == lone


def test_days_and_months():
    for times in ([date(2026, 1, 1), date(2026, 2, 1)], np.array(["2026-01", "2026-02"], "M8[M]")):
        detector = Detector(keep_scores=True)
        detector.update_many("orders", times, [1, 2])
        assert detector.take_scores().time.tolist() == [1_767_225_600 * 10**6, 1_769_904_000 * 10**6]


def test_frames_of_any_shape_and_none_is_changed(lone):
    plain = pd.DataFrame({"timestamp": MOMENTS, "value": spiky()})
    extras = {"is_anomaly": False, "note": "x", "id": range(COUNT), "seen": BERLIN, "empty": None}
    for frame, keywords in [
        (pd.Series(spiky(), MOMENTS, name="cpu"), {}),
        (pd.Series(spiky(), SECONDS), {"series": "cpu"}),
        (pd.Series(spiky(), MOMENTS.astype(str), name="cpu"), {}),
        (plain.assign(series="cpu").sample(frac=1, random_state=0), {}),
        (plain.set_index("timestamp", drop=False), {"series": "cpu"}),
        (plain.reset_index().assign(**extras, status=["ok", "bad"] * (COUNT // 2)), {"series": "cpu"}),
        (plain.assign(value=plain.value.map(lambda value: Decimal(str(value)))), {"series": "cpu"}),
        (plain.rename(columns={"value": "load"}).astype(str), {"series": "cpu"}),
        (plain.assign(series="cpu").set_index(["series", "timestamp"]).value.rename("load"), {}),
        (plain.assign(value=plain.value.astype(str)), {"series": "cpu"}),
        (pd.DataFrame({"Date": MOMENTS.date, "Time": MOMENTS.time, "load": spiky()}), {"series": "cpu"}),
        (
            pd.DataFrame({"a": MOMENTS[::-1], "b": MOMENTS, "cpu": spiky(), "n": 1}),
            {"time_column": "b", "ignore": "n", "number_columns": "series"},
        ),
    ]:
        before = frame.copy(deep=True)
        assert Detector().update_frame(frame, **keywords) == lone, frame
        assert frame.equals(before) and frame.index.equals(before.index)


def test_columns_mean_what_they_mean_in_a_file(tmp_path, capsys):
    one = pd.DataFrame(
        {"ts": SECONDS, "requests_total": np.cumsum(spiky()).round(3), "sensor_id": 7, "id": 1}
    )
    frame = pd.concat([one.assign(state="idle", port=80), one.assign(state="busy", port=80)])
    frame.to_csv(path := tmp_path / "series.csv", index=False)
    assert main(["detect", str(path), "--format", "jsonl", "--set", "files.labels=port"]) == 0
    expected = [msgspec.json.decode(line, type=Event) for line in capsys.readouterr().out.splitlines()]
    assert expected[0].labels == {"id": "1", "port": "80", "sensor_id": "7", "state": "idle"}
    assert Detector().update_frame(frame, labels=["port"]) == expected


def test_keys_of_a_grouping_and_digits_as_text_are_labels_and_decimals_as_text_are_not():
    frame, detector = pd.DataFrame({"ts": SECONDS[:2], "port": [80, 443], "hits": [1, 2]}), Detector()
    detector.update_frame(frame.groupby(["port", "ts"]).sum(), "a")
    detector.update_frame(frame.astype({"port": str}).assign(load=["0.5", "2"]), "b")
    assert detector.warming_up == [f'{name}{{port="{port}"}}' for name in "ab" for port in (80, 443)]


@pytest.mark.parametrize(
    ("shape", "key"),
    [
        (lambda one: pd.concat({1: one, 2: one}), "level_0"),
        (lambda one: pd.concat({1: one.set_index("ts"), 2: one.set_index("ts")}), "level_0"),
        (lambda one: pd.DataFrame({1: [5, 6], 2: [7, 8]}, MOMENTS[:2]).stack(), "level_1"),
        (lambda one: one.assign(le=[1.0, 2.0]).set_index(["le", "ts"]), "le"),
        (lambda one: one.assign(**{" host": [" 1", " 2"]}).astype({" host": "category"}), "host"),
    ],
)
def test_keys_of_an_index_tell_series_apart(shape, key):
    detector = Detector()
    detector.update_frame(shape(pd.DataFrame({"ts": SECONDS[:2], "load": [5, 6]})), "a")
    assert detector.warming_up == [f'a{{{key}="1"}}', f'a{{{key}="2"}}']


def test_decimals_as_a_category_are_labels_and_a_dash_among_digits_is_a_gap():
    frame, detector = pd.DataFrame({"ts": SECONDS[:30], "quantile": 0.99, "load": 1.5}), Detector()
    detector.update_frame(
        frame.astype({"quantile": "category"}).assign(hits=[*map(str, range(29)), "-"]), "a"
    )
    assert detector.warming_up == ['a{quantile="0.99"}'] and detector.skipped == {"not_a_number": 1}


def test_series_that_only_a_number_tells_apart_get_one_warning(caplog):
    frame, detector = pd.concat([FRAME.assign(store=1), FRAME.assign(store=2)]), Detector()
    detector.update_frame(frame, "a", labels="store")
    assert not caplog.text
    for name in "bc":
        detector.update_frame(frame, name)
    assert caplog.text.count("name it in `labels`") == 1


def test_a_row_of_a_frame_is_a_point(lone):
    detector, frame = Detector(), pd.DataFrame({"": spiky()}, MOMENTS)
    assert [event for point in frame.iterrows() for event in detector.update("cpu", *point)] == lone


def test_hindsight_takes_the_keywords_for_columns():
    frame = pd.DataFrame({"a": MOMENTS[::-1], "b": MOMENTS, "load": spiky(), "port": 80})
    keywords, found = {"time_column": "b", "labels": "port"}, pd.DataFrame({"start": [0], "end": [1]})
    steps = hindsight.analyze(frame, **keywords)
    assert steps.value.tolist() == spiky().tolist()
    assert [*hindsight.evaluate(frame, found, found, **keywords)["series"]] == ['series{port="80"}']


def test_hindsight_reads_frames_alike(detected):
    steps = hindsight.analyze(fleet().convert_dtypes().set_index("timestamp"))
    assert set(steps.series) == {event.series for event in detected[0]}
    assert set(steps.channel) == {"flow", "pressure"}


@pytest.mark.parametrize("gap", [None, np.nan, pd.NaT, pd.NA, np.datetime64("NaT", "s"), ""])
def test_what_is_missing_is_skipped_and_counted(lone, gap, caplog):
    times, values = [*(SECONDS * 10**9).tolist(), gap, SECONDS[-1] + 60], [*spiky(), 1.0, gap]
    for feed in (
        lambda detector: detector.update_many("cpu", times, values),
        lambda detector: [
            e for point in zip(times, values, strict=True) for e in detector.update("cpu", *point)
        ],
    ):
        assert feed(detector := Detector()) == lone
        assert detector.skipped == {"no_timestamp": 1, "not_a_number": 1}
    assert caplog.text.count("it has no timestamp") == 2


def test_gaps_in_typed_columns_and_late_points(caplog):
    detector = Detector(keep_scores=True)
    times, values = pd.Series(BERLIN[:4]).where([True, False, True, True]), pd.array([1, 2, None, 4], "Int64")
    detector.update_frame(pd.DataFrame({"time": times, "up": values, "rack_id": [3, 3, 3, np.nan]}), "cpu")
    detector.update_many("cpu", SECONDS[:2], np.ma.array([5, 6], mask=[False, True]))
    detector.update("cpu", SECONDS[1], True)
    scores = detector.take_scores()
    assert (scores.series, scores.value.tolist()) == (['cpu{rack_id="3"}', "cpu"], [1, 4])
    assert detector.skipped == {"no_timestamp": 1, "not_a_number": 2, "late": 2}
    assert caplog.text.count("older than") == 1
    assert detector.update_frame(fleet()[:0]) == detector.update_many("cpu", [], []) == []
    assert to_frame([]).empty and to_frame(detector.take_scores()).empty


def test_a_long_array_is_cut_between_points(monkeypatch, detected):
    monkeypatch.setattr("streamdetect.library.detector._ROWS_AT_ONCE", 101)
    assert ordered(Detector().update_frame(fleet())) == ordered(detected[0])


def test_silence_on_the_callers_clock():
    detector, last = Detector(), datetime.now(UTC) - timedelta(hours=1)
    detector.update_many("cpu", pd.date_range(end=last, periods=40, freq="min"), noise(40))
    assert detector.warming_up == ["cpu"]
    assert detector.check_silence(last + timedelta(minutes=4)) == []
    (opened,) = detector.check_silence()
    assert opened.kind == "no_data" and detector.open_events == [opened] and detector.check_silence() == []
    (closed,) = detector.update("cpu", datetime.now(UTC), 50)
    assert (closed.id, closed.reason) == (opened.id, "recovered")


def test_settings_come_from_a_file_and_keywords_and_are_saved_without_secrets(tmp_path):
    (config := tmp_path / "config.yaml").write_text(
        "kafka: {group_id: private}\ndetector: {sensitivity: 0.6, forest: {window_size: 32}}\n"
        "rules: [{no_data: 5m, maintenance: [{start: '23:00', end: '23:30'}]}]"
    )
    detector = Detector(config, forest={"refit_every": 64}, expire_after="30d")
    settings = detector.config.detector
    assert (settings.sensitivity, settings.forest.window_size, settings.forest.refit_every) == (0.6, 32, 64)
    (opened,) = detector.update_many("cpu", SECONDS[:331], spiky()[:331])
    detector.save(path := tmp_path / "state")
    loaded = Detector.load(path)
    assert loaded.config == detector.config and loaded.config.series.expire_after == timedelta(days=30)
    assert b"private" not in path.read_bytes()
    assert loaded.reconfigure(sensitivity=0.4) == [] and loaded.open_events == [opened]
    (closed,) = loaded.reconfigure(rules=[{"ignore": True}])
    assert (closed.id, closed.reason, closed.time) == (opened.id, "config_changed", opened.time)


def test_damaged_state_is_refused(tmp_path):
    detector = Detector()
    detector.update_many("cpu", SECONDS, spiky())
    detector.save(path := tmp_path / "state")
    saved = path.read_bytes()
    flipped = [saved[:at] + bytes([saved[at] ^ 4]) + saved[at + 1 :] for at in range(0, len(saved), 397)]
    for content in (b"", b"timestamp,value", saved[:-9], *flipped):
        path.write_bytes(content)
        with pytest.raises(StreamdetectError, match=r"damaged|checksum"):
            Detector.load(path)


def test_saving_keeps_a_files_rights_and_links_and_replaces_nothing_else(tmp_path):
    (path := tmp_path / "state").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    os.mkfifo(pipe := tmp_path / "pipe")
    Detector(sensitivity=0.7).save(link)
    assert Detector.load(path).config.detector.sensitivity == 0.7 and path.stat().st_mode & 0o777 == 0o600
    for place in (pipe, tmp_path, tmp_path / "absent" / "state"):
        with pytest.raises(StreamdetectError, match="cannot write"):
            Detector().save(place)
    assert pipe.is_fifo() and set(tmp_path.iterdir()) == {path, link, pipe}


def test_a_stray_time_does_not_date_a_closing():
    detector = Detector()
    (opened,) = detector.update_many("cpu", SECONDS[:331], spiky()[:331])
    detector.update("cpu", "2099-01-01", 50)
    (closed,) = detector.reconfigure(rules=[{"ignore": True}])
    assert closed.time == opened.time


def test_a_copy_remembers_which_columns_are_labels():
    frame, detector = pd.DataFrame({"ts": SECONDS[0], "state": ["idle", "busy"], "value": 1}), Detector()
    detector.update_frame(frame, "cpu")
    detector = copy.deepcopy(detector)
    detector.update_frame(frame[:1].assign(ts=SECONDS[1]), "cpu")
    assert sorted(detector.warming_up) == ['cpu{state="busy"}', 'cpu{state="idle"}']


FRAME = pd.DataFrame({"timestamp": MOMENTS[:2], "value": [1, 2]})
MISTAKES = {
    "did you mean detector.sensitivity": lambda _: Detector(sensitivty=0.7),
    "detector.forest.n_trees: Input should be": lambda _: Detector(forest={"n_trees": 0}),
    "set detector.river.model": lambda _: Detector(rules=[{"scorers": ["river"]}]),
    "as keywords": lambda _: Detector({"sensitivity": 0.7}),
    "cannot read the config": lambda _: Detector("absent.yaml"),
    "cannot read the state": lambda _: Detector.load("absent"),
    "keep_scores=True": lambda d: d.take_scores(),
    "'yesterday' is not a time": lambda d: d.update_many("cpu", [1, "yesterday"], [1, 2]),
    "'01/02/2026' does not show.*`date_order`": lambda d: d.update_frame(
        FRAME.assign(timestamp="01/02/2026")
    ),
    "not in the years": lambda d: d.update("cpu", np.datetime64(584_554 + 30, "Y"), 1),
    "timedelta64.*is not a time": lambda d: d.update_many("cpu", np.arange(2).astype("m8[ns]"), [1, 2]),
    "too few digits": lambda d: d.update_many("cpu", SECONDS.astype(np.float32), spiky()),
    "'high' is not a number": lambda d: d.update_many("cpu", [1, 2], [1, "high"]),
    "is not a number": lambda d: d.update("cpu", 1, np.arange(3)),
    "the mark in '1,200'.*`decimal`": lambda d: d.update_frame(FRAME.assign(mem=["900", "1,200"])),
    "'#REF!' in column 'mem'": lambda d: d.update_frame(FRAME.loc[[0, 1, 1]].assign(mem=["1", "2", "#REF!"])),
    "`labels` lists columns": lambda d: d.update_frame(FRAME, labels={"host": "a"}),
    "have one name": lambda d: d.update_many("cpu", [1, 2], FRAME[["value", "value"]]),
    "only real numbers": lambda d: d.update_many("cpu", spiky(), MOMENTS),
    "another array has 3": lambda d: d.update_many("cpu", [1, 2], [1, 2, 3]),
    "a cell for each point": lambda d: d.update_many("cpu", 1, 2),
    "use update_many": lambda d: d.update(["a"], 1, 2),
    "no name": lambda d: d.update_many(["a", None], [1, 2], [1, 2]),
    "labels are a dict": lambda d: d.update("cpu", 1, 2, ["host"]),
    "Unicode": lambda d: d.update("\ud800", 1, 2),
    "characters": lambda d: d.update("cpu", 1, 2, {"host": "x" * 9_000}),
    "1 to 256 channels": lambda d: d.update_many("cpu", [1], np.zeros((1, 300))),
    "needs a column `timestamp`": lambda d: d.update_frame(pd.Series([1.0, 2.0])),
    "holds numbers": lambda d: d.update_frame(FRAME.drop(columns="value").assign(host="a")),
    "two columns are called": lambda d: d.update_frame(FRAME[["timestamp", "value", "value"]]),
    "names 'port'": lambda d: d.update_frame(FRAME, labels="port"),
    "its own column": lambda d: d.update_frame(FRAME.assign(tags=[{"a": 1}] * 2)),
    "names its series itself": lambda d: d.update_frame(FRAME.assign(series="a"), "b"),
    "not a keyword": lambda d: d.update_frame(FRAME, time="timestamp"),
    "must be a pandas DataFrame": lambda d: d.update_frame("cpu.csv"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_and_nothing_of_its_call_is_scored(message):
    detector = Detector()
    with pytest.raises(UsageError, match=message):
        MISTAKES[message](detector)
    assert detector.warming_up == []


def test_the_import_is_light_and_pandas_is_optional():
    program = """
import sys, streamdetect
assert not {"numpy", "pydantic"} & sys.modules.keys()
sys.modules["pandas"] = None
detector = streamdetect.Detector()
detector.update("a", "2026-03-01T12:00:00Z", 1)
detector.update_many("b", [1772366400], [1])
detector.update_frame({"time": [1772366400], "value": [1]}, "c")
assert detector.warming_up == ["a", "b", "c"] and "river" not in sys.modules
streamdetect.to_frame([])
"""
    errors = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert errors.strip().endswith("pip install 'streamdetect[frames]'"), errors
