"""What all config sections share."""

import re
from datetime import timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainSerializer, model_validator

_SECONDS_IN = {"d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 0.001}
_PART = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|[dhms])")
_LONGEST = timedelta(days=36_500)


class Section(BaseModel):
    # Inputs stay out of errors because some are secrets.
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_is_default(cls, given: object) -> object:
        """YAML reads a section whose keys are all commented out as null."""
        if not isinstance(given, dict):
            return given
        defaulted = {
            name for name, field in cls.model_fields.items() if isinstance(field.default, Section | tuple)
        }
        return {key: value for key, value in given.items() if value is not None or key not in defaulted}


def parse_duration(written: object) -> timedelta:
    if isinstance(written, timedelta):
        return written
    text = "0s" if written in (0, "0") else str(written).strip()
    if not text or _PART.sub("", text).strip():
        raise ValueError(f"{text!r} is not a duration; write a number and a unit, such as 90s, 15m, 2h or 7d")
    seconds = sum(float(amount) * _SECONDS_IN[unit] for amount, unit in _PART.findall(text))
    if seconds > _LONGEST.total_seconds():
        raise ValueError(f"{text} is over 100 years; use a shorter duration")
    return timedelta(seconds=seconds)


def format_duration(span: timedelta) -> str:
    for unit, seconds in _SECONDS_IN.items():
        if span and not span % timedelta(seconds=seconds):
            return f"{span // timedelta(seconds=seconds)}{unit}"
    return f"{span.total_seconds():g}s"


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; use an IANA name such as Europe/Berlin") from None
    return name


Duration = Annotated[timedelta, BeforeValidator(parse_duration), PlainSerializer(format_duration)]
ZoneName = Annotated[str, AfterValidator(_check_zone)]
