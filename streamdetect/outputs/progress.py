"""Progress of long work, as log lines, so that it mixes well with events and warnings."""

import logging
import time

from streamdetect.outputs.terminal import printable

_log = logging.getLogger(__name__)

_FIRST_SECONDS = 2
_LATER_SECONDS = 5


class Progress:
    """Stays silent for work that ends soon."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _FIRST_SECONDS

    def report(self, work: str, done: int, total: int) -> None:
        """A total of 0 is unknown."""
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _LATER_SECONDS
            _log.info("%s: %s", printable(work), f"{done / total:.0%}" if total else f"{done:,} so far")
