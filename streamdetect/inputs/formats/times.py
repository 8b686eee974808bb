"""Timestamps in any spelling, as microseconds. Digits below a microsecond are dropped."""

from datetime import date, datetime
from decimal import Decimal
from math import floor

import numpy as np
from numpy.typing import NDArray

from streamdetect.inputs.formats.messages import Record, UnreadableError, quote
from streamdetect.types.times import EARLIEST, LATEST, to_micros

NO_TIME = np.iinfo(np.int64).min  # Below EARLIEST.

# An epoch number is in the first unit whose bound it is under: (bound, multiplier, divisor).
# Each unit thus covers March 1973 to the year 5138.
_UNITS = ((10**11, 10**6, 1), (10**14, 10**3, 1), (10**17, 1, 1), (10**20, 1, 10**3))


def epoch_micros(number: int | float) -> int:
    """An epoch number in s, ms, µs or ns; NO_TIME if it is none of them."""
    size = abs(number)
    for bound, multiplier, divisor in _UNITS:
        if size < bound:
            if isinstance(number, int):
                return number * multiplier // divisor
            # A float stands for the decimal that was written: 0.29 s is not 289,999 µs.
            whole = floor(number)
            micros = (whole * multiplier + divisor // 2) // divisor + round((number - whole) * multiplier)
            return micros - (micros * divisor / multiplier > number)
    return NO_TIME


def epoch_micros_array(numbers: NDArray[np.int64] | NDArray[np.float64]) -> NDArray[np.int64]:
    """`epoch_micros` of each number. NaN and times outside EARLIEST..LATEST give NO_TIME."""
    result = np.full(numbers.shape, NO_TIME)
    left = np.ones(numbers.shape, np.bool_)
    for bound, multiplier, divisor in _UNITS:
        rows = left & (numbers > -bound) & (numbers < bound)
        left &= ~rows
        chosen = numbers[rows]
        if numbers.dtype.kind != "f":
            result[rows] = chosen * multiplier // divisor
        elif divisor > 1:  # Such floats overflow int64 on the way.
            result[rows] = [epoch_micros(number) for number in chosen.tolist()]
        else:
            whole = np.floor(chosen)
            micros = whole.astype(np.int64) * multiplier
            micros += np.rint((chosen - whole) * multiplier).astype(np.int64)
            result[rows] = micros - (micros / multiplier > chosen)
    result[(result < EARLIEST) | (result > LATEST)] = NO_TIME
    return result


def read_time(written: object, record: Record) -> int:
    """ISO 8601 or an epoch number, also in a string. With none, the record's own time."""
    if type(written) is str:
        micros = _parse(written)
    elif type(written) is int or type(written) is float:
        micros = epoch_micros(written)
    elif written is None:
        if record.timestamp is None or record.timestamp < 0:
            raise UnreadableError("no_timestamp", "the point has no timestamp; add one")
        written = record.timestamp
        micros = written * 1000
    elif isinstance(written, date):
        micros = to_micros(written if isinstance(written, datetime) else datetime(*written.timetuple()[:3]))
    else:
        micros = NO_TIME
    if EARLIEST <= micros <= LATEST:
        return micros
    raise UnreadableError(
        "bad_timestamp",
        f"the timestamp {quote(written)} is not a time in the years 1 to 9999; "
        "write ISO 8601, or an epoch number in s, ms, µs or ns",
    )


def read_nanos(nanos: int, record: Record) -> int:
    """For a format that fixes the unit, and writes 0 for no time."""
    return nanos // 1000 if 0 < nanos < 2**64 else read_time(nanos or None, record)


def _parse(text: str) -> int:
    try:
        if text[4:5] == "-":  # Without a dash, some epoch numbers would pass for ISO 8601.
            return to_micros(datetime.fromisoformat(text))
        if text.isdigit():
            return epoch_micros(int(text))
    except ValueError:
        pass
    text = text.strip().upper().removesuffix(" UTC")
    try:
        number = float(text)
    except ValueError:
        try:
            return to_micros(datetime.fromisoformat(text))
        except ValueError:
            return NO_TIME
    for bound, multiplier, divisor in _UNITS:
        if abs(number) < bound:  # As a Decimal: the text can hold more digits than a float.
            return floor(Decimal(text) * multiplier / divisor) if number else 0
    return NO_TIME
