"""Tables as particular programs write them."""

from datetime import datetime, timedelta

import pytest

from streamdetect.types.errors import StreamdetectError
from streamdetect.types.times import to_micros

MOMENTS = [datetime(2025, 12, 31, 14) + timedelta(minutes=i) for i in range(700)]
TIMES = list(map(to_micros, MOMENTS))


@pytest.fixture(autouse=True, params=["one block", "many"])
def blocks(request, monkeypatch):
    if request.param == "many":
        monkeypatch.setattr("streamdetect.inputs.tables.files.inputs.BLOCK_BYTES", 997)
        request.getfixturevalue("as_if_large")


def table(heading, row, moments=MOMENTS):
    return heading + "\n" + "".join(row(i, moment) + "\n" for i, moment in enumerate(moments))


def series(result):
    return sorted({row[:2] for row in result.rows})


@pytest.mark.parametrize("name", ["clock", "Erfasst", "__REALTIME_TIMESTAMP"])
def test_epochs_under_an_unusual_name(read, name):
    assert read(table(f"host,{name},value", lambda i, _: f"a,{TIMES[i] // 10**6},{i}")).times == TIMES


@pytest.mark.parametrize("before", ["", "offline", "unavailable"])
@pytest.mark.parametrize("heading", ["time,flow", "time,state", "Measured,flow"])
def test_numbers_that_begin_late(read, heading, before):
    result = read(table(heading, lambda i, t: f"{t},{before if i < 600 else i}"))
    assert series(result) == [("cpu", "")] and result.values[600:] == list(range(600, 700))


def test_late_numbers_beside_others_are_no_label(read):
    result = read(table("time,a,b", lambda i, t: f"{t},1,{'starting' if i < 600 else i}"))
    assert series(result) == [("cpu", "a"), ("cpu", "b")] and result.values[-1] == 699


def test_home_assistant_has_states_and_numbers_in_one_column(read):
    text = table("entity_id,state,last_changed", lambda i, t: f"light.hall,{['on', 'off'][i % 2]},{t}")
    text += table("", lambda i, t: f"sensor.heat,{20 + i % 3},{t}")[1:]
    assert [row[3] for row in read(text).rows if "heat" in row[0]] == [20 + i % 3 for i in range(700)]


@pytest.mark.parametrize(
    ("label", "count"),
    [
        (lambda i: ["home", "search"][i % 2], 2),
        (lambda i: ["normal", "anomaly"][i % 2], 1),
        (lambda i: ["walking", "sitting"][i // 50 % 2], 1),
        (lambda i: i % 2, 1),
    ],
)
def test_a_column_called_label_names_series_only_if_its_words_take_turns(read, label, count):
    assert len(series(read(table("time,label,value", lambda i, t: f"{t},{label(i)},1")))) == count


def test_jmeter_has_a_series_for_each_sampler(read):
    heading = "timeStamp,elapsed,label,responseCode,threadName,dataType"
    text = table(
        heading, lambda i, _: f"{TIMES[i] // 1000},9,{'ab'[i // 400]},200,Users 1-{i % 9},{'text' * (i % 2)}"
    )
    assert series(read(text, "run.jtl")) == [('run{label="a"}', ""), ('run{label="b"}', "")]


@pytest.mark.parametrize("between", ["", "\n", "\nSecond half\n", "\n#group,false,true\n#default,,\n"])
def test_a_repeated_heading_continues_the_table(read, between):
    parts = (table("time,load", lambda _, t: f"{t},1", half) for half in (MOMENTS[:333], MOMENTS[333:]))
    result = read(between.join(parts))
    assert (series(result), result.times, result.rejects) == ([("cpu", "")], TIMES, [])


def test_tables_keep_their_own_headings(read, caplog):
    first = table("# host;timestamp;a;b", lambda _, t: f"x;{t};1;2", MOMENTS[:300])
    second = table("# host;timestamp;c;d", lambda _, t: f"x;{t};3;4", MOMENTS[:300])
    third = table("\nfree;Measured", lambda _, t: f"5;{t}")
    result = read(first + second + first.replace("2025", "2026") + second.replace("2025", "2026") + third)
    assert {(row[0].replace('# host="x"', ""), row[1], row[3]) for row in result.rows} == {
        *(("cpu{}", "a", 1), ("cpu{}", "b", 2), ('cpu{,table="2"}', "c", 3), ('cpu{,table="2"}', "d", 4)),
        ("cpu", "", 5),
    }
    assert not result.rejects and "WARNING" not in caplog.text


def test_tables_with_one_heading_for_the_same_period_stay_apart(read):
    text = "".join(table(f"Host {n}\ntime,load", lambda _, t, n=n: f"{t},{n}") + "\n" for n in (1, 2))
    assert {(row[0], row[3]) for row in read(text).rows} == {("cpu", 1), ('cpu{table="2"}', 2)}


def test_performance_monitor_states_its_zone(read):
    heading = '"(PDH-CSV 4.0) (W. Europe Standard Time)(-60)","\\\\PC\\Memory\\Pages/sec"'
    text = table(heading, lambda _, t: f'"{t + timedelta(days=2, hours=1):%m/%d/%Y %T}.000","1"')
    assert read(text).times == [time + 2 * 86_400 * 10**6 for time in TIMES]


def test_a_zone_above_the_table_is_not_ignored(read):
    text = table("Time zone,Asia/Tokyo\n\ntime,load,b", lambda _, t: f"{t + timedelta(hours=9)},1,2")
    with pytest.raises(StreamdetectError, match=r"--set files\.timezone=Asia/Tokyo"):
        read(text)
    assert read(text, timezone="Asia/Tokyo").times[::2] == TIMES


@pytest.mark.parametrize("style", ["%d-%m %T", "%b %d %T"])
def test_dates_without_a_year_take_it_from_the_title_or_a_setting(read, style):
    text = table("time,load", lambda _, t: f"{t.strftime(style)},1")
    assert read('"Date:","31 Dec 2025 14:00:00 UTC"\n' + text).times == TIMES
    with pytest.raises(StreamdetectError, match=r"--set files\.year="):
        read(text)
    assert read(text, year=2025).times == TIMES


def test_equal_headings_take_the_name_of_their_group(read):
    text = table("system,memory,,swap,\ntime,used,free,used,free", lambda _, t: f"{t},1,2,3,4")
    assert [row[1] for row in read(text).rows[:4]] == ["memory used", "memory free", "swap used", "swap free"]


def test_spaces_of_any_kind_give_one_label(read):
    spaces = " \xa0\u202f"
    text = table("time,host,value", lambda i, t: f"{t},web{spaces[i % 3]}one,1")
    assert series(read(text)) == [('cpu{host="web one"}', "")]


@pytest.mark.parametrize("rows", [1, 30])
def test_a_short_table_above_a_wider_one_is_no_title_and_one_without_numbers_is_named(read, caplog, rows):
    text = table("time,a", lambda _, t: f"{t},1", MOMENTS[:rows]) + table(
        "time,host,b", lambda _, t: f"{t},x,2"
    )
    result = read(text + table("time,state", lambda _, t: f"{t},on"))
    assert sorted(result.values) == [1] * rows + [2] * 700 and "holds no numbers" in caplog.text


def test_a_heading_may_begin_with_a_number_sign(read):
    text = table('"#","Date Time, GMT-05:00",Heat', lambda i, t: f"{i},{t - timedelta(hours=5)},1")
    assert read(text).times == TIMES


def test_a_very_long_heading(read):
    assert read(table("(" * 300_000 + ",time", lambda _, t: f"1,{t}", MOMENTS[:2])).values == [1, 1]


@pytest.mark.parametrize(
    ("heading", "zone"),
    [
        ("All times are in Pacific Standard Time\ntime,load", "America/Los_Angeles"),
        ("# Station 4 (UTC-08:00)\ntime,load", "Etc/GMT+8"),
        ("time,load\n(PST),kW", "America/Los_Angeles"),
    ],
)
def test_the_zone_that_is_advised_for_a_title_or_a_row_of_units_is_right(read, heading, zone):
    text = table(heading, lambda _, t: f"{t - timedelta(hours=8)},1")
    with pytest.raises(StreamdetectError) as refusal:
        read(text)
    assert str(refusal.value).endswith(f"files.timezone={zone}")
    assert read(text, timezone=zone).times == TIMES


def test_a_title_that_only_looks_like_a_zone(read):
    assert read(table("WEST PLANT, US/EU sales\n\ntime,load", lambda _, t: f"{t},1")).times == TIMES


@pytest.mark.parametrize(
    ("heading", "zone", "hours"),
    [
        ("time,timezone", "+02:00", 2),
        ("time,utc_offset", "-0500", -5),
        ("time,tz_cd", "CET", 1),
        ("time_utc,timezone", "Asia/Tokyo", 0),
    ],
)
def test_a_column_of_zones_also_at_midnight(read, heading, zone, hours):
    result = read(table(f"{heading},load", lambda _, t: f"{t + timedelta(hours=hours)},{zone},1"))
    assert (result.times, result.rejects) == (TIMES, [])


def test_a_campbell_logger_has_rows_of_units_and_record_numbers(read):
    heading = '"TOA5","Met","CR1000","1","Std.32","CPU:m.CR1","5","T"\n"TIMESTAMP","RECORD","Air","RH"\n'
    text = table(heading + '"TS","RN","C","%"\n"","","Avg","Smp"', lambda i, t: f'"{t}",{i},1.5,"NAN"')
    result = read(text, "met.dat")
    assert (series(result), result.times[::2], result.rejects) == ([("met", "Air"), ("met", "RH")], TIMES, [])


def test_tables_that_overlap_in_part_stay_apart(read):
    text = table("time,load", lambda _, t: f"{t},1", MOMENTS[:400])
    text += table("time,load", lambda _, t: f"{t},2", MOMENTS[300:])
    assert {(row[0], row[3]) for row in read(text).rows} == {("cpu", 1), ('cpu{table="2"}', 2)}


@pytest.mark.parametrize(("heading", "gap"), [("Time 1,a,Time 2,b", ""), ("Time,a,,Date,b", ",")])
def test_a_table_beside_another_does_not_get_its_times(read, heading, gap):
    with pytest.raises(StreamdetectError, match="second table"):
        read(table(heading, lambda _, t: f"{t},1,{gap}{t + timedelta(days=1)},2"))
    assert read(table(heading, lambda _, t: f"{t},1,{gap}{t},2")).times[::2] == TIMES


def test_a_filled_column_without_a_heading_is_named_as_left_out(read, caplog):
    caplog.set_level("INFO")
    read(table("time,a,,", lambda _, t: f"{t},1,2,"))
    assert "left out: 'column 3'\n" in caplog.text


def test_a_few_late_numbers_are_no_label(read):
    result = read(table("time,a,b", lambda i, t: f"{t},1,{'off' if i < 600 else i % 5}"))
    assert series(result) == [("cpu", "a"), ("cpu", "b")]
