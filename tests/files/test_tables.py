"""The shapes in which people save a table."""

import math
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamdetect.types.errors import StreamdetectError

NOON = 1_710_244_800_000_000  # 2024-03-12 12:00 UTC
MINUTE = 60_000_000
ROWS = [f"2024-03-12 12:0{minute}:00,{value}" for minute, value in enumerate((1.5, -20.25, 300.0))]
BODY = "\n".join(ROWS) + "\n"
CLEAN = "timestamp,value\n" + BODY
EXPECTED = [("cpu", "", NOON + minute * MINUTE, value) for minute, value in enumerate((1.5, -20.25, 300.0))]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def with_column(name, cells):
    return f"{name},timestamp,value\n" + "".join(f"{a},{b}\n" for a, b in zip(cells, ROWS, strict=True))


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": EUROPEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "capitals": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "title": "Load report, March\n\n" + CLEAN,
    "title over semicolons": "Load report, March\n\n" + EUROPEAN,
    "details above": "Exported,2024-04-01\nTime,last 7 days\nHost,web-1\n\n" + CLEAN,
    "comments above": "# made by cron\n# timestamp, value\n" + CLEAN,
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n  \n,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "unnamed index": with_column("", "012"),
    "pandas index": with_column("Unnamed: 0", "012"),
    "database id": with_column("id", "789"),
    "answers": with_column("is_anomaly", "010"),
    "text answers": with_column("Label", ["normal", "anomaly", "normal"]),
    "notes": with_column("Notes", ["", '"deploy, then\nrollback"', ""]),
    "empty column": with_column("spare", ["", "", ""]),
    "second time column": with_column("ingested", ["2024-04-01 00:00:00"] * 3),
    "times in an unnamed index": ",value\n" + BODY,
    "other headings": "Measured at,Load\n" + BODY,
    "no header": BODY,
    "no header, and decimal commas": EUROPEAN.partition("\n")[2],
    "a comma in a heading": EUROPEAN.replace("value", "Last (min, max)"),
    "an address as a heading": CLEAN.replace("value", "10.0.0.1:9100"),
    "a date in parts": "Year,Month,Day,Hour,Minute,value\n"
    + re.sub(r"-0?(?=\d+[- ])| |:0(?=\d:)", ",", BODY).replace(":00", ""),
    "an offset in the heading": CLEAN.replace("timestamp", "Time (UTC-03:30)").replace(" 12:0", " 08:3"),
    "a zone in the heading": CLEAN.replace("timestamp", "Time [Europe/Berlin]").replace(" 12:", " 13:"),
    "a column of zones": with_column("tz", ["CET"] * 3).replace(" 12:", " 13:"),
    "newest first": "timestamp,value\n" + "\n".join(reversed(ROWS)),
    "date and time apart": "Date,Time,value\n" + BODY.replace(" ", ","),
    "Grafana": '\ufeffsep=,\r\n"Time","load"\r\n' + BODY.replace("\n", " ms\r\n"),
    "older Grafana": "sep=;\nSeries;Time;Value\n"
    + "".join(f'"cpu";{row.replace(",", ";")}\n' for row in ROWS),
}


@pytest.mark.parametrize("form", SAME)
def test_gives_the_clean_files_points(read, form):
    result = read(SAME[form])
    assert (result.rows, result.rejects) == (EXPECTED, [])


@pytest.mark.parametrize("name", ["cpu.CSV", "cpu.csv.gz", "cpu.CSV.GZ", "cpu.txt", "cpu"])
def test_the_series_is_the_files_name_less_its_extensions(read, name):
    assert read(CLEAN, name).rows == EXPECTED


@pytest.mark.parametrize("name", ["c*", "c[p]u", 'it\'s "x"', "web.example.com", "a=b", "{a,b}?"])
def test_a_files_name_is_only_a_name(read, name):
    read("timestamp,value\n1710000000,99\n", "cpu.csv")
    assert read(CLEAN, f"{name}.csv").rows == [(name, *row[1:]) for row in EXPECTED]


def test_text_columns_are_labels_and_number_columns_are_channels(read):
    result = read(
        "Series,Time,Host,sensor_id,code,In,Out\n"
        'net,1710244800,"a,""b""",7,5xx,1,2\n'
        "net,1710244800, Zu\u0308rich ,8,,3,4\n"
    )
    first, second = 'net{code="5xx",host="a,\\"b\\"",sensor_id="7"}', 'net{host="Zürich",sensor_id="8"}'
    assert result.rows == [
        (first, "In", NOON, 1),
        (first, "Out", NOON, 2),
        (second, "In", NOON, 3),
        (second, "Out", NOON, 4),
    ]


def test_an_id_that_repeats_is_a_label(read):
    assert [row[0] for row in read(with_column("id", "121")).rows] == [f'cpu{{id="{id}"}}' for id in "121"]


def test_settings_give_columns_their_roles(read):
    table = "at,port,junk,a,b\n5,80,1,2,3\n"
    result = read(table, time_column="AT", labels="port", ignore=["junk"], number_columns="series")
    assert result.rows == [('a{port="80"}', "", 5_000_000, 2), ('b{port="80"}', "", 5_000_000, 3)]


def test_a_column_called_time_may_hold_durations(read):
    assert read("date,time\n2024-03-12 12:00:00,0.25\n").rows == [("cpu", "", NOON, 0.25)]


def test_a_version_is_not_a_date(read):
    assert read("when,version,load\n1710244800,1.2.10,2\n").rows == [('cpu{version="1.2.10"}', "", NOON, 2)]


def test_the_hour_may_have_a_column_of_its_own(read):
    assert read("date,hour,value\n2024-03-12,12,2\n").rows == [("cpu", "", NOON, 2)]


def test_an_influxdb_export(read):
    result = read(
        "#group,false,false,true,false,false,true\n#default,_result,,,,,\n"
        ",result,table,_start,_time,_value,_field\n,,0,2024-03-01T00:00:00Z,2024-03-12T12:00:00Z,2,load\n"
    )
    assert result.rows == [('cpu{_field="load"}', "", NOON, 2)]


def test_series_keep_their_names_from_block_to_block(read, small_blocks):
    rows = [(f"s{second * 7 % (1 + second // 9)}", "", second * 1_000_000, second) for second in range(300)]
    assert read("series,time,value\n" + "".join(f"{row[0]},{row[3]},{row[3]}\n" for row in rows)).rows == rows


def test_a_column_that_starts_late_is_still_a_channel(read, small_blocks):
    result = read("time,a,b\n" + "".join(f"{second},1,{'' if second < 99 else 7}\n" for second in range(100)))
    assert [row[1] for row in result.rows] == ["a", "b"] * 100
    assert math.isnan(result.values[1]) and result.values[-1] == 7


@pytest.mark.parametrize("blocks", ["one", "many"])
@pytest.mark.parametrize(
    ("row", "reason", "cause"),
    [
        ("Total,a,12", "bad_timestamp", "'Total'"),
        (",a,12", "bad_timestamp", "''"),
        ("s,none,°C", "bad_timestamp", "'s'"),
        ("40,a,1,5", "bad_row", "more cells"),
        ("40,a", "bad_row", "fewer cells"),
        ('40,"a,5', "bad_row", "quote"),
        ('40,"a"b,5', "bad_row", "quote"),
        (f"40,{'a' * 9000},5", "bad_row", "labels"),
        ("40,a,#DIV/0!", "bad_value", "'#DIV/0!'"),
    ],
    ids=lambda part: part[:16],
)
def test_a_bad_row_is_reported_with_its_line_and_stops_nothing(read, request, blocks, row, reason, cause):
    if blocks == "many":
        request.getfixturevalue("small_blocks")
    rows = [f'{second},"a",{second}' for second in range(80)]
    rows[5] = '5,"two\nlines",5'
    result = read("\n".join(["", "Title", "time,host,value", "", *rows[:40], row, *rows[40:]]))
    assert [value for value in result.values if not math.isnan(value)] == list(range(80))
    [(given, detail)] = result.rejects
    assert given == reason and "cpu.csv, line 46: " in detail and cause in detail


def test_an_endless_line_is_skipped(read):
    result = read(f"time,value\n1,1\n{'9' * 12_000_000}\n2,2\nx,3\n")
    assert result.values == [1, 2]
    assert [re.search(r"line \d+", detail)[0] for _, detail in result.rejects] == ["line 3", "line 5"]


@pytest.mark.parametrize("content", ["", "\n\n", "timestamp,value\n", 'sep=,\n"Time","web-1"\n'])
def test_a_file_without_rows_gets_a_warning(read, caplog, content):
    assert read(content).rows == []
    assert "holds no points" in caplog.text


@pytest.mark.parametrize(
    ("content", "fix"),
    [
        ("a,b\n1,2\n3,4\n", "files.time_column"),
        ("step,bytes\n1,1500000000\n2,1500000100\n", "files.time_column"),
        ("Time (CET),value\n" + BODY, "files.timezone"),
        ("Time,a,Time,b\n1,2,3,4\n", "two columns are called 'Time'"),
        ("time,host\n1,a\n2,b\n", "holds numbers"),
        ("time,a,a\n1,2,3\n", "two columns are called 'a'"),
        ("time," + ",".join(f"c{n}" for n in range(300)) + "\n" + "1," * 300 + "1\n", "files.number_columns"),
        ("time" + ",c" * 5000 + "\n1" + ",1" * 5000 + "\n", "over 2,000 columns"),
        ("time,value\n10:00,1\n10:01,2\n", "files.time_format"),
        (CLEAN.encode("utf-16"), "files.encoding"),
        (b"PK\x03\x04\x14\x00\x06\x00", "no .xlsx workbook"),
        (b"\x1f\x8b\x08\x00cut", "cut short"),
        (b"PAR1 and no more", "cannot read it"),
    ],
    ids=lambda part: ascii(part[:20]),
)
def test_an_unusable_file_gets_its_cause_and_fix(read, content, fix):
    with pytest.raises(StreamdetectError, match=fix):
        read(content)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings(read, encoding):
    content = "series;time;value\nZürich;1710244800;1,5 °C\n".encode(encoding)
    assert read(content, encoding=encoding).rows == [("Zürich", "", NOON, 1.5)]


def test_bytes_that_are_not_utf8_matter_only_in_a_name(read):
    assert read("Größe\ntime,°C,note\n1,2,ü\n".encode("cp1252")).values == [2]
    with pytest.raises(StreamdetectError, match=r"files\.encoding=cp1252"):
        read("series,time,value\nü,1,1\nä,1,2\n".encode("cp1252"))


PIECES = st.sampled_from(
    [*"\",;\t \n\r\0\x01\x1e\\#'é-.:", "\n", ",", '"', "1", "1.5", "1,234", "2024-03-12", "ms"]
)


@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(junk=st.lists(PIECES, max_size=12).map("".join))
def test_no_junk_costs_a_sound_row(read, junk):
    rows = [f"{1_710_244_800 + second},a,{second}.5" for second in range(60)]
    result = read("\n".join(["time,host,value", *rows[:30], junk, *rows[30:], "late,a,1"]))
    sound = [row[2:] for row in result.rows if row[0] == 'cpu{host="a"}']
    assert sound == [(NOON + second * 1_000_000, second + 0.5) for second in range(60)]
    last_line = 62 + len(re.findall(r"\r\n?|\n", junk + "\n"))
    assert any(f"line {last_line}: 'late'" in detail for _, detail in result.rejects)


@settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(junk=st.lists(PIECES | st.sampled_from(["time", "value", "series"]), max_size=30).map("".join))
def test_no_content_crashes_the_reader(read, junk):
    try:
        result = read(junk, "junk.txt")
    except StreamdetectError as error:
        assert "cannot read it" not in str(error)
    else:
        assert result.times == sorted(result.times)


def rows_of(heading, rows):
    return f"timestamp,{heading}\n" + "".join(f"{1774447500 + 60 * i},{cells}\n" for i, cells in rows)


@pytest.mark.parametrize("heading", ["status", "Machine State", "error", "weekday"])
def test_a_state_does_not_split_a_series(read, small_blocks, heading):
    rows = [
        (i, f"{host},{'failing' if i == 40 and host == 'a' else 'ok'},1") for i in range(60) for host in "ab"
    ]
    table = rows_of(f"host,{heading},value", rows)
    assert {row[0] for row in read(table).rows} == {'cpu{host="a"}', 'cpu{host="b"}'}
    assert len({row[0] for row in read(table, labels=heading).rows}) == 3


def test_a_state_that_tells_rows_apart_is_a_label_however_they_are_sorted(read, small_blocks):
    rows = [(i, f"{state},{'bad' if i == 55 else 'ok'},1") for state in ("CA", "NY") for i in range(60)]
    series = [row[0] for row in read(rows_of("state,status,value", rows)).rows]
    assert series == ['cpu{state="CA"}', 'cpu{state="NY"}'] * 60


def test_a_misspelt_column_in_a_setting_is_reported(read, caplog):
    read(rows_of("Host,value", [(0, "a,1")]), ignore=["host", "statsu"])
    assert "no column 'statsu'; check files.ignore" in caplog.text
