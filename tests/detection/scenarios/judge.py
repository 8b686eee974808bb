"""A series with the events that it must give, and what is wrong with those that it gave."""

from dataclasses import dataclass, field

import numpy as np

from tests.points import engine, of_type, rows, series


@dataclass
class Case:
    times: np.ndarray
    values: np.ndarray
    # For each event, the first and last row on which it may open. None allows any events.
    opens: list | None = field(default_factory=list)
    judged_from: int = 0  # Events that open before this row do not count.

    name: str = "cpu"
    channels: dict = field(default_factory=dict)  # Further ones, by name; `values` is then called "first".
    rules: tuple = ()
    timezone: str = "UTC"

    severity: str | None = None  # The highest that each event reaches.
    bounds: tuple | None = None  # No band lies outside these.

    # The rest is about the first event.
    closes: tuple | None = None  # Its earliest and latest closing row, and the reason.
    stays_open: bool = False
    direction: str | None = None
    expected: tuple | None = None  # Holds `expected`, and lies in the band, which leaves the value out.
    says: str = ""
    blames: tuple = ()  # The channels that it names first, in any order.

    def batch(self):
        values = np.column_stack([self.values, *self.channels.values()])
        names = ["first", *self.channels] if self.channels else None
        return series(values, self.times, self.name, channels=names)


def fault_of(case):
    detector = engine(detector={"timezone": case.timezone}, rules=case.rules)
    events, scores = detector.score(case.batch()) if case.bounds else (detector.step(case.batch()), None)
    return fault(case, events + detector.finish()) or (_band_fault(case, scores) if case.bounds else None)


def fault(case, events):
    """What is wrong with these messages, if anything."""
    opened = [event for event in of_type(events) if rows([event], case.times)[0] >= case.judged_from]
    at = rows(opened, case.times)
    if case.opens is not None:
        on_time = all(first <= row <= last for row, (first, last) in zip(at, case.opens, strict=False))
        if len(at) != len(case.opens) or not on_time:
            return f"opened on {at}, not {case.opens}"
    stories = [[message for message in events if message.id == event.id] for event in opened]
    for row, story in zip(at, stories, strict=True):
        highest = "critical" if any(message.severity == "critical" for message in story) else "warning"
        if case.severity not in (None, highest):
            return f"opened on {row} and reached {highest}, not {case.severity}"
    found = stories and (_closing_fault(case, stories[0][-1]) or _message_fault(case, opened[0]))
    return f"opened on {at[0]} but {found}" if found else None


def _closing_fault(case, last):
    closed = (rows([last], case.times)[0], last.reason) if last.type == "closed" else None
    if case.stays_open and closed:
        return f"closed {closed}, not still open on {case.times.size - 1}"
    if case.closes:
        earliest, latest, reason = case.closes
        if not closed or not earliest <= closed[0] <= latest or closed[1] != reason:
            return f"closed {closed or 'never'}, not {case.closes}"
    return None


def _message_fault(case, event):
    if case.direction not in (None, event.direction):
        return f"has the direction {event.direction}, not {case.direction}"
    if case.expected:
        low, high = case.expected
        in_order = event.lower <= low <= event.expected <= high <= event.upper
        if not in_order or event.lower <= event.value <= event.upper:
            band = f"{event.lower:.7g} to {event.upper:.7g}"
            return (
                f"expected {event.expected:.7g} in {band} at {event.value:.7g}, not {low:.7g} to {high:.7g}"
            )
    if case.says not in event.summary:
        return f"says {event.summary!r}, not {case.says!r}"
    if case.blames:
        blamed = [blame.name for blame in event.channels[: len(case.blames)]]
        if set(blamed) != set(case.blames):
            return f"blames {blamed}, not {list(case.blames)}"
    return None


def _band_fault(case, scores):
    low, high = case.bounds
    past = np.flatnonzero((scores.lower < low) | (scores.upper > high))
    if not past.size:
        return None
    row = past[0]
    return (
        f"the band on {row} is {scores.lower[row]:.7g} to {scores.upper[row]:.7g}, not within {case.bounds}"
    )
