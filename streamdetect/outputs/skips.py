"""Says in the log when the daemon reads points and does not score them."""

import logging

from streamdetect.outputs.metrics import Metrics

_log = logging.getLogger(__name__)

_QUIET_SECONDS = 300
# The other causes are a user's own rules, or points that were scored before.
_ADVICE = {
    "not_a_number": "that are NaN or infinite",
    "late": "that came after later ones of their series; if the input has no keys, raise kafka.reorder_wait",
    "stray_time": "whose timestamps are far from their series' others; check the producers' clocks",
    "evicted": "are whole series that had ended or fallen silent, and made room for new ones",
    "series_limit": "of new series, for which there is no room; raise series.max_per_partition",
}


class SkipLog:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._logged: dict[str, tuple[float, float]] = {}  # The count then, and when.

    def report(self, now: float) -> None:
        for family in self._metrics.skipped.collect():
            for sample in family.samples:
                reason = sample.labels["reason"]
                before, then = self._logged.get(reason, (0, now - _QUIET_SECONDS))
                if reason in _ADVICE and sample.value > before and now - then >= _QUIET_SECONDS:
                    _log.warning("Points skipped: %s %s", f"{sample.value - before:,.0f}", _ADVICE[reason])
                    self._logged[reason] = sample.value, now
