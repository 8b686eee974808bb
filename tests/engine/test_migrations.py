"""Records that describe their own fields, and the steps from one format to the next."""

import msgspec
import numpy as np
import pytest

from streamdetect.config import Config
from streamdetect.detector.packing import by_name, pack, unpack
from streamdetect.engine import migrations, snapshot
from streamdetect.engine.core import Engine
from streamdetect.types.errors import DamagedStateError
from tests.points import detect, engine, noise, series

INNER = np.dtype([("flag", "?"), ("sums", "f4", (2, 3))], align=True)
OUTER = np.dtype([("small", "i1"), ("time", "i8"), ("inner", INNER, (2,))], align=True)


def filled():
    records = np.zeros(4, OUTER)
    records["small"], records["time"], records["inner"]["flag"] = 1, [5, 6, 7, 8], True
    records["inner"]["sums"] = np.arange(48).reshape(4, 2, 2, 3)
    return records


@pytest.mark.parametrize("rows", [slice(None), slice(0), slice(None, None, 2)])
def test_records_can_be_read_without_knowing_their_layout(rows):
    read = unpack(pack(filled()[rows]))
    assert read.dtype == OUTER
    np.testing.assert_array_equal(read, filled()[rows])


def test_an_equal_layout_is_not_copied():
    assert not unpack(pack(filled()), OUTER).flags.owndata


def test_fields_may_be_added_dropped_and_moved_at_any_depth():
    inner = np.dtype([("new", "i2"), ("sums", "f4", (2, 3))])
    read = unpack(pack(filled()), np.dtype([("inner", inner, (2,)), ("added", "f8"), ("time", "i8")]))
    assert read["time"].tolist() == [5, 6, 7, 8]
    np.testing.assert_array_equal(read["inner"]["sums"], filled()["inner"]["sums"])
    assert not read["added"].any() and not read["inner"]["new"].any()


@pytest.mark.parametrize(
    "field", [("time", "f8"), ("time", "i8", (2,)), ("inner", INNER, (3,)), ("inner", [("flag", "i4")], (2,))]
)
def test_any_other_change_asks_for_a_migration(field):
    with pytest.raises(DamagedStateError, match=f"{field[0]}.*no migration"):
        unpack(pack(filled()), np.dtype([field]))


@pytest.mark.parametrize("end", [0, 3, 20, -1])
def test_records_that_are_cut_short_are_damage(end):
    with pytest.raises(DamagedStateError):
        unpack(pack(filled())[:end], OUTER)


def history():
    values = noise(900)
    values[800] += 20
    return series(values)


def saved():
    detector = engine()
    detector.step(history()[:800])
    return detector.snapshot()


def test_a_snapshot_whose_records_had_other_fields_needs_no_migration():
    def widened(packed):
        records = unpack(packed)
        fields = [(name, records.dtype[name]) for name in reversed(records.dtype.names)]
        return pack(by_name(records, np.dtype([("gone", "i2"), *fields])))

    _, header, (group,) = snapshot.unseal(saved())
    for name in ("timings", "tracks", "skips", "channel_records", "buckets", "recent"):
        setattr(group, name, widened(getattr(group, name)))
    for name in group.scorers["forest"].keys() - {"present"}:
        group.scorers["forest"][name] = widened(group.scorers["forest"][name])
    restored = Engine.restore(Config(), map(snapshot.seal, (header, group)))
    assert not restored.migrated
    assert restored.step(history()[800:]) == detect(history()) != []


def test_migrations_run_in_order_and_each_sees_the_header_of_its_format(monkeypatch):
    parts, seen = saved(), []

    def step(number):
        def group(part, header):
            seen.append((number, header.get("done")))
            return part

        return migrations.Migration(lambda header: header | {"done": number}, group)

    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, step(1), step(2)])
    monkeypatch.setattr(snapshot, "FORMAT", snapshot.FORMAT + 2)
    restored = Engine.restore(Config(), parts)
    assert (seen, restored.migrated) == ([(1, None), (2, 1)], True)
    assert restored.step(history()[800:]) == detect(history())


def test_the_other_scorers_of_format_2_keep_their_state():
    old = dict.fromkeys(("timings", "tracks", "skips", "lanes", "buckets"), b"")
    old |= {key: [] for key in ("series", "channels", "events", "ranks", "trails")}
    old["scorers"] = {
        "forest": dict.fromkeys(("present", "models", "forests"), b""),
        "tadgan": {"model": b"checksum", "lanes": b"windows"},
    }
    header = {"detector": msgspec.json.encode({"forest": {"n_trees": 24, "max_depth": 3}})}
    scorers = migrations.Upgrade(2, header).group(old)["scorers"]
    assert scorers["tadgan"] == {"model": b"checksum", "channels": b"windows"}


def test_a_format_from_before_the_first_release_is_refused(monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(snapshot, "FORMAT", migrations.OLDEST - 1)
        parts = engine().snapshot()
    with pytest.raises(DamagedStateError, match="no release wrote"):
        Engine.restore(Config(), parts)
