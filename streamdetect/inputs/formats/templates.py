"""Cuts our own JSON points into a value, a timestamp, and the rest: a template, with 0 in their places."""

import numpy as np
from numpy.typing import NDArray

from streamdetect.detector.jit import kernel
from streamdetect.types.recorded import Integers

_QUOTE, _BACKSLASH, _COLON, _COMMA, _OPEN, _CLOSE, _SPACE, _ZERO, _NINE, _E, _DOT = b'"\\:,{} 09e.'
TEMPLATE, VALUE, TIME = 0, 2, 4  # Rows of `cuts`: where each part starts. The next has its end.
_VALUE_KEY, _TIME_KEY, _LONGEST_OTHER_KEY = len("value"), len("timestamp"), len("series")
_LONGEST = 16_384  # Bytes of a message.
_LATEST = np.frombuffer(b'"9999-99-99T29:59:59', np.uint8)  # The highest digit for each place.
_T, _MINUTES, _POINT = 11, 15, 5  # Places in that; the last is counted from the minutes.
_DAY_END = tuple(b"24")  # Python 3.14 reads this hour, but only with no minutes.
_WORTH = np.array([600_000_000, 60_000_000, 0, 10**7, 10**6, 0, 10**5, 10**4, 10**3, 100, 10, 1])


@kernel
def cut(
    data: NDArray[np.uint8], starts: Integers, ends: Integers, cuts: Integers, out: NDArray[np.uint8]
) -> int:
    """Writes the templates to `out`, and returns their size. A message of another shape gets none.

    Keys are told by their length alone, which rules out escapes. Parsing the template checks all else.
    """
    size = 0
    for row in range(starts.size):
        at, end, began, depth, key = starts[row], ends[row], size, 0, 0
        is_usual = end - at <= _LONGEST
        while is_usual and at < end:
            out[size] = byte = data[at]
            at, size = at + 1, size + 1
            if byte == _QUOTE:
                opened, is_escaped = at, False
                while at < end:
                    out[size] = byte = data[at]
                    at, size = at + 1, size + 1
                    if byte == _QUOTE and not is_escaped:
                        break
                    is_escaped = byte == _BACKSLASH and not is_escaped
                key = at - opened - 1
            elif byte != _COLON or depth != 1:
                depth += (byte == _OPEN) - (byte == _CLOSE)
            elif key == _VALUE_KEY or key == _TIME_KEY:  # noqa: SIM109
                part = VALUE if key == _VALUE_KEY else TIME
                while at < end and data[at] == _SPACE:
                    at += 1
                token = at
                if part == TIME and at < end and data[at] == _QUOTE:
                    at += 1
                    while at < end and data[at] != _QUOTE and data[at] != _BACKSLASH:
                        at += 1
                    is_usual = at < end and data[at] == _QUOTE
                    at += 1
                else:
                    is_usual = at < end and _QUOTE < data[at] <= _NINE and data[at] != _COMMA
                while at < end and _SPACE < data[at] <= _E and data[at] != _COMMA:
                    at += 1  # Also after a text: a stray .5 would pass for a part of the 0.
                if is_usual := is_usual and not cuts[part, row]:
                    cuts[part, row], cuts[part + 1, row], out[size] = token, at, _ZERO
                    size += 1
            else:
                is_usual = key <= _LONGEST_OTHER_KEY
        if is_usual and cuts[VALUE, row]:
            cuts[TEMPLATE, row], cuts[TEMPLATE + 1, row] = began, size
        else:
            size = began
    return size


@kernel
def cut_to_hours(data: NDArray[np.uint8], starts: Integers, ends: Integers, micros: Integers) -> None:
    """Zeroes the digits after the hour of each ISO 8601 time, and adds their worth to `micros`."""
    for row in range(starts.size):
        start, fits = starts[row], ends[row] - starts[row] > _LATEST.size
        for place in range(_LATEST.size if fits else 0):
            byte, most = data[start + place], _LATEST[place]
            fits &= (
                _ZERO <= byte <= most
                if _ZERO < most <= _NINE
                else byte == most or (byte, place) == (_SPACE, _T)
            )
        at = start + _MINUTES
        fits = fits and (data[at - 3], data[at - 2]) != _DAY_END
        while fits and at < ends[row]:
            place, is_digit = at - start - _MINUTES, _ZERO <= data[at] <= _NINE
            if is_digit and place != _POINT:
                micros[row] += (int(data[at]) - _ZERO) * (_WORTH[place] if place < _WORTH.size else 0)
                data[at] = _ZERO
            fits, at = place < _POINT or (data[at] == _DOT if place == _POINT else is_digit), at + 1
