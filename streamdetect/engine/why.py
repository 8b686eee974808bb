"""The evidence for an event, in a person's words. Numbers are rounded down, so that no phrase overstates."""

import math

from streamdetect.detector import causes
from streamdetect.detector.constants import QUICK
from streamdetect.detector.jit import Record
from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND

_HUGE = 100  # Beyond this, a ratio says only that there was next to nothing to compare with.

_FIXED = {
    causes.ROUGHNESS: "moves more from point to point than usual",
    causes.ISOLATION: "its last few points are unlike its past",
    causes.APART: "no longer follows the channel that it usually moves with",
    causes.STOP: "has fallen to 0, though more was expected",
    causes.CRASH_LOOP: "the counter resets again and again",
    causes.CALLED_REAL: "like an earlier one that someone called real",
    causes.BEYOND_FINE: "larger or longer than the one that someone called fine",
    causes.TADGAN: "its latest points are unlike those that the TadGAN model was trained on",
    causes.RIVER: "river's model finds it unlike the recent points",
}


def of_peak(peak: Record) -> list[str]:
    why = peak["why"]
    named = [each for each in zip(why["causes"].tolist(), why["sizes"].tolist(), strict=True) if each[0]]
    phrases = [_FIXED.get(cause) or _phrase(cause, size, peak) for cause, size in named]
    if named and named[0][0] in (causes.TADGAN, causes.RIVER) and peak["side"]:
        phrases.append(f"{'above' if peak['side'] > 0 else 'below'} the range that this model expects")
    return phrases


def of_no_data(waited: int, step: int) -> list[str]:
    usually = [f"it usually reports every {_span(step * 1.02).removeprefix('1 ')}"] if step else []
    return [f"no point for {_span(waited)}", *usually]


def _phrase(cause: int, signed: float, peak: Record) -> str:
    size, up = abs(signed), signed > 0
    above, high, jump = ("above", "high", "jump") if up else ("below", "low", "drop")
    # An earlier point of the same event may have gone further, and so may one at a job's time.
    past = f"any value of the last {_span(peak['why']['memory']).removeprefix('1 ')} outside this event"
    past += " and the times when it regularly jumps" if peak["why"]["jobs"] else ""
    match cause:
        case causes.LEVEL if size > 1:
            return f"{high}er than {past}"
        case causes.LEVEL:
            return f"an unusually {high} value"
        case causes.JUMP if 1.2 <= size < _HUGE:
            return f"{_number(size)} times as far {above} its moving average as {past}"
        case causes.JUMP if size > 1:
            return f"{'much ' * (size >= _HUGE)}further {above} its moving average than {past}"
        case causes.JUMP:
            return f"an unusually quick {'rise' if up else 'fall'}"
        case causes.RESIDUAL if size < _HUGE:  # Past incidents are left out, as in no standard deviation.
            return f"{above} its forecast by {_number(size)} times the usual error"
        case causes.RESIDUAL:
            return f"{above} its forecast by far more than the usual error"
        case causes.RUN if size >= QUICK:
            return f"far {above} its forecast for {size:,.0f} points in a row"
        case causes.RUN:
            return f"has been running {above} its forecast"
        case causes.DRIFT:
            return f"its average has {'risen' if up else 'fallen'} unusually far"
        case causes.SEASON:
            return f"unusually {high} for this time of {'day' if size == 1 else 'the week'}"
        case causes.SMOOTHNESS if size > QUICK:
            return f"the same value {size:,.0f} times in a row"
        case causes.SMOOTHNESS:  # Of the points before this one, which may be a spike.
            return "the points before it moved less than usual"
        case causes.FIRST_CHANGE:
            return f"the first change after more than {size - 1:,.0f} equal values"
        case causes.MISSING_JOB:
            return f"the {jump} that usually comes at about this time did not come"
        case causes.LIMIT if peak["time_left"] <= 1:
            return f"steady {'growth' if up else 'decline'} has taken it to its limit"
        case causes.LIMIT:
            left = _span(peak["time_left"])
            return f"steady {'growth' if up else 'decline'} leaves it about {left} until its limit"
    return f"{size:,.0f} channels are unusual together"


def _number(size: float) -> str:
    return f"{math.floor(size * 10) / 10:g}" if size < 3 else str(math.floor(size))


def _span(micros: float) -> str:
    units = ("day", DAY), ("hour", HOUR), ("minute", MINUTE), ("second", SECOND), ("millisecond", 1000)
    for unit, length in units:
        if (count := int(micros // length)) >= 2 or (count and micros < 1.05 * length):
            return f"{count} {unit}{'s' * (count > 1)}"
    return f"{int(micros)} microseconds"
