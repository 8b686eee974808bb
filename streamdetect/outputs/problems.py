"""Counts unreadable input, and logs it without flooding the log."""

import logging
import time
from collections import Counter

from streamdetect.outputs.terminal import printable

_log = logging.getLogger(__name__)

_FIRST_FEW = 5
_QUIET_SECONDS = 30
_LONGEST_DETAIL = 500


class ProblemLog:
    """Logs the first few problems of each reason, then one now and then."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._logged_at: dict[str, float] = {}

    def report(self, reason: str, detail: str) -> None:
        self.counts[reason] += 1
        count, now = self.counts[reason], time.monotonic()
        if count > _FIRST_FEW and now - self._logged_at[reason] < _QUIET_SECONDS:
            return
        self._logged_at[reason] = now
        tally = f" ({reason}: {count:,} so far; not all are logged)" if count >= _FIRST_FEW else ""
        _log.warning("Skipped %s%s", printable(detail[:_LONGEST_DETAIL]), tally)
