"""The one-line summaries of events."""

import math

from streamdetect.types.events import Event
from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND, span_micros

_MOST_LABELS = 3


def summarise(event: Event, rate: bool = False) -> str:
    subject = _subject(event)
    lasted = span(span_micros((event.end or event.time) - event.start))
    if event.kind == "no_data":
        return (
            f"{subject} reports again after {lasted}"
            if event.end
            else f"{subject} has sent nothing for {lasted}"
        )
    assert event.value is not None and event.lower is not None and event.upper is not None
    value, lower, upper = _numbers(event.value, event.lower, event.upper)
    unit = "/s" if rate else ""
    usual = f"its usual {lower}{unit}" if lower == upper else f"its usual {lower} to {upper}{unit}"
    if event.type == "closed":
        ending = "has settled on a new normal" if event.reason == "new_normal" else "is back to normal"
        after = f" after {lasted}" if event.end != event.start else ""
        return f"{subject} {ending}{after}; it was {value}{unit}, against {usual}"
    if event.channels:
        subject = " ".join(f"{event.channels[0].name} of {subject}".split())
    if event.direction == "pattern":
        return f"{subject} has left its usual pattern, at {value}{unit}"
    if event.lower <= event.value <= event.upper:
        return f"{subject} is running {'high' if event.direction == 'up' else 'low'}, at {value}{unit}"
    return f"{subject} is {value}{unit}, {'above' if event.direction == 'up' else 'below'} {usual}"


def _subject(event: Event) -> str:
    values = [value for value in event.labels.values() if value]
    places = ", ".join(values[:_MOST_LABELS] + ["…"] * (len(values) > _MOST_LABELS))
    return " ".join((f"{event.name} on {places}" if places else event.name).split())


def _numbers(value: float, lower: float, upper: float) -> list[str]:
    """With just enough digits to tell them apart."""
    largest = max(abs(value), abs(lower), abs(upper))
    band = upper - lower
    detail = band if band > 1e-9 * abs(value - lower) else abs(value - lower)
    if not detail:
        return [f"{number:.6g}" for number in (value, lower, upper)]
    decimals = 1 - math.floor(math.log10(detail))
    if largest >= 1e15 or decimals > 8:
        digits = min(17, max(2, 2 + math.ceil(math.log10(largest / detail))))
        return [f"{number:.{digits}g}" for number in (value, lower, upper)]
    return [f"{round(number, max(decimals, 0)) + 0.0:,.15g}" for number in (value, lower, upper)]


def span(micros: int) -> str:
    for unit, length in (("d", DAY), ("h", HOUR), ("min", MINUTE), ("s", SECOND)):
        if micros >= 2 * length:
            return f"{round(micros / length)} {unit}"
    return f"{micros / SECOND:.2g} s"
