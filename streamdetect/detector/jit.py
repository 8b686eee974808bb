"""The decorators of compiled code."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numpy.typing import NDArray

from streamdetect.detector.jit_cache import KernelCache
from streamdetect.detector.jit_helpers import register

Record: TypeAlias = Any  # One element of a structured array.
Records: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. fastmath stays off: replays must agree between machines."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if not numba.config.DISABLE_JIT:
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Let kernels call a function that allocates nothing, inlined. For Python it stays plain Python."""
    register(function, inline=True)
    return function


def subroutine(function: Function) -> Function:
    """A helper that most points never reach. Inlined, it would slow the others, and the compiler."""
    register(function, inline=False)
    return function
