"""Every instant and duration inside the program is a whole number of microseconds."""

from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


def to_micros(moment: datetime) -> int:
    """A time that names no zone is UTC."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _TICK


def to_datetime(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def in_utc(moment: datetime) -> datetime:
    return to_datetime(to_micros(moment))


def span_micros(span: timedelta) -> int:
    return span // _TICK


# A Batch holds no time outside these, so each can be shown in any time zone.
EARLIEST = to_micros(datetime(1, 1, 8))
LATEST = to_micros(datetime(9999, 12, 24))
