"""Tables of `series,start,end`, with times in any spelling that a table of points may use."""

from collections import defaultdict
from dataclasses import replace

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.formats.times import NO_TIME
from streamdetect.inputs.tables.files.delimited import read_delimited
from streamdetect.inputs.tables.files.inputs import open_input
from streamdetect.inputs.tables.header import word
from streamdetect.inputs.tables.times import Times
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.recorded import Interval

_COLUMNS = "it needs the columns series, start and end"
_SERIES_HEADINGS = ("series", "signal", "metric", "name")


def read_intervals(path: str, config: FilesConfig) -> dict[str, list[Interval]]:
    """By series, which is "" without that column. A bad row is an error: it would change the figures."""
    config, found = config.model_copy(update={"time_column": "start"}), defaultdict(list)
    with open_input(path, lambda *_: None, lambda *_: None, {}) as source:
        try:
            pieces = list(read_delimited(source, source.lines(source.text(config.encoding)), config))
        except StreamdetectError:
            raise source.error(f"found no intervals; {_COLUMNS}") from None
    if source.first_reject:
        raise source.error(source.first_reject)
    for header, _, block in pieces:
        if "end" not in (names := [word(name) for name in header.names]):
            raise source.error(_COLUMNS)
        ends = []
        for end in ("start", "end"):
            times = Times(source, replace(header, stamp=[names.index(end)], template="{}"), config)
            for other in (piece[2] for piece in pieces if piece[0] == header):
                times.study(other)
            if times.doubt:
                raise source.error(times.doubt)
            ends.append(times.read(block, block.lines).tolist())
        naming = [names.index(heading) for heading in _SERIES_HEADINGS if heading in names]
        rows = zip(*(column.head(len(block.lines)) for column in block.columns), strict=True)
        for line, cells, start, stop in zip(block.lines, rows, *ends, strict=True):
            if any(cells) and (NO_TIME in (start, stop) or stop < start):
                raise source.error(f"line {line} needs two times, the start and then the end")
            if any(cells):
                found[cells[naming[0]] if naming else ""].append(Interval(start, stop))
    return found
