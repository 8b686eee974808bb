"""Anomaly detection for metric streams on Kafka, and for Python programs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamdetect.library.detector import Detector as Detector
    from streamdetect.library.results import to_frame as to_frame
    from streamdetect.library.river_forest import RiverForest as RiverForest
    from streamdetect.types.errors import StreamdetectError as StreamdetectError
    from streamdetect.types.errors import UsageError as UsageError
    from streamdetect.types.events import Event as Event
    from streamdetect.types.incidents import Incident as Incident
    from streamdetect.types.points import Scores as Scores

__version__ = "0.1.0"

# Imported on first use: numba and river take a second, and `--help` must not wait for them.
_HOMES = {
    "Detector": "library.detector",
    "Event": "types.events",
    "Incident": "types.incidents",
    "RiverForest": "library.river_forest",
    "Scores": "types.points",
    "StreamdetectError": "types.errors",
    "UsageError": "types.errors",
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
