"""The one-line summaries of events."""

import math
import re
from collections import Counter
from datetime import timedelta
from decimal import Decimal
from hashlib import blake2b
from operator import gt, lt

from streamdetect.types.events import Event
from streamdetect.types.incidents import Member
from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND, span_micros

# In characters. With these, a summary stays under 400.
_LONGEST_NAME = 80
_LONGEST_PART = 40  # A channel's name, or a label's key or value.
_ROOM_FOR_LABELS = 120

# Values that say nothing without their key.
_UNCLEAR = re.compile(
    r"[-+]?([\d.,]+(e[-+]?\d+)?[a-z%]{0,2}|inf|nan|0x[\da-f]+)|."
    r"|true|false|yes|no|on|off|ok|all|any|none|null|n/a|default|total|other|unknown",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"\d+(\.\d+){3}")
# Words in keys, which decide what stays when not every label fits.
_TELLING = frozenset(("host", "hostname", "instance", "node", "pod", "container", "service", "device"))
_INCIDENTAL = frozenset(
    ("version", "sdk", "os", "arch", "runtime", "image", "uid", "uuid", "hash", "command")
)

_LARGEST_PLAIN = Decimal("1e15")  # Beyond these, a number is written with an exponent.
_SMALLEST_PLAIN = Decimal("1e-6")


def summarise(event: Event, rate: bool = False, ahead: tuple[float, int] | None = None) -> str:
    """`ahead` is a limit, and the time until the series reaches it."""
    subject = subject_of(event, event.channels[0].name if event.channels else "")
    lasted = span(span_micros((event.end or event.time) - event.start))
    if event.kind == "no_data":
        return (
            f"{subject} reports again after {lasted}"
            if event.end
            else f"{subject} has sent nothing for {lasted}"
        )
    assert event.value is not None and event.lower is not None and event.upper is not None
    value, lower, upper = numbers(event.value, event.lower, event.upper)
    unit = "/s" if rate else ""
    usual = f"its usual {lower}{unit}" if lower == upper else f"its usual {lower} to {upper}{unit}"
    if ahead:
        limit = f"{ahead[0]:,.15g}{unit}"
        if event.type == "closed":
            return f"{subject} is no longer near {limit}; it was {value}{unit}"
        if ahead[1] <= 1:
            return f"{subject} is {value}{unit} and has reached its limit of {limit}"
        when = event.time + timedelta(microseconds=ahead[1])
        return (
            f"{subject} is {value}{unit} and will reach {limit} in {span(ahead[1])}, at {when:%a %H:%M} UTC"
        )
    if event.type == "closed":
        ending = "has settled on a new normal" if event.reason == "new_normal" else "is back to normal"
        after = f" after {lasted}" if event.end != event.start else ""
        return f"{subject} {ending}{after}; it was {value}{unit}, against {usual}"
    if event.direction == "pattern":
        return f"{subject} has left its usual pattern, at {value}{unit}"
    if event.lower <= event.value <= event.upper:
        return f"{subject} is running {'high' if event.direction == 'up' else 'low'}, at {value}{unit}"
    return f"{subject} is {value}{unit}, {'above' if event.value > event.upper else 'below'} {usual}"


def subject_of(event: Event | Member, channel: str = "") -> str:
    """Any label may be the one that tells the series from a sibling, so all stay that fit."""
    # A value that repeats the name adds nothing, unless it is all that there is.
    labels = {key: value for key, value in event.labels.items() if value.strip()}
    labels = {key: value for key, value in labels.items() if value != event.name} or labels
    repeats = Counter(labels.values())
    texts = {key: label_text(key, value, repeats[value] > 1) for key, value in labels.items()}
    kept = _that_fit(texts)
    places = [text for key, text in texts.items() if key in kept] + ["…"] * (len(kept) < len(texts))
    name = clip(event.name, _LONGEST_NAME)
    name = f"{clip(channel, _LONGEST_PART)} of {name}" if channel else name
    subject = f"{name} on {', '.join(places)}" if places else name
    if "…" not in subject:
        return subject
    # What was cut may be all that differs.
    return f"{subject} #{blake2b(event.series.encode(errors='replace'), digest_size=3).hexdigest()}"


def label_text(key: str, value: str, repeated: bool = False) -> str:
    """The value, with its key if it is unclear alone."""
    text = clip(value, _LONGEST_PART)
    unclear = repeated or (_UNCLEAR.fullmatch(text) and not _ADDRESS.fullmatch(text))
    return f"{clip(key, _LONGEST_PART)}={text}" if unclear else text


def _that_fit(texts: dict[str, str]) -> set[str]:
    def rank(key: str) -> tuple[bool, bool, int]:
        words = re.split(r"[\W_]+", key.lower())
        return not _INCIDENTAL.isdisjoint(words), _TELLING.isdisjoint(words), len(texts[key])

    kept, room = set(), _ROOM_FOR_LABELS
    for key in sorted(texts, key=rank):
        if len(texts[key]) <= room:
            kept.add(key)
            room -= len(texts[key]) + len(", ")
    return kept


def clip(text: str, most: int) -> str:
    """On one line. The middle goes, since names of one family differ at their ends."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def numbers(value: float, lower: float, upper: float) -> list[str]:
    """Two significant digits, and more only to show the band's width and a value that is outside it."""
    if not all(map(math.isfinite, (value, lower, upper))):
        return [f"{number:.6g}" for number in (value, lower, upper)]
    # Decimals neither overflow nor gain digits when they are rounded.
    seen, low, high = (Decimal(str(number)) for number in (value, lower, upper))
    width, gap = high - low, max(low - seen, seen - high, Decimal(0))
    if not (width or gap):
        return [_written(_rounded(seen, 5 - seen.adjusted()))] * 3
    # Beside the gap, a band can be so near 0, or so thin, that its last digits are only rounding.
    if max(abs(low), abs(high)) < _SMALLEST_PLAIN * min(gap, Decimal(1)):
        low = high = width = Decimal(0)
    decimals = 1 - (max(abs(low), abs(high)) or gap).adjusted()
    wide = width > gap.scaleb(-3)
    if wide:
        decimals = max(decimals, -width.adjusted())
    if not gap:
        return [_written(_rounded(number, decimals)) for number in (seen, low, high)]
    near, far, beyond = (low, high, lt) if seen < low else (high, low, gt)
    more = decimals
    # A value that is far out does not need the band's precision.
    while not beyond(shown := _rounded(seen, min(more, 1 - gap.adjusted())), _rounded(near, more)):
        more += 1
    band = sorted((_rounded(near, more), _rounded(far, decimals if wide else more)))
    return [_written(number) for number in (shown, *band)]


def _rounded(number: Decimal, decimals: int) -> Decimal:
    if abs(number) < _LARGEST_PLAIN:
        decimals = max(decimals, 0)  # Zeros in place of digits would be no shorter.
    return number.scaleb(decimals).to_integral_value().scaleb(-decimals).normalize()


def _written(number: Decimal) -> str:
    if not number:
        return "0"  # Never "-0".
    return f"{number:,f}" if _SMALLEST_PLAIN <= abs(number) < _LARGEST_PLAIN else f"{number:e}"


def span(micros: int) -> str:
    for unit, length in (("d", DAY), ("h", HOUR), ("min", MINUTE), ("s", SECOND)):
        if micros >= 2 * length:
            return f"{round(micros / length):,} {unit}"
    return f"{micros / SECOND:.2g} s"
