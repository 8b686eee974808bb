"""The @kernel decorator: numba's options, and a cache that cannot go stale."""

import logging
import os
from collections.abc import Callable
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

# numba notices edits to a kernel's own file only, not to what it calls; so the folder is named after all.
_sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("streamdetect"))
CACHE = _root / blake2b(_sources + numba.__version__.encode(), digest_size=8).hexdigest()


class _Notice(event.Listener):  # type: ignore[misc]
    """Says once why the program is about to pause."""

    given = False

    def on_start(self, _: object) -> None:
        if not self.given:
            self.given = True
            logging.getLogger(__name__).info(
                "compiling the detector, about 20 seconds; later starts skip this"
            )

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. fastmath stays off: replays must agree between machines."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE)
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    except RuntimeError:  # Nowhere to write: compile at every start.
        return cast(Function, numba.njit(nogil=True, error_model="numpy")(function))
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
