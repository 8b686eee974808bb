"""The scores of points as CSV."""

import re

import msgspec

from streamdetect.domain.points import Scores
from streamdetect.views.terminal import printable

HEADING = b"series,channel,timestamp,value,expected,lower,upper,score,threshold,open\n"

# Some spreadsheets part cells at a semicolon, even within quotes.
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[-+=@])')


def csv_rows(scores: Scores) -> bytes:
    if not scores.series:
        return b""
    times = scores.time.astype("datetime64[us]")
    numbers = (scores.value, scores.expected, scores.lower, scores.upper, scores.score, scores.threshold)
    columns = [column.tolist() for column in (times, *numbers, scores.open.view("i1"))]
    # A JSON encoder writes times and exact numbers several times faster than the csv module does.
    encoded = msgspec.json.encode(list(zip(*columns, strict=True)))
    tails = encoded[3:-2].replace(b'",', b"Z,").replace(b"null", b"").split(b'],["')
    cell = {text: _cell(text) for text in {*scores.series, *scores.channel}}.__getitem__
    rows = zip(map(cell, scores.series), map(cell, scores.channel), tails, strict=True)
    return b"\n".join(map(b",".join, rows)) + b"\n"


def _cell(text: str) -> bytes:
    text = _FORMULA_START.sub(r"\1'", printable(text))
    return ('"' + text.replace('"', '""') + '"' if re.search('[",;]', text) else text).encode()
