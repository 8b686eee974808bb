"""The zone of a table's times: after each time, in the heading, or in the settings."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from streamdetect.types.recorded import Integers
from streamdetect.types.times import EARLIEST, HOUR, LATEST, MINUTE, span_micros

Zone = int | ZoneInfo  # A number is a fixed offset.

# CST, IST and BST are left out: each is used in several parts of the world.
_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_HOURS |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_HOURS |= {"AEST": 10, "AEDT": 11}
_OFFSET = r"([-+])([01]?\d):?([0-5]\d)?"
_PLACE = r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific|US)/[\w/-]+"
_SEASONAL = "|".join([*(name for name in _HOURS if _HOURS[name]), "CST", "IST", "BST"])
_IN_WORDS = r"(?:(?:Standard|Daylight|Summer|Pacific|Mountain|Eastern|Central) ){1,3}Time"
_VAGUE = re.compile(rf"(?<![A-Z])({_SEASONAL})(?![A-Z])|{_IN_WORDS}")
# WEST or EST alone may mean anything.
_ZONE_IN_TITLE = re.compile(
    rf"(?:(?is:time.?zone.{{0,200}}?)|(?i:\btime.{{0,30}}?))\b({_PLACE}|(?:{_SEASONAL})\b)"
    rf"|((?:UTC|GMT) ?[-+]0?[1-9]\d?(?::\d\d|[034][05])?|{_IN_WORDS})"
)
_EXAMPLES = {
    ("Eastern", "EST", "EDT"): "America/New_York",
    ("Central", "CST", "CDT"): "America/Chicago",
    ("Mountain", "MST", "MDT"): "America/Denver",
    ("Pacific", "PST", "PDT"): "America/Los_Angeles",
    ("AEST", "AEDT"): "Australia/Sydney",
}
_STEP = 15 * MINUTE  # Clocks change only at multiples of this.


def zone_named(text: str) -> Zone | None:
    if offset := re.fullmatch(rf"(?:UTC|GMT)? ?{_OFFSET}(?::00)?(?:[ \[].*)?", text):
        return int(offset[1] + "1") * (int(offset[2]) * HOUR + int(offset[3] or 0) * MINUTE)
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(text) if "/" in text else _HOURS[text.upper()] * HOUR
    return None


def zone_of_heading(heading: str, title: str) -> tuple[Zone | None, str]:
    """The zone that it gives, else any words in it or above it that hint at one."""
    if bias := re.search(r"\(PDH-.SV.*\((-?\d{1,3})\)", heading):  # Windows' minutes behind UTC.
        return -int(bias[1]) * MINUTE, ""
    if found := re.search(rf"(?:UTC|GMT) ?{_OFFSET}|[-+]\d\d:\d\d|{_PLACE}", heading):
        return zone_named(found[0]), found[0]
    if found := _VAGUE.search(heading):
        return None, found[0]
    above = _ZONE_IN_TITLE.search(title)
    return None, above[above.lastindex or 0] if above and not re.search("(?i)utc|gmt", heading) else ""


def zone_like(hint: str) -> str:
    """A value for `files.timezone`: the hint's own where it has one, else an example."""
    if isinstance(zone := zone_named(hint), ZoneInfo):
        return hint
    if zone and hint.startswith(("UTC", "GMT")) and zone % HOUR == 0:
        return f"Etc/GMT{-zone // HOUR:+}"  # These count westwards.
    return next((place for start, place in _EXAMPLES.items() if hint.startswith(start)), "Europe/Berlin")


def to_utc(walls: Integers, zone: Zone) -> tuple[Integers, Integers]:
    """The later and the earlier instant. They differ in the hour that repeats when clocks go back."""
    if isinstance(zone, int):
        return walls - zone, walls - zone
    steps, places = np.unique(walls.clip(EARLIEST, LATEST) // _STEP, return_inverse=True)
    moments = [datetime(1970, 1, 1) + timedelta(microseconds=step * _STEP) for step in steps.tolist()]
    first, second = (
        np.array(
            [span_micros(zone.utcoffset(m.replace(fold=fold)) or timedelta()) for m in moments], np.int64
        )
        for fold in (0, 1)
    )
    return walls - np.minimum(first, second)[places], walls - first[places]


class RepeatedHours:
    """A series is in its second pass once its times, in file order, have turned back."""

    def __init__(self) -> None:
        self._passes: dict[int, tuple[int, int, bool]] = {}  # First time, last time, whether it has turned.

    def unfold(self, times: Integers, early: Integers, series: Integers) -> None:
        """`times` takes each repeated time for its second pass, and `early` for its first."""
        repeated = np.flatnonzero(times != early)
        direction = -1 if repeated.size and np.sign(np.diff(times)).sum() < 0 else 1
        for row in repeated.tolist():
            time, key = direction * int(times[row]), int(series[row])
            first, last, turned = self._passes.get(key, (time - 2 * HOUR, 0, False))
            if abs(time - first) > HOUR:
                first, turned = time, False
            else:
                turned = turned or time < last or time == first
            self._passes[key] = first, time, turned
            if turned == (direction < 0):
                times[row] = early[row]
