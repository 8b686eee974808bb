"""Anomaly detection for metric streams on Kafka, and for Python programs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamdetect.domain.errors import StreamdetectError as StreamdetectError
    from streamdetect.domain.errors import UsageError as UsageError
    from streamdetect.domain.events import Event as Event
    from streamdetect.domain.points import Scores as Scores
    from streamdetect.library.detector import Detector as Detector
    from streamdetect.library.results import to_frame as to_frame
    from streamdetect.library.river_forest import RiverForest as RiverForest

__version__ = "0.1.0"

# Imported on first use: numba and river take a second, and `--help` must not wait for them.
_HOMES = {
    "Detector": "library.detector",
    "Event": "domain.events",
    "RiverForest": "library.river_forest",
    "Scores": "domain.points",
    "StreamdetectError": "domain.errors",
    "UsageError": "domain.errors",
    "to_frame": "library.results",
}

if not TYPE_CHECKING:  # A type checker would accept any name.
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *_HOMES})
