"""The scores of points as CSV."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from numpy.typing import NDArray

from streamdetect.outputs.terminal import printable
from streamdetect.types.points import Scores

HEADING = b"series,channel,timestamp,value,expected,lower,upper,score,threshold,open\n"

_ROWS_AT_ONCE = 512  # More would leave the processor's cache, and wake the garbage collector.

# Some spreadsheets part cells at a semicolon, even within quotes.
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[-+=@])')


def csv_rows(scores: Scores) -> Iterator[bytes]:
    cell = {text: text_cell(text) for text in {*scores.series, *scores.channel}}.__getitem__
    for start in range(0, len(scores.series), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        names = map(cell, scores.series[rows]), map(cell, scores.channel[rows])
        yield b"\n".join(map(b",".join, zip(*names, _numbers(scores, rows), strict=True))) + b"\n"


def _numbers(scores: Scores, rows: slice) -> list[bytes]:
    numbers = (scores.value, scores.expected, scores.lower, scores.upper, scores.score, scores.threshold)
    return number_cells(scores.time[rows], [column[rows] for column in (*numbers, scores.open.view("i1"))])


def number_cells(time: NDArray[Any], numbers: Sequence[NDArray[Any]]) -> list[bytes]:
    """For each row, its time and its numbers."""
    columns = [column.tolist() for column in (time.view("datetime64[us]"), *numbers)]
    # A JSON encoder writes times and exact numbers several times faster than the csv module does.
    encoded = msgspec.json.encode(list(zip(*columns, strict=True)))
    return encoded[3:-2].replace(b'",', b"Z,").replace(b"null", b"").split(b'],["')


def text_cell(text: str) -> bytes:
    text = _FORMULA_START.sub(r"\1'", printable(text))
    return ('"' + text.replace('"', '""') + '"' if re.search('[",;]', text) else text).encode()
