"""Reads thousands of our own JSON points at once. Any that is not plainly usual is left to `native.py`.

Messages with one template are of one series, so only the different templates and hours are parsed.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamdetect.inputs.formats.messages import Message, UnreadableError
from streamdetect.inputs.formats.native import learn_template
from streamdetect.inputs.formats.rows import Points, Rows
from streamdetect.inputs.formats.templates import TEMPLATE, TIME, VALUE, cut, cut_to_hours
from streamdetect.inputs.formats.times import NO_TIME, epoch_micros_array, read_time
from streamdetect.inputs.spans import Spans
from streamdetect.types.recorded import Integers
from streamdetect.types.times import LATEST

_NO_RECORD = Message(None)
_decode_values = msgspec.json.Decoder(list[float]).decode
_decode_times = msgspec.json.Decoder(list[int | float | str]).decode


class Bulk(NamedTuple):
    """Messages as columns. One whose span is empty is read on its own."""

    values: Spans
    timestamps: Integers  # The records' own, as in `Message`.


def read(bulk: Bulk, rows: Rows) -> Points:
    data, starts, ends = bulk.values.arrays()
    cuts, out = np.zeros((6, len(starts)), np.int64), np.empty(len(data), np.uint8)
    size = cut(data, starts, ends, cuts, out)
    message = np.flatnonzero(cuts[TEMPLATE + 1])
    cuts = cuts if len(message) == len(starts) else cuts[:, message]
    templates, codes = Spans(out[:size].tobytes(), *cuts[TEMPLATE:VALUE]).coded()
    keys = templates.tolist()
    if None in (known := [*map(rows.known.get, keys)]):
        known = [learn_template(k, rows) if n is None else n for k, n in zip(keys, known, strict=True)]
    index = np.array(known, np.int64)[codes]
    numbers = Spans(bulk.values.data, *cuts[VALUE:TIME])
    value = numbers.decimals()
    is_long = np.isnan(value)
    value[is_long] = np.fromiter(_parsed(numbers[is_long], _decode_values), np.float64)
    sent, is_dated = bulk.timestamps[message], cuts[TIME] > 0
    time = np.where((sent >= 0) & (sent <= LATEST // 1000), sent * 1000, NO_TIME)
    time[is_dated] = _times(Spans(bulk.values.data, *cuts[TIME:])[is_dated])
    points, is_good = Points(message, index, time, value), (index >= 0) & (time != NO_TIME) & (value == value)
    return points if is_good.all() else Points._make(column[is_good] for column in points)


def compile_kernels() -> None:
    read(Bulk(Spans.of([b'{"value":1e1,"timestamp":1}']), np.zeros(1, np.int64)), Rows(()))


def _parsed(tokens: Spans, decode: Callable[[bytes], list[Any]]) -> list[Any]:
    """NaN for each that is of another type, or no JSON."""
    with suppress(ValueError):
        return decode(b"[%b]" % tokens.joined(b","))
    found = [np.nan] * len(tokens)
    for place, token in enumerate(tokens.tolist()):
        try:  # noqa: SIM105
            found[place] = decode(b"[%b]" % token)[0]
        except (ValueError, IndexError):
            pass
    return found


def _times(tokens: Spans) -> Integers:
    different, codes = tokens.coded()
    text, lengths = (
        np.frombuffer(bytearray(different.joined(b",")), np.uint8),
        different.ends - different.starts,
    )
    ends, micros = np.cumsum(lengths + 1) - 1, np.zeros(len(lengths), np.int64)
    cut_to_hours(text, ends - lengths, ends, micros)
    hours, places = Spans(text.tobytes(), ends - lengths, ends).coded()
    times = _read_times(_parsed(hours, _decode_times))[places]
    return np.where((times == NO_TIME) | (times + micros > LATEST), NO_TIME, times + micros)[codes]


def _read_times(written: list[Any]) -> Integers:
    if (kinds := {*map(type, written)}) in ({int}, {float}):
        with suppress(OverflowError):
            return epoch_micros_array(np.array(written, kinds.pop()))
    return np.fromiter(map(_time, written), np.int64, len(written))


def _time(written: object) -> int:
    try:
        return read_time(written, _NO_RECORD)
    except UnreadableError:
        return NO_TIME
