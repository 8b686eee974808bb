"""The same instant gives the same microseconds in any spelling."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from streamdetect.inputs.formats.times import NO_TIME, epoch_micros, epoch_micros_array
from streamdetect.types.times import EARLIEST, LATEST
from tests.formats.reading import read, refusal

quick = settings(derandomize=True, deadline=None, max_examples=200)
instants = st.integers(10**14, 7 * 10**15)  # 1973 to 2191.


def times(*spellings):
    return {
        time for _, time, _ in read(*(f'{{"series":"a","value":1,"timestamp":{each}}}' for each in spellings))
    }


@quick
@given(instants)
@example(1_767_225_600_290_000)
@example(1_701_011_200_123_500)  # Its digits also read as 1701-01-12.
def test_every_spelling_of_a_microsecond(micros):
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=micros)
    naive = moment.replace(tzinfo=None)
    iso = [moment.astimezone(timezone(timedelta(hours=-5.5))).isoformat(), naive.isoformat(), f"{naive} UTC"]
    iso += [f"{naive.isoformat()}Z".lower(), f"{naive:%Y%m%dT%H%M%S.%f}Z"]
    numbers = [f"{micros // 10**6}.{micros % 10**6:06}", f"{micros // 1000}.{micros % 1000:03}"]
    numbers += [f"{micros}", f"{micros}.0", f"{micros}000", f"{micros}e3"]
    assert times(*numbers, *(f'"{text}"' for text in iso + numbers)) == {micros}
    for number in (micros / 10**6, micros / 1000, micros, float(micros), micros * 1000, float(micros * 1000)):
        assert epoch_micros_array(np.array([number])).tolist() == [micros]


def test_digits_below_a_microsecond_are_dropped_alike():
    spellings = ['"2026-01-01T00:00:00.123456999Z"', '"1767225600.123456999"', "1767225600123456999"]
    assert times(*spellings, "1767225600.1234567", "1767225600123.4568") == {1_767_225_600_123_456}


@quick
@given(
    st.integers(-(2**63), 2**63 - 1)
    | st.floats(-8e9, 8e9)
    | st.floats(1e11, 8e12)
    | st.floats(min_value=1e17)
)
def test_an_array_is_read_as_its_numbers_are(number):
    micros = epoch_micros(number)
    assert epoch_micros_array(np.array([number])).tolist() == [
        micros if EARLIEST <= micros <= LATEST else NO_TIME
    ]


@pytest.mark.parametrize(
    "written",
    ["NaN", "1e300", "-99999999999", '"0001-01-01T00:00:00+05:00"', '"9999-12-31"', '""', "true", "[]"],
)
def test_what_is_no_time_is_refused(written):
    assert refusal(f'{{"series":"a","value":1,"timestamp":{written}}}').reason == "bad_timestamp"
