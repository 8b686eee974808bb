"""The compiled kernels on disk, in a cache that cannot go stale."""

import gc
import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import numba
from numba.core import caching, event, serialize
from numba.core.runtime.nrt import rtsys
from platformdirs import user_cache_path

from streamdetect.disk import write_whole
from streamdetect.types.errors import StreamdetectError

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


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """The folder's name says all, so installs of the same sources share it, wherever they are."""

    def get_cache_path(self) -> str:
        return str(CACHE)

    def get_source_stamp(self) -> str:
        return CACHE.name

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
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
