"""A date and a time of day in text, as people write them."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND, to_micros

ORDERS = {
    "dmy": ["%d-%m-%y", "%d-%m-%Y", "%d-%m"],
    "mdy": ["%m-%d-%y", "%m-%d-%Y", "%m-%d"],
    "ymd": ["%y-%m-%d"],
}
_YEAR_FIRST = ["%Y-%m-%d", "%Y-%b-%d", "%Y-%m", "%Y%m%d"]
_NAMED_MONTHS = [
    form.replace("M", month).replace("Y", year)
    for month in ("%b", "%B")
    for year in ("%y", "%Y")
    for form in ("%d-M-Y", "M-%d-Y", "%dMY", "%d-M", "M-%d")
]
_CLOCK_START = re.compile(r"(?<!\d)\d\d?:\d\d|(?<=\d[Tt _])\d{6}(?!\d)")
_CLOCK = re.compile(
    r"(?i)(\d\d?):?([0-5]\d)(?::?([0-5]\d)(?:[.,](\d++))?)?"
    r"\s*+(?:([ap])\.?m\b\.?)?\s*+([-+a-z].*?)??(?: ?\b(\d{4}))??\s*"
)
_WEEKDAY = re.compile(r"(?i)^\s*(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
LONGEST = 100

NO_YEAR = 1600  # A leap year, which stands in where a date names none.


def split(text: str) -> tuple[str, int | None, str]:
    """The date, the time of day (None if it is spoilt) and the zone."""
    if len(text) > LONGEST or not (found := _CLOCK_START.search(text)):
        return text[:LONGEST], 0, ""
    clock, zone, year = _read_clock(text[found.start() :])
    return text[: found.start()] + year, clock, zone


@lru_cache(maxsize=4096)
def _read_clock(text: str) -> tuple[int | None, str, str]:
    if not (found := _CLOCK.fullmatch(text)):
        return None, "", ""
    hour, minute, second, fraction, half, zone, year = found.groups("")
    if year and zone[-1:] in ("+", "-"):
        zone, year = zone + year, ""
    hours = int(hour) % 12 + 12 * (half in "pP") if half and int(hour) <= 12 else int(hour) + 99 * bool(half)
    micros = hours * HOUR + int(minute) * MINUTE + int(second or 0) * SECOND + int(fraction[:6].ljust(6, "0"))
    return micros if micros <= DAY else None, zone, year


@lru_cache(maxsize=4096)
def read_date(text: str, order: str) -> datetime | None:
    date = re.sub(
        r"[-/.,\s]+", "-", re.sub(r"(?<=\d)[Tt]$", "", _WEEKDAY.sub("", text)).strip(" \t\xa0,_@:.")
    )
    for form in _YEAR_FIRST if re.match(r"\d{4}(\D|\d{4}$)", date) else ORDERS[order] + _NAMED_MONTHS:
        with suppress(ValueError):
            if "%y" in form.lower():
                return datetime.strptime(date, form)
            return datetime.strptime(f"{date} {NO_YEAR}", f"{form} %Y")
    return None


def read_pattern(text: str, pattern: str) -> tuple[int, str] | None:
    """By a strptime pattern: the time on the clock, and the zone."""
    pattern = pattern.replace("%-", "%").replace("%T", "%H:%M:%S").replace("%F", "%Y-%m-%d")
    text, zone = text.strip(), ""
    if pattern.endswith(" %Z"):
        pattern, (text, _, zone) = pattern[:-3], text.rpartition(" ")
    if "%n" in pattern:
        text = re.sub(r"([.,]\d{6})\d+", r"\1", text)
    with suppress(ValueError, re.error):
        moment = datetime.strptime(text, re.sub("%[gn]", "%f", pattern))
        return to_micros(moment), "Z" if moment.tzinfo else zone
    return None
