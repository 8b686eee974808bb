"""What Prometheus, VictoriaMetrics, CloudWatch and Excel export."""

import io
import json
import subprocess
from datetime import UTC, datetime
from urllib.parse import urlencode
from urllib.request import urlopen

import openpyxl
import pytest

from streamdetect.config import Config
from streamdetect.inputs.tables.files import read_points
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.points import Kind
from tests.files.test_detect import trickle
from tests.monitoring.programs import program
from tests.prometheus.servers import prometheus, victoria_metrics

START = (int(datetime.now(UTC).timestamp()) // 60 - 600) * 60
SAMPLES = [(f'load{{host="{host}"}}', i + 0.5, START + 60 * i) for host in "ab" for i in range(30)]
EXPECTED = sorted(
    ((series, "", second * 10**6, value) for series, value, second in SAMPLES), key=lambda r: r[2]
)
RESULT = [
    {"metric": {"__name__": "load", "host": host}, "values": [[t, str(v)] for _, v, t in SAMPLES[:30]]}
    for host in "ab"
]
REPLY = {"status": "success", "data": {"resultType": "matrix", "result": RESULT}}


def fetch(url, **query):
    with urlopen(f"{url}?{urlencode(query)}", timeout=30) as answer:
        return answer.read()


def test_what_the_real_prometheus_gives(read, tmp_path):
    with prometheus(tmp_path, SAMPLES) as url:
        ranged = fetch(f"{url}/api/v1/query_range", query="load", start=START, end=START + 29 * 60, step=60)
        instant = fetch(f"{url}/api/v1/query", query="load", time=START)
    period = f"--max-time={(START + 3600) * 1000}"
    dump = subprocess.check_output([program("promtool"), "tsdb", "dump", period, tmp_path / "data"])
    for content in (ranged, dump, (tmp_path / "past.txt").read_bytes()):
        result = read(content, "export")
        assert (result.rows, result.rejects) == (EXPECTED, [])
    assert read(instant, "export").rows == EXPECTED[:2]


def test_what_the_real_victoria_metrics_gives(read, tmp_path):
    with victoria_metrics(tmp_path, SAMPLES) as url:
        for form in ("", "prometheus", "promapi"):
            content = fetch(f"{url}/api/v1/export", format=form, **{"match[]": "load"})
            assert sorted(read(content, "export").rows) == sorted(EXPECTED)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("documents", [[REPLY], [REPLY["data"]], [RESULT], RESULT], ids=range(4))
def test_a_reply_whole_or_as_jq_leaves_it(read, small_blocks, documents, indent):
    assert read("\n".join(json.dumps(each, indent=indent) for each in documents), "a.json").rows == EXPECTED


def test_a_reply_past_the_limit_on_a_line(read):
    values = [[START + second, "1.000000000000000000000000001"] for second in range(200_000)]
    assert len(read(json.dumps([{"metric": {}, "values": values}]), "a.json").rows) == 200_000


def test_an_export_on_standard_input_is_sorted(monkeypatch):
    text = json.dumps(REPLY)
    trickle(monkeypatch, [text[:9], text[9:500], text[500:]])
    assert [t for batch in read_points("-", Config(), print) for t in batch.time] == [
        row[2] for row in EXPECTED
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"status":"error","errorType":"bad_data","error":"parse error"}', "parse error"),
        (json.dumps(REPLY)[:-40], "cut short"),
        ('{"metric":{},"values":[1,2],"timestamps":[1]}', "a sound time for each value"),
        ('# HELP up Whether it is.\n# TYPE up gauge\nup{job="a"} 1\n', "no timestamp"),
    ],
    ids=range(4),
)
def test_an_unusable_export_gets_its_cause(read, content, cause):
    with pytest.raises(StreamdetectError, match=cause):
        read(content, "a.json")


def test_types_hold_for_the_lines_below_them(tmp_path, small_blocks):
    lines = [
        "# TYPE sent counter",
        *(f"sent {i} {START + i}" for i in range(40)),
        f"sent_created {START} {START}",
    ]
    lines += ["# TYPE queue_count gauge", f'queue_count{{q="a b"}} 1 {START} # {{trace="x"}} 1 2', "# EOF"]
    (path := tmp_path / "a.om").write_text("\n".join(lines))
    sources = {source for batch in read_points(str(path), Config(), pytest.fail) for source in batch.sources}
    assert {(s.series, s.kind) for s in sources} == {
        ("sent", Kind.COUNTER),
        ('queue_count{q="a b"}', Kind.GAUGE),
    }


def test_cloudwatch(read):
    times = ["2024-03-12T13:01:00+01:00", "2024-03-12T12:00:00Z"]
    results = [{"Id": id, "Label": "CPU", "Timestamps": times, "Values": [2, 1]} for id in ("m1", "m2")]
    rows = read(json.dumps({"MetricDataResults": results}, indent=4), "a.json").rows
    assert [(row[0], row[3]) for row in rows] == [
        (name, v) for v in (1, 2) for name in ("CPU", 'CPU{id="m2"}')
    ]
    points = [{"Timestamp": time, "Average": 1, "Unit": "Percent"} for time in times]
    assert read(json.dumps({"Label": "CPU", "Datapoints": points}), "a.json").rows == [
        ("CPU", "", row[2], 1) for row in rows[::2]
    ]
    points[0]["ExtendedStatistics"] = {"p99": 5}
    rows = read(json.dumps({"Label": "CPU", "Datapoints": points}), "a.json").rows
    assert {(row[0], row[3]) for row in rows} == {
        ('CPU{statistic="Average"}', 1),
        ('CPU{statistic="p99"}', 5),
    }


def test_an_indented_array_of_points(read):
    points = [
        {"timestamp": 1, "value": 2},
        {"timestamp": "never", "value": 3},
        {"timestamp": 2, "value": 1e999},
    ]
    result = read(json.dumps(points, indent=1), "cpu.json")
    assert result.values == [2, 1e999] and "element 2" in result.rejects[0][1]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.active.append(["Read me", "Made on the first of March"])
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


MOMENTS = [datetime(2024, 3, 11 + hour // 24, hour % 24) for hour in range(300)]
SHEETS = {
    "typed": [["When", "Load"], *([moment, 1.234] for moment in MOMENTS)],
    "title and margin": [
        ["Report"],
        [],
        [None, "When", "Load"],
        *([None, moment, 1.234] for moment in MOMENTS),
    ],
    "date and time apart": [["Date", "Time", "Load"], *([m.date(), m.time(), 1.234] for m in MOMENTS)],
    "text": [["time", "Load"], *([f"{m:%d.%m.%Y %H:%M}", "1,2340" if m.hour else 1.234] for m in MOMENTS)],
    "a late note": [["time", "Load", "note"], *([m, 1.234, *["x"] * (m.day > 20)] for m in MOMENTS)],
}


@pytest.mark.parametrize("form", SHEETS)
def test_a_workbook(read, form):
    result = read(workbook(Data=SHEETS[form]), "cpu.xlsx")
    assert result.rows == [("cpu", "", m.replace(tzinfo=UTC).timestamp() * 1e6, 1.234) for m in MOMENTS]
    assert not result.rejects


def test_sheets_continue_a_series_unless_they_cover_the_same_period(read):
    heading, *rows = SHEETS["typed"]
    content = workbook(March=[heading, *rows[:150]], April=[heading, *rows[150:]], Other=[heading, *rows])
    assert [row[0] for row in read(content, "cpu.xlsx").rows] == ["cpu", 'cpu{table="Other"}'] * 300


@pytest.mark.parametrize("between", ["", "\n"])
def test_replies_without_names_stay_apart_where_they_differ(read, between):
    def reply(first, level):
        values = [[START + 60 * i, str(level + i)] for i in range(first, first + 30)]
        return json.dumps({"data": {"resultType": "matrix", "result": [{"metric": {}, "values": values}]}})

    result = read(between.join([reply(0, 0), reply(20, 0), reply(0, 500), reply(20, 500)]), "sum.json")
    assert {(row[0], row[3] >= 500) for row in result.rows} == {("sum", False), ('sum{reply="2"}', True)}
    assert (len(result.rows), result.rejects) == (120, [])


def test_a_reply_that_says_it_is_incomplete(read, caplog):
    read(json.dumps({**REPLY, "warnings": ["a store is away"]}), "load.json")
    refused = {"Id": "m1", "Timestamps": [], "Values": [], "StatusCode": "Forbidden"}
    read(json.dumps({"MetricDataResults": [refused]}), "load.json")
    assert "a store is away" in caplog.text and "Forbidden" in caplog.text


def test_a_zone_above_a_later_sheet_is_not_ignored(read):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for zone in ("UTC", "Asia/Tokyo"):
        sheet = book.create_sheet()
        for row in [[f"Time zone: {zone}"], ["time", "load"], [datetime(2026, 3, 1, 12), 1]]:
            sheet.append(row)
    book.save(saved)
    with pytest.raises(StreamdetectError, match="Asia/Tokyo"):
        read(saved.getvalue(), "load.xlsx")


def test_a_bare_nan_costs_no_other_point(read):
    line = {
        "metric": {"__name__": "load"},
        "values": [1, float("nan"), 3],
        "timestamps": [START, START + 1, START + 2],
    }
    result = read(json.dumps(line), "export")
    assert (result.values[::2], result.rejects) == ([1, 3], [])
