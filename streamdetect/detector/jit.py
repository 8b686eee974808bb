"""The @kernel decorator: numba's options, and a cache that cannot go stale."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core import event
from numpy.typing import NDArray
from platformdirs import user_cache_path

Record: TypeAlias = Any  # One element of a structured array.
Records: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
# All that is compiled, and all that it takes constants or arrays from.
_PLACES = (
    "detector",
    "engine/preprocessing",
    "engine/rings.py",
    "hindsight/whole_forest.py",
    "types/times.py",
)
SOURCES = sorted(
    path
    for place in _PLACES
    for path in (_PACKAGE / place, *(_PACKAGE / place).rglob("*"))
    if path.is_file() and "__pycache__" not in path.parts
)

# numba notices edits to a kernel's own file only, not to what it calls; so the folder is named after all.
_sources = b"".join(path.read_bytes() for path in SOURCES)
_root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("streamdetect"))
CACHE = _root / blake2b(_sources + numba.__version__.encode(), digest_size=8).hexdigest()

with suppress(OSError):
    CACHE.mkdir(parents=True, exist_ok=True)
_CAN_CACHE = os.access(CACHE, os.W_OK)  # Else numba would look for a folder of its own, without that name.


class _Notice(event.Listener):  # type: ignore[misc]
    """Says once why the program is about to pause."""

    given = False

    def on_start(self, _: object) -> None:
        if not self.given:
            self.given = True
            later = (
                "later starts skip this"
                if _CAN_CACHE
                else f"{_root} is not writable, so set NUMBA_CACHE_DIR to keep it"
            )
            logging.getLogger(__name__).info("compiling the detector, about 35 seconds; %s", later)

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. fastmath stays off: replays must agree between machines."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE)
    try:
        return cast(Function, numba.njit(cache=_CAN_CACHE, nogil=True, error_model="numpy")(function))
    finally:
        numba.config.CACHE_DIR = usual


def helper(function: Function) -> Function:
    """Compile a function that kernels call and that allocates nothing.

    Without numba's runtime it counts no references, which would cost more than most helpers' work.
    """
    return cast(Function, numba.njit(error_model="numpy", no_cfunc_wrapper=True, _nrt=False)(function))


def interpreted(function: Function) -> Function:
    """A helper as plain Python, for a rare call that should not wait for the compiler."""
    return cast(Function, getattr(function, "py_func", function))
