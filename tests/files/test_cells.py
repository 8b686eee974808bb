"""The ways in which people write a number or a time."""

import json
import math
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamdetect.types.errors import StreamdetectError
from streamdetect.types.times import to_micros

QUICK = settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def numbers(cells, delimiter=","):
    return f"time{delimiter}load\n" + "".join(f'{at}{delimiter}"{cell}"\n' for at, cell in enumerate(cells))


def times(cells):
    return "time;value\n" + "".join(f"{cell};{at}\n" for at, cell in enumerate(cells))


def utc(text):
    return to_micros(datetime.fromisoformat(text))


@pytest.mark.parametrize(
    ("cells", "delimiter", "values"),
    [
        (["1,234.5", "12,345", "1,23,456"], ",", [1234.5, 12345, 123456]),
        (["1.234,5", "12.345", "0,125"], ";", [1234.5, 12345, 0.125]),
        (["1,234", "0,123"], ";", [1.234, 0.123]),
        (["1,234", "1,234,567"], ",", [1234, 1234567]),
        (["1.234", "999"], ",", [1.234, 999]),
        (["41.234", "40.100"], "\t", [41.234, 40.1]),
        (["1\xa0234,5", "12 345", "1\u202f000"], ";", [1234.5, 12345, 1000]),
        (["1'234.5", "1\u2019000"], ";", [1234.5, 1000]),
        (["\u22121.5", "(2.5)", "3.5-", "+4"], ",", [-1.5, -2.5, -3.5, 4]),
        (["1,5E+03", "2e-2"], ";", [1500, 0.02]),
        (["$1,200.50", "-$3", "4 €"], ",", [1200.5, -3, 4]),
        (["45.5%", "7 %"], ",", [45.5, 7]),
        (["950 ms", "980 ms", "1.25 s", "2 min", "500 µs", "0"], ",", [950, 980, 1250, 120_000, 0.5, 0]),
        (["900 MiB", "800 MiB", "1.5 GiB"], ",", [900, 800, 1536]),
        (["950", "1.25 K", "2 Mil"], ",", [950, 1250, 2e6]),
        (["900 req/s", "1.5K req/s"], ",", [900, 1500]),
        (["5 widgets", "6.5 widgets"], ",", [5, 6.5]),
        (["true", "FALSE"], ",", [1, 0]),
    ],
)
def test_numbers(read, cells, delimiter, values):
    result = read(numbers(cells, delimiter))
    assert (result.values, result.rejects) == (values, [])


@pytest.mark.parametrize("cell", ["", " ", "NaN", "null", "N/A", "-", "undefined", "No data"])
def test_a_gap_is_not_a_number_and_not_a_fault(read, cell):
    result = read(numbers([cell, 1]))
    assert math.isnan(result.values[0]) and result.rejects == []


@pytest.mark.parametrize("cell", ["1.2.3", "1,23,4", "12 5", "(5", "-5-", "about 5", "<5", "5 apples", "1-2"])
def test_a_spoilt_number_is_never_guessed(read, cell):
    result = read(numbers([1.5, cell, 2.5]))
    assert math.isnan(result.values[1]) and [reason for reason, _ in result.rejects] == ["bad_value"]


@pytest.mark.parametrize(
    ("cell", "delimiter"), [("1.234", ";"), ("1.234", "\t"), ("1,234", ","), ("1,234", ";")]
)
def test_a_mark_that_may_mean_either_needs_the_setting(read, cell, delimiter):
    table = numbers([999, cell], delimiter)
    with pytest.raises(StreamdetectError, match=rf"line 3.*'{cell}'.*files\.decimal"):
        read(table)
    decimal, grouping = ("point", "comma") if "." in cell else ("comma", "point")
    assert read(table, decimal=decimal).values == [999, 1.234]
    assert read(table, decimal=grouping).values == [999, 1234]


def test_the_last_row_can_settle_the_decimal_mark(read, small_blocks):
    assert read(numbers([7] * 99 + ["1.234"] * 99 + ["2,5"], ";")).values == [7] * 99 + [1234] * 99 + [2.5]


@QUICK
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=20),
    st.sampled_from(["", ".17g", ".25e"]),
)
def test_numbers_are_the_doubles_that_json_gives(read, values, style):
    cells = [format(value, style) for value in values]
    expected = [json.loads(cell, parse_int=float) for cell in cells]
    assert read(numbers(cells)).values == expected
    assert read(numbers([cell.replace(".", ",") for cell in cells], ";"), decimal="comma").values == expected
    assert read(numbers([f"{cell} ms" for cell in cells])).values == expected


AFTERNOON = [
    "2024-03-25T14:05:00Z",
    "2024-03-25t14:05:00z",
    "2024-03-25 14:05",
    " 2024-03-25 14:05:00 ",
    "2024-03-25T16:05:00+02:00",
    "2024-03-25 19:35:00.000+0530",
    "2024-03-25 09:05:00 -0500",
    "2024-03-25 15:05:00 +0100 CET",
    "2024-03-25 14:05:00 UTC",
    "2024-03-25 16:05:00 GMT+2",
    "2024-03-25 15:05:00 CET",
    "2024-03-25 10:05:00 EDT",
    "2024-03-25 15:05:00 Europe/Berlin",
    "2024/3/25 14:05",
    "2024.03.25 14:05:00,000",
    "25/03/2024 14:05",
    "25.03.24 14:05:00",
    "25-03-2024 14:05:00",
    "3/25/2024 2:05:00 PM",
    "3/25/24, 2:05\u202fpm",
    "25 Mar 2024 14:05",
    "25-MAR-24 14:05:00",
    "March 25, 2024 2:05 PM",
    "Mar 25, 2024 @ 14:05:00.000",
    "Mon, 25 Mar 2024 14:05:00 GMT",
    "Mon Mar 25 15:05:00 CET 2024",
    "Mon Mar 25 14:05:00 2024",
    "25/Mar/2024:15:05:00 +0100",
    "20240325T140500Z",
    "20240325140500",
    "1711375500",
    "1711375500.0",
    "1711375500000",
    "1711375500000000",
    "1711375500000000999",
    "1.7113755E+09",
    "45376.58680556",
    "45376,586805555555",
]


@pytest.mark.parametrize("cell", AFTERNOON)
def test_times(read, cell):
    assert read(times([cell])).times == [utc("2024-03-25 14:05")]


@pytest.mark.parametrize(
    ("cell", "meant"),
    [
        ("2024-03-25", "2024-03-25"),
        ("2024-03", "2024-03-01"),
        ("20240325", "2024-03-25"),
        ("01.02.2024", "2024-02-01"),
        ("3/25/2024 12:30 AM", "2024-03-25 00:30"),
        ("2024-03-25 14:05:00.1234569", "2024-03-25 14:05:00.123456"),
        ("25/03/2024 14:05:00.1234569", "2024-03-25 14:05:00.123456"),
        ("25/03/2024 14:05:00.25", "2024-03-25 14:05:00.250"),
        ("1711375500.29", "2024-03-25 14:05:00.290"),
        ("90", "1970-01-01 00:01:30"),
    ],
)
def test_coarse_and_fine_times(read, cell, meant):
    assert read(times([cell])).times == [utc(meant)]


@pytest.mark.parametrize(
    "cell",
    ["2024-02-30 10:00:00", "2024-03-25 25:00", "2024-03-25 14:05:00 IST", "5", "infinity", "2024-03-25 14"],
)
def test_a_spoilt_time_is_never_guessed(read, cell):
    result = read(times(["2024-03-25 14:05:00", cell, "2024-03-25 14:06:00"]))
    assert result.values == [0, 2] and [reason for reason, _ in result.rejects] == ["bad_timestamp"]


@pytest.mark.parametrize(
    ("cell", "order", "meant"),
    [
        ("01/02/2024", "dmy", "2024-02-01"),
        ("01/02/2024", "mdy", "2024-01-02"),
        ("24-03-13", "ymd", "2024-03-13"),
    ],
)
def test_a_date_that_may_mean_either_needs_the_setting(read, cell, order, meant):
    with pytest.raises(StreamdetectError, match=rf"line 2.*'{cell}'.*files\.date_order=.*{order}"):
        read(times([cell]))
    assert read(times([cell]), date_order=order).times == [utc(meant)]


@pytest.mark.parametrize("style", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_the_last_row_can_settle_the_date_order(read, small_blocks, style):
    moments = [datetime(2024, 1, 1) + timedelta(hours=4 * step) for step in range(73)]
    assert read(times(moment.strftime(style) for moment in moments)).times == list(map(to_micros, moments))


def test_epochs_that_a_spreadsheet_has_rounded_are_refused(read):
    with pytest.raises(StreamdetectError, match="lost their last digits"):
        read(times(["1.71138E+12"] * 3))


def test_a_time_format_of_ones_own(read):
    assert read(times(["2024w085 14h05"]), time_format="%Yw%j %Hh%M").times == [utc("2024-03-25 14:05")]
    with pytest.raises(StreamdetectError, match=r"files\."):
        read(None, time_format="%Q")


def test_the_zone_setting_is_for_times_that_name_none(read):
    cells = ["2024-03-25 15:05:00", "2024-03-25T14:05:00Z", "25.03.2024 15:05"]
    assert read(times(cells), timezone="Europe/Berlin").times == [utc("2024-03-25 14:05")] * 3


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("minutes", [7, 15, 60])
@pytest.mark.parametrize("day", ["2024-03-30", "2024-10-26"])
def test_local_times_run_on_through_a_clock_change(read, day, minutes, newest_first):
    start = datetime.fromisoformat(f"{day} 22:00").replace(tzinfo=UTC)
    moments = [start + timedelta(minutes=minute) for minute in range(0, 360, minutes)]
    cells = [f"{moment.astimezone(ZoneInfo('Europe/Berlin')):%F %T}" for moment in moments]
    result = read(times(cells[::-1] if newest_first else cells), timezone="Europe/Berlin")
    assert result.times == list(map(to_micros, moments))
    assert result.values == sorted(result.values, reverse=newest_first)
