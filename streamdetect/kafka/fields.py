"""Finds the records of a batch in message format 2, and their fields."""

import numpy as np
from numpy.typing import NDArray

from streamdetect.detector.jit import helper, kernel

# The rows of the table. A key or a value has its start and its end, and -1 for both if it is null.
OFFSET, TIMESTAMP, KEY, VALUE, HEADERS, FIELDS = 0, 1, 2, 4, 6, 7
_LONGEST_KEY = 128 << 10  # That a record keeps when it is too large.


@helper
def _number(data: NDArray[np.uint8], at: int, end: int) -> tuple[int, int]:
    """It takes 7 bits of each byte, the lowest first. The top bit says that more follow, and the number's
    own lowest bit is its sign. Also returns the place after it. From `end` on, all reads as 0.
    """
    coded = shift = 0
    while at < end:
        byte, at = int(data[at]), at + 1
        coded, shift = coded | (byte & 127) << shift, shift + 7
        if byte < 128 or shift > 63:
            break
    return (coded >> 1 & (2**63 - 1)) ^ -(coded & 1), at


@kernel
def whole_records(data: NDArray[np.uint8], most: int) -> tuple[int, int]:
    """How many there are, and where they end."""
    count = end = 0
    while count < most:
        length, at = _number(data, end, data.size)
        if not 0 < length <= data.size - at:
            break
        count, end = count + 1, at + length
    return count, end


@kernel
def find_fields(
    data: NDArray[np.uint8], pieces: NDArray[np.int64], table: NDArray[np.int64], largest: int
) -> None:
    """`pieces` has a row for each field of `batches.Piece`, with sizes for its data.

    No field reaches outside of its record.
    """
    row = limit = 0
    for piece in range(pieces.shape[1]):
        end, limit = limit, limit + pieces[0, piece]
        for place in range(pieces[1, piece]):
            length, start = _number(data, end, limit)
            end = start + min(max(length, 0), limit - start)
            elapsed, at = _number(data, min(start + 1, end), end)
            delta, at = _number(data, at, end)
            table[OFFSET, row] = pieces[2, piece] + (delta if pieces[4, piece] else place)
            time = pieces[3, piece]
            if not pieces[5, piece]:
                time = (
                    -1 if time < 0 and elapsed < 0 else time + elapsed
                )  # Or it could overflow to the future.
            table[TIMESTAMP, row] = max(time, -1)
            for field in (KEY, VALUE):
                size, at = _number(data, at, end)
                table[field, row] = -1 if size < 0 else at
                at += min(max(size, 0), end - at)
                table[field + 1, row] = -1 if size < 0 else at
            if length > largest:  # Whichever part made it too large, its value shows that.
                if table[KEY + 1, row] - start > _LONGEST_KEY or table[VALUE, row] < 0:
                    table[KEY, row], table[VALUE, row] = -1, start
                table[VALUE + 1, row] = end
            elif at < end and data[at]:
                table[HEADERS, row] = at
            row += 1
