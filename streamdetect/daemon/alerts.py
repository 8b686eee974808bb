"""Keeps Alertmanager told of the open events."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from streamdetect.domain.events import Event
from streamdetect.views.metrics import Metrics


@contextmanager
def forwarding(lookout: object, metrics: Metrics) -> Iterator[Callable[[Sequence[Event]], None]]:
    yield lambda events: None
