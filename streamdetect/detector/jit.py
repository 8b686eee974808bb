"""@kernel and @helper: numba's options, a quicker compile, and a cache that cannot go stale."""

import gc
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core import caching, compiler, event, typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin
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
    "incidents/signals.py",
    "inputs/formats/templates.py",
    "inputs/spans.py",
    "kafka/fields.py",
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
CAN_CACHE = os.access(CACHE, os.W_OK) and not numba.config.DISABLE_JIT


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. fastmath stays off: replays must agree between machines."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if CAN_CACHE:
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Let kernels call a function that allocates nothing. For Python it stays plain Python.

    `numba.njit` would optimise it and make machine code of it, and then again within each of its callers.
    """

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, args: tuple[Any, ...], _: object) -> Any:
            return _translated(function, tuple(map(types.unliteral, args))).signature

    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = _translated(function, signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, args)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function


@cache
def _translated(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """These flags leave out numba's runtime, whose reference counts would cost more than most helpers."""
    flags, typing, target = compiler.Flags(), cpu_target.typing_context, cpu_target.target_context
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model = "numpy"
    library = _Unoptimised(target.codegen(), function.__name__)
    return compiler.compile_extra(typing, target, function, args, None, flags, {}, library, _FewPasses)


class _FewPasses(compiler.CompilerBase):  # type: ignore[misc]
    """Helpers have no closures, `with` blocks or array expressions for numba's other passes to look for."""

    def define_pipelines(self) -> list[Any]:
        manager = PassManager("helper")
        for name in ("TranslateByteCode", "FixupArgs", "IRProcessing", "GenericRewrites", "ReconstructSSA"):
            manager.add_pass(getattr(untyped_passes, name))
        for name in ("NopythonTypeInference", "PreLowerStripPhis", "IRLegalization", "NativeLowering"):
            manager.add_pass(getattr(typed_passes, name))
        manager.add_pass(typed_passes.NoPythonBackend)
        manager.finalize()
        self.state.type_annotation = None
        return [manager]


class _Unoptimised(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into a kernel."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """The folder's name says all, so installs of the same sources share it, wherever they are."""

    def get_cache_path(self) -> str:
        return str(CACHE)

    def get_source_stamp(self) -> str:
        return CACHE.name

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = (_Locator,)


class _Compiling(event.Listener):  # type: ignore[misc]
    """Says once why the program is about to pause, and spares it most garbage collections meanwhile."""

    announced, depth, thresholds = False, 0, gc.get_threshold()

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            advice = f"{_root} is not writable, so set NUMBA_CACHE_DIR to keep it"
            later = "later starts skip this" if CAN_CACHE else advice
            logging.getLogger(__name__).info("compiling the detector, about 15 seconds; %s", later)
        self.depth += 1
        if self.depth == 1:
            self.thresholds = gc.get_threshold()
            gc.set_threshold(200_000, 50)

    def on_end(self, _: object) -> None:
        self.depth -= 1
        if not self.depth:
            gc.set_threshold(*self.thresholds)


event.register("numba:compile", _Compiling())
