"""One PromQL query: how to ask for a period of it, and what its series are called."""

import logging
import re
from collections.abc import Iterator, Mapping

import msgspec

from streamdetect.inputs.formats.prometheus_text import kind_of
from streamdetect.inputs.prometheus.client import Client
from streamdetect.inputs.prometheus.replies import Reply, Series
from streamdetect.types.errors import StreamdetectError, UsageError
from streamdetect.types.points import Kind, Source
from streamdetect.types.recorded import Floats, Integers
from streamdetect.types.times import DAY, MINUTE, SECOND

_log = logging.getLogger(__name__)

_MATCHERS = r"""\{(?:[^}"'`]|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`[^`]*+`)*+\}"""
_SELECTOR = rf"(?:(?P<metric>[A-Za-z_:][\w:.]*+)\s*+(?:{_MATCHERS})?|{_MATCHERS})"
_GROUPING = r"(?:\s*+(?:by|without)\s*+\([^()]*+\))?"
_SUM = re.compile(rf"(?i)sum{_GROUPING}\s*+\(\s*+{_SELECTOR}\s*+\){_GROUPING}")
_NAMED = re.compile(r"\s*+(?:([\w:.]++)\s*+=(?![=~]))?(.*)", re.DOTALL)
_MOST_STEPS = 10_000  # Prometheus refuses more than 11,000.


class Query:
    """A plain selector gives the samples as they are stored. Anything else is evaluated at each step."""

    def __init__(self, written: str, step: int | None) -> None:
        name, text = _NAMED.findall(written)[0]
        self.text, self._name = text.strip(), name
        if re.fullmatch(rf"{_SELECTOR}\s*\[\w+\]", self.text):
            raise UsageError(f"--query {self.text} names a range; leave out the brackets, and use --since")
        self.is_selector = bool(re.fullmatch(_SELECTOR, self.text))
        self.is_raw = step is None and self.is_selector
        self.step = SECOND if self.is_raw else step or MINUTE
        self.longest = 7 * DAY if self.is_raw else _MOST_STEPS * self.step
        self._warnings: set[str] = set()

    def fetch(
        self, client: Client, types: Mapping[str, str], start: int, end: int
    ) -> Iterator[tuple[Source, Integers, Floats]]:
        """The samples after `start` and up to `end`."""
        first = start - start % self.step + self.step
        if self.is_raw:
            # A second more, as servers differ on whether a range includes its start.
            ranged = f"{self.text}[{(end - start) // SECOND + 1}s]"
            reply = client.get("query", Reply, query=ranged, time=_seconds(end))
        elif first <= end:
            period = {"start": _seconds(first), "end": _seconds(end), "step": _seconds(self.step)}
            reply = client.get("query_range", Reply, query=self.text, **period)
        else:
            return
        for warning in {
            *(reply.warnings or ()),
            *["the reply is partial"] * reply.is_partial,
        } - self._warnings:
            self._warnings.add(warning)
            _log.warning("%s says: %r", client.url, warning[:300])
        for text in reply.data.result:
            try:
                samples = list((series := msgspec.json.decode(text, type=Series)).samples())
            except ValueError as error:
                raise StreamdetectError(
                    f"{client.url} sent a bad sample ({error}); check the address"
                ) from None
            for suffix, times, values in samples:
                if (inside := (times > start) & (times <= end)).any():
                    yield self._source(series.metric, suffix, types), times[inside], values[inside]

    def _source(self, metric: dict[str, str], suffix: str, types: Mapping[str, str]) -> Source:
        own = metric.get("__name__")
        if own:
            kind = kind_of(own + suffix, types)
        elif summed := _SUM.fullmatch(self.text):
            kind = kind_of(summed["metric"] or "", types)
        else:
            kind = Kind.GAUGE  # Such as a rate, which may well rise for hours.
        labels = tuple(sorted(pair for pair in metric.items() if pair[1] and pair[0] != "__name__"))
        return Source((own or self._name or " ".join(self.text.split())) + suffix, labels, "", kind)


def _seconds(micros: int) -> str:
    return f"{micros / SECOND:.3f}"
