"""Parquet, files of messages, and the order of points."""

import gzip
import json
import math
import tempfile

import duckdb
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamdetect.inputs.tables.files.spool import Spool
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.points import Batch, Source

NOON = 1_710_244_800_000_000


def parquet(tmp_path, columns, rows=1):
    path = tmp_path / "made"
    duckdb.execute(f"COPY (SELECT {columns} FROM range({rows}) AS r(i)) TO '{path}' (FORMAT parquet)")
    return path.read_bytes()


@pytest.mark.parametrize(
    "time",
    [
        "TIMESTAMP '2024-03-12 12:00:00'",
        "TIMESTAMP_NS '2024-03-12 12:00:00.000000999'",
        "TIMESTAMPTZ '2024-03-12 14:00:00+02'",
        "'2024-03-12T12:00:00Z'",
        "1710244800000",
        "1710244800::DOUBLE",
    ],
)
def test_parquet_times(read, tmp_path, time):
    content = parquet(tmp_path, f'{time} AS "When", 1.234::DOUBLE AS value')
    assert read(content, "c[p]u*.parquet").rows == [("c[p]u*", "", NOON, 1.234)]


@pytest.mark.parametrize("name", ["cpu.parquet", "cpu.parquet.gz", "cpu.bin"])
def test_parquet_keeps_every_bit_and_its_labels(read, tmp_path, small_blocks, name):
    columns = "100 - i AS ts, {host: 'a', \"st'at\"\"us\": '200'} AS labels, "
    columns += "(i + 1) / 7 AS v, i AS __index_level_0__"
    series = 'cpu{host="a",st\'at"us="200"}'
    expected = [(series, "", (100 - i) * 1_000_000, (i + 1) / 7) for i in reversed(range(35))]
    assert read(parquet(tmp_path, columns, 35), name).rows == expected


def test_parquet_nulls(read, tmp_path):
    result = read(parquet(tmp_path, "nullif(i, 1) AS time, nullif(i, 2) AS value", 3))
    assert result.times == [0, 2_000_000] and math.isnan(result.values[1])
    assert [reason for reason, _ in result.rejects] == ["bad_timestamp"]


def test_parquet_without_times(read, tmp_path):
    with pytest.raises(StreamdetectError, match=r"files\.time_column"):
        read(parquet(tmp_path, "1 AS a, 2 AS b"))


@pytest.mark.parametrize(
    ("name", "line", "series"),
    [
        ("cpu.jsonl", '{"timestamp": %d, "value": %d}', "cpu"),
        ("a.json.gz", '{"series": "cpu", "labels": {"h": "a"}, "timestamp": %d, "value": %d}', 'cpu{h="a"}'),
        ("a.txt", "cpu.load %2$d %1$d", "cpu.load"),
        ("a.lp", "cpu,h=a load=%2$d %1$d000000000", 'cpu_load{h="a"}'),
    ],
)
def test_messages_are_sorted_and_a_bad_one_is_reported(read, small_blocks, name, line, series):
    def write(step):
        time = 1_710_244_800 + step
        return (
            line.replace("%1$d", str(time)).replace("%2$d", str(step)) if "$" in line else line % (time, step)
        )

    lines = [write(step) for step in reversed(range(30))]
    result = read("\ufeff" + "\r\n".join([*lines[:20], "", "{oops", *lines[20:]]), name)
    assert result.rows == [(series, "", NOON + step * 1_000_000, step) for step in range(30)]
    [(_, detail)] = result.rejects
    assert f"{name}, line 22: " in detail


@pytest.mark.parametrize(
    ("content", "fix"),
    [
        (json.dumps([{"timestamp": 1, "value": 2}], indent=1)[:-3], "cut short"),
        ('{"at": "2024-03-12", "box": "a", "load": 2}', r"input\.mapping"),
        ('{"value": 2}', "no timestamp"),
    ],
)
def test_unusable_json_gets_its_cause_and_fix(read, content, fix):
    with pytest.raises(StreamdetectError, match=fix):
        read(content, "cpu.json")


def test_gzip_is_known_by_its_content(read):
    assert read(gzip.compress(b"time,value\n1,2\n"), "cpu.csv").values == [2]


POINTS = st.lists(st.tuples(st.integers(-3, 12), st.integers(1, 3)), max_size=25)


@settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(batches=st.lists(POINTS, max_size=6))
def test_the_spool_is_a_stable_sort_that_keeps_points_whole(small_blocks, batches):
    sources, rows, written = [Source("s", channel=name) for name in "abc"], [], []
    for points in batches:
        index = np.array([channel for _, width in points for channel in range(width)], np.int64)
        time = np.array([time for time, width in points for _ in range(width)], np.int64)
        value = np.arange(len(index), dtype=float) + len(rows)
        written.append(Batch(sources, index, time, value, index == 0))
        rows += zip(time, value, ("abc"[channel] for channel in index), strict=True)
    with tempfile.TemporaryFile() as file:
        spool = Spool(file)
        read = list(spool.read([spool.add("file", written)]))
    assert all(batch.first[0] for batch in read)
    assert sorted(rows) == [
        (time, value, batch.sources[index].channel)
        for batch in read
        for index, time, value in zip(batch.index, batch.time, batch.value, strict=True)
    ]


@pytest.mark.parametrize("line", ["web {time} 41.5", "{time} 41.5 web", "{time} 41.5 7"])
def test_a_table_with_spaces_is_not_taken_for_graphite(read, line):
    times = [1774447500, 1774447560]
    content = "".join(line.format(time=time) + "\n" for time in times)
    with pytest.raises(StreamdetectError, match=r"files\.delimiter"):
        read(content, "cpu.txt")
    if line.startswith("{time}"):
        assert set(read(content, "cpu.txt", delimiter=" ").times) == {time * 10**6 for time in times}


def test_a_graphite_value_may_look_like_an_epoch(read):
    assert read("bytes 1500000000 1774447500\n", "a.txt").rows == [("bytes", "", 1774447500 * 10**6, 1.5e9)]
