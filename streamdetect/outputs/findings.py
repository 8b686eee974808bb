"""The results of `analyze` and `evaluate`, for people and for programs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from streamdetect.outputs.scores import number_cells, text_cell
from streamdetect.outputs.terminal import printable
from streamdetect.types.recorded import Floats, Integers, Interval
from streamdetect.types.times import to_datetime

_ROWS_AT_ONCE = 512

# Heading, place in the figures, and format.
_FIGURES = (
    ("CAUGHT", "overlap.tp", "d"),
    ("MISSED", "overlap.fn", "d"),
    ("FALSE", "overlap.fp", "d"),
    ("PRECISION", "overlap.precision", ".3f"),
    ("RECALL", "overlap.recall", ".3f"),
    ("F1", "overlap.f1", ".3f"),
    ("W.ACCURACY", "weighted.accuracy", ".3f"),
    ("W.PRECISION", "weighted.precision", ".3f"),
    ("W.RECALL", "weighted.recall", ".3f"),
    ("W.F1", "weighted.f1", ".3f"),
    ("FLAGGED", "flagged_share", ".1%"),
    ("DELAY (S)", "time_to_detect_seconds", ",.0f"),
    ("FALSE/DAY", "false_alerts_per_day", ".3f"),
)


def intervals(found: Sequence[tuple[str, Interval]], format: str) -> str:
    rows = [(series, _time(start), _time(end), f"{score:.4g}") for series, (start, end, score) in found]
    if format == "csv":
        lines = (
            f"{text_cell(series).decode()},{start}Z,{end}Z,{score}\n" for series, start, end, score in rows
        )
        return "series,start,end,score\n" + "".join(lines)
    return _table([("SERIES", "START (UTC)", "END (UTC)", "SCORE"), *rows]) if rows else ""


def steps(series: str, channel: str, time: Integers, columns: Sequence[Floats]) -> Iterator[bytes]:
    names = b"%s,%s," % (text_cell(series), text_cell(channel))
    for start in range(0, time.size, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        yield b"".join(names + row + b"\n" for row in number_cells(time[rows], [c[rows] for c in columns]))


def figures(pooled: dict[str, Any], by_series: Mapping[str, dict[str, Any]], format: str) -> str:
    """An undefined figure is null, or a dash."""
    if format == "json":
        return msgspec.json.format(msgspec.json.encode(pooled | {"series": by_series})).decode() + "\n"
    shown = [figure for figure in _FIGURES if figure[1].partition(".")[0] in pooled]
    rows = [["SERIES", *(heading for heading, _, _ in shown)]]
    for series, own in [*by_series.items(), *[("(pooled)", pooled)] * (len(by_series) > 1)]:
        rows.append([series, *(_figure(own, place, form) for _, place, form in shown)])
    return _table(rows)


def _figure(own: Any, place: str, form: str) -> str:
    for key in place.split("."):
        own = own[key]
    return "-" if math.isnan(own) else f"{own:{form}}"


def _time(micros: int) -> str:
    return to_datetime(micros).replace(tzinfo=None).isoformat()


def _table(rows: Sequence[Sequence[str]]) -> str:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)
