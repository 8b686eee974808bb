"""A summary was true when its message was published. The page shows it later, and so in the past tense."""

import re

_SPAN = r"[\d,.e+-]+ (?:s|min|h|d)"
_ENDINGS = (
    (rf" and will reach (\S+) in {_SPAN}, at (\w+ [\d:]+ UTC)$", r" and was heading for \1 by \2"),
    (r" and has reached (its limit of \S+)$", r" and with that \1"),
    (r", and ([\d,]+ more series) (?:is|are) off$", r", with \1"),
    (rf" ha(?:s|ve) (?:been silent|sent nothing) for {_SPAN}(?=$|; | \([\d,]+ series\))", " fell silent"),
    (rf" will reach (\S+) in {_SPAN}(?=$|, with )", r" was heading for \1"),
)
_VERBS = {
    r"is(?= -?\d)": "reached",
    r"is(?= up\b| down\b| back to normal)": "went",
    r"is running(?= high| low)": "ran",
    r"is(?= no longer near)": "was",
    r"has left(?= its usual)": "left",
    r"has settled(?= on a new)": "settled",
    r"reports(?= again after)": "reported",
    r"fell(?= silent)": "fell",
    r"(?<! and )was(?= heading for)": "was",
}
# The last verb is the sentence's own. Any before it is part of a name or a label.
_LAST_VERB = re.compile(".* (?:" + "|".join(f"({verb})" for verb in _VERBS) + ")", re.DOTALL)


def in_the_past(summary: str) -> str:
    for ending, past in _ENDINGS:
        summary = re.sub(ending, past, summary)
    if not (found := _LAST_VERB.match(summary)):
        return summary
    place = found.lastindex or 0
    return summary[: found.start(place)] + list(_VERBS.values())[place - 1] + summary[found.end() :]
