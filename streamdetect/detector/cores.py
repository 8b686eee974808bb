"""Spreads the scoring of a large batch over threads. Series share no model, so no verdict changes."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from streamdetect.detector import scoring
from streamdetect.detector.jit import Records

_LEAST_ROWS = 4_000  # For a thread.
_THREADS = ContextVar("threads", default=1)


@contextmanager
def all_cores() -> Iterator[None]:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    before = _THREADS.set(usable or 1)
    try:
        yield
    finally:
        _THREADS.reset(before)


def score(
    rows: Records,
    slots: Records,
    models: Records,
    forests: Records,
    shared: Records,
    verdicts: Records,
    evidence: Records,
) -> None:
    """As `scoring.score`."""
    if len(evidence) > 1 or len(parts := _parts(rows)) < 2:
        scoring.score(rows, slots, models, forests, shared, verdicts, evidence)
        return

    def score_part(part: slice) -> int:
        own = shared.copy()
        scoring.score(rows[part], slots[part], models, forests, own, verdicts[part], evidence.copy())
        return int(own["refits"][0] - shared["refits"][0])

    with ThreadPoolExecutor(len(parts)) as threads:
        refits = sum(threads.map(score_part, parts))
    shared["refits"] += refits


def _parts(rows: Records) -> list[slice]:
    """Of about one size, with each series in one of them."""
    if (count := min(_THREADS.get(), rows.size // _LEAST_ROWS)) < 2:
        return []
    starts = np.flatnonzero(np.diff(rows["series"], prepend=-1))
    if len(np.unique(rows["series"][starts])) < len(starts):
        return []
    edges = np.append(starts, rows.size)
    cuts = np.unique(edges[np.searchsorted(edges, np.linspace(0, rows.size, count + 1))]).tolist()
    return [*map(slice, cuts, cuts[1:])]
