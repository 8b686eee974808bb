"""JSON that is not a message a line: what Prometheus, VictoriaMetrics and CloudWatch export, and arrays."""

import logging
import mmap
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from tempfile import TemporaryFile
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Raw

from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import Decoder, Message
from streamdetect.inputs.formats.documents import without_bare_nan
from streamdetect.inputs.formats.limits import check_lengths
from streamdetect.inputs.formats.messages import UnreadableError
from streamdetect.inputs.formats.rows import BAD_INPUT, explain
from streamdetect.inputs.formats.times import NO_TIME, epoch_micros_array, read_time
from streamdetect.inputs.formats.values import sorted_labels
from streamdetect.inputs.prometheus.replies import Series, batch_of
from streamdetect.inputs.tables.files.inputs import Input
from streamdetect.inputs.tables.files.overlap import Overlap, labelled
from streamdetect.types.points import Batch, Kind, Source
from streamdetect.types.recorded import Floats, Integers

_log = logging.getLogger(__name__)

_EXPORT = re.compile(
    r'"resultType"\s*:|"errorType"\s*:\s*"(bad_data|execution|timeout)|"(MetricDataResults|Datapoints)"\s*:\s*\['
    r'|"result"\s*:\s*\[\s*\{\s*"metric"\s*:\s*\{'
    r'|^[\s\[]*\{\s*"metric"\s*:\s*\{(?:[^{}"]++|"(?:[^"\\]++|\\.)*+")*+\}\s*,\s*"(values?|histograms?|timestamps)"\s*:\s*\['
)
_SEVERAL_LINES = re.compile(r"\s*+(\[\s*+\{?|\{)[ \t]*+\n|\s*+\[\s*+\{.*,[ \t]*\n|\s*+\[\s*+\{[^\n]{60000}")
# Inside a document, a comma would stand here. Prometheus ends no reply with a line break.
_BETWEEN = re.compile(rb'[}\]][ \t]*+\n\s*+(?=[{\[])|\}(?=\{"[A-Za-z])')
_AT_ONCE = 100_000
_MOST_WARNINGS = 20
_STATISTICS = ("Average", "Sum", "Minimum", "Maximum", "SampleCount")

T = TypeVar("T")
Samples = tuple[Source, Integers, Floats]


class _Document(msgspec.Struct):
    data: Raw = Raw()
    result: list[Raw] | None = None
    error: Any = None
    warnings: Any = None
    MetricDataResults: list[Raw] | None = None
    Datapoints: list[dict[str, Any]] | None = None
    Label: str = ""
    NextToken: str | None = None


class _Exported(Series):
    values: list[Any] = msgspec.field(default_factory=list)
    timestamps: list[int] | None = None  # VictoriaMetrics has these beside the values.


class _MetricData(msgspec.Struct, rename="pascal"):
    timestamps: list[Any]
    values: list[float]
    id: str = ""
    label: str = ""
    status_code: str = ""


def holds_documents(start: str, config: InputConfig) -> bool:
    is_json = start.lstrip().startswith(("{", "["))
    return is_json and bool(_is_export(start, config) or _SEVERAL_LINES.match(start))


def _is_export(start: str, config: InputConfig) -> bool:
    return config.format == "auto" and not config.mapping.is_set and bool(_EXPORT.search(start[:65_536]))


def read_documents(source: Input, start: str, rest: Iterable[str], config: InputConfig) -> Iterator[Batch]:
    """The text goes to disk, and only one series or some points of it are parsed at a time."""
    reader = _Export(source).read if _is_export(start, config) else _Messages(source, config).read
    with TemporaryFile() as file:
        file.write(start.encode(errors="surrogateescape"))
        file.writelines(text.encode(errors="surrogateescape") for text in rest)
        file.flush()
        text = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    yield from reader(_documents(text))


def _documents(text: mmap.mmap) -> Iterator[tuple[int, bytes]]:
    """Each with its line."""
    at, line = 0, 1
    while at < len(text):
        end = found.end() if (found := _BETWEEN.search(text, at)) else len(text)
        document = text[at:end]
        text.madvise(mmap.MADV_DONTNEED)
        yield line, document
        at, line = end, line + document.count(b"\n")


def _decode(text: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError:
        return msgspec.json.decode(without_bare_nan(bytes(text)), type=kind)


def _elements(document: bytes) -> list[Any]:
    return _decode(document, list[Raw]) if re.match(rb"\s*\[", document) else [document]


def _unreadable(source: Input, line: int, error: Exception) -> None:
    if isinstance(error, BAD_INPUT) and type(error) is not msgspec.DecodeError:
        source.reject((problem := explain(error)).reason, line, problem.detail)
    else:
        source.reject("bad_json", line, f"the JSON is cut short or damaged ({error!s:.100}); export it again")


class _Messages:
    def __init__(self, source: Input, config: InputConfig) -> None:
        self._source, self._decoder = source, Decoder(config)

    def read(self, documents: Iterable[tuple[int, bytes]]) -> Iterator[Batch]:
        for line, document in documents:
            try:
                elements = _elements(document)
            except (ValueError, RecursionError) as error:
                _unreadable(self._source, line, error)
                continue
            for at in range(0, len(elements), _AT_ONCE):
                messages = [
                    Message(bytes(each), topic=self._source.name) for each in elements[at : at + _AT_ONCE]
                ]
                decoded = self._decoder.decode(messages)
                for place, reason, detail in decoded.rejects:
                    self._source.reject(reason, line, f"element {at + place + 1}: {detail}")
                yield decoded.batch


class _Export:
    def __init__(self, source: Input) -> None:
        self._source = source
        self._ids: dict[str, str] = {}
        self._overlaps = defaultdict[Source, Overlap](Overlap)
        self._warnings: set[str] = set()

    def read(self, documents: Iterable[tuple[int, bytes]]) -> Iterator[Batch]:
        found: list[Samples] = []
        size = 0
        for line, document in documents:
            try:
                for samples in self._samples(document):
                    check_lengths([samples[0].name, *(text for pair in samples[0].labels for text in pair)])
                    if (samples[1] == NO_TIME).any() or len(samples[1]) != len(samples[2]):
                        raise UnreadableError("bad_timestamp", "a series lacks a sound time for each value")
                    found.append(self._tell_apart(samples))
                    if (size := size + len(samples[1]) + 20) > _AT_ONCE:
                        yield batch_of(found)
                        found, size = [], 0
            except (*BAD_INPUT, ValueError, TypeError, OverflowError, RecursionError) as error:
                _unreadable(self._source, line, error)
        yield batch_of(found)

    def _tell_apart(self, samples: Samples) -> Samples:
        """CloudWatch's replies and computed ones do not say what was asked, so two can look alike."""
        source, times, values = samples
        if source.kind != Kind.GAUGE or len(times) < 2:
            return samples
        batch, own, numbers = batch_of([samples]), source, count(2)
        while self._overlaps[own].contradicts(batch):
            own = labelled(source, "reply", str(next(numbers)))
            self._warn("holds several replies for one name and period; adding a label `reply`")
        self._overlaps[own].add(batch)
        return own, times, values

    def _warn(self, text: str) -> None:
        if text not in self._warnings and len(self._warnings) < _MOST_WARNINGS:
            self._warnings.add(text)
            _log.warning("%r %s", self._source.title, text)

    def _samples(self, text: bytes) -> Iterator[Samples]:
        for element in _elements(text):
            document = _decode(element, _Document)
            if document.error:
                raise UnreadableError(
                    "no_value", f"it is the server's error, {document.error!r:.200}; ask it again"
                )
            if document.warnings:
                self._warn(f"holds the server's warning {document.warnings!r:.200}")
            if document.data:
                yield from self._samples(document.data)
            elif document.MetricDataResults is not None:
                if document.NextToken:
                    self._warn("has a page with a NextToken; check that the pages after it are there too")
                yield from map(self._metric_data, document.MetricDataResults)
            elif document.Datapoints is not None:
                yield from self._statistics(document.Label, document.Datapoints)
            else:
                for series in [element] if document.result is None else document.result:
                    yield from self._series(_decode(series, _Exported))

    def _series(self, series: _Exported) -> Iterator[Samples]:
        name = series.metric.pop("__name__", "")
        labels = sorted_labels(series.metric.items())
        # Without a name, it is computed, such as a rate, which may well rise for hours.
        name, kind = (name, Kind.UNTYPED) if name else (self._source.name, Kind.GAUGE)
        if series.timestamps is None:
            for suffix, times, values in series.samples():
                yield Source(name + suffix, labels, "", kind), times, values
        else:
            times = epoch_micros_array(np.array(series.timestamps, np.int64))
            yield (
                Source(name, labels, "", kind),
                times,
                np.array(series.values, float).reshape(len(series.values)),
            )

    def _metric_data(self, text: Raw) -> Samples:
        result = msgspec.json.decode(text, type=_MetricData)
        name = result.label or result.id or self._source.name
        if result.status_code in ("Forbidden", "InternalError"):
            self._warn(f"lacks points of {name[:200]!r}, for which CloudWatch answered {result.status_code}")
        # Queries for one metric of two machines get the same label.
        labels = () if self._ids.setdefault(name, result.id) == result.id else (("id", result.id),)
        return Source(name, labels, "", Kind.GAUGE), _times(result.timestamps), np.array(result.values, float)

    def _statistics(self, label: str, points: list[dict[str, Any]]) -> Iterator[Samples]:
        flat = [{**point, **dict(point.get("ExtendedStatistics") or {})} for point in points]
        keys = sorted({key for point in flat for key in point if key in _STATISTICS or key[:1].islower()})
        for key in keys:
            source = Source(
                label or self._source.name, (("statistic", key),) if keys[1:] else (), "", Kind.GAUGE
            )
            having = [point for point in flat if key in point]
            values = np.fromiter((float(point[key]) for point in having), float)
            yield source, _times([point.get("Timestamp") for point in having]), values


def _times(written: list[Any]) -> Integers:
    return np.array([read_time(each, Message(None)) for each in written], np.int64)
