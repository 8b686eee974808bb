"""Keeps the page's work to a small share of the interpreter, which it shares with scoring."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

_Result = TypeVar("_Result")

_REST = 40  # Times the cost.
_MOST_KEPT = 16


class Paced(Generic[_Result]):
    """Reuses a result for many times as long as it took, so a cheap one is always fresh."""

    def __init__(self, work: Callable[[str], _Result]) -> None:
        self._work = work
        self._lock = threading.Lock()
        self._kept: dict[str, tuple[float, _Result]] = {}

    def __call__(self, key: str = "") -> _Result:
        with self._lock:
            kept = self._kept.pop(key, None)
            if kept is None or kept[0] < time.monotonic():
                began = time.thread_time()
                result = self._work(key)
                kept = time.monotonic() + _REST * (time.thread_time() - began), result
            self._kept[key] = kept
            if len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]
            return kept[1]
