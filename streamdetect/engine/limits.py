"""What a name says about how far its values can go."""

import math
import re

from streamdetect.config.rules import Rule
from streamdetect.types.points import Source

_WORD = re.compile(r"%|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PERCENTAGE = {"%", "percent", "percentage", "pct"}
_RUNS_OUT = {"free", "avail", "available", "remaining", "left"}
_HARMLESS_WHEN_FULL = {"idle", "hit", "hits", "success", "uptime", "availability", "complete", "progress"}


def limit_and_ceiling(source: Source, rule: Rule) -> tuple[float, float]:
    """The value that must not be reached, and the highest that there can be. NaN is none."""
    words = {word.lower() for word in _WORD.findall(f"{source.name} {source.channel}")}
    ceiling = 100.0 if words & _PERCENTAGE else math.nan
    if rule.limit is not None:
        return math.nan if rule.limit == "off" else rule.limit, ceiling
    return 0.0 if words & _RUNS_OUT else math.nan if words & _HARMLESS_WHEN_FULL else ceiling, ceiling
