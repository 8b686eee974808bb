"""Compiles the functions that kernels call, more quickly than `numba.njit` would."""

from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any

from numba.core import compiler, typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.types import misc
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


def register(function: Callable[..., Any], inline: bool) -> None:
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
