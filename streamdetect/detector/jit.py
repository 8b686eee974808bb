"""@kernel and @helper: numba's options, a quicker compile, and a cache that cannot go stale."""

import gc
import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from functools import cache
from hashlib import blake2b
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core import caching, compiler, event, serialize, typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.runtime.nrt import rtsys
from numba.core.types import misc
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin
from numpy.typing import NDArray
from platformdirs import user_cache_path

from streamdetect.disk import write_whole
from streamdetect.types.errors import StreamdetectError

Record: TypeAlias = Any  # One element of a structured array.
Records: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
# All that is compiled, and all that it takes constants or arrays from.
_PLACES = (
    "detector",
    "engine/one_point.py",
    "engine/preprocessing",
    "engine/rings.py",
    "hindsight/whole_forest.py",
    "incidents/signals.py",
    "inputs/formats/templates.py",
    "inputs/spans.py",
    "kafka/fields.py",
    "types/recorded.py",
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
    if not numba.config.DISABLE_JIT:
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Let kernels call a function that allocates nothing, inlined. For Python it stays plain Python."""
    return _register(function, inline=True)


def subroutine(function: Function) -> Function:
    """A helper that most points never reach. Inlined, it would slow the others, and the compiler."""
    return _register(function, inline=False)


@contextmanager
def compiled_meanwhile(wanted: Any, by: Callable[[], object]) -> Iterator[None]:
    """Another process calls `by` to put a kernel into the cache. If it fails, the kernel is compiled here."""
    # Its input ends when this process does, however that comes about.
    code = f"""import os, sys, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
sys.path[:] = {sys.path!r}
from {by.__module__} import {by.__name__}
{by.__name__}()"""
    helps = CAN_CACHE and numba.config.NUMBA_DEFAULT_NUM_THREADS > 1
    with ExitStack() as stack:
        child = None
        if helps and sys.executable and not any(CACHE.glob(f"*.{wanted.__name__}-*.nbc")):
            with suppress(OSError):
                command = [sys.executable, "-P", "-c", code]
                child = stack.enter_context(Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL))
        yield
        if child:
            child.wait()


def _register(function: Function, inline: bool) -> Function:
    """`numba.njit` would optimise it and make machine code of it, and again within each of its callers."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, args: tuple[Any, ...], _: object) -> Any:
            return _translated(function, tuple(map(misc.unliteral, args)), inline).signature

    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = _translated(function, signature.args, inline)
        context.add_linking_libs([result.library, *result.library.needs])
        return context.call_internal(builder, result.fndesc, signature, args)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, misc.VarArg(types.Any))(call)
    return function


@cache
def _translated(function: Callable[..., Any], args: tuple[Any, ...], inline: bool) -> Any:
    """These flags leave out numba's runtime, whose reference counts would cost more than most helpers."""
    flags, target = compiler.Flags(), cpu_target.target_context
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model, flags.forceinline = "numpy", inline
    library = _Unoptimised(function.__name__)
    return compiler.compile_extra(_typing(), target, function, args, None, flags, {}, library, _FewPasses)


@cache
def _typing() -> Any:
    """numba's typing, with a memory: it would search all its templates again for each `a + b`."""
    context = copy(cpu_target.typing_context)
    search = context.resolve_function_type
    remembered = cache(lambda function, *args: search(function, args, {}))

    def resolve(function: Any, args: Any, named: Any) -> Any:
        plain = not named and all(isinstance(each, types.Type | str) for each in args)
        return remembered(function, *args) if plain else search(function, args, named)

    context.resolve_function_type = resolve
    return context


class _FewPasses(compiler.CompilerBase):  # type: ignore[misc]
    """Helpers have no closures, `with` blocks or array expressions for numba's other passes to look for."""

    def define_pipelines(self) -> list[Any]:
        manager = PassManager("helper")
        for name in ("TranslateByteCode", "FixupArgs", "IRProcessing", "GenericRewrites", "ReconstructSSA"):
            manager.add_pass(getattr(untyped_passes, name))
        for name in ("NopythonTypeInference", "PreLowerStripPhis", "NativeLowering"):
            manager.add_pass(getattr(typed_passes, name))
        manager.add_pass(typed_passes.NoPythonBackend)
        manager.finalize()
        self.state.type_annotation = None
        return [manager]


class _Unoptimised(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into a kernel."""

    def __init__(self, name: str) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)
        self.needs: dict[Any, None] = {}  # Left for the kernel to link, or each caller would copy them all.

    def add_linking_library(self, library: Any) -> None:
        self.needs[library] = None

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

    def load_overload(self, signature: Any, context: Any) -> Any:
        """A file that is missing or damaged is compiled again."""
        rtsys.initialize(context)  # numba would import all that the compiler needs, for a third of a second.
        try:
            content = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        digest, code = content[:16], content[16:]
        return self._impl.rebuild(context, pickle.loads(code)) if digest == _digest(code) else None

    def save_overload(self, signature: Any, result: Any) -> None:
        """A full or read-only disk only makes the next start slower."""
        if CAN_CACHE and self._impl.check_cachable(result):
            code = serialize.dumps(self._impl.reduce(result))
            with suppress(StreamdetectError):
                write_whole(self._path(signature, result.codegen), _digest(code) + code)

    def _path(self, signature: Any, codegen: Any) -> Path:
        """Named after the types and the processor. numba's numbers get mixed up between first starts."""
        key = _digest(repr(self._index_key(signature, codegen)).encode())
        return CACHE / f"{self._impl.filename_base}.{key.hex()}.nbc"


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=16).digest()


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
